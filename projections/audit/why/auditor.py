"""Follows one job through the log, and gathers its waits and preemptions."""

import re
from collections import Counter, deque
from typing import Any

from msgspec import Struct, field

from ....events import kinds
from ....events.record import APP_NOTE, DELETED, OBJECT_EVENTS, Record
from ....events.times import seconds_between, shifted
from ...change import Change
from ...fold import Fold
from ..details import KubeEvent, detail
from ..facts import (
    APPS,
    CREATED,
    GROUPS,
    JOBS,
    PODGROUPS,
    RESTART,
    RESUMED,
    WORKLOADS,
    Auditor,
    Eviction,
    Stint,
    Unit,
    Wait,
    key_of,
    view_of,
)
from ..ledger import Ledger
from . import surroundings
from .answer import CLUSTER, NAMESPACE, Party, Preemption, Waited, amounts, bounds
from .holders import holders
from .preemptors import Preemptors
from .reasons import Reasons, event_reason, stated_reasons
from .surroundings import family

VIEWS = (JOBS, PODGROUPS, GROUPS, WORKLOADS, APPS)
_VIEW_OF_KIND = {kinds.JOB: JOBS, kinds.PODGROUP: PODGROUPS, kinds.WORKLOAD: WORKLOADS}
_JOBS_PODGROUP = re.compile(r"(.+)-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})").fullmatch
# Kueue names the Workload of a Job or a plain pod after it; that of a group has the group's name.
_OWNED_WORKLOAD = re.compile(r"[^/]+/[a-z]+-.+-[0-9a-f]{5}").fullmatch
# Kinds have no common order, so an Event can come this much ahead of what it is about.
_EARLY_SECONDS = 2
_MOST_EARLY = 200
_MOST_NAMES = 20_000


class _Open(Struct):
    """What is gathered while a wait lasts."""

    wait: Wait
    stints: list[Stint]
    ahead: list[tuple[Wait, str]]
    reasons: Reasons = field(default_factory=Reasons)
    pods: dict[str, dict[str, int]] = field(default_factory=dict)
    queue: str = ""
    limit: Counter[str] = field(default_factory=Counter)
    capacity: Counter[str] = field(default_factory=Counter)


