"""Works out a job's blocker from the ledger as it stands."""

from collections.abc import Collection, Iterable
from operator import attrgetter

from msgspec import Struct, structs

from ...events import kinds
from ...events.times import seconds_between
from ..ledger.devices import gpus_of
from ..ledger.facts import ENDED, RUNNING, Allocation
from ..ledger.job import Job
from ..ledger.ledger import Ledger
from ..ledger.pod import FINISHED
from ..ledger.shapes import rules_of
from .accounts import Accounts, Amounts, Charges, charge, node_account, shared_account
from .memos import NOW, Memos
from .messages import last_word, told_verdict, unblocked
from .namespaces import namespace_account, quota_verdicts
from .need import Need
from .needs import need_of
from .nodes import crowding, misfit
from .own import own_verdicts
from .room import Room
from .verdict import (
    BLOCKERS,
    CAPACITY,
    CONSTRAINTS,
    FRAGMENTATION,
    NAMESPACE_QUOTA,
    NEVER_FITS,
    TEARDOWN,
    UNKNOWN,
    VOLUME,
    Scope,
    Verdict,
)
from .wants import on_node, wants_of

_TEARDOWN, _CAPACITY = BLOCKERS.index(TEARDOWN), BLOCKERS.index(CAPACITY)
_rank = attrgetter("rank")
_BY_NODES = (NEVER_FITS, TEARDOWN, CAPACITY, FRAGMENTATION)
_UNSEEN = Verdict(
    blocker=UNKNOWN,
    text="the recorded nodes could not take it, but the log lacks some of the cluster's nodes",
    if_room=True,
)


class Case(Struct):
    """A waiting job: the first verdict that it shows by itself, and the `need` that may give an earlier one."""

    own: Verdict
    need: Need | None
    unmodelled: tuple[str, ...]


