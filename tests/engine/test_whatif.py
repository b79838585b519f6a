import asyncio
import csv
import gzip
import json
import re
from functools import partial
from statistics import fmean

import msgspec
import pytest
import yaml
from typer.testing import CliRunner

from schedlog.engine import BadInput, NotFound, connect
from schedlog.engine.cli import app
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.whatif import judge, open_replay
from schedlog.engine.queries.whatif_input import change_of
from schedlog.engine.runtime.progress import QUIET
from schedlog.events.builders import ClusterQueueBuilder, LocalQueueBuilder, WorkloadBuilder
from schedlog.projections.audit.sweep import Span
from schedlog.projections.simulator import Change
from support.blockers import node
from support.logs import minute, saved_file
from support.questions import command
from support.recordings import recording, truth
from support.serving import started

GPU = "nvidia.com/gpu"
WORLDS = truth("twins-a")["worlds"]
near = partial(pytest.approx, abs=3)  # The controllers' delays.


def replay_of(path, since=None, until=None):
    async def opened():
        async with open_log(Target(file=str(path))) as log:
            return await open_replay(log, since, until)

    return asyncio.run(opened())


def ask(replay, *edits, apply=(), sweep=None):
    return asyncio.run(judge(replay, Change(apply, edits), 3, sweep))


def queue(name, amounts, version="v1beta2"):
    made = ClusterQueueBuilder(name, version).set("spec", "namespaceSelector", value={})
    return made.quota("default", amounts)


def story(begins=(1, 11, 21)):
    """Three jobs come at once, and each takes all 8 GPUs of `main` for ten minutes. `late` gets its GPUs late."""
    flavor = {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "ResourceFlavor",
        "metadata": {"name": "default"},
    }
    settings = [queue("main", {GPU: 8}), queue("cpu", {"cpu": 4}), queue("late", {"cpu": 4})]
    settings += [LocalQueueBuilder("gpu", "ml").cluster_queue("main"), node("n0"), node("n1")]
    events = [
        {"type": "ADDED", "time": minute(0), "object": flavor},
        *(each.added(minute(0)) for each in settings),
    ]
    events += [settings[2].quota("default", {GPU: 2}).modified(minute(15)), node("n0").modified(minute(60))]
    for number, begin in enumerate(begins):
        job = WorkloadBuilder(f"job-{number}", "ml").queue("gpu").pod_set(requests={GPU: 8})
        events += [job.added(minute(1)), job.admit("main", time=minute(begin)).modified(minute(begin))]
        events.append(job.finish(time=minute(begin + 10)).modified(minute(begin + 10)))
    return sorted(events, key=lambda event: event["time"])


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return saved_file(tmp_path_factory.mktemp("whatif") / "story", story())


@pytest.fixture(scope="module")
def small(file):
    return replay_of(file)


@pytest.fixture(scope="module")
def twins():
    return replay_of(recording("twins-a"))


@pytest.mark.parametrize("name", ["repeat", "more", "moved", "strict"])
def test_another_world_is_predicted_from_the_recording_alone(twins, name):
    world, found = WORLDS[name], ask(twins, apply=WORLDS[name]["changes"])
    predicted = {each.key: each.predicted.mean_wait for each in found.queues}
    assert fmean(abs(predicted[key] - real["mean_wait"]) for key, real in world["queues"].items()) < 6
    assert found.total.predicted.mean_wait == pytest.approx(world["total"]["mean_wait"], rel=0.2)
    assert (found.cautions, found.unmodelled) == ([], [])
    # The truth counts from a Job's first event, which is a moment ahead of its Workload's.
    for each in (*found.queues, found.total):
        real = WORLDS["base"]["queues"].get(each.key, WORLDS["base"]["total"])
        assert {name: getattr(each.recorded, name) for name in real} == pytest.approx(real, abs=0.3)


def test_edits_are_the_short_way_to_the_same_world(twins):
    edited = ask(twins, "*:strategy=strictfifo", "*:preemption=off")
    assert edited.queues == ask(twins, apply=WORLDS["strict"]["changes"]).queues


def test_more_quota_and_more_than_the_nodes_have(small):
    some, much = ask(small, "main:gpus=+6", "late:gpus=0"), ask(small, "main:gpus=24")
    assert some.cautions == [
        "The change is within the noise: runs under the same settings differ by as much."
    ]
    assert (much.total.recorded.mean_wait, much.total.replayed.mean_wait) == (600, near(600))
    assert much.total.predicted.mean_wait == near(0)
    assert much.summary.startswith("The quotas would come to 26 GPUs, and the nodes have 16.")


