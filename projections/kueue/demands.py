"""What the blockers keep of a Workload."""

from typing import Any

from msgspec import Struct, field

from ...events.objects.kueue import Workload
from ...events.objects.meta import Int32, Slim, key_beside
from ...events.quantity import Quantity
from ...events.record import ObjectRecord
from ...events.requests import readable_amounts
from ..ledger.details import AdmissionCheck, detail
from ..ledger.pods import Pods
from ..ledger.shapes import Pairs, Shape, Template, pairs, total_of
from .claims import usage_of
from .states import true_conditions

# After these, a Workload goes to the back of its priority.
REQUEUED_LAST = ("PodsReadyTimeout", "AdmissionCheck")


class _Topology(Slim):
    required: str = ""


class _PodSet(Slim):
    name: str = "main"
    count: Int32 = 1
    min_count: Int32 | None = None
    template: Template = field(default_factory=Template)
    topology_request: _Topology = field(default_factory=_Topology)


class _Counted(Slim):
    name: str = "main"
    resources: dict[str, Quantity] = field(default_factory=dict)


class _Parts(Slim):
    pod_sets: tuple[_PodSet, ...] = ()
    resource_requests: tuple[_Counted, ...] = ()
    admission_checks: tuple[AdmissionCheck, ...] = ()


class _Detail(Slim):
    spec: _Parts = field(default_factory=_Parts)
    status: _Parts = field(default_factory=_Parts)


class PodSet(Struct, array_like=True, frozen=True):
    """`request` is what Kueue counts for all its pods. `flavors` are those that it was given."""

    count: int
    shape: Shape
    request: Pairs
    within: str
    flavors: tuple[str, ...]


class Demand(Struct, kw_only=True, omit_defaults=True):
    """A Workload that has not finished. `queue` is the ClusterQueue in which it holds `usage`, by flavor."""

    seq: int
    local_queue: str
    order: tuple[int, str]
    pod_sets: tuple[PodSet, ...]
    active: bool = True
    queue: str = ""
    usage: dict[str, dict[str, int]] = {}
    admitted: bool = False
    evicted: bool = False
    checks: tuple[str, ...] = ()  # Those that are not ready.
    requeue_at: str = ""
    said: str = ""


def demand_of(record: ObjectRecord[Workload], pods: Pods) -> Demand | None:
    workload, true = record.object, true_conditions(record.object)
    if "Finished" in true:
        return None
    meta, status, more = workload.metadata, workload.status, detail(record, _Detail)
    conditions = {each.type: each for each in status.conditions}
    admission = status.admission if "QuotaReserved" in true else None
    usage: dict[str, dict[str, int]] = {}
    for (flavor, resource), amount in usage_of(workload, []).items() if admission else ():
        usage.setdefault(flavor, {})[resource] = amount
    since = meta.creation_timestamp
    if "Evicted" in true and conditions["Evicted"].reason in REQUEUED_LAST:
        since = conditions["Evicted"].last_transition_time
    requeue_at = status.requeue_state and status.requeue_state.requeue_at
    refusal = conditions.get("QuotaReserved")
    return Demand(
        seq=record.seq,
        local_queue=key_beside(meta, workload.spec.queue_name),
        order=(-(workload.spec.priority or 0), since or ""),
        pod_sets=tuple(_pod_set(each, workload, more, pods) for each in more.spec.pod_sets),
        active=workload.spec.active,
        queue=admission.cluster_queue if admission else "",
        usage=usage,
        admitted=bool(admission) and "Admitted" in true,
        evicted="Evicted" in true,
        checks=tuple(each.name for each in more.status.admission_checks if each.state != "Ready"),
        requeue_at=(requeue_at or "") if "Requeued" not in true and "Admitted" not in true else "",
        said=refusal.message[:1024] if refusal and not admission else "",
    )


def _pod_set(stated: _PodSet, workload: Any, more: _Detail, pods: Pods) -> PodSet:
    shape, admission = pods.shape_of(stated.template), workload.status.admission
    done = sum(each.count for each in workload.status.reclaimable_pods if each.name == stated.name)
    count = max(min(stated.count - done, stated.min_count or stated.count), 0)
    counted = next((each for each in more.status.resource_requests if each.name == stated.name), None)
    # Kueue's own sum has its transformations, and the devices of claims.
    whole = counted and count == stated.count
    request = (
        readable_amounts(counted.resources)[0] if counted and whole else total_of([(count, shape.request)])
    )
    given = (
        each for each in (admission.pod_set_assignments if admission else ()) if each.name == stated.name
    )
    return PodSet(
        count=count,
        shape=shape,
        request=pairs(request | {"pods": 1000 * count}),
        within=stated.topology_request.required,
        flavors=tuple(sorted({flavor for each in given for flavor in each.flavors.values()})),
    )
