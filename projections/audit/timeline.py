"""What only the page's timeline draws: each unit's states and marks, and the queues' quotas and reservations."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field, structs

from ...events.record import AnyRecord
from ...events.requests import readable_amounts
from ..builtin import BUILTIN
from ..change import Change, Item
from ..fold import Fold
from ..ledger.facts import PREEMPTION, RESTART, Allocation, Eviction, Unit, Wait, key_of, view_of
from ..ledger.ledger import Ledger
from ..rollup import bump
from ..tables.allocations import request_text
from ..tables.rows import Row, Time
from ..tables.writer import TableWriter
from ..view import View
from .timeline_tones import IDLE, LANE_VIEWS, RUNNING, WAITING, state_in, tone_of

_QUOTA_VIEWS = tuple(name for name, view in BUILTIN.items() if view.quotas_of({}) is not None)
_QUOTAS_OF_NO_OBJECT = frozenset(name for name in _QUOTA_VIEWS if not BUILTIN[name].own_kind)
# All that is drawn of these views' items comes from their own objects.
_VIEW_OF_KIND = {
    BUILTIN[name].own_kind: name for name in (*LANE_VIEWS, *_QUOTA_VIEWS) if BUILTIN[name].own_kind
}
_OF_PODS = frozenset(name for name in LANE_VIEWS if not BUILTIN[name].own_kind)


class SegmentRow(Row, kw_only=True):
    """A unit in one state and queue, since the record `first`. `replaced`: another segment of it follows at once.

    With `grouped`, the lane stands for the item of the view that its own is a part of.
    """

    table = "lane_segments"

    view: str
    key: str
    state: str
    tone: str
    queue: str
    first: int
    began: Time
    ended: Time | None = None
    replaced: bool = False
    grouped: bool = False


class MarkRow(Row, kw_only=True):
    table = "lane_marks"

    view: str
    key: str
    time: Time
    what: str


class QuotaRow(Row, kw_only=True):
    """A queue with one parent and one set of limits, as JSON in thousandths."""

    table = "lane_quotas"

    view: str
    queue: str
    parent: str
    amounts: str
    began: Time
    ended: Time | None = None


class ReservationRow(Row, kw_only=True):
    table = "reservations"

    view: str
    queue: str
    amounts: str
    began: Time
    ended: Time | None = None


class _Segment(Struct, array_like=True, gc=False):
    state: str
    tone: str
    queue: str
    first: int
    began: str
    grouped: bool


class _Quota(Struct, array_like=True, gc=False):
    amounts: str
    parent: str
    began: str


class _State(Struct):
    segments: dict[Unit, _Segment] = field(default_factory=dict)
    quotas: dict[str, _Quota] = field(default_factory=dict)  # By `VIEW/KEY`.
    # The pods on nodes of the units that have no object of their own.
    bound: dict[str, Unit] = field(default_factory=dict)


class TimelineWriter(TableWriter[_State]):
    name = ".timeline"
    version = 2
    rows = (SegmentRow, MarkRow, QuotaRow, ReservationRow)
    state_type = _State
    needs = (*LANE_VIEWS, *_QUOTA_VIEWS, Ledger.name)
    wants_changes = True

    def attach(self, fold: Fold) -> None:
        self._views = {name: view for name, view in fold.projections.items() if isinstance(view, View)}
        self._lives = fold.lives
        self._bound = dict(Counter(self.state.bound.values()))
        self._queueless = {unit: None for unit, segment in self.state.segments.items() if not segment.queue}
        units = self.ledger.units.states
        self._reservations = {unit: state.reservation for unit, state in units.items() if state.reservation}
        # What the current record has done.
        self._touched: dict[Unit, None] = {}
        self._struck: list[tuple[Unit, str]] = []

    def bound(self, allocation: Allocation) -> None:
        if view_of(unit := allocation.unit) in _OF_PODS:
            self.state.bound[allocation.pod], self._touched[unit] = unit, None
            bump(self._bound, unit, 1)

    def released(self, allocation: Allocation) -> None:
        if unit := self.state.bound.pop(allocation.pod, ""):
            self._touched[unit] = None
            bump(self._bound, unit, -1)

    def reserved(self, allocation: Allocation) -> None:
        self._end_reservation(allocation.unit)
        self._reservations[allocation.unit] = allocation

    def wait_began(self, wait: Wait) -> None:
        if view_of(wait.unit) in LANE_VIEWS:
            self._touched[wait.unit] = None

    wait_ended = wait_began

    def evicted(self, eviction: Eviction) -> None:
        if eviction.unit:
            self._struck.append((eviction.unit, PREEMPTION))

    def restarted(self, unit: Unit) -> None:
        self._struck.append((unit, RESTART))

    def see(self, record: AnyRecord, changes: list[tuple[str, Change]]) -> None:
        touched, ledger = self._touched, self.ledger
        if own := _VIEW_OF_KIND.get(record.source):
            if own in _QUOTA_VIEWS:
                exists = self._lives.uid(record.kind, record.key) is not None
                self._read_quota(own, record.key, record.time, exists)
            else:
                touched[f"{own}/{record.key}"] = None
        elif self._queueless and ledger.cluster.settings_seq == record.seq:
            touched.update({unit: None for unit in sorted(self._queueless) if ledger.queue_of(unit)})
        for view, change in changes:
            if view in _OF_PODS:
                touched[f"{view}/{change.key}"] = None
            elif view in _QUOTAS_OF_NO_OBJECT:
                self._read_quota(view, change.key, record.time)
        if touched:
            for unit in touched:
                self._read_state(unit, record)
            touched.clear()
        if self._struck:
            for unit, what in self._struck:
                self.write(MarkRow(view=view_of(unit), key=key_of(unit), time=record.time, what=what))
            self._struck.clear()

    def _read_quota(self, view: str, key: str, time: str, may_exist: bool = True) -> None:
        name, new = f"{view}/{key}", None
        if may_exist and (summary := self._views[view].summary(key)) is not None:
            total = Counter[str]()
            for quota in BUILTIN[view].quotas_of(summary) or ():
                total.update(readable_amounts(quota)[0])
            new = _Quota(request_text(total), summary.get("parent") or "", time)
        old = self.state.quotas.get(name)
        if old and new and (old.amounts, old.parent) == (new.amounts, new.parent):
            return
        if old:
            self.write(_quota_row(name, self.state.quotas.pop(name), time))
        if new:
            self.state.quotas[name] = new

    def _end_reservation(self, unit: Unit) -> None:
        if (held := self._reservations.get(unit)) and held.end:
            self.write(_reservation_row(self._reservations.pop(unit)))

    def _read_state(self, unit: Unit, record: AnyRecord) -> None:
        ledger, segments, (name, _, key) = self.ledger, self.state.segments, unit.partition("/")
        view, old = self._views[name], segments.get(unit)
        if self._reservations:
            self._end_reservation(unit)
        # What stands between another unit and its pods has no lane of its own.
        placement = ledger.pods.placements.get(unit)
        item = None if placement and placement[0] != unit else view.summary(key)
        if item is None:
            if old:
                self.write(_segment_row(unit, segments.pop(unit), record.time))
                self._queueless.pop(unit, None)
            return
        state, tone = self._shown(name, unit, item)
        queue = ledger.queue_of(unit) or (old.queue if old else "")
        grouped = bool(view.part_of) and f"{view.part_of}/{key}" in ledger.units.states
        if queue:
            self._queueless.pop(unit, None)
        else:
            self._queueless[unit] = None
        if old:
            old.queue, old.grouped = old.queue or queue, old.grouped or grouped
            if old.state == state and old.tone == tone and old.queue == queue:
                return
            if old.began == record.time:
                grouped = old.grouped
            else:
                self.write(_segment_row(unit, old, record.time, replaced=True))
        segments[unit] = _Segment(state, tone, queue, record.seq, record.time, grouped)

    def _shown(self, view: str, unit: Unit, item: Item) -> tuple[str, str]:
        known = self.ledger.units.states.get(unit)
        waits = bool(known and known.wait)
        if state := state_in(view, item):
            return state, tone_of(view, state, waits)
        # Without its scheduler's word, a unit's pods speak for it.
        tone = WAITING if waits else RUNNING if unit in self._bound else IDLE
        return tone, tone

    def open_rows(self, until: str) -> Iterator[Row]:
        yield from (_segment_row(unit, segment) for unit, segment in self.state.segments.items())
        yield from (_quota_row(name, quota) for name, quota in self.state.quotas.items())
        yield from (_reservation_row(held) for held in self._reservations.values())


def _segment_row(
    unit: Unit, segment: _Segment, ended: str | None = None, replaced: bool = False
) -> SegmentRow:
    view, _, key = unit.partition("/")
    return SegmentRow(view=view, key=key, ended=ended, replaced=replaced, **structs.asdict(segment))


def _quota_row(name: str, quota: _Quota, ended: str | None = None) -> QuotaRow:
    return QuotaRow(view=view_of(name), queue=key_of(name), ended=ended, **structs.asdict(quota))


def _reservation_row(held: Allocation) -> ReservationRow:
    return ReservationRow(
        view=view_of(held.unit),
        queue=held.unit_queue,
        amounts=request_text(held.request),
        began=held.start,
        ended=held.end,
    )
