"""The recordings' stories, and what they lack."""

import json
from itertools import product

import pytest

from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.why import why
from schedlog.events.builders import (
    ClusterQueueBuilder,
    JobBuilder,
    LocalQueueBuilder,
    PodBuilder,
    WorkloadBuilder,
    app_state,
)
from schedlog.events.errors import BadInput, NotFound
from schedlog.projections.audit.why.preemptors import Case
from support.logs import export_file, minute, saved_file
from support.recordings import DATA, lines, recording, truth
from support.sampling import either

GPU = "nvidia.com/gpu"


async def ask(source, view, key, **options):
    path = recording(source) if isinstance(source, str) else source
    async with open_log(Target(file=str(path))) as log:
        return await why(log, view, key, **options)


def spans(answer):
    return [(wait.cause, wait.seq, wait.end_seq) for wait in answer.waits]


def held(wait, resource):
    return {holder.key: holder.resources[resource] for holder in wait.holders}


def said(wait):
    return {reason.message: reason.seq for reason in wait.reasons}


async def test_a_full_queue():
    answer = await ask("volcano-a", "jobs", "analytics/etl-backfill")
    [wait] = answer.waits
    assert (wait.seq, wait.end_seq, wait.shortage, answer.complete) == (266, 1191, "queue", True)
    assert said(wait)["queue resource quota insufficient"] == 274
    assert (wait.request["cpu"], wait.limit["cpu"], held(wait, "cpu")) == (
        24,
        32,
        {"analytics/etl-daily": 24},
    )


async def test_a_full_cluster_and_an_abort_that_is_no_wait():
    answer = await ask("volcano-a", "jobs", "nlp/gpt-pretrain")
    first, resumed = answer.waits
    assert spans(answer) == [("created", 244, 463), ("resumed", 1226, 1312)]
    assert 276 in said(first).values()
    assert held(first, GPU) == {"nlp/llama-3.1-8b.sft": 16, "vision/embed-index": 4}
    assert (resumed.shortage, resumed.holders, answer.preemptions) == (None, [], [])


async def test_a_job_that_can_never_fit_waits_to_the_moment_asked_for():
    answer = await ask("volcano-a", "jobs", "vision/vit-huge", until="2026-12-25T11:52:00Z")
    [wait] = answer.waits
    assert (wait.to, wait.request[GPU], wait.capacity[GPU]) == (None, 64, 32)
    assert wait.seconds == pytest.approx(60 - float(wait.from_[17:26]))
    assert said(wait)["resource in cluster is overused"] == 272
    assert "needs 64 GPUs at once, and the whole cluster has 32" in answer.summary


async def test_volcanos_preemptor_is_inferred_in_either_view():
    answer = await ask("volcano-a", "jobs", "hpc/param-sweep")
    [preemption] = answer.preemptions
    assert (preemption.seq, preemption.by, preemption.evidence) == (975, "vision/hotfix-retrain", "inferred")
    assert preemption.pods == [f"hpc/param-sweep-trial-{n}" for n in (1, 2, 3)]
    assert 48 < preemption.lost[GPU] < 60
    assert [other.key for other in answer.waits[0].ahead] == ["vision/vit-huge"]
    uids = {key: job["uid"] for key, job in truth("volcano-a")[-1]["jobs"].items()}
    [same] = (await ask("volcano-a", "podgroups", f"hpc/param-sweep-{uids['hpc/param-sweep']}")).preemptions
    assert same.by == f"vision/hotfix-retrain-{uids['vision/hotfix-retrain']}"


@pytest.mark.parametrize(
    ("key", "causes"),
    [
        ("nlp/llama-3.1-8b.sft", ["created", "restart"]),
        ("nlp/flaky-eval", ["created", "restart", "restart"]),
        ("analytics/feature-gen", ["created"]),
        ("analytics/etl-daily", ["created"]),
    ],
)
async def test_restarts_scale_downs_and_teardowns_are_no_preemption_and_no_shortage(key, causes):
    answer = await ask("volcano-a", "jobs", key)
    assert [(wait.cause, wait.shortage) for wait in answer.waits] == [(cause, None) for cause in causes]
    assert answer.preemptions == []


