"""New jobs in the state of one moment. No time passes, so nothing finishes, and a victim stops at once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import structs

from ....events import kinds
from ....events.errors import BadInput
from ....events.requests import readable_amounts
from ...blockers.verdict import BEHIND, QUEUE_CLOSED, QUOTA, UNKNOWN, Verdict
from ...blockers.words import by_interest, counted
from ...ledger.devices import gpus_of
from ...ledger.facts import number
from ...ledger.shapes import Pairs, pairs, total_of
from ...submissions import Party, Prospect, Submission, Trial
from ..flavors import asks_of, refusal
from ..quotas import Tree, account
from ..refusals import DEACTIVATED, behind, closed, uncovered
from ..settings import KINDS
from .arrivals import Arrival, Run
from .assignment import NO_VICTIMS, PREEMPT, assign
from .cache import Queue, Workload, admit, release
from .changes import Name, Spec
from .cycle import decide
from .surroundings import Surroundings
from .world import World

RACE = (
    "jobs that are waiting have room at this moment, and Kueue takes them and the new ones in queue order. "
    "It is a race, which a second can decide"
)
_NO_SELECTOR = "give the ClusterQueue a namespaceSelector: {} takes every namespace, and none takes none"


class DryRun:
    """It takes over the cache and the lines of a World that has not been played."""

    def __init__(
        self, world: World, specs: Mapping[Name, Spec], around: Surroundings, is_changed: bool
    ) -> None:
        self._cache, self._lines, self._now = world.cache, world.lines, world.now
        self._specs, self._around, self._count = specs, around, len(world.workloads)
        self._assumptions: list[str] = []
        self._requeued: set[Workload] = {each for each in world.workloads if each.holds}
        self._victims: dict[Workload, list[Party]] = {}
        leaving = [each for each in world.workloads if each.evicted]
        for each in leaving:
            self._evict(each)
        if leaving:
            self._assumptions.append(
                f"the quota of {counted(len(leaving), 'job')} under eviction is free already"
            )
        if is_changed:
            self._settle()
            if count := len(self._victims):
                self._assumptions.append(f"the change first lets in {counted(count, 'waiting job')}")
        self._raced = {each.top for each in self._cache.queues.values() if self._has_room_for_a_waiter(each)}

    def _has_room_for_a_waiter(self, queue: Queue) -> bool:
        waiting = [] if queue.closed else self._lines[queue.name].waiting()[: 1 if queue.strict else None]
        unlike = {(each.priority, each.arrival.pod_sets): each for each in reversed(waiting)}
        return any(assign(self._cache, each, queue).mode >= PREEMPT for each in unlike.values())

    def trial(self, jobs: Sequence[Submission], unmodelled: Iterable[str]) -> Trial:
        prospects = [self._submit(job) for job in jobs]
        uses = sorted({*unmodelled, *(name for job in jobs for name in job.uses)})
        return Trial(prospects, list(dict.fromkeys(self._assumptions)), uses)

    def _submit(self, job: Submission) -> Prospect:
        self._now, self._count = self._now + 1e-3, self._count + 1
        workload = Workload(_arrival(job, self._around.priority_of(job), self._now), self._count)
        local = self._cache.settings.local_queues.get(workload.arrival.local_queue)
        name = local.cluster_queue if local else ""
        prospect = Prospect(
            job=job.key,
            kind=job.kind,
            queue=name or None,
            priority=workload.priority,
            gpus=number(gpus_of(total_of((1, request) for request, _ in workload.arrival.pod_sets))),
            outcome="blocked",
        )
        verdict, holders = self._closed(job, workload.arrival, name), list[Party]()
        if verdict is None:
            queue = self._cache.queues[name]
            self._lines[name].add(workload)
            self._settle()
            verdict, holders = (None, []) if workload.queue else self._blocker(workload, queue)
            if queue.top in self._raced and (verdict is None or verdict.blocker in (QUOTA, BEHIND)):
                self._assumptions.append(RACE)
            if verdict is None:
                return self._admitted(prospect, workload, queue)
        return structs.replace(
            prospect, blocker=verdict.blocker, reason=verdict.text, advice=verdict.advice, holders=holders
        )

    def _settle(self) -> None:
        """Cycles, until nobody else can be admitted. `_victims` gains each one that is."""
        lines, moved = self._lines, True
        queues = [each for each in self._cache.queues.values() if not each.closed]
        while moved and (heads := [(head, queue) for queue in queues if (head := lines[queue.name].head())]):
            admitted, preempting, refused = decide(self._cache, heads, {})
            parked = [each for each in refused if not each.queue.strict]
            for workload, queue, _ in parked:
                lines[queue.name].park(workload)
            for workload, queue, assignment in (*admitted, *preempting):
                self._victims[workload] = self._parties(assignment.victims)
                for victim in assignment.victims:
                    self._evict(victim)
                lines[queue.name].remove(workload)
                admit(workload, queue, assignment.claim)
                workload.reserved = self._now
            for line in lines.values() if preempting else ():
                line.unpark()
            moved = bool(admitted or preempting or parked)

    def _evict(self, workload: Workload) -> None:
        """It waits again, but only once, so that jobs which would preempt each other in turn come to an end."""
        release(workload)
        if workload not in self._requeued and (queue := self._cache.queue_of(workload.arrival)):
            self._requeued.add(workload)
            self._lines[queue.name].add(workload)

    def _admitted(self, prospect: Prospect, workload: Workload, queue: Queue) -> Prospect:
        flavors: dict[str, list[str]] = {}
        for flavor, resource in map(self._cache.places.__getitem__, workload.claim):
            flavors.setdefault(resource, []).append(flavor)
        spec = self._specs[kinds.CLUSTER_QUEUE, queue.name]
        if spec.get("admissionChecks") or spec.get("admissionChecksStrategy"):
            self._assumptions.append(f"the admission checks of ClusterQueue {queue.name} pass")
        return structs.replace(
            prospect,
            outcome="preempts" if self._victims[workload] else "admitted",
            flavors={resource: flavors[resource] for resource in by_interest(flavors)},
            borrows=any(tree.borrows(queue.name, 0) for tree in workload.claim),
            victims=self._victims[workload],
        )

    def _closed(self, job: Submission, arrival: Arrival, name: str) -> Verdict | None:
        if not job.active:
            return DEACTIVATED
        spec = self._specs.get((kinds.CLUSTER_QUEUE, name), {})
        is_selected = self._around.selects(selector := spec.get("namespaceSelector"), job.namespace)
        is_foreign, advice = is_selected is False, _NO_SELECTOR if selector is None else ""
        if verdict := closed(arrival.local_queue, name, self._cache.settings, KINDS, is_foreign, 0, advice):
            return verdict
        if self._cache.queues[name].closed:
            advice = "use another queue, or ask the cluster's administrators"
            return Verdict(blocker=QUEUE_CLOSED, text=f"its ClusterQueue {name} is inactive", advice=advice)
        if is_selected is None:
            self._assumptions.append(
                f"ClusterQueue {name} selects its namespace, whose labels are not recorded"
            )
        return None

    def _blocker(self, workload: Workload, queue: Queue) -> tuple[Verdict, list[Party]]:
        name, settings, arrival = queue.name, self._cache.settings, workload.arrival
        for resource in by_interest(set(arrival.needs) - settings.holders[name].quotas.keys()):
            self._assumptions.append(f"Kueue's configuration neither excludes nor transforms {resource}")
            return uncovered(resource, name), []

        def trees(resource: str, flavor: str) -> Tree:
            return self._cache.tree(name, flavor, resource)

        asks = [
            ask for request, rules in arrival.pod_sets for ask in asks_of(request, rules, name, settings, "")
        ]
        if verdict := refusal(asks, name, settings, trees, True) or refusal(
            asks, name, settings, trees, False
        ):
            return verdict, self._holders(verdict, queue)
        first = self._lines[name].head()
        if queue.strict and first and first is not workload:
            return behind(first.arrival.job, name), self._parties([first], name)
        for peer in queue.peers:
            first = self._lines[peer.name].head() if peer.strict and not peer.closed else None
            if first and assign(self._cache, first, peer).mode == NO_VICTIMS:
                text = (
                    f"its cohort has room for it, but keeps that for {first.arrival.job}, which is in front"
                )
                return Verdict(blocker=BEHIND, text=text), self._parties([first], peer.name)
        return Verdict(
            blocker=UNKNOWN, text="each of its pod sets has room, but not in flavors that go together"
        ), []

    def _holders(self, verdict: Verdict, queue: Queue) -> list[Party]:
        scope, places = verdict.scope, self._cache.places
        return self._parties(
            workload
            for each in (queue, *queue.peers)
            for workload in each.admitted
            if scope
            and any(
                account(each.name, places[tree][0]) in scope.accounts and scope.has(places[tree][1])
                for tree in workload.claim
            )
        )

    def _parties(self, workloads: Iterable[Workload], waits_in: str = "") -> list[Party]:
        """One for each job, the largest first."""
        held: dict[tuple[str, str, int], Counter[str]] = {}
        for each in workloads:
            whose = each.arrival.job, each.queue.name if each.queue else waits_in, each.priority
            amounts = held.setdefault(whose, Counter())
            for tree, amount in each.claim.items():
                amounts[self._cache.places[tree][1]] += amount
        parties = (
            Party(
                key=key,
                queue=queue,
                priority=priority,
                gpus=number(gpus_of(amounts)),
                resources={name: number(amounts[name]) for name in by_interest(amounts)},
            )
            for (key, queue, priority), amounts in held.items()
        )
        return sorted(parties, key=lambda each: -each.gpus)


def _arrival(job: Submission, priority: int, now: float) -> Arrival:
    pod_sets: list[tuple[Pairs, str]] = []
    for each in job.pod_sets:
        amounts, flaw = readable_amounts(each.requests)
        if flaw or min(amounts.values(), default=0) < 0:
            raise BadInput(f"{job.key} is not valid: {flaw or 'it asks for a negative amount'}")
        pod_sets.append((pairs(total_of([(each.count, pairs(amounts | {"pods": 1000}))])), each.rules.text()))
    return Arrival(
        key=job.key,
        job=job.key,
        local_queue=f"{job.namespace}/{job.queue}",
        priority=priority,
        pod_sets=tuple(pod_sets),
        needs=tuple(sorted({name for request, _ in pod_sets for name, _ in request} - {"pods"})),
        created=now,
        runs=[Run(None)],
    )
