"""A job's life as spans that follow one another, and its endings. Times are epoch microseconds."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from math import inf
from operator import attrgetter
from typing import Any

from msgspec import Struct

from ...projections.blockers.watch import SETTLING_SECONDS
from ...projections.ledger.facts import RUNNING
from ...projections.tables.allocations import AllocationRow
from ...projections.tables.jobs import EndingRow
from ...projections.tables.waits import WaitRow
from ..tables.reading import Tables

# The tables that it needs besides `jobs`.
SPAN_ROWS = (WaitRow, AllocationRow, EndingRow)
_NEVER, _SETTLING = 2**62, SETTLING_SECONDS * 10**6
_start, _time = attrgetter("start"), attrgetter("time")


class Span(Struct, gc=False):
    """`what` is a blocker, or `running`. With `short`, it runs but lacks pods. `end` is None while it is open."""

    start: int
    end: int | None
    what: str
    short: bool
    seq: int


class Ending(Struct, gc=False):
    time: int
    outcome: str
    by: str | None
    seq: int


class Stay(Struct, gc=False):
    """A time in which the job had a pod on a node throughout."""

    start: int
    end: float
    seq: int


def job_waits(chosen: str) -> str:
    """A query of the `chosen` waits by the `id` of their job. Where its parts waited side by side, it counts once."""
    return f"""
        FROM (
            SELECT id, scheduler, coalesce(nullif(queue, ''), last_queue) AS queue, blocker, waiting, first,
                greatest(epoch_us(began), max(coalesce(epoch_us(ended), {_NEVER})) OVER earlier) AS began,
                epoch_us(ended) AS ended
            FROM (FROM waits WHERE {chosen}) AS waits JOIN (
                SELECT job, coalesce(whole, job) AS id, coalesce(admitted_by, placed_by, '') AS scheduler,
                    queue AS last_queue
                FROM jobs
            ) USING (job)
            WINDOW earlier AS (
                PARTITION BY id ORDER BY waits.began, job, seq, waits.ended
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        ) WHERE began < coalesce(ended, {_NEVER})"""


class Lives:
    """What the tables have of some jobs, each by its number."""

    def __init__(self) -> None:
        self.waits: defaultdict[int, list[Span]] = defaultdict(list)
        self.stays: defaultdict[int, list[Stay]] = defaultdict(list)
        self.endings: defaultdict[int, list[Ending]] = defaultdict(list)
        self.queues: defaultdict[int, dict[str, None]] = defaultdict(dict)

    def spans(self, job: int, started: int | None, ended: int | None) -> list[Span]:
        """It runs from when it `started`, wherever it has a pod on a node and waits for nothing."""
        waits, stays = _without_flickers(self.waits[job]), self.stays[job]
        if started is None or not stays:
            return waits
        ran = [
            Stay(
                max(stay.start, started),
                min(_end(stay, following, waits, self.endings[job]), ended or inf),
                stay.seq,
            )
            for stay, following in pairwise([*stays, Stay(_NEVER, inf, 0)])
        ]
        spans: list[Span] = []
        for span in sorted([*waits, *_between(ran, waits)], key=_start):
            _append(spans, span)
        return spans


def _end(stay: Stay, following: Stay, waits: list[Span], endings: list[Ending]) -> float:
    """A job's state can turn a little after its last pod has gone, and well before that if it is stopped."""
    at = bisect_left(waits, stay.end, key=_start)
    wait = waits[at] if at < len(waits) else None
    resumed = min(wait.start if wait else _NEVER, following.start)
    if resumed == _NEVER:
        return inf
    if resumed - stay.end < _SETTLING or (wait and wait.short and wait.start == resumed):
        return resumed
    if at and (waits[at - 1].end or inf) > stay.end:
        return stay.end
    at = bisect_right(endings, resumed, key=_time)
    return endings[at - 1].time if at and endings[at - 1].time > stay.start else stay.end


def _without_flickers(waits: list[Span]) -> list[Span]:
    """As `why` does, it leaves out a moment's lack of pods, such as that between a pod's success and the job's."""
    edges = {span.start for span in waits} & {span.end for span in waits}
    return [
        span
        for span in waits
        if not span.short or (span.end or inf) - span.start >= _SETTLING or {span.start, span.end} & edges
    ]


def _append(spans: list[Span], span: Span) -> None:
    if spans and (spans[-1].end, spans[-1].what, spans[-1].short) == (span.start, span.what, span.short):
        spans[-1].end = span.end
    else:
        spans.append(span)


def _between(stays: list[Stay], waits: list[Span]) -> Iterator[Span]:
    later, wait = iter(waits), None
    for stay in stays:
        start: float = stay.start
        while start < stay.end:
            while (wait is None or (wait.end or inf) <= start) and (wait := next(later, None)):
                pass
            end = min(wait.start if wait else inf, stay.end)
            if start < end:
                yield Span(int(start), None if end == inf else int(end), RUNNING, False, stay.seq)
            start = max(start, wait.end or inf) if wait else inf


async def read_lives(tables: Tables, numbers: str) -> Lives:
    """`numbers` is the name of a table with each `job` that rows name, and the `id` of its whole."""
    lives, own = Lives(), f"job IN (SELECT job FROM {numbers})"
    rows: list[Any] = await tables.rows(f"""
        SELECT id, queue, began, ended, blocker, NOT waiting, first FROM ({job_waits(own)}) ORDER BY began""")
    for job, queue, *span in rows:
        lives.queues[job][queue] = None
        _append(lives.waits[job], Span(*span))
    for job, queues, start, end, seq in await tables.rows(f"""
        WITH pods AS (
            SELECT id, queue, first, epoch_us(began) AS began, coalesce(epoch_us(ended), {_NEVER}) AS ended
            FROM allocations JOIN (SELECT job, id FROM {numbers}) USING (job)
        ), marked AS (
            SELECT *, coalesce(began > max(ended) OVER (
                PARTITION BY id ORDER BY began, ended ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true) AS opens
            FROM pods
        )
        SELECT id, list(DISTINCT queue ORDER BY queue), min(began) AS start, max(ended), min(first)
        FROM (SELECT *, sum(opens::INTEGER) OVER (PARTITION BY id ORDER BY began) AS stay FROM marked)
        GROUP BY id, stay ORDER BY start"""):
        lives.queues[job].update(dict.fromkeys(queues))
        lives.stays[job].append(Stay(start, inf if end == _NEVER else end, seq))
    for job, *ending in await tables.rows(f"""
        SELECT id, epoch_us(time), outcome, "by", first
        FROM endings JOIN (SELECT job, id FROM {numbers}) USING (job) ORDER BY 2, 5, 3, 4"""):
        lives.endings[job].append(Ending(*ending))
    return lives
