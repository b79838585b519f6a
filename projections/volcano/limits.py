"""What keeps Volcano from enqueueing a job, or from placing its pods."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from ...events import kinds
from ...events.record import DELETED, ObjectRecord
from ...events.requests import readable_amounts
from ..blockers import verdict as names
from ..blockers.accounts import Amounts, Charges, Place, charge, node_account
from ..blockers.cluster import Quota, put
from ..blockers.limits import Limit, Limits, Review, Terms, gang_verdict
from ..blockers.namespaces import exhausted_by
from ..blockers.need import Need
from ..blockers.verdict import Scope, Verdict
from ..blockers.wants import Wants
from ..blockers.words import by_interest, listed
from ..ledger.job import Job
from ..ledger.shapes import Pairs, total_of
from ..rollup import lineage, subtrees
from .conventions import PODGROUPS
from .deserved import PROPORTION, SETTINGS, Contender, by_weight
from .settings import (
    Configuration,
    Group,
    HyperNode,
    Queue,
    configuration_of,
    group_of,
    hyper_node_of,
    nodes_under,
    queue_of,
)

if TYPE_CHECKING:
    from ..blockers.judge import Judge

_ROOT, _TIER = "root", "HyperNode of tier "
# A queue's accounts: what its pods hold, what its enqueued jobs have yet to take, what is held beyond the
# gangs' minimums, and what its pods without a node ask for.
_HELD, _RESERVED, _SPARE, _ASKED = "volcano ", "volcano-reserved ", "volcano-spare ", "volcano-asked "
_ENQUEUED = "volcano-enqueued"
_ASSUMED = Configuration()


class _State(Struct):
    groups: dict[str, Group] = field(default_factory=dict)  # By link.
    queues: dict[str, Queue] = field(default_factory=dict)
    hyper_nodes: dict[str, HyperNode] = field(default_factory=dict)
    configurations: dict[str, Configuration] = field(default_factory=dict)  # By ConfigMap.


class _Terms(Terms, frozen=True):
    """`least` is what it must be enqueued with, if it has yet to be. `refused`: Volcano has spoken against it."""

    queue: str
    enqueued: bool
    least: Pairs
    refused: bool


class _Level(Struct):
    """A job's queue or one above it, with the accounts of all that is below. `limits` fills as it is asked."""

    name: str
    held: list[str]
    reserved: list[str]
    spare: list[str]
    limits: dict[str, Limit | None] = field(default_factory=dict)


