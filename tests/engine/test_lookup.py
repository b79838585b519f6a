"""Finding a job by any of its names, in a file and through the archive's index."""

import pytest

from schedlog.engine.archiver import sealing
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.moments import resolve
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.lookup import LOOKUP, find_lives, search
from schedlog.engine.tables.index import spans_of
from schedlog.engine.tables.reading import open_tables
from schedlog.events.builders import PodBuilder
from schedlog.events.builders.base import Builder
from schedlog.events.errors import BadInput, NotFound
from schedlog.events.times import normal_time
from schedlog.projections.audit.lookup import Wanted, is_kind
from schedlog.projections.schedulers import new_ledger
from support.archives import put
from support.folding import records
from support.logs import minute, saved_file, stream_log
from support.recordings import DATA, planted, recording
from support.sampling import either

PLANTED = sorted(path.name.partition(".")[0] for path in DATA.glob("*.causes.json.zst"))


async def find_job(log, name, end):
    async with open_tables(log, LOOKUP, await resolve(log, end)) as tables:
        return (await find_lives(tables, name, end))[0]


async def find_job_of_unit(log, view, key, end):
    async with open_tables(log, LOOKUP, await resolve(log, end)) as tables:
        return (await search(tables, Wanted.unit(view, key)))[0]


def from_file(path):
    return open_log(Target(file=str(path)))


@pytest.mark.parametrize("name", either([name for name in PLANTED if name != "kueue-c"], PLANTED))
async def test_planted_questions_name_their_jobs(name):
    questions = [each for each in planted(name)["questions"] if "job" in each]
    async with from_file(recording(name)) as log:
        async with open_tables(log, LOOKUP, end := await resolve(log, None)) as tables:
            for each in questions[:: either(6, 2)]:
                lives = (await find_lives(tables, each["ask"], end.seq))[1]
                assert each["job"] in [life.name.key for life in lives]
        last = next(each for each in reversed(questions) if each["ask"] != each["job"])
        found = await find_job(log, last["ask"], (await resolve(log, normal_time(last["at"]))).seq)
    assert found.name.key == last["job"]


@pytest.mark.parametrize("name", either(["frameworks-a"], ["frameworks-a", "yunikorn-a"]))
async def test_the_index_changes_no_answer(name, nats_url, cluster, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 200)
    asked = [each for each in planted(name)["questions"] if each["ask"] != each.get("job")][:: either(14, 7)]
    async with stream_log(nats_url, cluster) as log, from_file(recording(name)) as plain:
        await put(log, recording(name))
        await sealing.archive(log)
        end = await log.last_seq()
        for question in asked:
            found = await find_job(log, question["ask"], end)
            assert found == await find_job(plain, question["ask"], end)
            assert sum(last - first + 1 for first, last in await spans_of(log, found.keys, end)) < end


def owner(kind, name, api="apps/v1"):
    return Builder(api, kind, name, "ml")


def late_owners():
    """A pod comes and goes under a ReplicaSet, whose Deployment's owner shows only later."""
    top, serve = owner("Service", "top", "serving.example/v1"), owner("Deployment", "serve")
    replicas = owner("ReplicaSet", "serve-1").owned_by(serve)
    pod, other = (PodBuilder(name, "ml").owned_by(replicas) for name in ("serve-1-a", "serve-1-b"))
    noise = [PodBuilder(f"noise-{number}", "other") for number in range(12)]
    story = [
        noise[0].added,
        pod.added,
        other.added,
        *(each.added for each in noise[1:4]),
        pod.deleted,
        *(each.added for each in noise[4:8]),
        replicas.added,
        *(each.added for each in noise[8:]),
        serve.owned_by(top).added,
    ]
    return [make(minute(at)) for at, make in enumerate(story)]