def first_of(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    return min(filter(None, verdicts), key=_rank, default=None)


def kinds_of(job: Job, ledger: Ledger) -> set[str]:
    """The kinds that a verdict on the job rests on, where the cluster has them."""
    routes = (route.scheduler for route in (job.admitted_by, job.placed_by) if route)
    own = {kind for name in routes for kind in ledger.limits[name].rests_on(job)}
    shapes = (pod.shape for _, pod in ledger.pods.of_job(job) if pod.shape)
    own |= {kinds.VOLUME_CLAIM} if any(shape.volumes for shape in shapes) else set()
    own |= {kinds.RESOURCE_CLAIM, kinds.RESOURCE_SLICE} if kinds.RESOURCE_CLAIM in ledger.needed else set()
    return {job.name.kind, kinds.NODE, kinds.QUOTA, *own}


class Judge:
    """Tell it of each job that has `changed`. It does no work until it is asked.

    The verdict on a need is kept until something that it read has changed.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.memos = ledger, Memos()
        self.accounts = Accounts(self.memos)
        self.room = Room(self.accounts, self.memos)
        self._stale = dict.fromkeys(ledger.jobs)
        self._limits_seq = self._quotas_seq = 0
        self._seq, self._settings_seq = -1, ledger.cluster.settings_seq

    def changed(self, job: Job) -> None:
        self._stale[job] = None

    def refresh(self) -> list[Job]:
        """Returns the jobs whose cases, or holdings, may have changed since the last call."""
        ledger, memos = self.ledger, self.memos
        if self._seq != ledger.seq:
            self._seq = ledger.seq
            memos.changed(NOW)
        if self._settings_seq != ledger.cluster.settings_seq:
            self._settings_seq = ledger.cluster.settings_seq
            self._stale |= dict.fromkeys(ledger.jobs)
            memos.clear()
        if self._limits_seq != ledger.limits_seq:
            self._limits_seq = ledger.limits_seq
            memos.clear()
        if self._quotas_seq != ledger.namespace_quotas_seq:
            self._quotas_seq = ledger.namespace_quotas_seq
            memos.changed(kinds.QUOTA)
        self.room.update(ledger.cluster, ledger.pods.devices)
        if not self._stale:
            return []
        stale, self._stale = self._stale, {}
        for job in list(stale):
            memos.changed(job)
            for other in self._charge(job):
                stale[other] = None
        self.room.recount(self.accounts.moved)
        self.accounts.moved.clear()
        return list(stale)

    def verdict(self, job: Job) -> Verdict | None:
        """None when nothing of it waits."""
        self.refresh()
        case = self.case(job)
        return self.decide(case) if case else None

    def verdict_at(self, job: Job, time: str) -> Verdict | None:
        """Without the job's past, a verdict is taken to have held since the job last had a pod made or stopped."""
        verdict = self.verdict(job)
        if verdict is None or verdict.then is None:
            return verdict
        times = [pod.seen for _, pod in self.ledger.pods.of_job(job)]
        times += [job.since, *(ending.time for ending in self.ledger.endings.of(job))]
        return verdict.after(seconds_between(max(times), time))

    def decide(self, case: Case) -> Verdict:
        return first_of((case.own, self.of_need(case.need) if case.need else None)) or case.own

    def holders(self, job: Job, scope: Scope | None) -> dict[Job, Amounts]:
        found = self.accounts.holders(scope) if scope else {}
        found.pop(job, None)
        return found

    def evidence(self, job: Job) -> int:
        """A record that shows it holding something: a reservation, a pod's binding, or else its first."""
        units = self.ledger.units.states
        reserved = [each.seq for name in job.members if name in units and (each := units[name].reservation)]
        shown = reserved or [each.seq for each in self._placed(job)[:1]]
        kept = (limits.reserved_by(job) for limits in self.ledger.limits.values())
        return min(shown) if shown else next(filter(None, kept), job.seq)

    def pod_evidence(self, job: Job) -> dict[str, int]:
        """By the account of a node or of a namespace, a record of a pod of the job that counts there."""
        pods = (pod for _, pod in self.ledger.pods.of_job(job) if pod.phase not in FINISHED)
        counted = sorted(pods, key=lambda pod: (gpus_of(pod.request), -pod.seq))
        return {namespace_account(job.namespace, pod.priority): pod.seq for pod in counted} | {
            account(each.node): each.seq
            for each in reversed(self._placed(job))
            for account in (node_account, shared_account)
        }

    def _placed(self, job: Job) -> list[Allocation]:
        """Those with GPUs come first, since a launcher or a head shows none."""
        placed = (pod.allocation for _, pod in self.ledger.pods.of_job(job) if pod.allocation)
        return sorted(placed, key=lambda each: (not each.gpus, each.seq))

    def exists(self, job: Job) -> bool:
        return self.ledger.jobs.table.jobs.get(job.root) is job

    def case(self, job: Job) -> Case | None:
        if job.state == ENDED or not self.exists(job):
            return None
        wants = wants_of(job, self.ledger.pods.of_job(job))
        by_name = {
            name: review
            for name, limits in self.ledger.limits.items()
            if (review := limits.review(wants, self))
        }
        reviews = list(by_name.values())
        if not (wants.demand or wants.alive):
            wants.missing = list(next((review.roles for review in reviews if review.roles), ()))
        verdicts = [*own_verdicts(wants, reviews, self.ledger), *(v for r in reviews for v in r.verdicts)]
        said = last_word(wants, reviews)
        need = need_of(wants, by_name, said[0], self.room)
        if not (
            verdicts or need or job.state != RUNNING or any(pod.phase != "Running" for _, pod in wants.placed)
        ):
            return None
        rules = {want.rules for want in need.wants} if need else set()
        unmodelled = [name for text in sorted(rules) for name in rules_of(text).unmodelled]
        covered = {blocker for review in reviews for blocker in review.covers}
        if self.room.offers and need:
            covered.update(_BY_NODES, () if unmodelled else (CONSTRAINTS,))
        if job.namespace in self.ledger.cluster.quotas:
            covered.add(NAMESPACE_QUOTA)
        if kinds.VOLUME_CLAIM in self.ledger.cluster.kinds and all(v.blocker != VOLUME for v in verdicts):
            covered.add(VOLUME)
        told = told_verdict(said, covered, self.ledger) if need or not wants.placed else None
        # Of a full pool, a scheduler may name only the nodes that have room and would not take the pod.
        if told and told.blocker == CONSTRAINTS and CAPACITY in covered:
            told = structs.replace(told, if_room=True)
        unmodelled += [name for review in reviews for name in review.unmodelled]
        own = first_of((*verdicts, told)) or unblocked(
            wants, reviews, said, need is not None, unmodelled, bool(self.room.offers)
        )
        return Case(own, need, tuple(dict.fromkeys(unmodelled)))

    def of_need(self, need: Need) -> Verdict | None:
        return self.memos.get(need, self._of_need, need)

    def _of_need(self, need: Need) -> Verdict | None:
        """It stops at the first step that nothing later outranks, and so comes to rest on as little as it can."""
        unfit = self._misfit(need)
        found = self.memos.get(("limits", need), self._by_limits, need)
        if unfit:
            found = first_of((_UNSEEN if self._lacks_nodes(need) else unfit, found))
        # Only its own pods can make crowding a teardown, which outranks more.
        elif self.room.offers and (found is None or found.rank > (_TEARDOWN if need.leaving else _CAPACITY)):
            crowded = crowding(need, self.room, self._domains)
            found = first_of((found, crowded)) if found else crowded
        if found:
            return found
        limits = self.ledger.limits
        return next((v for name, terms in need.terms for v in limits[name].if_room(need, terms, self)), None)

    def _misfit(self, need: Need) -> Verdict | None:
        key, known = (need.wants, need.whole), self.room.misfits
        if key not in known:
            known[key] = misfit(need, self.room) if self.room.offers else None
        return known[key]

    def _lacks_nodes(self, need: Need) -> bool:
        """The scheduler has tried more nodes than the log ever had, or a pod is on another."""
        cluster = self.ledger.cluster
        known = self.memos.get("known nodes", lambda: {*cluster.nodes, *cluster.former_nodes})
        strange = self.memos.get("strange nodes", lambda: not known.issuperset(self.accounts.nodes()))
        return strange or need.nodes_tried > len(known)

    def _by_limits(self, need: Need) -> Verdict | None:
        found = list(quota_verdicts(need, self))
        for name, terms in need.terms:
            found += self.ledger.limits[name].verdicts(need, terms, self)
        return found[0] if len(found) == 1 else first_of(found)

    def _domains(self, level: str) -> Iterable[Collection[str]]:
        for limits in self.ledger.limits.values():
            if (own := limits.domains(level)) is not None:
                return own
        by_value: dict[str, set[str]] = {}
        for name, node in self.room.nodes.items():
            if level in node.labels:
                by_value.setdefault(node.labels[level], set()).add(name)
        return by_value.values()

    def _charge(self, job: Job) -> list[Job]:
        charges: Charges = {}
        places = []
        if self.exists(job):
            wants = wants_of(job, self.ledger.pods.of_job(job))
            claims: set[str] = set()
            for key, pod in wants.pods:
                if pod.phase not in FINISHED:
                    charge(
                        charges, namespace_account(job.namespace, pod.priority), pod.request | {"pods": 1000}
                    )
                if allocation := pod.allocation:
                    charge(charges, node_account(pod.node), on_node(pod, self.ledger.pods.devices, claims))
                    if pod.share and pod.share.resource:
                        each = allocation.gpus // pod.share.devices
                        names = pod.share.names or [f"{key} {n}" for n in range(min(pod.share.devices, 64))]
                        charge(charges, shared_account(pod.node), dict.fromkeys(names, each))
            places = [limits.charge(wants, charges) for limits in self.ledger.limits.values()]
        self.accounts.set_charges(job, charges)
        return self.accounts.set_place(job, next(filter(None, places), None))
