"""The jobs behind the figures of `usage` and `capacity`: filters on what a job did within a window."""

from collections.abc import Iterator, Mapping, Sequence

from ...projections.tables.allocations import AllocationRow
from ...projections.tables.jobs import EndingRow
from ...projections.tables.queued import QueuedRow
from ...projections.tables.rows import Row
from ...projections.tables.waits import WaitRow
from ..tables.database import any_of
from .groupings import ANY, NONE
from .usage_sums import SIZE, queued_within
from .windows import Report

NO_GPU = "no-gpu"
# Each filter, with the tables that it reads.
SPAN_FILTERS: dict[str, tuple[type[Row], ...]] = {
    "waited_for": (WaitRow, QueuedRow),
    "ended_by": (EndingRow,),
    "lost_to": (AllocationRow,),
    "model": (AllocationRow,),
}
Given = Mapping[str, Sequence[str]]


def among(value: str, names: Sequence[str] | None) -> str:
    """As SQL. `(none)` is the empty name, as in a report."""
    if names is None:
        return "true"
    return f"{value} {any_of('' if name == NONE else name for name in names)}"


def whole_of(query: str) -> str:
    """SQL for the table `jobs`: whether the query gives the job, or a part of it."""
    return f"job IN (SELECT coalesce(whole, job) FROM jobs WHERE job IN ({query}))"


def span_conditions(given: Given, report: Report) -> list[str]:
    return list(map(whole_of, _queries(given, report)))


def _queries(given: Given, report: Report) -> Iterator[str]:
    opens, closes, queue = report.opens, report.closes, among("queue", given.get("queue"))
    lasted = f"greatest(began, {opens}) < least(ended, {closes}) AND {queue}"
    if (blockers := given.get("waited_for")) is not None:
        query = f"SELECT job FROM waits WHERE {lasted} AND {among('blocker', blockers)}"
        counted = f"{queued_within(report)} AND {queue} AND {among(SIZE, given.get('size'))}"
        yield f"{query} UNION SELECT job FROM queued WHERE {counted}" if ANY in blockers else query
    if (outcomes := given.get("ended_by")) is not None:
        yield f"SELECT job FROM endings WHERE time BETWEEN {opens} AND {closes} AND {among('outcome', outcomes)}"
    if "model" in given or "lost_to" in given:
        models = given.get("model", (ANY, NO_GPU))
        held = f"if(gpus > 0, {ANY in models} OR {among('model', models)}, {NO_GPU in models})"
        yield f"SELECT job FROM allocations WHERE {lasted} AND {held} AND {among('lost_to', given.get('lost_to'))}"
