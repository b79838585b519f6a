"""The Workloads that Kueue would make of a user's manifests."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from ....events import kinds
from ....events.decode import decode
from ....events.errors import BadInput
from ....events.objects.core import Pod
from ....events.objects.kueue import WorkloadSpec
from ....events.objects.meta import KubeObject, Slim
from ....events.quantity import format_quantity
from ....events.record import ADDED, ObjectRecord
from ....events.requests import effective_request
from ....events.times import EPOCH
from ...blockers.words import counted, listed
from ...kubernetes.owners import READERS, check_owner
from ...ledger.details import WithDemands
from ...ledger.pods import Pods
from ...ledger.shapes import Role, Shape, Share, Template, rules_of
from ...schedulers import LINKED
from ...submissions import MOST_JOBS, PodSet, Submission
from ..demands import demand_of
from ..members import QUEUE_NAME, TOTAL_COUNT, group_name, member_of
from .changes import without_nulls
from .tables import PARTIAL, SLICES

_PRIORITY = "kueue.x-k8s.io/priority-class"
_UNSIZED = (kinds.TRAIN_JOB, kinds.SPARK_APPLICATION)
_REPEATING = (kinds.CRON_JOB, kinds.RAY_CRON_JOB, kinds.SCHEDULED_SPARK_APPLICATION, kinds.VOLCANO_CRON_JOB)
# By a field, label or annotation that asks for each.
_USES = {
    "minCount": PARTIAL,
    "kueue.x-k8s.io/job-min-parallelism": PARTIAL,
    "kueue.x-k8s.io/elastic-job": SLICES,
    "topologyRequest": "topology-aware scheduling",
    "kueue.x-k8s.io/podset-required-topology": "topology-aware scheduling",
    "kueue.x-k8s.io/podset-preferred-topology": "topology-aware scheduling",
    "resourceClaims": "the devices of claims",
    "runtimeClassName": "the overhead of a RuntimeClass",
}
# The container that submits a RayJob: in a pod of its own, for which the job may have a template, or beside the head.
_SUBMITTER = {"resources": {"requests": {"cpu": "500m", "memory": "200Mi"}}}


class _Workload(Slim):
    spec: WorkloadSpec = field(default_factory=WorkloadSpec)


class _StrictPods(Pods):
    """The ledger passes over an amount that it cannot read, and the API server would not."""

    def demand_of(self, pod: Pod) -> tuple[dict[str, int], Share | None]:
        if not pod.spec.containers:
            raise ValueError("a pod of it has no containers")
        if any(amount < 0 for amount in effective_request(pod.spec).values()):
            raise ValueError("it asks for a negative amount")
        return super().demand_of(pod)


class _Group(Struct):
    job: Submission
    total: int


def submissions(manifests: Sequence[dict[str, Any]], namespace: str) -> tuple[list[Submission], list[str]]:
    """The jobs in order, and the titles of the objects that are none."""
    jobs: list[Submission] = []
    groups: dict[str, _Group] = {}
    others = []
    for given in manifests:
        kind = kinds.kind_of(str(given.get("apiVersion")), str(given.get("kind")))
        meta = given["metadata"] if isinstance(given.get("metadata"), dict) else {}
        name = meta.get("name") or (meta.get("generateName") and f"{meta['generateName']}*")
        title = f"{kind.rpartition('/')[2][:80]} {str(name or '')[:253]}".rstrip()
        if not _is_job(kind, title, meta):
            others.append(title)
            continue
        if not name:
            raise BadInput(f"a {title} has neither metadata.name nor metadata.generateName")
        try:
            own = {"name": name, "namespace": meta.get("namespace") or namespace}
            manifest = without_nulls({**given, "metadata": meta | own, "status": {}})
            for job in _jobs(kind, title, manifest):
                if kind != kinds.POD or _begins_a_job(job, msgspec.convert(manifest, Pod), groups):
                    jobs.append(job)
                if len(jobs) > MOST_JOBS:
                    raise BadInput(f"a dry run takes up to {MOST_JOBS} Workloads, and {title} makes more")
        except (ValueError, TypeError, RecursionError) as error:
            raise (
                error if isinstance(error, BadInput) else BadInput(f"{title} is not valid: {error}")
            ) from None
    for key, group in groups.items():
        if (count := sum(each.count for each in group.job.pod_sets)) != group.total:
            said = f"its {TOTAL_COUNT} is {group.total or 'missing'}"
            raise BadInput(f"the pod group {key} has {counted(count, 'pod')} here, and {said}")
    if not jobs:
        raise BadInput(f"there is no job to submit{f', only {listed(others)}' if others else ''}")
    return jobs, others


def _is_job(kind: str, title: str, meta: dict[str, Any]) -> bool:
    if kind in _UNSIZED:
        raise BadInput(f"the pods of {title} are not stated in it: give the Workload that Kueue makes of it")
    if kind in _REPEATING:
        raise BadInput(f"{title} only makes jobs: give one of those")
    if kind in (kinds.POD, kinds.WORKLOAD) or kind in READERS:
        return True
    if kind in LINKED:
        raise BadInput(f"{title} is for {LINKED[kind].title}, and whatif has a model of Kueue only")
    if isinstance(labels := meta.get("labels"), dict) and QUEUE_NAME in labels:
        raise BadInput(f"the pods of {title} cannot be read: give the Workload that Kueue makes of it")
    return False


def _jobs(kind: str, title: str, manifest: dict[str, Any]) -> Iterator[Submission]:
    meta, spec = msgspec.convert(manifest, KubeObject).metadata, manifest.get("spec", {})
    stated = msgspec.convert(manifest, _Workload).spec if kind == kinds.WORKLOAD else WorkloadSpec()
    roles, fields = _roles(kind, manifest), list(_fields(spec))
    if not (queue := stated.queue_name if kind == kinds.WORKLOAD else meta.labels.get(QUEUE_NAME)):
        where = "spec.queueName" if kind == kinds.WORKLOAD else f"the label {QUEUE_NAME} in its own metadata"
        raise BadInput(f"{title} names no queue of Kueue's, the only scheduler with a model: give it {where}")
    if not roles:
        raise BadInput(f"{title} asks for no pods")
    classes = (value for name, value in fields if name in ("priorityClass", "priorityClassName"))
    names = {*meta.labels, *meta.annotations, *(name for name, value in fields if value)}
    job = Submission(
        name=meta.name,
        namespace=meta.namespace,
        kind=kind,
        queue=queue,
        priority=(stated.priority or 0) if kind == kinds.WORKLOAD else None,
        workload_priority_class=meta.labels.get(_PRIORITY, ""),
        priority_class=str(next(classes, "")),
        pod_sets=[],
        active=stated.active,
        uses=sorted({_USES[name] for name in names & _USES.keys()}),
    )
    # Kueue admits each pod of a Deployment, and each group of a LeaderWorkerSet, on its own.
    copies = roles[0].count if kind in (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.LEADER_WORKER_SET) else 1
    for number in range(copies):
        yield structs.replace(
            job,
            name=job.name if copies == 1 else f"{job.name}[{number}]",
            pod_sets=[_pod_set(each.count // copies, each.shape) for each in roles],
        )


def _roles(kind: str, manifest: dict[str, Any]) -> Sequence[Role]:
    pods, spec = _StrictPods([]), manifest.get("spec", {})
    if kind == kinds.POD:
        return pods.roles_of([(1, msgspec.convert(manifest, Template))])
    if kind == kinds.WORKLOAD:
        msgspec.convert(manifest, WithDemands)
        demand = demand_of(_record(kind, manifest), pods)
        return [Role(each.count, each.shape) for each in (demand.pod_sets if demand else ()) if each.count]
    check_owner(manifest)
    # Kueue reserves quota for the later stages too, which the ledger does not yet count as wanted.
    for stage in spec.get("replicatedJobs", ()):
        stage.pop("dependsOn", None)
    mode = spec.get("submissionMode", "K8sJobMode") if kind == kinds.RAY_JOB else None
    if mode == "SidecarMode":
        with suppress(KeyError):
            spec["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"].append(_SUBMITTER)
    roles = READERS[kind](_record(kind, manifest), pods).roles or ()
    if roles and mode == "K8sJobMode":
        submitter = spec.get("submitterPodTemplate", {"spec": {"containers": [_SUBMITTER]}})
        roles += pods.roles_of([(1, msgspec.convert(submitter, Template))])
    return roles


def _record(kind: str, manifest: dict[str, Any]) -> ObjectRecord[Any]:
    envelope = {"v": 1, "seq": 1, "prev": "0" * 64, "time": EPOCH, "type": ADDED, "kind": kind}
    record = decode(msgspec.json.encode(envelope | {"object": manifest}), 1)
    if not isinstance(record, ObjectRecord):
        raise ValueError("it is no object of Kubernetes")
    return record


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    """At any depth. A job's run policy comes ahead of its pods, and a head or a master ahead of its workers."""
    leading = ("runPolicy", "headGroupSpec", "leaderTemplate", "Master", "Chief", "Launcher")
    if isinstance(value, dict):
        for name in sorted(value, key=lambda name: name not in leading):
            yield name, value[name]
            yield from _fields(value[name])
    elif isinstance(value, list):
        for each in value:
            yield from _fields(each)


def _pod_set(count: int, shape: Shape) -> PodSet:
    requests = {name: format_quantity(amount, name) for name, amount in shape.request}
    return PodSet(count, dict(requests), structs.replace(rules_of(shape.rules), unmodelled=()))


def _begins_a_job(job: Submission, pod: Pod, groups: dict[str, _Group]) -> bool:
    """A later pod of a group is added to the job of its first."""
    if not (name := group_name(pod.metadata)):
        return True
    job.name, job.kind = name, kinds.WORKLOAD
    first = groups.setdefault(job.key, _Group(job, member_of(pod, name).total)).job
    if first is job:
        return True
    if first.queue != job.queue:
        raise BadInput(f"the pods of the group {job.key} disagree on its queue")
    [new] = job.pod_sets
    if like := next((s for s in first.pod_sets if (s.requests, s.rules) == (new.requests, new.rules)), None):
        like.count += 1
    else:
        first.pod_sets.append(new)
    return False
