"""What keeps Kueue from admitting a job."""

import re
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field, structs

from ...events import kinds
from ...events.objects.core import Pod
from ...events.record import DELETED, ObjectRecord
from ..blockers import verdict as names
from ..blockers.accounts import Charges, Place, charge
from ..blockers.limits import Limits, Review, Terms, gang_verdict
from ..blockers.memos import NOW
from ..blockers.need import Need
from ..blockers.verdict import Scope, Verdict
from ..blockers.wants import Wants
from ..blockers.words import listed
from ..ledger.facts import Membership, Unit
from ..ledger.job import Job
from ..ledger.shapes import Pairs, Role, Rules, Toleration
from .demands import Demand, demand_of
from .flavors import Ask, asks_of, refusal
from .members import QUEUE_NAME
from .quotas import Tree, account, children_of, top_of
from .refusals import DEACTIVATED, behind, closed, uncovered
from .settings import KINDS, Settings
from .states import WORKLOADS

if TYPE_CHECKING:
    from ..blockers.judge import Judge

UNAVAILABLE = re.compile(r"resource (\S+) unavailable in ClusterQueue").search
FOREIGN = "namespace doesn't match ClusterQueue selector"
# A flavor that is not recorded may add any toleration.
_ANY_FLAVOR = Rules(tolerations=(Toleration(operator="Exists"),)).text()
# What counts as used: nothing, what Workloads hold, or also what the queues report.
_IDLE, _HELD, _REPORTED = range(3)
_QUEUES = (names.QUOTA, names.QUEUE_CLOSED)
_CHECKED = (names.SUSPENDED, names.INCOMPLETE, names.BACKOFF, names.ADMISSION_CHECK, names.TEARDOWN)


class _State(Struct):
    workloads: dict[str, Demand] = field(default_factory=dict)  # By unit.
    gated: dict[str, str] = field(
        default_factory=dict
    )  # By key, the LocalQueue that a group's gated pod names.
    settings: Settings = field(default_factory=Settings)


class _Terms(Terms, frozen=True):
    """`asks` are those of its next Workload, and `whole` those of all that it needs at once."""

    queue: str
    asks: tuple[Ask, ...]
    whole: tuple[Ask, ...]
    first: bool


