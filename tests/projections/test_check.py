"""`check`: each rule firing and not firing, and the faults in the recordings."""

from functools import cache

import pytest

from schedlog.engine.queries import check as checking
from schedlog.events import builders as b
from schedlog.events import kinds
from schedlog.events.errors import BadInput
from schedlog.projections.audit.check import Checker, Mark, Signs
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.fold import Fold
from schedlog.projections.recording.coverage import Coverage
from schedlog.projections.recording.inventory import Inventory
from schedlog.projections.schedulers import new_ledger
from support.checking import drifting, found, gap, job_and_pod, report, report_on, t
from support.folding import messages, recorded, records
from support.recordings import truth
from support.sampling import either


@cache
def stored(name):
    return [record.stored for record in recorded(name)]


def group(size, total):
    pods = b.PodBuilder("g", "ns").queue("q").kueue_finalizer().make_group(total)
    return pods[:size]


@pytest.mark.parametrize("name", either(["volcano-a"], ["volcano-a", "volcano-c"]))
def test_no_grace_shows_the_true_differences(name):
    for point in truth(name)[:: either(5, 1)]:
        findings = report_on(stored(name)[: point["lines"]], grace=0).findings
        shown = [
            f"{f.view[:-1]} {f.key}: {f.message.split(':')[0]} reported {f.message.split()[4]} "
            f"listed {f.message.split()[-1]}"
            for f in findings
            if f.rule == "drift"
        ]
        assert sorted(shown) == sorted(point["drift"])


def test_the_drifting_queues():
    findings = report_on(stored("volcano-a"), grace=5).findings
    assert [(f.rule, f.key, f.seq) for f in findings] == [
        ("never-fits", "vision/vit-huge", 268),
        ("drift", "adhoc", 1658),
        ("drift", "research", 1658),
        ("drift", "sandbox", 1694),
    ]


@pytest.mark.parametrize("name", ["volcano-a", "volcano-c", "yunikorn-synthetic"])
def test_lag_in_the_recordings_is_no_finding(name):
    assert report_on(stored(name)[: either(11_000, None)], disable=["never-fits"]).findings == []


def test_kueues_faults_and_nothing_else():
    faults = {("orphan", "nlp/legacy"), ("stuck", "vision/detr-train"), ("orphan", "nlp/word2vec")}
    for point in truth("kueue-a")[:: either(7, 1)]:
        findings = report_on(stored("kueue-a"), at=point["lines"]).findings
        assert {(f.rule, f.key) for f in findings} <= faults
    assert len(findings) == 3
    assert "v100-pool" in findings[-1].message
    assert (findings[1].key, findings[1].seq) == ("vision/detr-train", 862)  # The pod that disagrees.


def test_the_grace_runs_to_the_exact_time_but_not_past_the_log():
    assert found(drifting(), at=t(39)) == []
    assert found(drifting(), at=t(40)) == [("drift", "jobs", "ns/j", 2)]
    assert found(drifting(), until=20, at=t(500)) == []
    assert found(drifting(), grace=1e18) == []


def test_since_counts_what_holds_already_from_then_on():
    assert [f.time for f in report(drifting(), since=t(60)).findings] == [t(60)]
    assert found(drifting(), since=t(80)) == []
    assert not report(drifting(), since="2026-01-01T00:00:00Z").complete
    with pytest.raises(BadInput, match="after the moment"):
        report(drifting(), since=3, at=2)


@pytest.mark.parametrize("answering", [True, False])
def test_a_trailing_controller_is_lag_and_a_silent_one_drift(answering):
    job, pod = job_and_pod()
    events = [job.added(t(0))]
    for n in range(10):
        events.append(pod.clone().name(f"p{n}").uid(f"u{n}").added(t(10 * n)))
        events.append(job.reported(running=max(n - 2, 0) * answering).modified(t(10 * n + 1)))
    assert found(events) == ([] if answering else [("drift", "jobs", "ns/j", 2)])