async def test_a_reused_name_has_a_wait_for_each_life():
    first, second = (await ask("volcano-a", "jobs", "vision/embed-index")).waits
    assert (first.seq, second.seq) == (104, 1324)
    assert first.uid != second.uid


PREEMPTED = [
    ("vision/hparam-sweep", "prod/ranker-retrain", 408, "ran"),
    ("nlp/t5-eval", "nlp/llm-hotfix", 697, "deleted"),
]


@pytest.mark.parametrize(
    ("view", "preempted"), list(either(zip, product)(["groups", "workloads"], PREEMPTED))
)
async def test_kueue_names_its_preemptors(view, preempted):
    victim, by, seq, outcome = preempted
    answer = await ask("kueue-a", view, victim)
    assert [(p.seq, p.by, p.evidence) for p in answer.preemptions] == [(seq, by, "recorded")]
    assert (answer.waits[-1].cause, answer.waits[-1].seq, answer.waits[-1].outcome) == (
        "eviction",
        seq,
        outcome,
    )


async def test_kueues_quota_is_held_across_the_cohort():
    wait = (await ask("kueue-a", "workloads", "prod/ranker-retrain")).waits[0]
    assert (wait.shortage, wait.limit[GPU], held(wait, GPU)["vision/hparam-sweep"]) == ("queue", 32, 24)


@pytest.mark.parametrize(
    ("view", "key", "words", "ended"),
    [
        ("groups", "nlp/word2vec", "ClusterQueue v100-pool, which does not exist", False),
        ("groups", "vision/detr-train", "disagree on the size of their group", False),
        ("groups", "nlp/llama-sft", "ClusterQueue research", False),
        ("workloads", "prod/ads-finetune", "its queue was missing or closed", True),
        ("workloads", "nlp/t5-eval", "its queue's quota was taken", True),
    ],
)
async def test_kueues_reasons(view, key, words, ended):
    answer = await ask("kueue-a", view, key)
    assert words in answer.summary
    assert (answer.waits[0].to is not None) == ended


@pytest.mark.parametrize(
    ("key", "causes"),
    [("data/job-tokenize-7d9f9", ["created", "resumed"]), ("vision/resnet-train", ["created", "created"])],
)
async def test_a_deactivation_or_a_replaced_pod_is_no_preemption(key, causes):
    answer = await ask("kueue-a", "workloads", key)
    assert ([wait.cause for wait in answer.waits], answer.preemptions) == (causes, [])


async def test_an_application_waits_for_gpus():
    [wait] = (await ask("yunikorn-synthetic", "apps", "team-vision-fine-tune")).waits
    assert (wait.seconds // 3600, wait.shortage, held(wait, GPU)) == (
        6,
        "queue",
        {"ml-research-llm-pretrain": 8},
    )


def eviction(takers, cause="preempt"):
    """`low` is evicted from node n1, where each taker, (name, queue, priority, minute made), is then bound."""

    def pod(name, queue, priority):
        job = JobBuilder(name, "ml").queue(queue)
        made = (
            PodBuilder(f"{name}-0", "ml")
            .volcano_job(job)
            .request(GPU, 1)
            .set("spec", "priority", value=priority)
        )
        return job, made

    job, victim = pod("low", "a", 1)
    events = [
        job.phase("Running").added(minute(0)),
        victim.node("n1").status_phase("Running").added(minute(0)),
    ]
    victim.condition("Ready", False, "Evict", f"Pod is evicted, because of {cause}")
    events += [victim.modified(minute(2)), victim.deleted(minute(3))]
    for name, queue, priority, made in takers:
        job, taker = pod(name, queue, priority)
        events += [job.added(minute(made)), taker.added(minute(made)), taker.node("n1").modified(minute(4))]
    return sorted(events, key=lambda event: event["time"])


@pytest.mark.parametrize(
    ("takers", "cause", "by"),
    [
        ([("high", "a", 9, 1)], "preempt", "ml/high"),
        (
            [("high", "a", 9, 1), ("later", "a", 9, 3), ("lower", "a", 0, 1), ("other", "b", 9, 1)],
            "preempt",
            "ml/high",
        ),
        ([("high", "a", 9, 1), ("other", "b", 0, 1)], "reclaim", "ml/other"),
        ([("high", "a", 9, 1), ("rival", "a", 9, 1)], "preempt", None),
        ([("high", "a", 9, 1)], "shuffle", None),
        ([], "preempt", None),
    ],
)
async def test_a_preemptor_is_named_only_when_one_alone_fits(tmp_path, takers, cause, by):
    answer = await ask(saved_file(tmp_path / "events", eviction(takers, cause)), "jobs", "ml/low")
    assert [(p.by, p.evidence, p.lost) for p in answer.preemptions] == [(by, "inferred", {GPU: 180})]


