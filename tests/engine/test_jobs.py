"""`jobs`: every kind of job under its own name, and the ways to pick and print them."""

import csv
import io
from collections import Counter

import pytest

from schedlog.engine import connect
from schedlog.events.builders import PodBuilder
from schedlog.events.builders.base import Builder
from schedlog.events.errors import BadInput
from support.logs import answer, export_file, minute
from support.recordings import DATA, planted, recording
from support.sampling import either
from support.servers import schedlog

GPU = "nvidia.com/gpu"
PLANTED = sorted(path.name.partition(".")[0] for path in DATA.glob("*.causes.json.zst"))


@pytest.mark.parametrize("name", either(["frameworks-a", "kai-a", "kube-a"], PLANTED))
async def test_each_job_has_its_gpu_seconds_under_its_own_name(name):
    async with connect(file=recording(name)) as client:
        listed = await client.jobs(since=0)
    used = Counter()
    for item in listed.items:
        used[item.key] += item.gpu_seconds
    truth = {key: seconds for key, seconds in planted(name)["gpu_seconds"].items() if seconds}
    assert +used == pytest.approx(truth, rel=0.01)


def running(pod, at):
    return pod.node("n1").status_phase("Running").modified(minute(at))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A PyTorchJob that is not recorded, a Deployment of the same name, a pod that waits and one that went."""
    train = Builder("kubeflow.org/v1", "PyTorchJob", "train", "nlp")
    worker = PodBuilder("train-worker-0", "nlp").owned_by(train).label("team", "nlp").request(GPU, 8)
    serve = Builder("apps/v1", "Deployment", "train", "nlp").label("team", "ops")
    replicas = Builder("apps/v1", "ReplicaSet", "train-5d4", "nlp").owned_by(serve)
    replica = PodBuilder("train-5d4-x", "nlp").owned_by(replicas).request("amd.com/gpu", 1)
    short = PodBuilder("=short", "vision").request(GPU, 2)
    events = [
        *(each.added(minute(0)) for each in (worker, replica, short, replicas, serve)),
        running(replica, 1),
        running(short, 1),
        running(worker, 10),
        short.status_phase("Succeeded").deleted(minute(11)),
        PodBuilder("idle", "vision").request(GPU, 4).added(minute(15)),
        worker.modified(minute(20)),
    ]
    return export_file(tmp_path_factory.mktemp("jobs") / "log.jsonl", events)


async def listed(log, **options):
    async with connect(file=log) as client:
        return [f"{item.kind} {item.key}" for item in (await client.jobs(**options)).items]


def test_a_job_is_its_pods_top_owner(log):
    fields = ("kind", "key", "state", "gpus", "wait_seconds", "gpu_seconds")
    assert sorted(tuple(item[name] for name in fields) for item in answer("jobs", "-f", log)["items"]) == [
        ("Deployment", "nlp/train", "running", 1, 60, 19 * 60),
        ("Pod", "vision/idle", "waiting", 4, 300, 0),
        ("PyTorchJob", "nlp/train", "running", 8, 600, 8 * 600),
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"namespace": "vision"}, ["Pod vision/idle"]),
        ({"namespace": "vision", "since": minute(5)}, ["Pod vision/idle", "Pod vision/=short"]),
        ({"namespace": "vision", "since": minute(12)}, ["Pod vision/idle"]),
        ({"namespace": "vision", "until": minute(5)}, ["Pod vision/=short"]),
        ({"state": "Waiting"}, ["Pod vision/idle"]),
        ({"selector": "team=ops"}, ["Deployment nlp/train"]),
        ({"selector": "team,team notin (ops, x)"}, ["PyTorchJob nlp/train"]),
        ({"selector": "!team"}, ["Pod vision/idle"]),
        ({"size": "1,65+"}, ["Deployment nlp/train"]),
        ({"waited_for": "any", "since": minute(11)}, ["Pod vision/idle"]),
        ({"waited_for": "quota", "since": 0}, []),
        ({"ended_by": "succeeded", "since": minute(5)}, ["Pod vision/=short"]),
        ({"ended_by": "succeeded", "since": minute(12)}, []),
        ({"model": "any", "since": 0, "until": minute(10), "namespace": "nlp"}, ["Deployment nlp/train"]),
        ({"model": "(none)", "queue": "(none)", "since": 0, "namespace": "vision"}, ["Pod vision/=short"]),
        ({"model": "H100,no-gpu"}, []),
        ({"sort": "gpus", "limit": 2}, ["PyTorchJob nlp/train", "Pod vision/idle"]),
        ({"sort": "gpu-seconds", "limit": 2}, ["PyTorchJob nlp/train", "Deployment nlp/train"]),
    ],
)
async def test_filters_and_order(log, options, expected):
    assert await listed(log, **options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": "wating"}, "waiting"),
        ({"sort": "size"}, "use wait, age, gpus"),
        ({"limit": 0}, "at least 1"),
        ({"selector": "team>1"}, "not a label selector"),
    ],
)
async def test_a_bad_filter_is_refused(log, options, message):
    with pytest.raises(BadInput, match=message):
        await listed(log, **options)


def test_a_name_that_two_kinds_share_is_printed_with_its_kind(log):
    names = [line.split()[0] for line in schedlog("jobs", "-f", log).stdout.splitlines()[1:4]]
    assert sorted(names) == ["Deployment/nlp/train", "PyTorchJob/nlp/train", "vision/idle"]


def test_csv_has_the_fields_of_json(log):
    rows = csv.DictReader(io.StringIO(schedlog("jobs", "--since", "0", "-f", log, "-o", "csv").stdout))
    items = answer("jobs", "--since", "0", "-f", log)["items"]
    assert [(row["key"], float(row["gpu_seconds"])) for row in rows] == [
        (item["key"], item["gpu_seconds"]) for item in items
    ]


async def test_the_filters_of_a_window_give_the_jobs_that_usage_counts():
    async with connect(file=recording(either("kube-a", "volcano-d"))) as client:
        whole = await client.usage("job")
        since = sorted(item.created for item in (await client.jobs(since=0)).items)[-10]
        rows = (await client.usage("job,queue,model", since=since)).items
        lost = next(name for row in rows for name in row.lost_gpu_seconds)
        blocker = max(whole.total.waits_by_blocker, key=whole.total.waits_by_blocker.get)
        held = next(row.by for row in rows if row.gpu_seconds)
        for options, counts in (
            ({"model": "any", "lost_to": lost}, lambda row: lost in row.lost_gpu_seconds),
            ({"waited_for": "any", "size": "2-8"}, lambda row: "2-8" in row.waits_by_size),
            ({"waited_for": blocker}, lambda row: blocker in row.waits_by_blocker),
            (
                {"model": held["model"], "queue": held["queue"]},
                lambda row: row.gpu_seconds and row.by | {"job": ""} == held | {"job": ""},
            ),
        ):
            found = {item.key for item in (await client.jobs(since=since, **options)).items}
            assert found == {row.by["job"] for row in rows if counts(row)} != set(), options


async def test_a_team_is_as_in_usage_where_a_filter_picks_its_jobs(tmp_path):
    pod = PodBuilder("p", "nlp").request(GPU, 1)
    team = Builder("v1", "Namespace", "nlp").label("team", "words")
    events = [team.added(minute(0)), pod.added(minute(0)), running(pod, 1), pod.modified(minute(2))]
    log = export_file(tmp_path / "log.jsonl", events)
    assert await listed(log, selector="team=words") == []
    assert await listed(log, selector="team=words", model="any") == ["Pod nlp/p"]