def test_it_says_first_that_jobs_would_never_start_or_that_it_misses_the_record(small, tmp_path):
    assert ask(small, "main:gpus=-4").summary.startswith("3 jobs would never be admitted")
    missed = ask(replay_of(saved_file(tmp_path / "slow", story((15, 30, 45)))), "main:gpus=14")
    assert missed.total.misses and missed.summary.startswith("The model misses the record")


def test_a_window_starts_from_the_recorded_state_and_ends_its_waits(file):
    found = ask(replay_of(file, minute(13), minute(19)), "main:gpus=16")
    assert (found.since, found.until, found.total.recorded.jobs) == (minute(13), minute(19), 2)
    assert (found.total.recorded.mean_wait, found.total.replayed.mean_wait) == (180, near(180))
    assert found.total.predicted.mean_wait == near(0)
    with pytest.raises(NotFound, match="Kueue had no job"):
        ask(replay_of(file, minute(50)))


def test_a_window_begins_no_earlier_than_the_log(file):
    assert replay_of(file, "2020-01-01T00:00:00Z").since == minute(0)


def test_an_edit_long_after_the_window_does_not_take_the_queue_away(tmp_path):
    events = [*story((1, 1, 1, 1)), queue("main", {GPU: 9}).modified(minute(25))]
    path = saved_file(tmp_path / "edited", sorted(events, key=lambda event: event["time"]))
    found = ask(replay_of(path, None, minute(12)), "main:strategy=StrictFIFO").total.predicted
    assert (found.never_admitted, found.mean_wait) == (0, near(900, abs=5))


def test_an_edit_passes_over_queues_and_times_without_its_quota(small):
    assert ask(small, "*:gpus=+2").changes == [
        f"ClusterQueue late: default {GPU} nominalQuota 2 -> 4",
        f"ClusterQueue main: default {GPU} nominalQuota 8 -> 10",
        "ClusterQueue late has no such quota for a part of the window, and *:gpus=+2 leaves that part as it is",
    ]
    for edit, cause in (("cpu:gpus=8", "has no quota"), ("*:memory=1Gi", "changes nothing")):
        with pytest.raises(BadInput, match=cause):
            ask(small, edit)


def test_a_queue_lends_no_more_than_it_is_left_with(small):
    lending = queue("main", {GPU: 8}).cohort("pool").obj()
    lending["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["lendingLimit"] = 6
    assert "lendingLimit unset -> 4" in ask(small, "main:gpus=4", apply=[lending]).changes[0]


def test_a_namespace_selector_is_neither_quoted_nor_silently_passed_over(small):
    narrow = queue("main", {GPU: 8}).set("spec", "namespaceSelector", value={"matchLabels": {"team": "red"}})
    [told] = ask(small, apply=[narrow.obj()]).changes
    assert "does not try its namespaceSelector" in told and "red" not in told


def test_a_sweep_on_top_of_a_change(small):
    found = ask(small, "main:gpus=+4", sweep="main:default:gpus=4..24:6")
    assert (found.sweep.quota, found.sweep.present) == ("main:gpus", 12)
    assert [
        (each.gpus, each.queue.never_admitted or each.queue.mean_wait, each.within_noise, each.beyond_nodes)
        for each in found.sweep.points
    ] == [
        (4, 3, False, False),
        (10, near(600), True, False),
        (16, near(200), False, True),
        (22, near(200), False, True),
        (24, near(0), False, True),
    ]
    assert (
        "With a quota of 4, some jobs would never" in found.summary
        and "From 16 GPUs in main on" in found.summary
    )
    idle = ask(small, sweep="late")
    assert idle.summary.startswith("The sweep is within the noise") and idle.sweep.points[0].queue is None
    with pytest.raises(BadInput, match="no queue's GPU quota"):
        ask(small, sweep="cpu:cpu")


@pytest.mark.parametrize(("present", "first", "last"), [(16, 8, 32), (100, 68, 164), (1, 0, 6), (0, 0, 48)])
def test_a_sweep_lies_around_the_present_quota(present, first, last):
    amounts = Span.parse("main").around(present, 32)
    assert (len(amounts), amounts[0], amounts[-1]) == (7, first, last) and present in amounts


def test_manifests_as_users_save_them(small, tmp_path):
    plain = [queue("main", {GPU: 16}).obj(), queue("cpu", {"cpu": 8}).obj()]
    printed = [each | {"status": {"pendingWorkloads": 2}} for each in plain]
    listed = {"apiVersion": "v1", "kind": "List", "items": printed}
    (folder := tmp_path / "folder").mkdir()
    (folder / "README.md").write_text("# Queues")
    (folder / "a.yml").write_text(yaml.safe_dump(plain[0]))
    (folder / "b.json").write_text(json.dumps(plain[1], indent="\t"))
    forms = {
        "documents": f"# Quotas\n---\n{yaml.safe_dump_all(plain)}---\n".encode(),
        "windows": yaml.safe_dump(listed).replace("\n", "\r\n").encode("utf-16"),
        "json": json.dumps(listed).encode("utf-8-sig"),
        "packed": gzip.compress(json.dumps(plain).encode()),
    }
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
    for name in (*forms, "folder"):
        assert change_of([tmp_path / name], (), QUIET) == change_of(plain, (), QUIET), name
    old, new = (
        ask(small, apply=[queue("main", {GPU: 16}, v).cohort("all").obj()]) for v in ("v1beta1", "v1beta2")
    )
    assert old == new and "cohort unset -> all" in old.changes[0]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (("--set", "main=8"), "is no change"),
        (("--set", "main:gpus=lots"), "no amount"),
        (("--set", "main:preemption=on"), "is no change"),
        (("--seeds", "1"), "from 2 to 100"),
        (("--since", "soon"), "not a moment"),
        (("--sweep", "*"), "is no sweep"),
        (("--sweep", "main:gpus=8..4"), "must go upwards"),
        (("--sweep", "main:gpus=0..1000:1"), "up to 25 points"),
        (("--apply", "absent.yaml"), "cannot read absent.yaml"),
        (("--apply", str(recording("kueue-a"))), "is a recording"),
        (
            {"spec": {"preemption": {"withinQueue": "Never"}}},
            "q.yaml:1: .* no field spec.preemption.withinQueue",
        ),
        ({"spce": {}}, "Did you mean spec"),
        ({"apiVersion": "v1", "kind": "Pod"}, "Pod cannot be applied"),
    ],
)
def test_bad_input_is_refused_before_the_log_is_read(tmp_path, given, cause):
    if isinstance(given, dict):
        (tmp_path / "q.yaml").write_text(yaml.safe_dump(queue("main", {GPU: 8}).obj() | given))
        given = ("--apply", str(tmp_path / "q.yaml"))
    done = CliRunner().invoke(app, ["whatif", "-f", str(tmp_path / "no log"), *given])
    assert isinstance(done.exception, BadInput) and re.search(cause, str(done.exception)), done.exception