async def test_old_kueues_preemptor_is_inferred(tmp_path):
    """`early` is admitted while the victim still holds its quota, so it took none of that."""
    low, high, early = (
        WorkloadBuilder(name, "ml").queue("q").pod_set(requests={GPU: 1}) for name in ("low", "high", "early")
    )
    events = [
        ClusterQueueBuilder("gpu").added(minute(0)),
        LocalQueueBuilder("q", "ml").cluster_queue("gpu").added(minute(0)),
        low.admit("gpu").added(minute(0)),
        high.added(minute(1)),
        early.added(minute(1)),
        low.evict("Preempted", "Preempted to accommodate a higher priority Workload").modified(minute(2)),
        early.admit("gpu").modified(minute(2)),
        low.release().modified(minute(3)),
        high.admit("gpu").modified(minute(3)),
    ]
    answer = await ask(saved_file(tmp_path / "events", events), "workloads", "ml/low")
    assert [(p.by, p.evidence) for p in answer.preemptions] == [("ml/high", "inferred")]


async def test_yunikorn_names_its_preemptor(tmp_path):
    pod = PodBuilder("low-0", "ml").app_id("low").uid("u").node("n1").status_phase("Running")
    note = {
        "type": "APP_NOTE",
        "time": minute(2),
        "app": "low",
        "reason": "preempted",
        "request": "u",
        "by": "high",
    }
    events = [pod.added(minute(0)), app_state("low", "Running", minute(0)), note]
    answer = await ask(export_file(tmp_path / "export", events), "apps", "low")
    assert [(p.by, p.evidence, p.pods) for p in answer.preemptions] == [("high", "recorded", ["ml/low-0"])]


async def test_a_gap_or_a_late_start_is_owned_up_to(tmp_path):
    events = [json.loads(line) for line in lines("volcano-a")[:600]]
    events.insert(400, {"type": "GAP", "kind": "Pod", "since": events[390]["time"], "reason": "away"})
    answer = await ask(export_file(tmp_path / "export", events), "jobs", "analytics/etl-backfill")
    assert (answer.complete, "Pod was not watched" in answer.notes[0]) == (False, True)
    listed = await ask(DATA / "volcano-a.kubectl-get.json.zst", "jobs", "analytics/etl-backfill")
    assert listed.waits[0].from_ == "2026-12-25T11:51:12.000000Z"
    assert "the recording began" in listed.notes[0]
    assert "waiting for at least 53s" in listed.summary


async def test_unknown_keys_and_views():
    with pytest.raises(NotFound, match="Did you mean nlp/gpt-pretrain"):
        await ask("volcano-a", "jobs", "nlp/gpt-pretrian")
    with pytest.raises(BadInput, match="what can wait"):
        await ask("volcano-a", "nodes", "cpu-0")


@pytest.mark.parametrize(
    "words", [" once resource is released", ", once resource is released and minAvailable is satisfied"]
)
async def test_a_promised_node_tells_the_preemptor_from_another_taker(tmp_path, words):
    events = eviction([("high", "a", 9, 1), ("rival", "a", 9, 1)])
    pod = next(e["object"] for e in events if e["object"]["metadata"]["name"] == "high-0")
    message = f"Pod ml/high-0 can possibly be assigned to n1{words}"
    status = {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}
    events.append({"time": minute(2), "type": "MODIFIED", "object": pod | {"status": status}})
    events.sort(key=lambda event: event["time"])
    answer = await ask(saved_file(tmp_path / "events", events), "jobs", "ml/low")
    assert [p.by for p in answer.preemptions] == ["ml/high"]


async def test_a_pod_bound_beside_the_victim_is_not_its_preemptor(tmp_path):
    events = eviction([("high", "a", 9, 1), ("small", "a", 5, 1)])
    events[-1]["time"] = minute(2)
    events.sort(key=lambda event: event["time"])
    answer = await ask(saved_file(tmp_path / "events", events), "jobs", "ml/low")
    assert [p.by for p in answer.preemptions] == ["ml/high"]


