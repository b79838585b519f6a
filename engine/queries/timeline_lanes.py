"""The timeline's lanes: a unit's states, and the marks of its preemptions and restarts."""

from itertools import groupby

from msgspec import Struct, field

from ...projections.audit.timeline_tones import LANE_VIEWS, WAITING
from ...projections.builtin import BUILTIN, SCHEDULER_OF
from ...projections.ledger.facts import PREEMPTION
from ..tables.database import literal
from ..tables.reading import Tables
from .timeline_queues import scheduler_of
from .timeline_window import Window, looked_up

# The pods of one victim are evicted one by one. Within this many milliseconds they make one mark.
_ONE_MARK = 2000
_WHOLE = looked_up("view", {view: BUILTIN[view].part_of for view in LANE_VIEWS})
# The units that wait, for `read_queues`. It reads the view `drawn`.
DRAWN_BACKLOG = f"""
    SELECT {scheduler_of("view")}, queue, (tone = {literal(WAITING)})::INTEGER, began, ended FROM drawn"""


class LaneSegment(Struct, gc=False):
    start: float
    end: float
    state: str
    tone: str
    seq: int


class LaneMark(Struct, gc=False):
    t: float
    seq: int
    what: str


class Lane(Struct):
    view: str
    key: str
    queue: str | None = None
    segments: list[LaneSegment] = field(default_factory=list)
    marks: list[LaneMark] = field(default_factory=list)


async def define_segments(tables: Tables, window: Window) -> None:
    """Makes the views `drawn`, of the window's segments, and `wholes`, of the units that a part's lane stands for."""
    after, start, _ = window
    await tables.rows(f"""
        CREATE TEMP VIEW wholes AS
        SELECT DISTINCT {_WHOLE} AS view, key, view AS part FROM lane_segments WHERE grouped AND {window.has_row};
        CREATE TEMP VIEW drawn AS
        FROM (
            SELECT view, key, state, tone, queue, replaced, greatest(first, {after}) AS first,
                if(first <= {after}, {start}, epoch_us(began)) AS began, epoch_us(ended) AS ended
            FROM lane_segments ANTI JOIN wholes USING (view, key) WHERE {window.has_row}
        ) WHERE (replaced AND began = ended) IS NOT TRUE
    """)


async def read_lanes(
    tables: Tables, window: Window, names: dict[tuple[str, str], str], most: int
) -> tuple[list[Lane], bool]:
    """The `most` that were alive last, in the order of their first segments, and whether there are more.

    `names` has what each scheduler's queues are called.
    """
    await tables.rows(f"""
        CREATE TEMP TABLE lanes AS
        SELECT view, key, min(began) AS opened, count(*) OVER () AS total FROM drawn GROUP BY view, key
        ORDER BY max(coalesce(ended, {window.end})) DESC, opened DESC, view DESC, key DESC LIMIT {most}
    """)
    segments = await tables.rows(f"""
        SELECT view, key, total, queue, began / 1000, coalesce(ended, {window.end}) / 1000, state, tone, first
        FROM drawn JOIN lanes USING (view, key) ORDER BY opened, view, key, first
    """)
    lanes = {}
    for (view, key), rows in groupby(segments, lambda row: row[:2]):
        lane = lanes[view, key] = Lane(view, key)
        for _, _, _, queue, *segment in rows:
            lane.queue = names[SCHEDULER_OF[view].name, queue] if queue else lane.queue
            lane.segments.append(LaneSegment(*segment))
    await _mark(tables, window, lanes)
    return list(lanes.values()), bool(segments) and segments[0][2] > most


async def _mark(tables: Tables, window: Window, lanes: dict[tuple[str, str], Lane]) -> None:
    found = await tables.rows(f"""
        FROM (
            SELECT coalesce(part, view) AS view, key, epoch_us(time) / 1000, seq, what
            FROM lane_marks LEFT JOIN wholes USING (view, key) WHERE seq > {window.after}
        ) SEMI JOIN lanes USING (view, key) ORDER BY seq, what
    """)
    for view, key, time, seq, what in found:
        marks = lanes[view, key].marks
        if not (marks and marks[-1].what == what == PREEMPTION and time - marks[-1].t < _ONE_MARK):
            marks.append(LaneMark(time, seq, what))