def miscounting(seconds):
    """A Job that loses count at record 2, and follows its other pods faithfully, one every few `seconds`."""
    job, pod = job_and_pod()
    events = [job.added(t(0)), job.reported(running=1).modified(t(0))]
    for n in range(1, 200 // seconds):
        events += [
            pod.clone().uid(f"u{n // 2}").modified(t(n * seconds))
            | {"type": "ADDED" if n % 2 == 0 else "DELETED"}
        ]
        events += [job.reported(running=2 - n % 2).modified(t(n * seconds + 1))]
    return events


@pytest.mark.parametrize("seconds", [10, 40])
def test_a_drift_outlasts_routine_updates_and_keeps_its_first_cause(seconds):
    for at in range(95, 200, 10):
        (finding,) = report(miscounting(seconds), until=200, at=t(at)).findings
        assert (finding.rule, finding.seq, finding.evidence[0]) == ("drift", 2, 2)


def test_a_count_that_once_stood_still_is_drift_for_a_shorter_grace_and_lag_for_a_longer():
    job, pod = job_and_pod()
    events = [job.added(t(0)), *(pod.clone().name(f"p{n}").uid(f"u{n}").added(t(0)) for n in range(4))]
    events += [job.reported(running=n).modified(t(second)) for n, second in ((1, 40), (2, 70), (3, 95))]
    assert [len(found(events, grace=grace)) for grace in (39, 40)] == [1, 0]


def test_a_window_cites_the_item_and_not_its_own_first_record():
    assert report(drifting(), since=t(60)).findings[0].evidence == [1]
    queue, podgroup = b.QueueBuilder("q"), b.PodGroupBuilder("pg", "ns").queue("q")
    events = [queue.added(t(0)), podgroup.added(t(0)), queue.deleted(t(5)), b.NodeBuilder("n").added(t(9))]
    assert report(events, since=t(60)).findings[0].evidence == [2, 3]


def test_a_workload_that_backs_off_may_be_counted_or_not():
    workload = (
        b.WorkloadBuilder("w", "ns").queue("q").set("status", "requeueState", value={"requeueAt": t(900)})
    )
    for pending, drifts in ((0, 0), (1, 0), (2, 2)):
        queues = b.ClusterQueueBuilder("cq"), b.LocalQueueBuilder("q", "ns").cluster_queue("cq")
        assert (
            len(found([*(q.reported(pending).added(t(0)) for q in queues), workload.added(t(0))])) == drifts
        )


def test_counts_that_volcano_leaves_by_design():
    job, pod = job_and_pod("Completed", "Succeeded")
    assert found([job.added(t(0)), pod.added(t(0))], grace=0) == []
    job, pod = job_and_pod("Aborted")
    ending = [job.added(t(0)), pod.delete(t(300)).added(t(0))]
    assert (found(ending), len(found(ending, grace=0))) == ([], 1)
    job, pod = job_and_pod("Pending", terminating=1)
    podgroup = b.PodGroupBuilder("pg", "ns").owned_by(job).phase("Pending")
    waiting = [job.added(t(0)), pod.added(t(0)), pod.deleted(t(1)), podgroup.added(t(1))]
    assert found(waiting) == []
    assert found([*waiting, podgroup.phase("Inqueue").modified(t(50))]) == [("drift", "jobs", "ns/j", 5)]


def test_queue_counters_count_once_one_has_changed():
    queue, other = b.QueueBuilder("q").reported(pending=3), b.QueueBuilder("other")
    done = b.PodGroupBuilder("pg", "ns").queue("q").phase("Completed")
    events = [queue.added(t(0)), other.added(t(0)), done.added(t(0))]
    assert found(events) == []
    events += [other.reported(running=1).modified(t(1)), other.reported(running=0).modified(t(2))]
    assert [f.message for f in report(events).findings] == [
        "pending: its status reports 3, its podgroups show 0"
    ]
    assert found([*events, {"type": "LISTED", "kind": kinds.PODGROUP, "namespace": "ns"}]) == []


def test_kueues_queues_drift():
    events = [
        b.ClusterQueueBuilder("cq").added(t(0)),
        b.LocalQueueBuilder("q", "ns").cluster_queue("cq").added(t(0)),
        b.WorkloadBuilder("w", "ns").queue("q").added(t(0)),
    ]
    assert found(events) == [("drift", "clusterqueues", "cq", 3), ("drift", "localqueues", "ns/q", 3)]


def test_an_incomplete_group_is_stuck():
    assert found([pod.added(t(0)) for pod in group(2, 3)]) == [("stuck", "groups", "ns/g", 1)]
    assert found([pod.added(t(0)) for pod in group(3, 3)]) == []
    assert found([pod.node("n").added(t(0)) for pod in group(2, 3)]) == []


def test_finalizers_hold_a_pod_only_past_its_deadline():
    pod = b.PodBuilder("p", "ns").finalizer("example.com/hold")
    assert found([pod.delete(t(90)).added(t(0))]) == []
    assert found([pod.delete(t(30)).added(t(0))]) == [("stuck", "pods", "ns/p", 1)]
    assert found([pod.added(t(0)), pod.deleted(t(99))]) == []


def test_the_job_controller_may_keep_its_finalizer_while_it_backs_off():
    events = [b.PodBuilder("p", "ns").finalizer("batch.kubernetes.io/job-tracking").delete(t(0)).added(t(0))]
    assert (found(events, until=600), found(events, until=630)) == ([], [("stuck", "pods", "ns/p", 1)])


def test_a_group_that_was_never_whole_has_no_workload_to_keep_its_pods_for():
    def deleted(pods):
        return [pod.kueue_scheduling_gate().delete(t(10)).added(t(10)) for pod in pods]

    (finding,) = report(deleted(group(3, 4))).findings
    assert (finding.rule, finding.key, finding.time) == ("stuck", "ns/g", t(10))
    assert finding.message.startswith("3 pods past the deletion deadline, held by kueue.x-k8s.io/managed")
    whole = report(deleted(group(4, 4)))
    assert (whole.findings, [each.keys for each in whole.unjudged]) == ([], [["ns/g"]])
    assert found([{"type": "LISTED", "kind": kinds.WORKLOAD}, *deleted(group(4, 4))]) == [
        ("stuck", "groups", "ns/g", 2)
    ]


def test_kueue_keeps_failed_pods_until_its_workload_finishes():
    (pod,) = group(1, 1)
    workload = b.WorkloadBuilder("g", "ns").pod_set().admit("cq")
    events = [workload.added(t(0)), pod.node("n").status_phase("Failed").delete(t(0)).added(t(0))]
    assert found(events) == []
    assert found([*events, workload.finish("Failed").modified(t(90))]) == []
    assert found([*events, workload.modified(t(50))]) == [("stuck", "groups", "ns/g", 2)]


def test_a_partly_placed_gang_is_stuck():
    one, two = (b.PodBuilder(name, "ns").podgroup("pg") for name in "ab")
    events = [b.PodGroupBuilder("pg", "ns").min_member(2).added(t(0)), one.added(t(0)), two.added(t(0))]
    assert found(events) == []
    events.append(one.node("n").modified(t(1)))
    assert found(events) == [("stuck", "podgroups", "ns/pg", 4)]
    assert found([*events, two.node("n").modified(t(99))]) == []


def test_a_podgroup_without_its_queue():
    queue, podgroup = b.QueueBuilder("q"), b.PodGroupBuilder("pg", "ns").queue("q")
    assert found([podgroup.added(t(0))]) == []
    events = [queue.added(t(0)), podgroup.added(t(0))]
    assert found(events) == []
    assert found([*events, queue.deleted(t(90))]) == []
    assert found([*events, queue.deleted(t(5))]) == [("orphan", "podgroups", "ns/pg", 3)]


def test_pods_without_their_job():
    job, pod = job_and_pod(running=1)
    assert found([pod.added(t(0))]) == []
    events = [job.added(t(0)), pod.added(t(0)), job.deleted(t(5))]
    assert found(events) == [("orphan", "jobs", "ns/j", 3)]
    assert found([*events, job.uid("new").reported(running=0).added(t(6))]) == [("orphan", "jobs", "ns/j", 3)]
    assert found([*events, pod.delete(t(300)).modified(t(6))]) == []


def test_a_workload_without_its_queue_unless_it_has_finished():
    workload = b.WorkloadBuilder("w", "ns").queue("typo")
    events = [b.LocalQueueBuilder("q", "ns").cluster_queue("cq").added(t(0)), workload.added(t(0))]
    assert found(events) == [("orphan", "workloads", "ns/w", 2)]
    assert found([*events, workload.finish("Succeeded").modified(t(1))]) == []


def test_a_collision_holds_while_both_applications_exist():
    one, two = b.ApplicationBuilder("c", "a-b"), b.ApplicationBuilder("b-c", "a")
    events = [one.added(t(0)), two.added(t(99))]
    assert found(events) == [("app-id-collision", "apps", "a-b-c", 2)]
    assert found([*events, one.deleted(t(99))]) == []


def test_impossible_transitions_and_malformed_objects():
    job = b.JobBuilder("j", "ns").phase("Completed")
    events = [job.added(t(0)), job.phase("Running").modified(t(1))]
    events.append(b.QueueBuilder("q").set("spec", "weight", value="heavy").added(t(2)))
    assert found(events) == [("impossible-transition", "jobs", "ns/j", 2), ("malformed", "queues", "q", 3)]
    assert found(events, since=3) == found(events, disable=["impossible-transition"]) == found(events)[1:]


def test_each_rule_keeps_its_newest_findings_and_the_rest_are_counted(monkeypatch):
    monkeypatch.setattr(checking, "MOST_OF_A_RULE", 2)
    events = [b.PodGroupBuilder(f"g{n}", "ns").queue("missing").added(t(0)) for n in range(3)]
    events += [b.QueueBuilder(f"q{n}").set("spec", "weight", value="heavy").added(t(1)) for n in range(5)]
    result = report(events, disable=["stuck"])
    assert [finding.key for finding in result.findings] == ["ns/g1", "ns/g2", "q3", "q4"]
    assert (result.omitted, result.complete) == ({"malformed": 3, "orphan": 1}, False)
    assert result.notes[-2].startswith("3 older finding(s) of malformed are left out")
    assert report(events, since=5, disable=["orphan"]).omitted == {"malformed": 2}


def test_the_released_checker_joins_a_fold_at_any_record():
    job, pod = job_and_pod("Completed")
    *before, last = records([job.added(t(0)), pod.added(t(10)), job.phase("Running").modified(t(90))])
    fold = Fold([*(view() for view in BUILTIN.values()), new_ledger(), Signs(), Inventory()])
    for record in before:
        fold.apply(record)
    checker = Checker(30, 2, Mark(2, t(20)))
    checker.attach(fold)
    checker.see(last, fold.apply(last))
    assert [(f.rule, f.time, f.evidence) for f in checker.findings(Mark(3, t(90)), Coverage())] == [
        ("drift", t(20), [3]),
        ("impossible-transition", t(90), [3]),
    ]


def test_foreign_messages_are_malformed():
    (finding,) = report_on([*messages(drifting()), b"hello", b"again"]).findings
    assert (finding.rule, finding.seq, finding.evidence) == ("malformed", 3, [3, 4])
    (finding,) = report_on([*messages(drifting()), b"hello", b"again"], since=4).findings
    assert finding.evidence == [4]


def test_a_gap_is_found_and_suspends_what_depends_on_its_kind():
    events = [*drifting(), gap(kinds.POD, 20, 90)]
    during = report(events, at=t(60))
    assert ([f.rule for f in during.findings], during.complete) == (["gap"], False)
    assert found(events, at=t(15)) == []
    assert found(events) == [("gap", "log", "Pod", 3)]
    assert [rule for rule, *_ in found(events, until=120)] == ["drift", "gap"]
    assert len(found([*drifting(), gap(kinds.POD, 20, 90, namespace="elsewhere")])) == 2
    assert found([{"type": "HEARTBEAT", "time": t(0), "awaited": [{"kind": "Pod"}]}, *drifting()]) == []


def test_signs_survive_a_snapshot():
    signs, restored = Signs(), Signs()
    fold = Fold([signs])
    for record in recorded("volcano-a")[:1000]:
        fold.apply(record)
    restored.restore(signs.snapshot())
    assert restored == signs != Signs()
    assert restored.gangs.keys() == signs.gangs.keys() != set()
    assert Signs(maintained={"pending"}).maintained == {"pending"} != Signs().maintained
