"""One life of a job of any kind, as the page draws it. Times are epoch microseconds."""

from collections.abc import Callable, Mapping
from math import inf
from typing import TypeVar

from msgspec import Struct

from ...events.errors import NotFound
from ...projections.ledger.facts import number
from ...projections.tables.jobs import JobRow
from ..tables.reading import Tables
from .lane_spans import SPAN_ROWS, Ending, Span, read_lives

T = TypeVar("T")
# The tables that a lane needs.
LANE_ROWS = (JobRow, *SPAN_ROWS)
MOST_SPANS = 500


class JobLane(Struct):
    """`id` is the job's number, and `first` its first record. `found`: it began before the log showed it.

    `queues` are all that it has been in. If it is `truncated`, it lacks the spans or endings farthest from the window.
    """

    id: int
    key: str
    kind: str
    first: int
    queue: str | None
    queues: list[str]
    gpus: int | float
    created: int
    ended: int | None
    found: bool
    state: str
    spans: list[Span]
    endings: list[Ending]
    truncated: bool


async def lane_of(tables: Tables, job: int) -> JobLane:
    """That of a job's number, or of a part's. The tables have LANE_ROWS from the job's first record on."""
    if not (found := await read_lanes(tables, f"SELECT coalesce(whole, job) FROM jobs WHERE job = {job}")):
        raise NotFound(f"there is no job with the number {job}")
    return found[0]


async def read_lanes(
    tables: Tables,
    ids: str,
    near: tuple[int, int] = (2**62, 2**62),
    names: Mapping[tuple[str, str], str] | None = None,
) -> list[JobLane]:
    """Those of the jobs that the query `ids` gives, in the log's order. `names` are those of the queues."""
    await tables.rows(f"""
        CREATE OR REPLACE TEMP TABLE lane_jobs AS
        SELECT job, coalesce(whole, job) AS id, key, split_part(kind, '/', -1) AS kind, first, queue, gpus, found,
            state, coalesce(admitted_by, placed_by, '') AS scheduler,
            epoch_us(created) AS created, epoch_us(started) AS started, epoch_us(ended) AS ended
        FROM jobs WHERE coalesce(whole, job) IN ({ids})""")
    lives, lanes, names = await read_lives(tables, "lane_jobs"), [], names or {}
    rows = await tables.rows("SELECT * EXCLUDE (job) FROM lane_jobs WHERE job = id ORDER BY first, id")
    for job, key, kind, first, queue, gpus, found, state, scheduler, created, started, ended in rows:
        spans, endings = lives.spans(job, started, ended), lives.endings[job]
        queues = {names.get((scheduler, each), each) for each in (*lives.queues[job], queue) if each}
        lanes.append(
            JobLane(
                id=job,
                key=key,
                kind=kind,
                first=first,
                queue=names.get((scheduler, queue), queue) or None,
                queues=sorted(queues),
                gpus=number(gpus),
                created=created,
                ended=ended,
                found=found,
                state=state,
                spans=_nearest(spans, lambda span: (span.start, span.end or inf), near),
                endings=_nearest(endings, lambda ending: (ending.time, ending.time), near),
                truncated=max(len(spans), len(endings)) > MOST_SPANS,
            )
        )
    return lanes


def _nearest(items: list[T], extent: Callable[[T], tuple[float, float]], near: tuple[int, int]) -> list[T]:
    """MOST_SPANS that follow one another: around those that are `near`, or else the last of those."""
    if len(items) <= MOST_SPANS:
        return items
    ahead = sum(extent(each)[1] < near[0] for each in items)
    reached = sum(extent(each)[0] <= near[1] for each in items)
    spare = max(MOST_SPANS - (reached - ahead), 0) // 2
    stop = min(max(reached + spare, MOST_SPANS), len(items))
    return items[stop - MOST_SPANS : stop]