async def test_a_gone_pod_leads_to_the_owner_that_showed_later(nats_url, cluster, tmp_path, monkeypatch):
    events = late_owners()
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 2)
    async with stream_log(nats_url, cluster) as log:
        await put(log, saved_file(tmp_path / "log", events))
        await sealing.archive(log)
        names = ("ml/serve-1-a", "rs/ml/serve-1", "deploy/ml/serve", "services/ml/top")
        found, *same = [await find_job(log, name, len(events)) for name in names]
        assert (await find_job(log, "ml/serve-1-a", 8)).name.key == "ml/serve-1"
    assert same == [found] * 3
    assert (found.name.key, found.seq, found.keys) == ("ml/top", 2, ["ml/serve", "ml/serve-1", "ml/top"])
    ledger, known = new_ledger(), []
    for record in records(events):
        ledger.apply(record)
        known.append((job := found.job(ledger)) and job.name.key)
    assert known == [None, *["ml/serve-1"] * 10, *["ml/serve"] * 5, "ml/top"]


@pytest.fixture
def find(tmp_path):
    async def find(events, *asked, end=None):
        async with from_file(saved_file(tmp_path / "log", events)) as log:
            return await (find_job if len(asked) == 1 else find_job_of_unit)(log, *asked, end or len(events))

    return find


async def test_a_name_means_its_latest_life_and_a_pod_its_own(find):
    first, second = (owner("Job", "train", "batch/v1").uid(uid) for uid in ("u1", "u2"))
    pod = PodBuilder("train-x", "ml").owned_by(first)
    story = (first.added, pod.added, pod.deleted, first.deleted, second.added, second.deleted)
    events = [make(minute(at)) for at, make in enumerate(story)]
    latest = await find(events, "ml/train")
    assert (latest.name.uid, latest.seq, latest.gone) == ("u2", 5, 6)
    assert [(each.name.uid, each.state, each.ended, each.living) for each in latest.others] == [
        ("u1", "ended", minute(3), False)
    ]
    assert (await find(events, "ml/train", end=4)).name.uid == "u1"
    assert (await find(events, "ml/train-x")).name.uid == "u1"


async def test_a_living_jobs_own_name_comes_before_anothers_pod(find):
    pod = PodBuilder("db-0", "ml").owned_by(owner("StatefulSet", "db"))
    events = [owner("Job", "db-0", "batch/v1").added(minute(0)), pod.added(minute(1))]
    found = await find(events, "ml/db-0")
    assert (found.name.kind, [(each.name.key, each.living) for each in found.others]) == (
        "batch/Job",
        [("ml/db", True)],
    )
    narrowed = await find(events, "Pods/ml/db-0")
    assert (narrowed.name.key, narrowed.others) == ("ml/db", [])


async def test_an_id_that_jobs_share_means_the_latest(find):
    def pod(name):
        made = PodBuilder(f"{name}-x", "ml").owned_by(owner("Job", name, "batch/v1"))
        return made.scheduler_name("yunikorn").label("applicationId", "shared")

    events = [pod("a").added(minute(0)), pod("b").added(minute(1))]
    for asked in (("apps", "shared"), ("ml/shared",), ("app/ml/shared",)):
        found = await find(events, *asked)
        assert (found.name.key, [each.name.key for each in found.others]) == ("ml/b", ["ml/a"])
    assert await find(events, "apps", "other") is None
    with pytest.raises(NotFound):
        await find(events, "elsewhere/shared")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("serve-1-b", "ml/serve-1-b"),
        ("job/top", "ml/top"),
        ("ml/topp", "ml/top"),
        ("job/ml/top", "service/ml/top"),
    ],
)
async def test_a_miss_suggests_a_name(find, name, advice):
    with pytest.raises(NotFound, match=f"Did you mean {advice}[? ]"):
        await find(late_owners(), name)


@pytest.mark.parametrize("name", ["", "ml/", "a/b/c/d"])
async def test_what_is_no_name_is_refused(find, name):
    with pytest.raises(BadInput):
        await find(late_owners(), name)


def test_kinds_are_typed_as_for_kubectl():
    both = ["batch/Job", "batch.volcano.sh/Job"]
    for typed, meant in {
        "job": both,
        "jobs.batch": both[:1],
        "jobs.v1.batch": both[:1],
        "vcjob": both[1:],
        "job.batch.volcano.sh": both[1:],
        "job.apps": [],
    }.items():
        assert [kind for kind in both if is_kind(typed, kind)] == meant