def kueue_shortage(message):
    """`train` wants a GPU and 8 CPUs, and `etl` holds all 8 CPUs of the queue."""
    etl = WorkloadBuilder("etl", "ml").queue("q").pod_set(requests={"cpu": 8})
    train = WorkloadBuilder("train", "ml").queue("q").pod_set(requests={"cpu": 8, GPU: 1})
    quotas = [{"name": "cpu", "nominalQuota": "8"}, {"name": GPU, "nominalQuota": "8"}]
    groups = [{"flavors": [{"name": "default", "resources": quotas}]}]
    return [
        ClusterQueueBuilder("gpu").set("spec", "resourceGroups", value=groups).added(minute(0)),
        LocalQueueBuilder("q", "ml").cluster_queue("gpu").added(minute(0)),
        etl.admit("gpu").added(minute(0)),
        train.added(minute(1)),
        train.condition("QuotaReserved", False, "Pending", message).modified(minute(2)),
    ]


async def test_a_gpu_job_that_lacks_cpus_is_told_who_held_the_cpus(tmp_path):
    events = kueue_shortage("insufficient unused quota for cpu in flavor default, 8 more needed")
    answer = await ask(saved_file(tmp_path / "events", events), "workloads", "ml/train")
    assert held(answer.waits[0], "cpu") == {"ml/etl": 8}
    assert "held by ml/etl (8 CPUs, reserved but has no pods)" in answer.summary


async def test_old_kueues_borrowing_limit_is_a_shortage_of_quota(tmp_path):
    events = kueue_shortage(
        "couldn't assign flavors to pod set main: borrowing limit for cpu in flavor default exceeded"
    )
    answer = await ask(saved_file(tmp_path / "events", events), "workloads", "ml/train")
    assert answer.waits[0].shortage == "queue"


async def test_a_group_does_not_inherit_the_request_of_an_earlier_one_with_its_name(tmp_path):
    def member(uid):
        pod = PodBuilder("g-0", "ml").uid(uid).queue("q").group("g").group_total_count("2")
        return pod.kueue_scheduling_gate().request(GPU, 1)

    workload = WorkloadBuilder("g", "ml").queue("q").pod_set(requests={GPU: 8})
    events = [member("old").added(minute(0)), workload.added(minute(1)), member("old").deleted(minute(2))]
    events += [workload.deleted(minute(2)), member("new").added(minute(3))]
    answer = await ask(saved_file(tmp_path / "events", events), "groups", "ml/g")
    assert [wait.request for wait in answer.waits] == [{GPU: 8}, {GPU: 1}]


async def test_a_restart_that_an_eviction_causes_is_part_of_its_loss(tmp_path):
    job = JobBuilder("low", "ml").queue("a")
    sibling = PodBuilder("low-1", "ml").volcano_job(job).request(GPU, 1).node("n2").status_phase("Running")
    events = [*eviction([("high", "a", 9, 1)]), sibling.added(minute(0)), sibling.deleted(minute(3))]
    events += [
        job.phase(phase).modified(minute(at))
        for phase, at in (("Restarting", 3), ("Pending", 4), ("Running", 9))
    ]
    events.sort(key=lambda event: event["time"])
    answer = await ask(saved_file(tmp_path / "events", events), "jobs", "ml/low")
    assert [(p.by, p.pods, p.lost) for p in answer.preemptions] == [("ml/high", ["ml/low-0"], {GPU: 360})]
    assert [(w.cause, w.from_, w.to) for w in answer.waits] == [("eviction", minute(2), minute(9))]


async def test_the_event_tells_a_reclaim_that_the_pod_calls_a_preemption(tmp_path):
    events = eviction([("high", "a", 9, 1), ("other", "b", 0, 1)])
    marked = next(event for event in events if event["time"] == minute(2))
    mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    marked["object"]["status"]["conditions"] = [mark]
    told = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"namespace": "ml", "name": "e"},
        "reason": "Evict",
    }
    told["involvedObject"] = {"kind": "Pod", "namespace": "ml", "name": "low-0"}
    told["message"] = "Pod is evicted, because of reclaim"
    events.insert(events.index(marked) + 1, {"time": minute(2), "type": "ADDED", "object": told})
    answer = await ask(saved_file(tmp_path / "events", events), "jobs", "ml/low")
    assert [(p.by, p.message) for p in answer.preemptions] == [("ml/other", told["message"])]


