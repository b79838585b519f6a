"""A job's life as spans that follow one another, and its endings. Times are epoch microseconds."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import Any

from msgspec import Struct

from ...projections.ledger.facts import RUNNING
from ...projections.tables.allocations import AllocationRow
from ...projections.tables.jobs import EndingRow
from ...projections.tables.waits import WaitRow
from ..tables.reading import Tables

# The tables that it needs besides `jobs`.
SPAN_ROWS = (WaitRow, AllocationRow, EndingRow)
_NEVER = 2**62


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
        waits, stays = self.waits[job], self.stays[job]
        if started is None or not stays:
            return waits
        last = stays[-1]
        if not (waits and waits[-1].start >= last.end):  # Its owner's verdict can come after its last pod.
            stays = [*stays[:-1], Stay(last.start, inf, last.seq)]
        ran = [Stay(max(each.start, started), min(each.end, ended or inf), each.seq) for each in stays]
        return sorted([*waits, *_between(ran, waits)], key=lambda span: span.start)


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
    for job, queue, start, end, blocker, short, seq in rows:
        lives.queues[job][queue] = None
        spans = lives.waits[job]
        if spans and (spans[-1].end, spans[-1].what, spans[-1].short) == (start, blocker, short):
            spans[-1].end = end
        else:
            spans.append(Span(start, end, blocker, short, seq))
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
