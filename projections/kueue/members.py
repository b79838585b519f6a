"""What a pod group keeps of its pods and of its Workload."""

import re

from msgspec import Struct

from ...events.objects.core import Pod
from ...events.objects.kueue import Workload
from ...events.objects.meta import Meta
from .states import REPLACEMENT_CONDITION, workload_state

GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
TOTAL_COUNT = "kueue.x-k8s.io/pod-group-total-count"
QUEUE_NAME = "kueue.x-k8s.io/queue-name"
_ROLE_HASH = "kueue.x-k8s.io/role-hash"
_FAST_ADMISSION = "kueue.x-k8s.io/pod-group-fast-admission"
_GROUP_WORKLOAD = "kueue.x-k8s.io/is-group-workload"
_GATE = "kueue.x-k8s.io/admission"
FINALIZER = "kueue.x-k8s.io/managed"

_COUNT = re.compile(r"\+?[0-9]{1,18}").fullmatch


class Member(Struct, array_like=True, gc=False):
    group: str
    name: str
    uid: str
    queue: str
    total: int  # 0 when the pod states no valid count.
    role: str
    fast_admission: bool
    gated: bool
    finalizer: bool
    failed: bool
    live: bool
    starting: bool


class GroupWorkload(Struct, array_like=True, gc=False):
    name: str
    state: str
    pod_sets: dict[str, int]
    owners: frozenset[str]
    # Old Kueue has no condition for missing pods, so they have to be counted.
    silent_on_replacement: bool


def group_name(pod: Meta) -> str:
    return pod.annotations.get(GROUP_NAME) or pod.labels.get(GROUP_NAME, "")


def member_of(pod: Pod, group: str) -> Member:
    meta, phase = pod.metadata, pod.status.phase
    annotations = meta.annotations
    total = annotations.get(TOTAL_COUNT, "")
    gated = any(gate.name == _GATE for gate in pod.spec.scheduling_gates)
    live = phase != "Failed" and not (meta.deletion_timestamp and not pod.spec.node_name)
    return Member(
        group=f"{meta.namespace}/{group}",
        name=meta.name,
        uid=meta.uid,
        queue=meta.labels.get(QUEUE_NAME) or annotations.get(QUEUE_NAME, ""),
        total=int(total) if _COUNT(total) else 0,
        role=annotations.get(_ROLE_HASH, ""),
        fast_admission=annotations.get(_FAST_ADMISSION) == "true",
        gated=gated,
        finalizer=FINALIZER in meta.finalizers,
        failed=phase == "Failed",
        live=live,
        starting=live and (gated or phase in ("", "Pending")),
    )


def group_workload(workload: Workload) -> GroupWorkload | None:
    """None for the Workload of a Job or a plain pod, whose name a group may happen to share."""
    meta = workload.metadata
    if meta.annotations.get(_GROUP_WORKLOAD) != "true" and any(o.controller for o in meta.owner_references):
        return None
    return GroupWorkload(
        name=meta.name,
        state=workload_state(workload),
        pod_sets={pod_set.name: pod_set.count for pod_set in workload.spec.pod_sets},
        owners=frozenset(o.uid for o in meta.owner_references if o.kind == "Pod" and o.uid),
        silent_on_replacement=workload.api_version.endswith("/v1beta1")
        and all(condition.type != REPLACEMENT_CONDITION for condition in workload.status.conditions),
    )
