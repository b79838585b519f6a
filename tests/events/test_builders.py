from datetime import datetime, timedelta, timezone

import pytest

from schedlog.events import builders as b
from schedlog.events import kinds
from support.folding import records

K = "kueue.x-k8s.io/"


def test_a_bare_pod():
    pod = b.PodBuilder("p", "ns").obj()
    assert pod["metadata"].pop("uid")
    assert pod == {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "namespace": "ns", "annotations": {}},
        "spec": {
            "restartPolicy": "Never",
            "containers": [{"name": "c", "image": "pause", "resources": {"requests": {}}}],
        },
    }


def test_every_kueue_setter_of_a_pod():
    pod = (
        b.PodBuilder("p")
        .name("q")
        .uid("u")
        .label("l", "1")
        .annotation("a", "2")
        .queue("lq")
        .group("g")
        .group_total_count("3")
        .role_hash("abcd")
        .parent_workload("w")
        .priority_class("high")
        .kueue_scheduling_gate()
        .finalizer("f")
        .kueue_finalizer()
        .node_selector("zone", "z")
        .volume({"name": "v"})
        .request("cpu", 2)
        .image("trainer", ["--fast"])
        .owner_reference("o", "batch/v1", "Job")
        .status_phase("Running")
        .status_conditions({"type": "Old"})
        .status_conditions({"type": "Ready"})
        .creation_timestamp("2026-03-01T01:00:00.987+01:00")
        .delete(datetime(2026, 3, 1, 5, tzinfo=timezone(timedelta(hours=2))))
        .obj()
    )
    assert pod["metadata"] == {
        "name": "q",
        "namespace": "default",
        "uid": "u",
        "labels": {"l": "1", K + "queue-name": "lq", K + "pod-group-name": "g"},
        "annotations": {
            "a": "2",
            K + "pod-group-total-count": "3",
            K + "role-hash": "abcd",
            K + "parent-workload": "w",
        },
        "finalizers": ["f", K + "managed"],
        "ownerReferences": [
            {"apiVersion": "batch/v1", "kind": "Job", "name": "o", "uid": "o", "controller": True}
        ],
        "creationTimestamp": "2026-03-01T00:00:00Z",
        "deletionTimestamp": "2026-03-01T03:00:00Z",
    }
    assert pod["spec"] == {
        "restartPolicy": "Never",
        "priorityClassName": "high",
        "schedulingGates": [{"name": K + "admission"}],
        "nodeSelector": {"zone": "z"},
        "volumes": [{"name": "v"}],
        "containers": [
            {"name": "c", "image": "trainer", "args": ["--fast"], "resources": {"requests": {"cpu": "2"}}}
        ],
    }
    assert pod["status"] == {"phase": "Running", "conditions": [{"type": "Ready"}]}


@pytest.mark.parametrize("pod", [b.PodBuilder("g"), b.PodBuilder("g").uid("fixed")])
def test_a_group_has_distinct_members_and_leaves_its_template(pod):
    before = pod.obj()
    members = [member.obj()["metadata"] for member in pod.make_group(3)]
    assert [member["name"] for member in members] == ["g-0", "g-1", "g-2"]
    assert len({member["uid"] for member in members}) == 3
    assert {
        (m["labels"][K + "pod-group-name"], m["annotations"][K + "pod-group-total-count"]) for m in members
    } == {("g", "3")}
    assert pod.obj() == before


def test_the_default_uid_follows_kind_namespace_and_name():
    assert b.PodBuilder("x").name("y").obj() == b.PodBuilder("y").obj()
    others = [b.PodBuilder("x"), b.PodBuilder("y"), b.PodBuilder("x", "ns"), b.JobBuilder("x")]
    assert len({other.obj()["metadata"]["uid"] for other in others}) == 4


def test_events_and_clones_are_not_changed_by_later_setters():
    pod = b.PodBuilder("p").label("l", "1")
    before, event, clone = pod.obj(), pod.added("2026-03-01T00:00:00Z"), pod.clone()
    pod.label("l", "2")
    assert event == {"time": "2026-03-01T00:00:00Z", "type": "ADDED", "object": before}
    assert clone.modified() == {"type": "MODIFIED", "object": before}
    assert pod.deleted()["type"] == "DELETED"
    assert pod.obj() != before


