"""`why NAME` from end to end: the story of a job, and the words that it is told in."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from schedlog.engine import connect
from schedlog.engine.archiver import sealing
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.why import why
from schedlog.events.builders import (
    ClusterQueueBuilder,
    LocalQueueBuilder,
    NodeBuilder,
    PodBuilder,
    WorkloadBuilder,
)
from schedlog.events.times import seconds_between
from schedlog.projections.audit.why.auditor import WhyAuditor
from support.archives import put
from support.logs import export_file, minute, saved_file, stream_log
from support.questions import command
from support.recordings import PLANTED, planted, recording
from support.sampling import either
from support.servers import Daemon

GPU = "nvidia.com/gpu"
NO_QUOTA = "insufficient unused quota for nvidia.com/gpu in flavor default, 1 more needed"


def asked_at(name, ask, **fields):
    questions = (each for each in planted(name)["questions"] if each["ask"] == ask)
    return next(each["at"] for each in questions if fields.items() <= each.items())


async def ask(path, name, until=None):
    async with open_log(Target(file=str(path))) as log:
        return await why(log, name, until=until)


@pytest.mark.parametrize("name", either([name for name in PLANTED if name != "kueue-old"], PLANTED))
async def test_a_sample_of_the_planted_questions(name):
    async with open_log(Target(file=str(recording(name)))) as log:
        for question in planted(name)["questions"][3 :: either(100, 30)]:
            answer = await why(log, question["ask"], until=question["at"])
            last = answer.endings[-1] if answer.endings else None
            got = {"job": answer.job.key, "state": answer.state, "blocker": answer.blocker}
            got |= {"outcome": last and last.outcome, "by": last and last.by}
            assert {field: question[field] for field in got if field in question}.items() <= got.items()
            holders = {each.key for each in answer.holders}
            assert {*question.get("holders", ())} <= holders - {*question.get("bystanders", ())}
            assert all(each.records for each in (*answer.blockers, *answer.endings))


async def test_a_quota_that_was_cut_in_mid_wait_is_told_with_who_cut_it():
    at = asked_at("kueue-c", "nlp/llama-distill", blocker="never-fits")
    answer = await ask(recording("kueue-c"), "nlp/llama-distill", at)
    assert [(e.of, e.old, e.new, e.by) for e in answer.edits] == [
        ("ClusterQueue batch", 8, 6, "capacity-planner"),
        ("ClusterQueue batch", 6, 2, "kubectl-edit"),
    ]
    quota, never = answer.blockers[-2:]
    assert (quota.blocker, quota.to, never.to) == ("quota", never.from_, None)
    assert {each.key for each in quota.holders} == {"vision/clip-sweep", "nlp/clip-score"}
    assert "cut from 6 to 2 GPUs by kubectl-edit" in answer.summary


async def test_a_preemptor_and_its_victim_name_each_other():
    path, at = recording("kai-a"), asked_at("kai-a", "nlp/rlhf", blocker="teardown")
    assert [each.key for each in (await ask(path, "nlp/rlhf", at)).preempted] == ["vision/sweep"]
    assert "preempted for nlp/rlhf" in (await ask(path, "vision/sweep")).summary


async def test_the_archives_index_changes_no_story(nats_url, cluster, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 250)
    path = recording("kube-a")
    async with stream_log(nats_url, cluster) as log:
        await put(log, path)
        await sealing.archive(log)
        for name in (
            "vision/detr",
            *either([], ["nlp/t5-finetune", "vision/ocr", "ranking/gnn", "data/reencode"]),
        ):
            ours, whole = await why(log, name), await ask(path, name)
            assert (ours.blockers, ours.endings, ours.summary) == (
                whole.blockers,
                whole.endings,
                whole.summary,
            )


def long_wait():
    """`train` waits from minute 1 to 55. Each minute has another holder and an Event, and minute 30 a new quota."""

    def queue(gpus):
        groups = [{"flavors": [{"name": "default", "resources": [{"name": GPU, "nominalQuota": gpus}]}]}]
        return ClusterQueueBuilder("gpu").set("spec", "resourceGroups", value=groups)

    def workload(name, gpus):
        return WorkloadBuilder(name, "ml").uid(name).queue("q").pod_set(requests={GPU: gpus})

    train, about = (
        workload("train", 4),
        {"kind": "Workload", "namespace": "ml", "name": "train", "uid": "train"},
    )
    yield from (
        queue("5").added(minute(0)),
        LocalQueueBuilder("q", "ml").cluster_queue("gpu").added(minute(0)),
    )
    yield from (workload("service", 2).admit("gpu").added(minute(0)), train.added(minute(1)))
    for at in range(2, 55):
        event = {"apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "ml", "name": f"train.{at}"}}
        event |= {"involvedObject": about, "reason": "Pending", "message": NO_QUOTA}
        yield {"time": minute(at), "type": "ADDED", "object": event}
        yield workload(f"short-{at}", 1).admit("gpu").added(minute(at))
        yield workload(f"short-{at - 1}", 1).deleted(minute(at))
        yield from [queue("4").modified(minute(at))] * (at == 30)
    yield from (workload("service", 2).deleted(minute(55)), train.admit("gpu").modified(minute(55)))


@pytest.mark.parametrize("asked", [("ml/train",), ("workloads", "ml/train")])
async def test_the_middle_of_a_long_wait_comes_from_the_tables(
    nats_url, cluster, tmp_path, monkeypatch, asked
):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 40)
    path, seen, see = saved_file(tmp_path / "log.jsonl", long_wait()), [], WhyAuditor.see
    async with open_log(Target(file=str(path))) as log:
        whole = await why(log, *asked)
    async with stream_log(nats_url, cluster) as log:
        await put(log, path)
        await sealing.archive(log)
        monkeypatch.setattr(WhyAuditor, "see", lambda *args: seen.append(see(*args)))
        ours = await why(log, *asked)
    assert (replace(ours, cluster=whole.cluster), len(seen) < 60) == (whole, True)
    [wait], span = ours.waits, ours.blockers[0]
    assert (span.blocker, span.seconds, span.holder_count, wait.holder_count) == ("quota", 54 * 60, 54, 54)
    assert [(each.key, each.seconds) for each in span.holders[:2]] == [
        ("ml/service", 54 * 60),
        ("ml/short-10", 60),
    ]
    assert (wait.to, [(each.message, each.count) for each in wait.reasons]) == (minute(55), [(NO_QUOTA, 53)])
    assert [(each.time, each.old, each.new) for each in ours.edits] == [(minute(30), 5, 4)]


def one_gpu(time):
    node = NodeBuilder("n").allocatable(GPU, 1)
    return node.added(time(0)), [PodBuilder(name, "ml").request(GPU, 1) for name in ("a", "b", "train")]


async def test_each_holder_is_told_with_the_time_that_it_held(tmp_path):
    node, (a, b, train) = one_gpu(minute)
    events = [node, a.node("n").status_phase("Running").added(minute(0)), train.added(minute(1))]
    events += [a.deleted(minute(3)), b.node("n").status_phase("Running").added(minute(3))]
    events += [b.deleted(minute(8)), train.node("n").status_phase("Running").modified(minute(8))]
    answer = await ask(saved_file(tmp_path / "log.jsonl", events), "pod/ml/train")
    [span] = answer.blockers
    assert (answer.state, span.blocker, span.seconds) == ("running", "capacity", 420)
    assert [(each.key, each.seconds) for each in span.holders] == [("ml/b", 300), ("ml/a", 120)]


def test_a_line_break_in_a_quote_is_a_space_and_an_escape_stays_text(tmp_path):
    node, (a, _, train) = one_gpu(minute)
    message = "0/1 nodes are available: 1 Insufficient nvidia.com/gpu.\nSee \x1b[31mthis"
    train.status_conditions(
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    )
    events = [
        node,
        a.node("n").status_phase("Running").added(minute(0)),
        train.added(minute(1)),
        a.modified(minute(5)),
    ]
    printed = " ".join(command("why", "ml/train", "-f", saved_file(tmp_path / "log.jsonl", events)).split())
    assert "nvidia.com/gpu. See " in printed and "\x1b" not in printed and "u000a" not in printed


@pytest.mark.parametrize(("silence", "to_now"), [(20, True), (3600, False)])
async def test_an_open_wait_runs_to_now_only_under_a_live_bridge(
    nats_url, cluster, tmp_path, silence, to_now
):
    last = datetime.now(UTC) - timedelta(seconds=silence)
    node, (a, _, train) = one_gpu(lambda _: last - timedelta(seconds=10))
    events = [node, a.node("n").status_phase("Running").added(node["time"]), train.added(node["time"])]
    events.append({"type": "HEARTBEAT", "time": last.isoformat()})
    async with stream_log(nats_url, cluster) as log:
        await put(log, export_file(tmp_path / "export.jsonl", events))
        present, past = await why(log, "ml/train"), await why(log, "ml/train", until="0s")
    assert past.blockers[-1].seconds == 10
    assert (present.blockers[-1].seconds >= 30) == to_now
    assert present.waits[-1].seconds == seconds_between(present.blockers[-1].from_, present.until)


async def test_a_schedulers_silence_counts_up_to_now_under_a_live_bridge(nats_url, cluster, tmp_path):
    last = datetime.now(UTC) - timedelta(seconds=20)
    node, (*_, train) = one_gpu(lambda _: last - timedelta(seconds=50))
    events = [node, train.added(node["time"]), {"type": "HEARTBEAT", "time": last.isoformat()}]
    async with stream_log(nats_url, cluster) as log:
        await put(log, export_file(tmp_path / "export.jsonl", events))
        present, past = await why(log, "ml/train"), await why(log, "ml/train", until="0s")
    assert ["said a word" in each.summary for each in (present, past)] == [True, False]


async def test_a_subscriber_hears_of_a_preemption(nats_url, cluster):
    async with stream_log(nats_url, cluster) as log:
        await put(log, recording("kube-a"))
    with Daemon("project", "--nats", nats_url, "--cluster", cluster):
        async with connect(nats_url, cluster=cluster) as client:
            heard = []
            async for change in client.subscribe("all-jobs", after="0"):
                if change.key == "job/vision/hparam-sweep" and change.fields:
                    heard.append(change.fields)
                    if change.fields.get("blocker") == "capacity":
                        break
    assert any(each.get("by") == "ranking/fraud-retrain" for each in heard), json.dumps(heard)
