"""A dry run: reading manifests, and judging them against one moment."""

import msgspec
import pytest

from schedlog.events.builders import Builder
from schedlog.events.errors import BadInput
from schedlog.projections.kueue.model.manifests import submissions
from support.blockers import GPU
from support.dry_runs import Cluster, borrowed, compared, open_queue, running
from support.endings import at
from support.folding import records
from support.models import queue, story, workload

QUEUE, CLASS = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"


def template(gpus=1, **spec):
    container = {"name": "main", "command": ["hunter2"], "resources": {"limits": {GPU: gpus}}}
    return {"spec": {"containers": [container], **spec}}


def manifest(kind, spec, name="new", labels=(), into="q", **meta):
    group, _, kind = kind.rpartition("/")
    meta |= {"name": name, "labels": {QUEUE: into, **dict(labels)} if into else {}}
    return {"apiVersion": f"{group}/v1".lstrip("/"), "kind": kind, "metadata": meta, "spec": spec}


def job(gpus, name="new", labels=(), into="q", **spec):
    return manifest("batch/Job", {"template": template(gpus, **spec)}, name, labels, into)


def member(name, total):
    labels = {"kueue.x-k8s.io/pod-group-name": "group"}
    marks = {"kueue.x-k8s.io/pod-group-total-count": str(total)}
    return manifest("Pod", template(2)["spec"], name, labels, annotations=marks)


def priority_class(version, kind, name, value):
    return Builder(version, kind, name).set("value", value=value)


def cluster(settings, *jobs):
    return Cluster().tell(records(story(settings, *jobs)))


def role(replicas, gpus):
    return {"replicas": replicas, "template": template(gpus)}


STAGES = [
    {"name": "a", "replicas": 2, "template": {"spec": {"parallelism": 3, "template": template()}}},
    {"name": "b", "dependsOn": [{"name": "a"}], "template": {"spec": {"template": template(8)}}},
]
RAY = {"rayClusterSpec": {"headGroupSpec": role(1, 0), "workerGroupSpecs": [role(4, 2)]}}
GROUPS = {"replicas": 2, "leaderWorkerTemplate": {"size": 4, "workerTemplate": template()}}


@pytest.mark.parametrize(
    ("manifests", "sets"),
    [
        (
            [manifest("batch/Job", {"parallelism": 4, "completions": 3, "template": template(2)})],
            [[(3, "2")]],
        ),
        ([manifest("Pod", template(8)["spec"])], [[(1, "8")]]),
        ([workload("w", "q", 4).obj()], [[(1, "4")]]),
        ([member("a", 2), member("b", 2)], [[(2, "2")]]),
        ([manifest("jobset.x-k8s.io/JobSet", {"replicatedJobs": STAGES})], [[(6, "1"), (1, "8")]]),
        (
            [manifest("kubeflow.org/PyTorchJob", {"pytorchReplicaSpecs": {"Worker": role(3, 8)}})],
            [[(3, "8")]],
        ),
        ([manifest("ray.io/RayJob", RAY)], [[(1, None), (4, "2"), (1, None)]]),
        ([manifest("apps/Deployment", role(2, 1))], [[(1, "1")]] * 2),
        ([manifest("leaderworkerset.x-k8s.io/LeaderWorkerSet", GROUPS)], [[(1, "1"), (3, "1")]] * 2),
    ],
)
def test_each_kind_gives_the_workloads_that_kueue_would_make(manifests, sets):
    jobs, _ = submissions(manifests, "ml")
    assert [[(each.count, each.requests.get(GPU)) for each in one.pod_sets] for one in jobs] == sets
    assert b"hunter2" not in msgspec.json.encode(jobs)


@pytest.mark.parametrize(
    ("mode", "memory"),
    [("K8sJobMode", [None, None, "200Mi"]), ("SidecarMode", ["200Mi", None]), ("HTTPMode", [None, None])],
)
def test_a_ray_jobs_submitter_takes_quota_where_it_runs(mode, memory):
    [ray], _ = submissions([manifest("ray.io/RayJob", RAY | {"submissionMode": mode})], "ml")
    assert [each.requests.get("memory") for each in ray.pod_sets] == memory


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (job(1, into=None), "Job new names no queue"),
        (manifest("batch.volcano.sh/Job", {}), "Job new is for Volcano"),
        (manifest("trainer.kubeflow.org/TrainJob", {}), "give the Workload"),
        (manifest("example.com/Thing", {}), "give the Workload"),
        (manifest("batch/CronJob", {}), "only makes jobs"),
        (manifest("ConfigMap", {}, into=None), "no job to submit, only ConfigMap new"),
        (job("many"), "Job new is not valid.*many"),
        (job(-1), "negative"),
        (manifest("batch/Job", {"parallelism": "4", "template": template()}), "spec.parallelism"),
        (manifest("batch/Job", {"templat": template()}), "no containers"),
        (manifest("apps/Deployment", role(10**9, 1)), "up to 100"),
        (member("a", 3), "has 1 pod here"),
    ],
)
def test_what_cannot_be_judged_is_refused_by_name(given, said):
    with pytest.raises(BadInput, match=said):
        submissions([given], "ml")


