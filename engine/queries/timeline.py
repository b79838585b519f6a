"""The window of a log that the page draws."""

from msgspec import Struct
from msgspec.structs import replace

from ...events.times import EPOCH, micros
from ...projections.audit.timeline import MarkRow, QuotaRow, ReservationRow, SegmentRow
from ...projections.tables.allocations import AllocationRow
from ..log.base import Log
from ..log.moments import Moment, When, resolve
from ..tables.reading import open_tables
from .sheets import ViewInfo, view_infos
from .timeline_lanes import DRAWN_BACKLOG, Lane, define_segments, read_lanes
from .timeline_queues import Queue, in_milliseconds, read_queues
from .timeline_window import TimelineGap, Window, gaps_in, millis, opening_of

MOST_LANES = 20_000
_ROWS = (SegmentRow, MarkRow, QuotaRow, ReservationRow, AllocationRow)


class Timeline(Struct):
    """`first` and `last` bound the kept log. `start` and `end` bound the window, in epoch milliseconds."""

    cluster: str
    seq: int
    first: str | None
    last: str | None
    start: float
    end: float
    bridged: bool
    cursor: str | None
    lanes: list[Lane]
    truncated: bool
    queues: list[Queue]
    gaps: list[TimelineGap]
    views: list[ViewInfo]


async def timeline(log: Log, since: When, until: Moment, cursor: str | None = None) -> Timeline:
    """The window is cut to the kept log. Of too many lanes, those that were alive last stay."""
    first, last = await log.first_time(), (await resolve(log, None)).time
    closes = min(until.time or first or EPOCH, last or EPOCH)
    opening = await opening_of(log, since, until, closes)
    opens = min(max(opening.time or EPOCH, first or EPOCH), closes)
    start, end = millis(opens), millis(closes)
    window = Window(opening.seq, micros(opens), micros(closes))
    async with open_tables(log, _ROWS, until, window.after) as tables:
        await define_segments(tables, window)
        queues = await read_queues(tables, window, DRAWN_BACKLOG, gpus=False, trees=False)
        names = {found: queue.name for found, queue in queues.items()}
        lanes, truncated = await read_lanes(tables, window, names, MOST_LANES)
    coverage = await log.coverage(opens)
    gaps = [
        replace(gap, start=gap.start / 1000, end=gap.end / 1000) for gap in gaps_in(coverage, opens, closes)
    ]
    return Timeline(
        cluster=log.cluster,
        seq=until.seq,
        first=first,
        last=last,
        start=start,
        end=end,
        bridged=coverage.bridged,
        cursor=cursor,
        lanes=lanes,
        truncated=truncated,
        queues=sorted(map(in_milliseconds, queues.values()), key=lambda queue: queue.name),
        gaps=gaps,
        views=view_infos(),
    )