class WhyAuditor(Auditor):
    views = surroundings.VIEWS

    def __init__(self, view: str, key: str) -> None:
        self._view, self._key = view, key
        # Whose waits are its waits, and whose pods its pods. A job's podgroup waits as its job does.
        self._waiter = f"{view}/{key}"
        self._owner = f"{WORKLOADS}/{key}" if view == GROUPS else self._waiter
        self._job_uid = ""
        if view == PODGROUPS and (named := _JOBS_PODGROUP(key)) and not named[1].endswith("/podgroup"):
            self._waiter = self._owner = f"{JOBS}/{named[1]}"
            self._job_uid = named[2]
        self.exists = False
        self.names: set[str] = set()
        self.first_seen: Record[Any] | None = None
        self.last_seen = ""
        self._waits: list[Waited] = []
        self._open: _Open | None = None
        self._preemptors = Preemptors()
        self._early: deque[tuple[int, str, str]] = deque(maxlen=_MOST_EARLY)
        self._stated: dict[str, list[str]] = {}
        self._declared: Counter[str] = Counter()
        self._uids: dict[Unit, str] = {}

    @property
    def busy(self) -> bool:
        return self._open is not None or bool(self._preemptors.open)

    @property
    def alive(self) -> bool:
        return self._waiter in self._ledger.units.standings

    def attach(self, fold: Fold) -> None:
        self._fold, self._ledger = fold, Ledger.of(fold)
        if (standing := self._ledger.units.standings.get(self._waiter)) and self._is_mine(
            self._waiter, standing.uid
        ):
            self.exists = True
            if standing.wait:
                self.wait_began(standing.wait)

    def _is_mine(self, unit: Unit, uid: str) -> bool:
        return unit == self._waiter and self._job_uid in ("", uid)

    def wait_began(self, wait: Wait) -> None:
        if not self._is_mine(wait.unit, wait.uid):
            return
        standings = self._ledger.units.standings
        stints = [*self._ledger.holdings.open_stints(), *(s.claim for s in standings.values() if s.claim)]
        waiting = [s.wait for s in standings.values() if s.wait and s.wait.seq < wait.seq]
        self._open = _Open(wait, stints, [(other, self._ledger.queue_of(other.unit)) for other in waiting])
        self._remember_uids(*(stint.unit for stint in stints), *(other.unit for other in waiting))
        for seq, time, message in self._early:
            if time >= shifted(wait.start, -_EARLY_SECONDS if wait.cause == CREATED else 0):
                self._open.reasons.add(seq, time, message)
        self._early.clear()

    def wait_ended(self, wait: Wait) -> None:
        if self._open and wait is self._open.wait:
            # A job that fails at its last restart was never going to run again.
            if not (wait.cause == RESTART and wait.outcome == "failed"):
                self._waits.append(self._waited(self._open, wait.end or wait.start))
            self._open = None
        elif self._preemptors.open:
            queue = self._ledger.queue_of(wait.unit)
            self._preemptors.admitted(
                wait, self._ledger, surroundings.sharing_quota(self._fold, wait.unit, queue).__contains__
            )

    def bound(self, stint: Stint) -> None:
        self.claimed(stint)
        if self._preemptors.open:
            self._preemptors.bound(stint, self._ledger.holdings.pods[stint.pod])
            self._remember_uids(stint.unit)

    def claimed(self, stint: Stint) -> None:
        if self._open:
            self._open.stints.append(stint)
            self._remember_uids(stint.unit)

    def evicted(self, eviction: Eviction) -> None:
        pod = self._ledger.holdings.pods.get(eviction.pod)
        if eviction.unit == self._owner and self._job_uid in ("", pod and pod.job_uid):
            self._preemptors.evicted(eviction)

    def see(self, record: Record[Any], changes: list[tuple[str, Change]]) -> None:
        if self._preemptors.open:
            self._preemptors.see(record, self._ledger)
        if record.kind == kinds.EVENT:
            self._see_event(record)
        elif self._concerns_me(record):
            self.exists, self.first_seen, self.last_seen = True, self.first_seen or record, record.time
            self._see_own(record)
        elif not self.exists and len(self.names) < _MOST_NAMES:
            self._note_name(record)

    def _concerns_me(self, record: Record[Any]) -> bool:
        if record.type not in OBJECT_EVENTS:
            return self._view == APPS and record.app == self._key
        if record.kind == kinds.POD:
            pod = self._ledger.holdings.pods.get(record.key)
            mine = pod is not None and pod.unit == self._owner and self._job_uid in ("", pod.job_uid)
            return mine and (
                self._view not in (GROUPS, WORKLOADS) or self._waiter in self._ledger.units.standings
            )
        if record.kind == kinds.APPLICATION:
            return self._view == APPS and record.key.replace("/", "-") == self._key
        if record.kind not in _VIEW_OF_KIND:
            return False
        unit = f"{_VIEW_OF_KIND[record.kind]}/{record.key}"
        if self._view == GROUPS and not self.exists:
            return False
        if record.kind == kinds.PODGROUP:
            owner = self._ledger.holdings.placements.get(unit, ("", ""))[0]
            return owner == self._owner and (not self._job_uid or record.key == self._key)
        return unit == self._owner and self._job_uid in ("", record.object.metadata.uid)

    def _note_name(self, record: Record[Any]) -> None:
        kind_view = _VIEW_OF_KIND.get(record.kind) if record.key else APPS if record.app else None
        if kind_view == (WORKLOADS if self._view == GROUPS else self._view):
            self.names.add(record.key or record.app)

    def _see_own(self, record: Record[Any]) -> None:
        if self._open:
            self._open.queue = self._ledger.queue_of(self._waiter) or self._open.queue
        if record.type == APP_NOTE and record.reason == "waiting":
            self._reason(record, record.message)
        if record.kind == kinds.WORKLOAD and record.type == DELETED:
            self._declared = Counter()
        if record.kind not in (kinds.POD, *_VIEW_OF_KIND) or record.type == DELETED:
            return
        if record.kind == kinds.POD:
            if self._open and not record.object.spec.node_name:
                self._open.pods[record.key] = surroundings.pod_request(record.object.spec)
        elif f"{_VIEW_OF_KIND[record.kind]}/{record.key}" == self._owner:
            self._declared = surroundings.declared_request(record)
        if record.kind != kinds.JOB:
            # A status repeats its conditions in every later record, so only a change is a sighting.
            name, stated = record.object.metadata.uid or record.key, list(stated_reasons(record))
            known = self._stated.pop(name, [])
            if stated:
                self._stated[name] = stated
            for message in stated:
                if message not in known:
                    self._reason(record, message)

    def _see_event(self, record: Record[Any]) -> None:
        if record.type == DELETED or (
            self._view != APPS and not self._key.startswith(record.object.metadata.namespace)
        ):
            return
        event = detail(record, KubeEvent)
        subject, message = event.involved_object, event_reason(event)
        if message is None:
            return
        if subject.kind == "Pod":
            pod = self._ledger.holdings.pods.get(subject.key)
            mine = pod is not None and pod.unit == self._owner and subject.uid in ("", pod.uid)
        elif subject.kind == "PodGroup":
            owner = self._ledger.holdings.placements.get(f"{PODGROUPS}/{subject.key}", ("", ""))[0]
            named = _JOBS_PODGROUP(subject.key)
            mine = self._owner in (owner, f"{PODGROUPS}/{subject.key}", named and f"{JOBS}/{named[1]}")
        else:
            view = {"Job": JOBS, "Workload": WORKLOADS}.get(subject.kind)
            mine = f"{view}/{subject.key}" == self._owner and subject.api_version != "batch/v1"
        if mine:
            self._reason(record, message)

    def _reason(self, record: Record[Any], message: str) -> None:
        if self._open is None:
            self._early.append((record.seq, record.time, message))
        elif self._open.reasons.add(record.seq, record.time, message):
            self._note_limits(self._open)

    def _note_limits(self, open_: _Open) -> None:
        """As they were when something first ran out: raising a limit is often what ends a wait."""
        open_.queue = open_.queue or self._ledger.queue_of(self._waiter)
        open_.limit = open_.limit or surroundings.queue_limit(self._fold, self._owner, open_.queue)
        open_.capacity = open_.capacity or surroundings.cluster_capacity(self._fold)

    def _remember_uids(self, *units: Unit) -> None:
        if self._view == PODGROUPS:
            standings = self._ledger.units.standings
            self._uids |= {unit: standings[unit].uid for unit in units if unit in standings}

    def _party(self, unit: Unit, seq: int) -> Party:
        """Another unit, named in the view that was asked about wherever it has a name there."""
        view, key = view_of(unit), key_of(unit)
        if self._view == PODGROUPS and view == JOBS and unit in self._uids:
            return Party(PODGROUPS, f"{key}-{self._uids[unit]}", seq)
        if self._view == GROUPS and view == WORKLOADS and not _OWNED_WORKLOAD(key):
            return Party(GROUPS, key, seq)
        return Party(view, key, seq)

    def _waited(self, open_: _Open, end: str) -> Waited:
        wait = open_.wait
        self._note_limits(open_)
        reasons, shortage = open_.reasons.settle(end)
        of_pods = sum(map(Counter, open_.pods.values()), Counter[str]())
        request = amounts(of_pods if wait.partial else self._declared or of_pods)
        # Getting going again after a restart is no wait for resources, unless the scheduler says that it was.
        # Nor does a group compete for quota before it has a Workload.
        incomplete = self._view == GROUPS and not self._declared
        contended = shortage is not None or not (wait.cause in (RESTART, RESUMED) or incomplete)
        rivals = [
            stint for stint in open_.stints if contended and self._competes(stint, open_.queue, shortage)
        ]
        ahead = {
            key_of(other.unit): self._party(other.unit, other.seq)
            for other, queue in sorted(open_.ahead, key=lambda pair: (pair[0].start, pair[0].seq))
            if contended and queue and queue == open_.queue and self._is_rival(other.unit)
        }
        limit = amounts(open_.limit)
        capacity = amounts({name: amount for name, amount in open_.capacity.items() if name in request})
        return Waited(
            from_=wait.start,
            to=wait.end,
            seconds=seconds_between(wait.start, end),
            seq=wait.seq,
            end_seq=wait.end_seq,
            uid=wait.uid or None,
            cause=wait.cause,
            outcome=wait.outcome,
            partial=wait.partial,
            queue=open_.queue or None,
            shortage=shortage,
            request=request,
            limit=limit,
            capacity=capacity,
            reasons=reasons,
            holders=holders(rivals, wait.start, end, request, bounds(shortage, limit, capacity), self._party),
            ahead=list(ahead.values()),
        )

    def _is_rival(self, unit: Unit) -> bool:
        if family(unit) != family(self._owner) or key_of(unit) == key_of(self._owner):
            return False
        return view_of(unit) != GROUPS or self._view == GROUPS

    def _competes(self, stint: Stint, queue: str, shortage: str | None) -> bool:
        if stint.unit == self._owner:
            return False
        if shortage == CLUSTER:
            return bool(stint.pod)
        if shortage == NAMESPACE:
            return stint.pod.partition("/")[0] == self._key.partition("/")[0]
        if not (queue and stint.unit and family(stint.unit) == family(self._owner)):
            return False
        if family(self._owner) != WORKLOADS:
            return stint.queue == queue
        # Kueue's quota is held by Workloads, whether or not their pods run.
        return not stint.pod and stint.queue in surroundings.sharing_quota(self._fold, self._owner, queue)

    def settle(self, end: str) -> tuple[list[Waited], list[Preemption]]:
        waits = [*self._waits, *([self._waited(self._open, end)] if self._open else [])]
        return waits, self._preemptors.settle(end, self._view, self._party)
