"""The names that a tenant is not shown, and the words that it must not lose."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from schedlog.engine.errors import Unreachable
from schedlog.engine.jetstream.target import Target
from schedlog.engine.kube.reviews import Reviewer, User
from schedlog.engine.log.opening import open_log
from schedlog.engine.tenancy.censor import GROUPS, OWN_GROUPS, Censor
from schedlog.engine.tenancy.directory import Directory
from schedlog.engine.tenancy.tenant import About, Tenant
from schedlog.engine.transfer.importing import import_files
from schedlog.events.builders import ClusterQueueBuilder, JobBuilder, NodeBuilder, PodBuilder
from schedlog.events.redact import Redactor
from support.logs import minute, saved_file, stream_log

UID = "575e1829-1d00-438c-9e29-7fe8eba4b2d1"
THEIRS = (
    "big-run",
    "main",
    "running",
    "never-fits",
    "train",
    "gpu-1",
    "backfill",
    "8",
    "500m",
    "true",
    "memory",
)
EVENTS = [
    each.added(minute(1))
    for each in (
        NodeBuilder("gpu-1"),
        ClusterQueueBuilder("vision"),
        ClusterQueueBuilder("research"),
        *(JobBuilder(name, "vision") for name in THEIRS),
        JobBuilder("tool", "batch"),
        JobBuilder("volcano-scheduler-configmap", "batch"),
        JobBuilder("train", "ml"),
        JobBuilder("big-run-2", "ml"),
        PodBuilder("p", "vision").scheduler_name("yunikorn").app_id("etl"),
        PodBuilder("q", "ml").scheduler_name("yunikorn").app_id("mine"),
        PodBuilder("r", "ml").scheduler_name("yunikorn").app_id("both"),
        PodBuilder("r", "vision").scheduler_name("yunikorn").app_id("both"),
    )
]


@pytest.fixture(params=["from the tables", "from the records"])
async def tenant(request, tmp_path, nats_url, cluster):
    path = str(saved_file(tmp_path / "events", EVENTS))
    if request.param == "from the tables":
        async with open_log(Target(file=path)) as log:
            await (directory := Directory(log)).catch_up()
    else:
        async with stream_log(nats_url, cluster) as log:
            await (directory := Directory(log)).catch_up()
            await import_files(log, [path], Redactor())
            await directory.catch_up()
    return Tenant(directory, frozenset({"ml"}), b"secret")


def test_sentences(tenant):
    hidden = {
        "Preempted by vision/big-run-x7 on node gpu-1": "Preempted by another team's job on node gpu-1",
        "ml/train-0 was preempted by workload unrecorded/pg-1.": "ml/train-0 was preempted by workload (hidden).",
        f"Preempted by {UID} from application etl": "Preempted by (hidden) from application (hidden)",
        "task <vision/main> and pod big-run-worker-0 failed": "task <(hidden)> and pod (hidden) failed",
        "it waits for the end of etl, mine": "it waits for the end of (hidden), mine",
        "evicted for big-run, and for job backfill": "evicted for (hidden), and for job (hidden)",
        'Pod in batch was not watched: forbidden in the namespace "batch"': (
            'Pod in (hidden) was not watched: forbidden in the namespace "(hidden)"'
        ),
    }
    assert {text: tenant.sentence(text) for text in hidden} == hidden
    for text in (
        "Started container main; it is running (never-fits), as pod train-0 and pod big-run-2-x are",
        "ConfigMap volcano-scheduler-configmap was not watched",
        "0/3 nodes: Insufficient nvidia.com/gpu in queue vision; preemptor path: /vision/research",
        f"Request '{UID}' of a batch/Job does not fit: pull ghcr.io/batch/tool:1 for job/ml/train",
    ):
        assert tenant.sentence(text) == text


def test_an_own_answer_keeps_the_words_that_are_also_anothers_names(tenant):
    censor, own = Censor({"c": tenant}), {"view": "workloads", "key": "ml/train"}
    for text in (
        "big-run",
        "its namespace has no LocalQueue big-run",
        'persistentvolumeclaim "big-run" not found. preemption: 0/1 nodes are available',
        "container big-run of task main ran out of memory",
        "the etl step was preempted",
        "cannot open /vision/big-run/shard-1",
    ):
        answer = own | {"said": [text], "labels": {"project": text}, "tasks": {"big-run": 1}}
        event = {"metadata": {"namespace": "ml"}, "message": text}
        assert censor.value([answer, event]) == [answer, event]
        assert "big-run" not in str(censor.value(answer | {"view": "nodes", "key": "gpu-1"}))
    usage = {"items": [{"key": "big-run", "by": {"label:project": "big-run"}}]}
    assert censor.value(usage, OWN_GROUPS) == usage
    for text in (
        "evicted for big-run",
        "behind vision/big-run",
        "it was preempted for etl",
        "from application etl",
        "Pod in batch was not watched",
    ):
        assert tenant.sentence(text, About.OWN) == tenant.sentence(text) != text
    holders = [{"key": "vision/main", "queue": "big-run"}, {"namespace": "vision", "queue": "big-run"}]
    assert "big-run" not in str(censor.value(own | {"holders": holders}))


def test_what_is_whose(tenant):
    asked = ["jobs ml/x", "all-jobs job/ml/x", "nodes any", "namespaces ml", "apps mine"]
    refused = [
        "jobs vision/train",
        "all-jobs ml/vision/x",
        "namespaces vision",
        "apps etl",
        "apps both",
        "job new",
    ]
    assert [each for each in asked + refused if tenant.sees(*each.split())] == asked


def test_objects(tenant):
    censor = Censor({"c": tenant})
    own = PodBuilder("train-0", "ml").label("namespace", "prod").image("batch/tool").obj()
    assert censor.value(own) == own
    noted = (
        PodBuilder("train-0", "ml").annotation("evictor", "big-run").annotation("evictor-namespace", "batch")
    )
    shared = (
        NodeBuilder("gpu-1").label("for", "backfill").set("status", "images", value=[{"names": ["x/model"]}])
    )
    event = {"metadata": {"namespace": "ml"}, "related": {"namespace": "new", "name": "plain", "uid": UID}}
    text = json.dumps(censor.value([noted.obj(), shared.obj(), event]))
    assert [
        name for name in ("big-run", "batch", "backfill", "model", "new", "plain", UID) if name in text
    ] == []
    assert "gpu-1" in text


def test_suggestions(tenant):
    error = Censor({"c": tenant}).error
    assert error("no ml/trai. Did you mean vision/train or ml/train?") == "no ml/trai. Did you mean ml/train?"
    assert error("no x. There are: ml/a, vision/b, ml/c.") == "no x. There are: ml/a, ml/c."
    assert error("no x. There are: etl, vision/a.b. The log is cut.") == "no x. The log is cut."


def test_each_row_of_a_fleet_is_judged_by_its_own_cluster(tenant):
    rows = [{"cluster": name, "key": "vision/train"} for name in ("c", "open")]
    shown = Censor({"c": tenant, "open": None}).value({"cluster": "c,open", "items": rows})["items"]
    assert [row["key"] for row in shown] == [tenant.stand_in("vision/train"), "vision/train"]


def test_a_job_named_like_an_amount_or_a_word_takes_none_away(tenant):
    censor = Censor({"c": tenant})
    node = {"metadata": {"labels": {"spot": "true"}}, "spec": {"cpu": "8", "size": "500m", "of": ["memory"]}}
    assert censor.value(node) == node
    for text in ("2 pods running hold 8 GPUs and 500m CPU", 'Pulling image "batch/tool:1"'):
        assert tenant.sentence(text) == text
    assert tenant.sentence("for job 8 and vision/8") == "for job (hidden) and another team's job"
    pod = {"metadata": {"namespace": "ml"}, "status": {"containerStatuses": [{"image": "batch/tool:1"}]}}
    assert censor.value(pod) == pod


def test_a_groups_key_is_no_items(tenant):
    rows = [
        {"key": "research, ml/train", "view": "pods", "by": {"queue": "research", "job": "ml/train"}},
        {"key": "ml/train, prod", "view": "pods", "by": {"job": "ml/train", "label:namespace": "prod"}},
    ]
    assert Censor({"c": tenant}).value({"items": rows}, GROUPS) == {"items": rows}


def test_cells_stay_in_their_columns(tenant):
    rows = Censor({"c": tenant}).value({"rows": [["gpu-1", "vision/train"]]})["rows"]
    assert rows == [["gpu-1", tenant.stand_in("vision/train")]]


def test_fields_of_any_type(tenant):
    status = {"view": {}, "key": "a", "metadata": {"namespace": []}, "more": {"view": [1], "key": "a"}}
    odd = {"cluster": {}, "metadata": {"namespace": "ml"}, "status": status}
    assert Censor({"c": tenant}).value(odd) == odd


async def test_a_user_is_reviewed_once_for_each_namespace_and_a_failure_is_not_kept():
    asked, away = [], {"n7"}

    async def create(path, body):
        asked.append(namespace := body["spec"]["resourceAttributes"]["namespace"])
        await asyncio.sleep(0)
        if namespace in away:
            raise TimeoutError
        return {"status": {"allowed": namespace == "n3"}}

    reviewer, names = Reviewer(SimpleNamespace(create=create)), {f"n{n}" for n in range(40)}
    with pytest.raises(Unreachable):
        await reviewer.among(User("u"), names)
    away.clear(), asked.clear()
    both = await asyncio.gather(reviewer.among(User("u"), names), reviewer.among(User("u"), {"n3", "new"}))
    assert both == [{"n3"}] * 2 and await reviewer.among(User("u"), {"n4", "x" * 64}) == set()
    assert sorted(asked) == sorted({*names, "new"})