@pytest.mark.parametrize(
    ("name", "first", "view", "key", "began"),
    [
        ("volcano-a", 1000, "jobs", "analytics/etl-backfill", "11:51:12"),
        ("kueue-a", 450, "workloads", "vision/hparam-sweep", "11:56:17"),
    ],
)
async def test_a_log_that_starts_in_mid_wait_goes_by_the_objects_own_times(
    tmp_path, name, first, view, key, began
):
    answer = await ask(saved_file(tmp_path / "events", lines(name)[first:]), view, key)
    times = [answer.waits[-1].from_, *(preemption.time for preemption in answer.preemptions)]
    assert ({time[11:19] for time in times}, answer.complete) == ({began}, False)


async def test_a_victim_that_outlasts_its_preemptors_start_is_of_the_same_preemption(tmp_path):
    job = JobBuilder("low", "ml").queue("a")
    slow = PodBuilder("low-1", "ml").volcano_job(job).request(GPU, 1).node("n1").status_phase("Running")
    events = [*eviction([("high", "a", 9, 1)]), slow.added(minute(0))]
    slow.condition("Ready", False, "Evict", "Pod is evicted, because of preempt")
    events += [slow.modified(minute(2)), slow.deleted(minute(5))]
    events.sort(key=lambda event: event["time"])
    answer = await ask(saved_file(tmp_path / "events", events), "jobs", "ml/low")
    assert [(p.by, p.pods) for p in answer.preemptions] == [("ml/high", ["ml/low-0", "ml/low-1"])]


async def test_the_work_for_an_evicted_pod_does_not_grow_with_their_number(tmp_path, monkeypatch):
    job, looks, refresh = JobBuilder("low", "ml").queue("a"), [], Case.refresh
    monkeypatch.setattr(Case, "refresh", lambda *args: looks.append(refresh(*args)))
    events = eviction([("high", "a", 9, 1)])
    for number in range(1, 100):
        pod = PodBuilder(f"low-{number}", "ml").volcano_job(job).request(GPU, 1).node("n1")
        events.append(pod.status_phase("Running").added(minute(0)))
        pod.condition("Ready", False, "Evict", "Pod is evicted, because of preempt")
        events += [pod.modified(minute(2)), pod.deleted(minute(3))]
    events.sort(key=lambda event: event["time"])
    answer = await ask(saved_file(tmp_path / "events", events), "jobs", "ml/low")
    assert [(p.by, len(p.pods)) for p in answer.preemptions] == [("ml/high", 100)]
    assert len(looks) < 1000


async def test_long_lists_have_the_largest_holders_and_the_first_in_line_and_count_all(tmp_path):
    def workload(name, gpus):
        return WorkloadBuilder(name, "ml").queue("q").pod_set(requests={GPU: gpus})

    groups = [{"flavors": [{"name": "default", "resources": [{"name": GPU, "nominalQuota": "1830"}]}]}]
    events = [
        ClusterQueueBuilder("gpu").set("spec", "resourceGroups", value=groups).added(minute(0)),
        LocalQueueBuilder("q", "ml").cluster_queue("gpu").added(minute(0)),
        *(workload(f"holds-{gpus}", gpus).admit("gpu").added(minute(0)) for gpus in range(1, 61)),
        *(workload(f"waits-{number}", 1).added(minute(1)) for number in range(70)),
        workload("train", 1).added(minute(2)),
        workload("later", 1).added(minute(3)),
    ]
    answer = await ask(saved_file(tmp_path / "events", events), "workloads", "ml/train")
    [wait], [span] = answer.waits, answer.blockers
    for told in (answer, wait, span):
        assert [each.key for each in told.holders] == [f"ml/holds-{gpus}" for gpus in range(60, 10, -1)]
        assert told.holder_count == 60
    assert ([each.key for each in wait.ahead], wait.ahead_count) == ([f"ml/waits-{n}" for n in range(50)], 70)
    assert "and 57 more" in answer.summary