class VolcanoLimits(Limits[_State, _Terms]):
    state_type = _State
    kinds = (kinds.PODGROUP, kinds.QUEUE, kinds.HYPER_NODE, kinds.CONFIG_MAP)
    gates = ("scheduling.volcano.sh/",)

    @property
    def _configuration(self) -> Configuration:
        known = self.state.configurations
        return known[min(known)] if known else _ASSUMED

    def apply(self, record: ObjectRecord[Any]) -> None:
        key, there, state, cluster = record.key, record.type != DELETED, self.state, self.ledger.cluster
        if record.kind == kinds.PODGROUP:
            put(state.groups, f"{PODGROUPS}/{key}", group_of(record) if there else None, record.seq)
        elif record.kind == kinds.QUEUE:
            queue = queue_of(record.object) if there else None
            if put(state.queues, key, queue, record.seq):
                self.revise()
            nominal = queue.capability | readable_amounts(record.object.spec.deserved)[0] if queue else {}
            quotas = (Quota(self.scheduler, key, "", *each) for each in nominal.items())
            cluster.set_limits(f"queue {key}", record, queue.limits() if queue else None, quotas)
        elif record.kind == kinds.HYPER_NODE:
            state.hyper_nodes.pop(key, None)
            state.hyper_nodes |= {key: hyper_node_of(record)} if there else {}
            self.revise()
        elif not there or SETTINGS not in record.object.data:
            if state.configurations.pop(key, None):
                self.revise()
        elif configuration := configuration_of(record.object.data[SETTINGS], record.seq):
            state.configurations[key], cluster.settings_seq = configuration, record.seq

    def charge(self, wants: Wants, charges: Charges) -> Place | None:
        group = self._group(wants.job)
        if group is None:
            return None
        held = total_of((1, (*pod.request.items(), ("pods", 1000))) for _, pod in wants.placed)
        least = dict(group.least)
        lacking = {name: n - held.get(name, 0) for name, n in least.items() if n > held.get(name, 0)}
        charge(charges, _HELD + group.queue, held)
        charge(
            charges,
            _SPARE + group.queue,
            {r: n - least.get(r, 0) for r, n in held.items() if n > least.get(r, 0)},
        )
        for _, pod in wants.pending:
            charge(charges, _ASKED + group.queue, pod.request)
        if group.phase == "Inqueue" or (group.phase == "Running" and len(wants.placed) >= group.gang):
            charge(charges, _RESERVED + group.queue, lacking)
            charge(charges, _ENQUEUED, lacking)
        if group.phase in ("Pending", "Inqueue"):
            priority = max((pod.priority for _, pod in wants.pending), default=0)
            return f"volcano {group.queue}", (group.phase == "Pending", -priority, wants.job.seq)
        return None

    def review(self, wants: Wants, judge: "Judge") -> Review[_Terms] | None:
        job, group = wants.job, self._group(wants.job)
        if not (group or self.places(job)):
            return None
        name = group.queue if group else (job.placed_by and job.placed_by.queue) or ""
        review: Review[_Terms] = Review(unmodelled=self._configuration.unmodelled, covers=(names.TEARDOWN,))
        if name in self.state.queues:
            review.covers = (names.TEARDOWN, names.QUOTA, names.QUEUE_CLOSED, names.BEHIND)
        enqueued = group is not None and group.phase != "Pending"
        review.terms = _Terms(name, enqueued, () if enqueued or not group else group.least, bool(job.said))
        if group is None:
            review.stage, review.delays = "it has no podgroup", job.name.kind == kinds.JOB
            return review
        review.delays = not enqueued and not wants.alive
        review.stage = "" if enqueued else "Volcano has yet to enqueue its podgroup"
        review.lump = group.least if not (enqueued and job.had_pods) else ()
        if group.tier:
            review.placing = {None: ((), f"{_TIER}{group.tier}")}
        if group.partitioned:
            review.unmodelled = (*review.unmodelled, "Volcano's subgroups")
        if wants.demand or job.had_pods or (enqueued and job.name.kind == kinds.PODGROUP):
            review.verdicts = gang_verdict(wants, group.gang, len(wants.succeeded), group.seq)
        return review

    def verdicts(self, need: Need, terms: _Terms, judge: "Judge") -> Iterator[Verdict]:
        closed, levels = judge.memos.get(("volcano levels", terms.queue), self._levels, terms.queue, judge)
        if closed:
            yield closed
        for level in levels:
            yield from self._at_level(level, need, terms, judge)
        if terms.least and terms.queue in self.state.queues and self._configuration.namespace_quotas:
            yield from exhausted_by(need, terms.least, judge)

    def if_room(self, need: Need, terms: _Terms, judge: "Judge") -> Iterator[Verdict]:
        configuration = self._configuration
        # Where the configuration is only assumed, its rules explain a refusal, but predict none.
        if terms.queue in self.state.queues and judge.room.offers and (configuration.seq or terms.refused):
            if terms.enqueued and configuration.plugin == PROPORTION:
                yield from self._over_share(terms.queue, need.total, judge)
            if terms.least and configuration.overcommit:
                yield from self._overcommitted(dict(terms.least), judge)

    def rests_on(self, job: Job) -> set[str]:
        group = self._group(job)
        return set(self.kinds) - (set() if group and group.tier else {kinds.HYPER_NODE})

    def reserved_by(self, job: Job) -> int:
        group = self._group(job)
        return group.seq if group and group.phase in ("Inqueue", "Running") else 0

    def stated(self, queue: str) -> Amounts:
        return self.state.queues[queue].capability if queue in self.state.queues else {}

    def domains(self, level: str) -> list[set[str]] | None:
        if not level.startswith(_TIER):
            return None
        known, nodes = self.state.hyper_nodes, self.ledger.cluster.nodes
        tier = int(level.removeprefix(_TIER))
        # Above the highest tier stands the whole cluster.
        if all(each.tier < tier for each in known.values()):
            return []
        return [under for name, under in nodes_under(known, nodes).items() if known[name].tier <= tier]

    def _group(self, job: Job) -> Group | None:
        """Of a job with several, as in a rollout, the one that has got least far."""
        groups = [*filter(None, map(self.state.groups.get, job.members))] if self.state.groups else []
        if len(groups) < 2:
            return groups[0] if groups else None
        return max(groups, key=lambda group: (group.phase != "Completed", group.seq))

    def _parent(self, name: str) -> str:
        queue = self.state.queues.get(name)
        return queue.parent if queue and self._configuration.hierarchy and queue.parent != _ROOT else ""

    def _lineage(self, name: str) -> list[str]:
        return [each for each in lineage(name, self._parent) if each in self.state.queues]

    def _closed(self, name: str) -> Verdict | None:
        queue, advice = self.state.queues.get(name), "use another queue, or have it opened"
        if queue is None and name and kinds.QUEUE in self.ledger.cluster.kinds:
            return Verdict(
                blocker=names.QUEUE_CLOSED, text=f"its queue {name} does not exist", advice="create it"
            )
        if queue and queue.state != "Open":
            text = f"its queue {name} is {queue.state}"
        elif queue and self._configuration.seq and name in map(self._parent, self.state.queues):
            text, advice = f"its queue {name} has child queues, and so runs no jobs itself", "use one of them"
        else:
            return None
        return Verdict(blocker=names.QUEUE_CLOSED, text=text, advice=advice, records=(queue.seq,))

    def _guaranteed(self) -> dict[str, list[str]]:
        """The queues that have a guarantee, by parent."""
        found: dict[str, list[str]] = {}
        for name, queue in self.state.queues.items():
            if queue.guarantee and name != _ROOT:
                found.setdefault(self._parent(name), []).append(name)
        return found

    def _capability(self, name: str, resource: str, judge: "Judge") -> tuple[int, list[str]] | None:
        """The most that a queue may hold, and whose guarantees lower it. None if only the cluster limits it."""
        queues, most, lowered = self.state.queues, judge.room.total.get(resource), list[str]()
        limited, guaranteed = False, judge.memos.get("volcano guaranteed", self._guaranteed)
        for level in reversed(self._lineage(name)):
            siblings = (each for each in guaranteed.get(self._parent(level), ()) if each != level)
            owed = {s: queues[s].guarantee[resource] for s in siblings if queues[s].guarantee.get(resource)}
            if most is not None and owed:
                floor = queues[level].guarantee.get(resource, 0)
                most, lowered, limited = max(most - sum(owed.values()), floor), [*lowered, *owed], True
            stated = queues[level].capability.get(resource)
            if stated is not None and (most is None or stated <= most):
                most, lowered, limited = stated, [], True
        return (most, lowered) if limited and most is not None else None

    def _levels(self, queue: str, judge: "Judge") -> tuple[Verdict | None, list[_Level]]:
        """Why the queue takes no jobs, and the levels that limit it."""
        below = judge.memos.get("volcano below", subtrees, self.state.queues, self._parent)
        levels = [
            _Level(
                name=name,
                held=[_HELD + each for each in below[name]],
                reserved=[_RESERVED + each for each in below[name]],
                spare=[_SPARE + each for each in below[name]],
            )
            for name in (self._lineage(queue) if self._configuration.plugin else ())
        ]
        return self._closed(queue), levels

    def _limit(self, name: str, resource: str, queue: str, judge: "Judge") -> Limit | None:
        found = self._capability(name, resource, judge)
        return found and Limit(
            whose=f"its queue {name}" if name == queue else f"the parent queue {name}",
            resource=resource,
            amount=found[0],
            seq=self.state.queues[name].seq,
            set_by=tuple(f"queue {each}" for each in (*self._lineage(name), *found[1])),
            remark=f", after what is guaranteed to {listed(found[1])}" if found[1] else "",
        )

    def _at_level(self, level: _Level, need: Need, terms: _Terms, judge: "Judge") -> Iterator[Verdict]:
        least, total, short = dict(terms.least), judge.accounts.total, []
        asked, whole = need.total | least, dict(need.whole) | least
        for resource in by_interest(asked):
            if resource not in level.limits:
                level.limits[resource] = self._limit(level.name, resource, terms.queue, judge)
            if limit := level.limits[resource]:
                if whole.get(resource, 0) > limit.amount:
                    yield limit.never_fits(whole[resource])
                left = limit.amount - total(*level.held).get(resource, 0)
                if least:
                    promised = total(*level.reserved).get(resource, 0) - total(*level.spare).get(resource, 0)
                    left -= max(promised, 0)
                short += [(limit, left)] if asked[resource] > left else []
        if short:
            scope = Scope(
                frozenset(level.held + level.reserved), frozenset(limit.resource for limit, _ in short)
            )
            yield short[0][0].taken(asked[short[0][0].resource], short[0][1], scope)

    def _over_share(self, name: str, asked: Amounts, judge: "Judge") -> Iterator[Verdict]:
        held, waiting = judge.accounts.total(_HELD + name), judge.accounts.total(_ASKED + name)
        # Pods that are not made yet have no part in the shares.
        wanted = [r for r in by_interest(asked) if r != "pods" and asked[r] <= waiting.get(r, 0)]
        deserved = judge.memos.get("volcano shares", self._shares, judge).get(name) if wanted else None
        short = [r for r in wanted if deserved is not None and held.get(r, 0) + asked[r] > deserved.get(r, 0)]
        if short and deserved is not None:
            queue, resource = self.state.queues[name], short[0]
            limit = Limit(
                whose=f"its queue {name}",
                resource=resource,
                amount=deserved.get(resource, 0),
                seq=queue.seq,
                remark=f", which is its share by its weight of {queue.weight}",
            )
            scope = Scope(frozenset({_HELD + name}), frozenset(short))
            yield limit.taken(asked[resource], limit.amount - held.get(resource, 0), scope, if_room=True)

    def _shares(self, judge: "Judge") -> dict[str, Amounts]:
        queues = self.state.queues
        demands = {name: judge.accounts.total(_HELD + name, _ASKED + name) for name in queues}
        contenders = {
            n: Contender(queues[n].weight, d, queues[n].capability) for n, d in demands.items() if d
        }
        return by_weight(
            judge.room.total, contenders, {name: each.guarantee for name, each in queues.items()}
        )

    def _overcommitted(self, least: Amounts, judge: "Judge") -> Iterator[Verdict]:
        """It is not enqueued, though the nodes may have room, since what jobs in front were promised counts."""
        promised, factor = judge.accounts.total(_ENQUEUED), self._configuration.overcommit
        if not promised:
            return
        used = judge.memos.get(
            "volcano used", lambda: judge.accounts.total(*map(node_account, judge.room.offers))
        )
        room = {name: factor * judge.room.total.get(name, 0) - used.get(name, 0) for name in least}
        if short := [
            name for name in least if promised.get(name) and promised[name] + least[name] > room[name]
        ]:
            scope = Scope(frozenset({_ENQUEUED}), frozenset(short))
            front = sorted(judge.accounts.holders(scope), key=lambda job: job.seq)
            for job in front[:3]:
                judge.memos.read(job)
            groups = filter(None, map(self._group, front[:3]))
            yield Verdict(
                blocker=names.BEHIND,
                text="the nodes have room for it, but Volcano's overcommit is taken by jobs that were enqueued first",
                records=tuple(group.seq for group in groups),
                scope=scope,
                if_room=True,
            )