class KueueLimits(Limits[_State, _Terms]):
    state_type = _State
    kinds = (kinds.WORKLOAD, *KINDS)
    gates = ("kueue.x-k8s.io/",)

    def apply(self, record: ObjectRecord[Any]) -> None:
        if record.kind != kinds.WORKLOAD:
            if self.state.settings.apply(record, self.ledger.cluster, self.scheduler):
                self.ledger.cluster.settings_seq = record.seq
            return
        unit = f"{WORKLOADS}/{record.key}"
        self.state.workloads.pop(unit, None)
        if demand := record.type != DELETED and demand_of(record, self.ledger.pods):
            self.state.workloads[unit] = demand

    def pod(self, membership: Membership, record: ObjectRecord[Pod]) -> None:
        if membership.group and record.object.spec.scheduling_gates and record.type != DELETED:
            self.state.gated[record.key] = record.object.metadata.labels.get(QUEUE_NAME, "")
        else:
            self.state.gated.pop(record.key, None)

    def charge(self, wants: Wants, charges: Charges) -> Place | None:
        if not (workloads := self._of(wants.job)):
            return None
        for each in workloads:
            for flavor, amounts in each.usage.items() if each.active else ():
                charge(charges, account(each.queue, flavor), amounts)
        queued = next((w for w in workloads if w.active and not (w.queue or w.requeue_at)), None)
        if queued and (name := self._queue_of(queued)) and not self._gang(wants, queued.seq):
            # Kueue takes these out of the line, so they hold nobody up.
            stopped = self.state.settings.local_queues[queued.local_queue].stop_policy
            if not (stopped or FOREIGN in queued.said):
                return f"kueue {name}", (*queued.order, wants.job.seq)
        return None

    def review(self, wants: Wants, judge: "Judge") -> Review[_Terms] | None:
        job, workloads = wants.job, self._of(wants.job)
        gated = any(gate.startswith(self.gates) for _, pod in wants.pending for gate in pod.gates)
        if not (workloads or gated or QUEUE_NAME in job.labels):
            return None
        review: Review[_Terms] = Review(suspends=True, verdicts=self._gang(wants, job.seq), covers=_CHECKED)
        waiting = next((w for w in workloads if not w.admitted or w.evicted or not w.active), None)
        if not workloads:
            if gated or (wants.demand and wants.demand.suspended):
                review.holds, review.said = "Kueue has made no Workload for it", (job.said, job.said_seq)
            return review
        workload = waiting or workloads[0]
        review.roles = tuple(Role(each.count, each.shape) for each in workload.pod_sets)
        name, settings = self._queue_of(workload), self.state.settings
        asks = [self._asks(workload, name, index) for index in range(len(workload.pod_sets))]
        review.placing = self._placing(workload, asks)
        if name in settings.queues or workload.queue:
            review.covers = (*_CHECKED, *_QUEUES)
        if waiting is None:
            review.covers = (*review.covers, names.BEHIND)
            return review
        review.holds, review.said = "Kueue has yet to admit it", (waiting.said, waiting.seq)
        review.verdicts += self._held(waiting, wants, name)
        if name in settings.queues and not waiting.queue:
            # Each group of a LeaderWorkerSet is a gang of its own, and a rollout has Workloads to spare.
            at_once = [waiting] if job.gang else workloads[-sum(role.count for role in wants.roles) :]
            # Cohorts that are not recorded may lend it more, and Kueue's word then shows that they do.
            unseen = settings.holders[name].parent and kinds.COHORT not in self.ledger.cluster.kinds
            at_once = [] if unseen and "insufficient unused quota" in waiting.said else at_once
            every = (self._asks(w, name, index) for w in at_once for index in range(len(w.pod_sets)))
            queue = settings.queues[name]
            review.terms = _Terms(
                queue=name,
                asks=tuple(ask for each in asks for ask in each),
                whole=tuple(ask for each in every for ask in each),
                first=not queue.strict or queue.fair or judge.accounts.first(f"kueue {name}") is job,
            )
            review.unmodelled = ("admission fair sharing",) if queue.fair else ()
        return review

    def verdicts(self, need: Need, terms: _Terms, judge: "Judge") -> Iterator[Verdict]:
        name, settings = terms.queue, self.state.settings
        short = judge.memos.get(
            ("kueue idle", name, terms.whole), self._refusal, terms.whole, name, _IDLE, judge
        )
        if short := short or self._refusal(terms.asks, name, _HELD, judge):
            yield short
        elif not terms.first and (first := judge.accounts.first(f"kueue {name}")):
            judge.memos.read(first)
            yield structs.replace(
                behind(first.name.key, name),
                records=(settings.queues[name].seq, *(each.seq for each in self._of(first)[:1])),
                scope=Scope(jobs=(first,)),
            )

    def if_room(self, need: Need, terms: _Terms, judge: "Judge") -> Iterator[Verdict]:
        """A paste may lack the other Workloads, which the queue's status still counts."""
        if short := self._refusal(terms.asks, terms.queue, _REPORTED, judge):
            yield structs.replace(short, if_room=True)

    def rests_on(self, job: Job) -> set[str]:
        queues = (self.state.settings.holders.get(self._queue_of(each)) for each in self._of(job))
        return set(self.kinds) - (set() if any(each and each.parent for each in queues) else {kinds.COHORT})

    def stated(self, queue: str) -> dict[str, int]:
        quotas = holder.quotas if (holder := self.state.settings.holders.get(queue)) else {}
        return {name: sum(each.nominal for each in flavors.values()) for name, flavors in quotas.items()}

    def flavor_of(self, unit: Unit, resource: str) -> str:
        usage = workload.usage if (workload := self.state.workloads.get(unit)) else {}
        return next((flavor for flavor, amounts in usage.items() if resource in amounts), "")

    def priority_of(self, job: Job) -> int | None:
        return next((-each.order[0] for each in self._of(job)), None)

    def is_evicted(self, job: Job) -> bool:
        return any(each.evicted and each.queue for each in self._of(job))

    def _of(self, job: Job) -> list[Demand]:
        found = [*filter(None, map(self.state.workloads.get, job.members))] if self.state.workloads else []
        return sorted(found, key=lambda each: each.order) if len(found) > 1 else found

    def _queue_of(self, workload: Demand) -> str:
        local = self.state.settings.local_queues.get(workload.local_queue)
        return workload.queue or (local.cluster_queue if local else "")

    def _asks(self, workload: Demand, name: str, index: int) -> list[Ask]:
        pod_set, settings = workload.pod_sets[index], self.state.settings
        if name not in settings.queues:
            return []
        said = workload.said if len(workload.pod_sets) == 1 else ""  # Else it may be about another.
        return list(asks_of(pod_set.request, pod_set.shape.rules, name, settings, said))

    def _placing(
        self, workload: Demand, asks: list[list[Ask]]
    ) -> dict[Pairs | None, tuple[tuple[str, ...], str]]:
        """The rules of the flavors that a pod set has, or could get, for its most telling resources."""
        placing: dict[Pairs | None, tuple[tuple[str, ...], str]] = {}
        flavors, unseen = self.state.settings.flavors, "{}" if workload.admitted else _ANY_FLAVOR
        for pod_set, own in zip(workload.pod_sets, asks, strict=True):
            telling = max(own, key=lambda ask: any("/" in name for name, _ in ask.request), default=None)
            possible = telling.flavors if telling else ()
            given = [name for name in pod_set.flavors if name in possible] or pod_set.flavors[:1]
            options = tuple(flavors[name].rules if name in flavors else unseen for name in given or possible)
            options = options or (() if own else (unseen,))
            others, within = placing.get(pod_set.shape.request, ((), pod_set.within))
            options = tuple(dict.fromkeys((*others, *options)))
            placing[pod_set.shape.request] = options, within if within == pod_set.within else ""
        return placing | {None: next(iter(placing.values()))} if len(placing) == 1 else placing

    def _gang(self, wants: Wants, seq: int) -> list[Verdict]:
        """A pod group needs all its members, and they must agree on how many those are, and on the queue."""
        # Each thing that is said, with the record of a pod that says it.
        ties = ((pod.admitted_by, pod.seq) for _, pod in reversed((*wants.pending, *wants.placed)))
        totals = {tie.gang: at for tie, at in ties if tie and tie.group and tie.scheduler == self.scheduler}
        seq = next((pod.seq for _, pod in (*wants.failed, *wants.pending)), seq)
        if len(totals) > 1 and not wants.job.own:
            text = (
                f"its pods disagree on the size of their group: they say {listed(map(str, sorted(totals)))}"
            )
            advice = "give all its pods the same pod-group-total-count"
            return [_disagreement(text, advice, totals.values())]
        queues = {name: pod.seq for key, pod in wants.pending[::-1] if (name := self.state.gated.get(key))}
        if len(queues) > 1 and not wants.job.own:
            text = f"its pods disagree on the queue of their group: they say {listed(sorted(queues))}"
            advice = "give all its pods the same queue-name"
            return [_disagreement(text, advice, queues.values())]
        is_group = totals or wants.job.name.kind == kinds.WORKLOAD
        return gang_verdict(wants, wants.job.gang, len(wants.succeeded), seq) if is_group else []

    def _held(self, workload: Demand, wants: Wants, name: str) -> Iterator[Verdict]:
        records = (workload.seq,)
        if not workload.active:
            yield structs.replace(DEACTIVATED, records=records)
        if workload.requeue_at:
            text = f"Kueue evicted it, and does not queue it again until {workload.requeue_at}"
            yield Verdict(blocker=names.BACKOFF, text=text, records=records)
        if workload.evicted or not workload.queue:
            yield from self._closed(workload, name)
        if workload.evicted and workload.queue:
            stopping = wants.leaving or wants.placed
            text = "it is evicted but still holds its quota, " + (
                "until its pods have stopped" if stopping else "though it has no pods"
            )
            stuck = Verdict(
                blocker=names.UNKNOWN, text=text, advice="see whether Kueue's controller is running"
            )
            yield Verdict(
                blocker=names.TEARDOWN,
                text=text,
                records=records,
                expires=60,
                then=None if stopping else stuck,
            )
        elif workload.queue and workload.checks:
            text = f"it has its quota, and waits for the admission check {listed(workload.checks)}"
            yield Verdict(blocker=names.ADMISSION_CHECK, text=text, records=records)
        if lacking := UNAVAILABLE(workload.said):
            yield structs.replace(uncovered(lacking[1], name), records=records)

    def _closed(self, workload: Demand, name: str) -> Iterator[Verdict]:
        settings, known, is_foreign = self.state.settings, self.ledger.cluster.kinds, FOREIGN in workload.said
        if verdict := closed(workload.local_queue, name, settings, known, is_foreign, workload.seq):
            yield verdict

    def _refusal(self, asks: tuple[Ask, ...], name: str, use: int, judge: "Judge") -> Verdict | None:
        settings, memos = self.state.settings, judge.memos
        top = memos.get(("kueue top", name), top_of, settings.holders, name)

        def tree(resource: str, flavor: str) -> Tree:
            key = ("kueue tree", top, resource, flavor, use)
            return memos.get(key, self._tree, key, resource, flavor, use, judge)

        return refusal(asks, name, settings, tree, idle=use == _IDLE)

    def _tree(self, key: Hashable, resource: str, flavor: str, use: int, judge: "Judge") -> Tree:
        settings, memos = self.state.settings, judge.memos
        if use == _REPORTED:
            memos.read(NOW)

        def used(name: str) -> int:
            if use == _IDLE:
                return 0
            # The tree keeps this, whichever verdict has asked for it.
            memos.readers[account(name, flavor)].add(key)
            held = judge.accounts.total(account(name, flavor)).get(resource, 0)
            stated = settings.queues[name].reported.get(flavor, {}) if use == _REPORTED else {}
            return max(held, stated.get(resource, 0))

        children = memos.get("kueue children", children_of, settings.holders)
        return Tree(settings.holders, children, resource, flavor, used)


def _disagreement(text: str, advice: str, records: Iterable[int]) -> Verdict:
    return Verdict(blocker=names.INCOMPLETE, text=text, advice=advice, records=tuple(sorted(records)[:3]))
