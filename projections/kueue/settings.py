"""What the blockers keep of Kueue's queues, cohorts and flavors."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from ...events import kinds
from ...events.objects.kueue import QueueStatus, ResourceGroup
from ...events.objects.meta import Condition, Slim
from ...events.record import DELETED, ObjectRecord
from ..blockers.cluster import Cluster, Quota, Taint, put
from ..ledger.details import detail
from ..ledger.shapes import Rules, Toleration
from .claims import read_amount
from .quotas import COHORT, Holder, quotas_of

KINDS = (kinds.LOCAL_QUEUE, kinds.CLUSTER_QUEUE, kinds.COHORT, kinds.FLAVOR)


class _Spec(Slim):
    """The fields of all four kinds, in every version."""

    cluster_queue: str = ""
    stop_policy: str = ""
    queueing_strategy: str = ""
    cohort_name: str = ""
    cohort: str = ""
    parent_name: str = ""
    parent: str = ""
    resource_groups: tuple[ResourceGroup, ...] = ()
    admission_scope: Slim | None = None
    node_labels: dict[str, str] = field(default_factory=dict)
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()


class _Status(QueueStatus):
    conditions: tuple[Condition, ...] = ()


class Stated(Slim):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


class LocalQueue(Struct, array_like=True, gc=False):
    cluster_queue: str
    stop_policy: str
    seq: int = 0


class ClusterQueue(Struct, kw_only=True):
    """`groups` has each resource group's flavors, in order. `closed` is why it admits nothing, in a clause."""

    groups: list[list[str]]
    strict: bool
    fair: bool  # Its order goes by past use.
    closed: str
    seq: int = 0
    reported: dict[str, dict[str, int]] = field(default_factory=dict)  # Its use, by flavor.


class Flavor(Struct, array_like=True):
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    rules: str  # What it adds to a pod.


class Settings(Struct):
    local_queues: dict[str, LocalQueue] = field(default_factory=dict)
    queues: dict[str, ClusterQueue] = field(default_factory=dict)
    holders: dict[str, Holder] = field(default_factory=dict)
    flavors: dict[str, Flavor] = field(default_factory=dict)

    def apply(self, record: ObjectRecord[Any], cluster: Cluster, scheduler: str) -> bool:
        """Whether more than a status has changed."""
        kind, key = record.kind, record.key
        found = None if record.type == DELETED else detail(record, Stated)
        changed = self.put(kind, key, found, record.seq, bool(record.object.metadata.deletion_timestamp))
        if kind in (kinds.CLUSTER_QUEUE, kinds.COHORT):
            holder = self.holders.get(name := _holder_name(kind, key))
            quotas = (
                Quota(scheduler, key, flavor, resource, quota.nominal)
                for resource, flavors in (holder.quotas.items() if holder and name == key else ())
                for flavor, quota in flavors.items()
            )
            cluster.set_limits(title(name), record, dict(_limits(holder)) if holder else None, quotas)
        return changed

    def put(self, kind: str, key: str, found: Stated | None, seq: int, deleting: bool = False) -> bool:
        """As `apply`, for an object that need not be of a record."""
        if kind == kinds.LOCAL_QUEUE:
            policy = found and found.spec.stop_policy.replace("None", "")
            return put(
                self.local_queues, key, found and LocalQueue(found.spec.cluster_queue, policy or ""), seq
            )
        if kind == kinds.FLAVOR:
            self.flavors.pop(key, None)
            if found:
                spec = found.spec
                rules = Rules(selector=spec.node_labels, tolerations=spec.tolerations).text()
                taints = tuple(taint for taint in spec.node_taints if taint.effect != "PreferNoSchedule")
                self.flavors[key] = Flavor(spec.node_labels, taints, rules)
            return True
        holder = None
        if found:
            parent = (
                found.spec.cohort_name or found.spec.cohort or found.spec.parent_name or found.spec.parent
            )
            holder = Holder(parent=parent and COHORT + parent, quotas=quotas_of(found.spec.resource_groups))
        changed = put(self.holders, _holder_name(kind, key), holder, seq)
        if kind == kinds.COHORT:
            return changed
        changed |= put(self.queues, key, found and _queue(found, deleting, self.queues.get(key)), seq)
        if found:
            self.queues[key].reported = {
                flavor.name: {each.name: read_amount(each.total, each.name, []) for each in flavor.resources}
                for flavor in found.status.flavors_usage
            }
        return changed


def _holder_name(kind: str, key: str) -> str:
    return key if kind == kinds.CLUSTER_QUEUE else COHORT + key


def title(holder: str) -> str:
    return holder if holder.startswith(COHORT) else f"ClusterQueue {holder}"


def _queue(found: Stated, deleting: bool, old: ClusterQueue | None) -> ClusterQueue:
    spec = found.spec
    inactive = next((c for c in found.status.conditions if (c.type, c.status) == ("Active", "False")), None)
    if spec.stop_policy not in ("", "None"):
        closed = f"is on {spec.stop_policy}"
    elif deleting:
        closed = "is being deleted"
    else:
        closed = f'is inactive: "{inactive.message[:1024] or inactive.reason}"' if inactive else ""
    return ClusterQueue(
        groups=[[flavor.name for flavor in group.flavors] for group in spec.resource_groups],
        strict=spec.queueing_strategy == "StrictFIFO",
        fair=spec.admission_scope is not None,
        closed=closed,
        reported=old.reported if old else {},
    )


def _limits(holder: Holder) -> Iterator[tuple[str, int]]:
    for resource, flavors in holder.quotas.items():
        for flavor, quota in flavors.items():
            named = (
                ("quota", quota.nominal),
                ("borrowing limit", quota.borrowing),
                ("lending limit", quota.lending),
            )
            yield from ((f"{resource} {name} in flavor {flavor}", n) for name, n in named if n is not None)