def test_any_field_can_be_set_and_unset():
    pod = b.PodBuilder("p").set("spec", "containers", 0, "a", "b", value=1).unset("spec", "restartPolicy")
    spec = pod.ungate().obj()["spec"]
    assert list(spec) == ["containers"]
    assert spec["containers"][0]["a"] == {"b": 1}


def test_a_volcano_pod_is_owned_by_its_job():
    for given, job in (("j", b.JobBuilder("j", "ns")), (b.JobBuilder("j", "ns").uid("u2"),) * 2):
        meta = b.PodBuilder("p", "ns").volcano_job(given, "worker", 2).obj()["metadata"]
        assert [owner["uid"] for owner in meta["ownerReferences"]] == [job.obj()["metadata"]["uid"]]
        assert meta["annotations"] == {
            "volcano.sh/job-name": "j",
            "volcano.sh/task-spec": "worker",
            "volcano.sh/job-version": "2",
            "scheduling.k8s.io/group-name": "j",
        }


def test_an_admission_covers_every_pod_until_it_is_released():
    workload = b.WorkloadBuilder("w").pod_set("main", 3, {"cpu": "500m"}).admit("cq", "spot")
    assert workload.obj()["status"]["admission"]["podSetAssignments"] == [
        {"name": "main", "count": 3, "flavors": {"cpu": "spot"}, "resourceUsage": {"cpu": "1500m"}}
    ]
    status = workload.evict().release().obj()["status"]
    assert "admission" not in status
    assert [(c["type"], c["status"]) for c in status["conditions"]] == [
        ("QuotaReserved", "False"),
        ("Admitted", "False"),
        ("Evicted", "True"),
    ]


@pytest.mark.parametrize(("version", "field"), [("v1beta1", "cohort"), ("v1beta2", "cohortName")])
def test_a_cluster_queue_in_each_version(version, field):
    queue = b.ClusterQueueBuilder("cq", version).cohort("all")
    spec = queue.quota("a", {"cpu": 1}).quota("b", {"cpu": 2}).quota("c", {"gpu": 3}).obj()["spec"]
    assert spec[field] == "all"
    assert [[flavor["name"] for flavor in group["flavors"]] for group in spec["resourceGroups"]] == [
        ["a", "b"],
        ["c"],
    ]


def test_every_kind_becomes_a_record_without_flaws():
    built = {
        kinds.POD: b.PodBuilder("x").node("n").app_id("a", "root.q"),
        kinds.NODE: b.NodeBuilder("x").allocatable("cpu", 4),
        kinds.QUOTA: b.QuotaBuilder("x").weight(2).used({"cpu": 1}),
        kinds.JOB: b.JobBuilder("x")
        .task("t", 2)
        .min_available(2)
        .phase("Running")
        .version(1)
        .reported(running=2),
        kinds.PODGROUP: b.PodGroupBuilder("x").min_member(2).min_resources({"cpu": 1}).phase("Inqueue"),
        kinds.QUEUE: b.QueueBuilder("x").weight(1).capability({"cpu": 1}).state("Open"),
        kinds.COMMAND: b.CommandBuilder("x").action("CloseQueue").target(b.QueueBuilder("q")),
        kinds.WORKLOAD: b.WorkloadBuilder("x").queue("q").priority(1).active(True).pod_set().finish(),
        kinds.LOCAL_QUEUE: b.LocalQueueBuilder("x").cluster_queue("cq").reported(pending=1),
        kinds.CLUSTER_QUEUE: b.ClusterQueueBuilder("x").stop_policy("Hold").quota("f", {"cpu": 1}),
        kinds.APPLICATION: b.ApplicationBuilder("x").queue("root.q").task_group("g").state("New"),
    }
    found = records(builder.added() for builder in built.values())
    assert [(record.kind, record.flaws) for record in found] == [(kind, ()) for kind in built]


def test_the_events_of_yunikorns_feed():
    assert b.app_state("a", "New", queue="q") == {
        "type": "APP_STATE",
        "app": "a",
        "state": "New",
        "queue": "q",
    }
    time = "2026-03-01T00:00:00Z"
    assert b.app_event("a", "TryReserve", time) == {
        "time": time,
        "type": "APP_EVENT",
        "app": "a",
        "event": "TryReserve",
    }