def test_jobs_are_judged_in_turn():
    here = cluster([open_queue("q", 8, "pool"), open_queue("other", 4, "pool")])
    own, borrower, last = here.submit(job(8, "a"), job(3, "b"), job(2, "c")).prospects
    assert (own.outcome, own.flavors, own.borrows, borrower.borrows) == (
        "admitted",
        {GPU: ["a100"]},
        False,
        True,
    )
    assert (last.blocker, [(each.key, each.gpus) for each in last.holders]) == (
        "quota",
        [("ml/a", 8), ("ml/b", 3)],
    )
    assert last.reason.startswith("it needs 2 GPUs, and ClusterQueue q has 1 of 12 left in flavor a100")


def test_it_reclaims_from_the_youngest_unless_a_change_makes_room():
    here = Cluster().tell(records(borrowed()))
    [found] = here.submit(job(8, into="own")).prospects
    assert [(each.key, each.queue, each.gpus) for each in found.victims] == [("red/secret-1", "theirs", 8)]
    assert here.submit(job(8, into="own"), edits=["own:gpus=+8"]).prospects[0].outcome == "admitted"
    assert here.submit(job(8, into="own"), edits=["own:preemption=off"]).prospects[0].blocker == "quota"


def test_priority_is_that_of_the_label_or_the_pods_class_or_the_default():
    classes = [
        priority_class("kueue.x-k8s.io/v1beta2", "WorkloadPriorityClass", "high", 90),
        priority_class("scheduling.k8s.io/v1", "PriorityClass", "high", 70),
        priority_class("scheduling.k8s.io/v1", "PriorityClass", "usual", 5).set("globalDefault", value=True),
    ]
    here = cluster([open_queue("q", 8), *classes])
    jobs = job(1, labels={CLASS: "high"}, priorityClassName="usual"), job(1, priorityClassName="high"), job(1)
    assert [each.priority for each in here.submit(*jobs).prospects] == [90, 70, 5]
    with pytest.raises(BadInput, match=r"no WorkloadPriorityClass hihg.*Did you mean high"):
        here.submit(job(1, labels={CLASS: "hihg"}))


def test_selectors_and_tolerations_choose_the_flavor():
    def flavor(name):
        made = Builder("kueue.x-k8s.io/v1beta2", "ResourceFlavor", name)
        return made.set("spec", "nodeLabels", value={"gpu": name})

    spot = flavor("spot").set("spec", "nodeTaints", value=[{"key": "spot", "effect": "NoSchedule"}])
    here = cluster([open_queue("q", {"spot": 8, "a100": 8}), spot, flavor("a100")])
    jobs = (
        job(1),
        job(1, tolerations=[{"key": "spot", "operator": "Exists"}]),
        job(1, nodeSelector={"gpu": "l4"}),
    )
    found = here.submit(*jobs).prospects
    assert [each.blocker or each.flavors[GPU] for each in found] == [["a100"], ["spot"], "constraints"]


TEAM = {"matchLabels": {"team": "red"}}


@pytest.mark.parametrize(
    ("setting", "asked", "blocker", "said"),
    [
        (open_queue("q", 8), job(1, into="typo"), "queue-closed", "has no LocalQueue typo"),
        (open_queue("q", 8, stopPolicy="Hold"), job(1), "queue-closed", "is on Hold"),
        (open_queue("q", 8, namespaceSelector=TEAM), job(1), "queue-closed", "from its namespace"),
        (queue("q", 8), job(1), "queue-closed", "from its namespace"),
        (open_queue("q", 8), job(9), "never-fits", "allows at most 8"),
        (open_queue("q", 8), job(1, overhead={"cpu": 1}), "never-fits", "asks for cpu"),
        (open_queue("q", 8), workload("w", "q", 1).active(False).obj(), "suspended", "deactivated"),
        (open_queue("q", 8, queueingStrategy="StrictFIFO"), job(1), "behind", "ml/large is in front"),
    ],
)
def test_blockers(setting, asked, blocker, said):
    waiting = [workload("large", "q", 8).added(at(2))]
    here = cluster([setting, Builder("v1", "Namespace", "ml")], running("first", "q", 4), waiting)
    [found] = here.submit(asked).prospects
    assert (found.blocker, said in found.reason) == (blocker, True), found.reason
    assert [each.key for each in found.holders] == ["ml/large"] * (blocker == "behind")


def test_it_says_what_it_assumes_and_leaves_out():
    here = cluster([open_queue("q", 8, namespaceSelector=TEAM)], [workload("old", "q", 8).added(at(2))])
    trial = here.submit(job(1, runtimeClassName="kata"))
    assert [each.key for each in trial.prospects[0].holders] == ["ml/old"]
    assert "labels are not recorded" in trial.assumptions[0] and "a race" in trial.assumptions[1]
    assert trial.unmodelled == ["the overhead of a RuntimeClass"]


def test_it_agrees_with_the_real_kueue():
    found = list(compared(4500))
    calm = [(outcome, agrees) for is_race, outcome, _, agrees in found if not is_race]
    assert len(calm) > 40 and {outcome for outcome, _ in calm} == {"admitted", "preempts", "blocked"}
    assert sum(agrees for _, agrees in calm) >= 0.95 * len(calm)
    assert sum(each[-1] for each in found) >= 0.85 * len(found)
