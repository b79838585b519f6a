"""`check` says what it could not judge, and goes by the objects' own times in a listing."""

import json
import random

import pytest

from schedlog.events import builders as b
from schedlog.events import kinds
from schedlog.projections.audit.check.writer import FindingRow
from schedlog.projections.tables.fold import TableFold
from support.checking import drifting, gap, job_and_pod, report, report_on, t
from support.folding import damage, messages, recorded
from support.recordings import lines
from support.sampling import either


def unjudged(result):
    assert result.complete == (not result.notes)
    return {(each.rule, each.reason, *each.keys) for each in result.unjudged}


def listing(*builders, **options):
    return report_on(messages(builder.added(t(3000)) | {"listed": True} for builder in builders), **options)


def watched():
    return [{"type": "LISTED", "kind": kinds.PODGROUP, "time": t(0)}, *drifting()]


def queues(created):
    local = b.LocalQueueBuilder("lq", "ns").cluster_queue("typo")
    return b.ClusterQueueBuilder("cq").creation_timestamp(t(0)), local.creation_timestamp(
        created
    ) if created else local


def test_a_kind_that_the_log_lacks():
    job, pod = job_and_pod(running=1)
    result = report([job.added(t(0))])
    assert result.findings == []
    assert unjudged(result) == {
        ("drift", "the log has no Pod", "ns/j"),
        ("orphan", "the log has no Pod"),
        ("stuck", "the log has no Pod"),
    }
    assert "drift on the counts of Volcano's Jobs (ns/j)" in result.notes[0]
    assert ("orphan", f"the log has no {kinds.JOB}", "ns/j") in unjudged(report([pod.added(t(0))]))
    assert report([job.added(t(0))], disable=["drift", "orphan", "stuck"]).complete


def test_a_scheduler_that_is_not_in_use_is_not_missed():
    assert report([b.PodBuilder("p", "ns").added(t(0))]).complete


@pytest.mark.parametrize("since", [None, t(50)])
def test_a_kind_that_is_watched_and_empty_is_known(since):
    events = [{"type": "LISTED", "kind": kinds.POD, "time": t(0)}, b.JobBuilder("j", "ns").added(t(0))]
    assert report(events, since=since).notes == []


def test_some_namespaces_cannot_account_for_a_cluster_wide_queue():
    listed = [{"type": "LISTED", "kind": kind, "namespace": "ns"} for kind in (kinds.POD, kinds.PODGROUP)]
    assert unjudged(report([*listed, b.QueueBuilder("q").added(t(0))])) == {
        ("drift", f"{kinds.PODGROUP} is recorded in some namespaces only")
    }


def test_a_gap_and_the_time_after_it():
    events = [*watched(), gap(kinds.POD, 20, 90)]
    assert ("drift", "Pod was not being watched", "ns/j") in unjudged(report(events, at=t(60)))
    assert unjudged(report(events)) == {
        ("drift", "only the last 10s were seen, which is less than the grace", "ns/j")
    }
    assert report(events, until=120).complete


def test_a_log_or_a_window_that_is_shorter_than_the_grace():
    for result in (report(watched(), until=20), report(watched(), since=t(80))):
        assert unjudged(result) == {
            ("drift", "only the last 20s were seen, which is less than the grace", "ns/j")
        }
    assert report(watched(), until=35).complete


def test_in_a_listing_the_objects_own_times_decide():
    old = listing(*queues(t(0)))
    assert [(f.rule, f.key) for f in old.findings] == [("orphan", "ns/lq")]
    assert "no grace can pass" in " ".join(old.notes)
    assert ("impossible-transition", "a listing shows no earlier states") in unjudged(old)
    for created in (t(2990), None):
        young = listing(*queues(created))
        assert young.findings == []
        assert [each.keys for each in young.unjudged if each.rule == "orphan"] == [["ns/lq"]]
        assert len(listing(*queues(created), grace=0).findings) == 1


def test_a_listing_shows_old_deletions_and_evictions():
    pod = b.PodBuilder("p", "ns").creation_timestamp(t(0)).finalizer("example.com/hold")
    workload = (
        b.WorkloadBuilder("w", "ns")
        .creation_timestamp(t(0))
        .pod_set(requests={"cpu": 1})
        .admit("cq", time=t(0))
    )
    for time, keys in ((t(100), ["ns/p", "ns/w"]), (t(2990), [])):
        result = listing(pod.clone().delete(time), workload.clone().evict(time=time))
        assert [f.key for f in result.findings] == keys


def test_a_listing_cannot_tell_drift_from_lag():
    result = listing(*(each.creation_timestamp(t(0)) for each in job_and_pod()))
    assert result.findings == []
    assert [each.keys for each in result.unjudged if each.rule == "drift"] == [["ns/j"]]


def test_a_bridges_first_listing_waits_for_the_grace():
    events = [
        {"type": "HEARTBEAT", "time": t(3000)},
        *(each.added(t(3000)) | {"listed": True} for each in queues(t(0))),
    ]
    assert report(events, until=3010).findings == []


def test_a_manifest_has_no_counts_to_drift():
    manifests = b.ClusterQueueBuilder("cq"), b.LocalQueueBuilder("q", "ns").cluster_queue("cq")
    workload = b.WorkloadBuilder("w", "ns").queue("q")
    assert listing(*(each.uid("") for each in manifests), workload, grace=0).findings == []


@pytest.mark.parametrize(
    "name",
    either(
        ["volcano-d", "kube-a", "frameworks-a"],
        ["kueue-c", "kueue-old", "volcano-d", "kai-a", "kube-a", "frameworks-a"],
    ),
)
def test_a_cluster_whose_faults_were_all_mended_is_clear(name):
    result = report_on([record.stored for record in recorded(name)])
    assert (result.findings, result.notes) == ([], [])


@pytest.mark.parametrize("name", either(["kueue-a", "volcano-a", "kai-a"], ["kueue-c", "volcano-d", "kai-a"]))
def test_a_snapshot_and_the_tail_equal_a_full_replay(name):
    whole, resumed = TableFold([FindingRow]), TableFold([FindingRow])
    for record in recorded(name):
        if record.seq % 300 == 0:
            saved, resumed = resumed.snapshot(), TableFold([FindingRow])
            resumed.restore(saved)
            for name in (".check", ".findings"):
                assert resumed.snapshot()[name] == whole.snapshot()[name]
        whole.apply(record)
        resumed.apply(record)


@pytest.mark.parametrize("name", ["kueue-a", "volcano-a", "kai-a"])
def test_no_content_makes_a_rule_raise(name):
    chance, events = random.Random(0), [json.loads(line) for line in lines(name)[: either(600, 1500)]]
    for obj in (event["object"] for event in events):
        identity = {field: obj[field] for field in ("apiVersion", "kind")}
        obj["metadata"].pop("managedFields", None)
        damage(obj, chance)
        obj |= identity
    assert "malformed" in {finding.rule for finding in report_on(messages(events), grace=0).findings}
