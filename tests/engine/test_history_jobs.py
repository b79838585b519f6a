"""`history NAME`: a job of any kind, with its parts and pods."""

import pytest

from schedlog.engine import connect
from schedlog.engine.archiver import sealing
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.history import job_history
from schedlog.events.builders import Builder, PodBuilder
from support.archives import put
from support.logs import answer, minute, saved_file, stream_log
from support.recordings import planted, recording
from support.sampling import either
from support.servers import schedlog


def told(life, what):
    return [(entry.about, entry.message) for entry in life.timeline if entry.what == what]


@pytest.fixture
def ask(tmp_path):
    async def ask(story, name):
        events = [event | {"time": minute(at)} for at, event in enumerate(story)]
        async with connect(file=saved_file(tmp_path / "log.jsonl", events)) as client:
            return await client.history(name)

    return ask


def warning(subject, message):
    obj = subject.obj()
    about = {"kind": obj["kind"]} | {part: obj["metadata"][part] for part in ("name", "namespace", "uid")}
    event = Builder("v1", "Event", message, "ml").set("involvedObject", value=about)
    return event.set("message", value=message).set("reason", value="Failed").added()


async def test_a_deployment_has_the_story_of_its_parts_from_before_it_showed(ask):
    serve = Builder("apps/v1", "Deployment", "serve", "ml").set("spec", "replicas", value=1)
    replicas = Builder("apps/v1", "ReplicaSet", "serve-1", "ml").owned_by(serve)
    pod, stranger = PodBuilder("serve-1-a", "ml").owned_by(replicas), PodBuilder("other", "ml")
    story = [
        pod.added(),
        warning(replicas, "slow"),
        replicas.added(),
        serve.added(),
        stranger.added(),
        warning(stranger, "strange"),
        pod.node("n1").status_phase("Running").modified(),
        serve.set("spec", "replicas", value=0).modified(),
        *(each.deleted() for each in (pod, replicas, serve)),
    ]
    found = await ask(story, "ml/serve-1-a")
    (life,) = found.lives
    assert (found.view, found.key, life.job.kind, found.complete) == ("job", "ml/serve", "Deployment", True)
    assert (life.began.seq, life.ended.seq) == (1, 11)
    assert life.seconds == {"waiting": 360, "running": 60, "ended": 180}
    assert told(life, "event") == [("ReplicaSet", "slow")]
    assert told(life, "part") == [("ReplicaSet", "serve-1 first seen"), ("ReplicaSet", "serve-1 is gone")]
    assert told(life, "changed") == [("Deployment", "spec.replicas: 1 -> 0")]


async def test_each_job_of_a_name_is_a_life_and_a_kind_picks_among_them(ask):
    old, new = (Builder("batch/v1", "Job", "train", "ml").uid(uid) for uid in ("old", "new"))
    unrecorded = Builder("kubeflow.org/v1", "PyTorchJob", "train", "ml")
    story = [
        old.added(),
        old.deleted(),
        new.added(),
        PodBuilder("train-0", "ml").owned_by(unrecorded).added(),
        warning(old, "late"),
        warning(unrecorded, "torch"),
    ]
    lives = (await ask(story, "ml/train")).lives
    assert [(life.job.kind, told(life, "event")) for life in lives] == [
        ("Job", [("Job", "late")]),
        ("Job", []),
        ("PyTorchJob", [("PyTorchJob", "torch")]),
    ]
    assert [life.uid for life in (await ask(story, "jobs.batch/ml/train")).lives] == ["old", "new"]


async def test_a_group_whose_name_is_reused_has_two_lives():
    async with connect(file=recording("kueue-a")) as client:
        old, new = (await client.history("vision/resnet-train")).lives
    assert old.ended.seq < new.began.seq
    assert [entry.pods for life in (old, new) for entry in life.timeline if entry.what == "pod-failed"] == [
        ["resnet-train-2"]
    ]
    assert ("Workload", "pending -> admitted") in told(old, "transition")


@pytest.mark.parametrize("name", either(["kai-a"], ["frameworks-a", "kai-a", "yunikorn-a"]))
async def test_the_index_changes_no_history(name, nats_url, cluster, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 200)
    asked = [each["ask"] for each in planted(name)["questions"] if "outcome" in each][:: either(14, 7)]
    async with stream_log(nats_url, cluster) as log, open_log(Target(file=str(recording(name)))) as plain:
        await put(log, recording(name))
        await sealing.archive(log)
        for each in asked:
            assert (await job_history(log, each)).lives == (await job_history(plain, each)).lives


def test_the_command_takes_one_name():
    where = ("-f", recording("volcano-a"))
    (life,) = answer("history", "vcjob/nlp/gpt-pretrain", *where)["lives"]
    assert [e["reason"] for e in life["timeline"] if e["what"] == "command"] == ["AbortJob", "ResumeJob"]
    assert "Life 1 of 1: Job nlp/gpt-pretrain" in schedlog("history", "nlp/gpt-pretrain", *where).stdout
    refused = schedlog("history", "jobs", *where)
    assert (refused.returncode, "is a view" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "asked", "outcomes", "killed"),
    [
        ("kube-a", ["vision/ocr"], ["drained", "node-failure"], "drained"),
        ("kube-a", ["nlp/t5-finetune"], ["deleted"], "deleted"),
        ("frameworks-a", ["rl/rollouts"], ["stopped"], "stopped"),
        ("volcano-d", ["jobs", "vision/clip"], ["drained", "node-failure"], "drained"),
        ("volcano-d", ["jobs", "nlp/eval"], ["failed"], "teardown"),
        ("kueue-c", ["workloads", "vision/job-vit-train-70d60"], ["timeout"], "timeout"),
    ],
)
async def test_endings_and_the_pods_killed_in_them_have_their_root_cause(name, asked, outcomes, killed):
    async with connect(file=recording(name)) as client:
        timeline = (await client.history(*asked)).lives[0].timeline
    assert [entry.outcome for entry in timeline if entry.what == "ending"][: len(outcomes)] == outcomes
    first = next(entry for entry in timeline if entry.what == "pod-killed")
    assert (first.outcome, first.reason) == (outcomes[0], killed)


async def test_a_preemption_names_the_job_that_it_was_for():
    async with connect(file=recording("kube-a")) as client:
        (life,) = (await client.history("vision/hparam-sweep")).lives
    assert (
        next(entry.by for entry in life.timeline if entry.outcome == "preempted") == "ranking/fraud-retrain"
    )