def test_other_schedulers_are_refused_by_name():
    with pytest.raises(BadInput, match="a model of Kueue only, and the jobs of this window are of Volcano"):
        replay_of(recording("volcano-a"))


def test_the_table_and_the_sheet(file):
    asked = ("-f", file, "--set", "main:gpus=16", "--sweep", "main:gpus=8..24:8", "--seeds", 2)
    table = command("whatif", *asked)
    parts = (
        "The quotas would come to 18",
        "nominalQuota 8 -> 16",
        "█" * 12,
        "recorded",
        "predicted",
        "Assumed",
    )
    assert sorted(parts, key=table.index) == list(parts)
    rows = csv.DictReader(command("whatif", *asked, "-o", "csv").splitlines())
    assert [(row["figures"], float(row["mean_wait"])) for row in rows if row["queue"] == "main"] == [
        ("recorded", 600),
        ("replayed", near(600)),
        ("predicted", near(200)),
        *(("sweep", near(wait)) for wait in (600, 200, 0)),
    ]


async def test_the_command_the_route_and_the_client_agree(file, tmp_path, caplog):
    manifest, path = queue("main", {GPU: 16}).obj(), tmp_path / "main.yaml"
    path.write_text(yaml.safe_dump(manifest))
    asked = {"set": "late:gpus=+1", "sweep": "main:gpus=8..24:16", "since": minute(5), "seeds": 2}
    words = ("--apply", path, *(f"--{name}={value}" for name, value in asked.items()), "-o", "json")
    async with started(caplog, Target(file=str(file))) as api:
        route = "/api/v1/clusters/default/whatif"
        served = await api.get(route, apply=json.dumps([manifest]), **asked)
        assert len(served["changes"]) == 3 and len(served["sweep"]["points"]) == 2
        for where in (("-f", file), ("--server", api.url)):
            assert json.loads(await asyncio.to_thread(command, "whatif", *where, *words)) == served
        async with connect(file=file) as client:
            for apply in (path, [manifest]):
                assert json.loads(msgspec.json.encode(await client.whatif(apply=apply, **asked))) == served
        assert (
            served["quotas"]
            == (await api.get(f"{route}/quotas"))["quotas"]
            == {"late:gpus": 2, "main:gpus": 8}
        )
        assert (await api.get(f"{route}/quotas", until=minute(9)))["quotas"] == {"main:gpus": 8}
        assert "JSON list" in (await api.get(route, 400, apply="{}"))["error"]
