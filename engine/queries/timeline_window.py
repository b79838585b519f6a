"""The timeline's window, and the SQL that its parts share. Times are epoch microseconds there."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from ...events.errors import BadInput
from ...events.times import EPOCH, micros, shifted
from ...projections.builtin import KINDS
from ...projections.recording.coverage import Coverage
from ..errors import NotKept
from ..log.base import Log
from ..log.moments import Moment, When, resolve
from ..tables.database import literal

DEFAULT_SECONDS = 24 * 3600
DEFAULT_RECORDS = 300_000


class TimelineGap(Struct):
    start: float
    end: float
    kind: str
    reason: str
    lost: bool
    seq: int


class Window(NamedTuple):
    """What held at the record `after` is drawn from `start`, and what is open until `end`."""

    after: int
    start: int
    end: int

    @property
    def has_row(self) -> str:
        """Whether it meets a span whose row was written as it ended."""
        return f"(seq > {self.after} OR ended IS NULL)"


async def opening_of(log: Log, since: When, until: Moment, closes: str) -> Moment:
    """Where a window begins, or the kept log if that is later. Without `since` it is the last day."""
    opening = await (_recent(log, until.seq, closes) if since is None else _kept(log, since))
    if opening.seq > until.seq or (opening.time and until.time and opening.time > until.time):
        raise BadInput(f"the window ends before it begins: since is {since} and until is {until.time}")
    return opening


async def _kept(log: Log, since: When) -> Moment:
    try:
        return await resolve(log, since)
    except NotKept:
        return await resolve(log, (await log.cut()).seq)


async def _recent(log: Log, seq: int, time: str) -> Moment:
    by_time = await _kept(log, shifted(max(time, shifted(EPOCH, DEFAULT_SECONDS)), -DEFAULT_SECONDS))
    by_count = seq - DEFAULT_RECORDS
    return await resolve(log, by_count) if by_count > by_time.seq else by_time


def gaps_in(coverage: Coverage, opens: str, closes: str) -> list[TimelineGap]:
    return [
        TimelineGap(
            start=micros(max(gap.since, opens)),
            end=micros(min(gap.until or closes, closes)),
            kind=gap.kind,
            reason=gap.reason,
            lost=gap.lost,
            seq=gap.seq,
        )
        for gap in coverage.gaps(KINDS)
        if gap.overlaps(opens, closes) and not (gap.initial and gap.until)
    ]


def millis(time: str) -> float:
    return micros(time) / 1000


def looked_up(column: str, values: Mapping[str, str]) -> str:
    """NULL where `values` has none."""
    cases = " ".join(f"WHEN {literal(key)} THEN {literal(value)}" for key, value in values.items())
    return f"CASE {column} {cases} END"
