"""The queues under one set of settings, with the quota that admitted Workloads hold. Kueue calls this its cache."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from ....events import kinds
from ....events.objects.meta import Int32, Slim
from ..flavors import asks_of
from ..quotas import Tree, children_of, top_of
from ..settings import Settings, Stated
from .arrivals import Arrival, Usage

NEVER, ANY, LOWER, LOWER_OR_NEWER = "Never", "Any", "LowerPriority", "LowerOrNewerEqualPriority"
TRY_NEXT, DRAIN = "TryNextFlavor", "HoldAndDrain"
# What a Workload holds or asks for: an amount in the tree of each resource and flavor.
Claim = dict[Tree, int]


class BorrowWithinCohort(Slim):
    policy: str = NEVER
    max_priority_threshold: Int32 | None = None


class Preemption(Slim):
    within_cluster_queue: str = NEVER
    reclaim_within_cohort: str = NEVER
    borrow_within_cohort: BorrowWithinCohort = field(default_factory=BorrowWithinCohort)


class Fungibility(Slim):
    when_can_borrow: str = "MayStopSearch"
    when_can_preempt: str = TRY_NEXT
    preference: str = ""


class Policies(Slim):
    preemption: Preemption = field(default_factory=Preemption)
    flavor_fungibility: Fungibility = field(default_factory=Fungibility)
    stop_policy: str = ""


class Version(NamedTuple):
    """An object's spec at some time."""

    stated: Stated
    policies: Policies
    inactive: bool


class Workload:
    """An arrival in one run. It holds `claim` in `queue` since `reserved`, and is `evicted` until it stops."""

    __slots__ = ("arrival", "claim", "evicted", "number", "priority", "queue", "reserved", "timestamp")

    def __init__(self, arrival: Arrival, number: int) -> None:
        self.arrival, self.number = arrival, number
        self.priority, self.timestamp = arrival.priority, arrival.created
        self.queue: Queue | None = None
        self.claim: Claim = {}
        self.reserved, self.evicted = 0.0, False


class Queue(Struct, eq=False):
    """`cohorts` are its ancestors, nearest first, and `peers` the other ClusterQueues of its tree.

    `heights` has for itself, and then for each of those cohorts, the longest way down from there.
    """

    name: str
    policies: Policies
    strict: bool
    closed: bool
    cohorts: list[str]
    heights: list[int]
    peers: list["Queue"] = field(default_factory=list)
    admitted: dict[Workload, None] = field(default_factory=dict)

    @property
    def top(self) -> str:
        return self.cohorts[-1] if self.cohorts else self.name


class Cache:
    def __init__(self, versions: Mapping[tuple[str, str], Version]) -> None:
        self.settings = settings = Settings()
        for (kind, key), version in versions.items():
            settings.put(kind, key, version.stated, 0)
        self._children = children_of(settings.holders)
        self._trees: dict[tuple[str, str, str], Tree] = {}
        self._options: dict[object, list[list[Claim]] | None] = {}
        self.places: dict[Tree, tuple[str, str]] = {}  # The flavor and the resource.
        self.queues: dict[str, Queue] = {}
        path_of, heights = self._new_tree("", "").path, dict[str, int]()
        for name in settings.holders:
            for step, level in enumerate(path_of(name)):
                heights[level] = max(heights.get(level, 0), step)
        for name, stated in settings.queues.items():
            version, path = versions[kinds.CLUSTER_QUEUE, name], path_of(name)
            in_a_ring = bool((top := settings.holders.get(path[-1])) and top.parent)
            closed = bool(stated.closed) or version.inactive or in_a_ring
            self.queues[name] = Queue(
                name, version.policies, stated.strict, closed, path[1:], [heights[each] for each in path]
            )
        trees: dict[str, list[Queue]] = {}
        for queue in self.queues.values():
            trees.setdefault(queue.top, []).append(queue)
        for queue in self.queues.values():
            queue.peers = [each for each in trees[queue.top] if each is not queue]

    def queue_of(self, arrival: Arrival) -> Queue | None:
        """None while it is kept out of every queue."""
        local = self.settings.local_queues.get(arrival.local_queue)
        return self.queues.get(local.cluster_queue) if local and not local.stop_policy else None

    def is_drained(self, arrival: Arrival, queue: Queue) -> bool:
        local = self.settings.local_queues.get(arrival.local_queue)
        return DRAIN in (queue.policies.stop_policy, local and local.stop_policy)

    def tree(self, queue: str, flavor: str, resource: str) -> Tree:
        key = top_of(self.settings.holders, queue), flavor, resource
        if key not in self._trees:
            self.places[self._trees.setdefault(key, self._new_tree(resource, flavor))] = flavor, resource
        return self._trees[key]

    def _new_tree(self, resource: str, flavor: str) -> Tree:
        return Tree(self.settings.holders, self._children, resource, flavor, lambda _: 0)

    def options(self, arrival: Arrival, queue: Queue) -> list[list[Claim]] | None:
        """For each pod set and resource group, what it would claim in each flavor that suits it. None if it cannot."""
        key = queue.name, arrival.pod_sets, arrival.needs
        if key not in self._options:
            name, settings = queue.name, self.settings
            asks = [
                ask
                for request, rules in arrival.pod_sets
                for ask in asks_of(request, rules, name, settings, "")
            ]
            found = [
                [
                    {self.tree(name, flavor, resource): n for resource, n in ask.request}
                    for flavor in ask.flavors
                ]
                for ask in asks
            ]
            is_covered = settings.holders[name].quotas.keys() >= set(arrival.needs)
            self._options[key] = found if is_covered and all(found) else None
        return self._options[key]

    def claim_of(self, queue: str, usage: Usage) -> Claim:
        return {
            self.tree(queue, flavor, name): n
            for flavor, amounts in usage.items()
            for name, n in amounts.items()
        }

    def usage_of(self, claim: Claim) -> Usage:
        usage: Usage = {}
        for tree, amount in claim.items():
            flavor, resource = self.places[tree]
            usage.setdefault(flavor, {})[resource] = amount
        return usage


def charge(queue: Queue, claim: Claim, sign: int = 1) -> None:
    for tree, amount in claim.items():
        tree.add(queue.name, sign * amount)


def admit(workload: Workload, queue: Queue, claim: Claim) -> None:
    workload.queue, workload.claim, queue.admitted[workload] = queue, claim, None
    charge(queue, claim)


def release(workload: Workload) -> None:
    if queue := workload.queue:
        charge(queue, workload.claim, -1)
        del queue.admitted[workload]
    workload.queue, workload.claim, workload.evicted = None, {}, False


def version_of(spec: object, inactive: bool = False) -> Version:
    """Raises msgspec.ValidationError."""
    return Version(msgspec.convert({"spec": spec}, Stated), msgspec.convert(spec, Policies), inactive)
