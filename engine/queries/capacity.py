"""Where every GPU-hour went."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from ...events import kinds
from ...projections.tables.allocations import AllocationRow
from ...projections.tables.capacity import (
    DOWN,
    OVERCOMMITTED,
    CapacityWriter,
    NodeRow,
    UnusedRow,
    offers_gpus,
)
from ...projections.view import TOTAL
from ..log.moments import When
from ..runtime.progress import QUIET, Reporter
from .groupings import Grouping, Key, parse_groupings, parse_zone, seconds
from .periods import PERIODS
from .spreadsheet import to_csv
from .windows import Fleet, Report, Window, open_report

GROUPINGS = ("model", "node", *PERIODS, "cluster")
_ALL, _ALLOCATED, _IDLE = "all", "allocated", "idle"
_NOT_BLOCKERS = (_ALL, _ALLOCATED, _IDLE, DOWN, OVERCOMMITTED)
_SPANS = f"""(
    SELECT cluster, node, model, '{_ALL}' AS cause, gpus, began, ended FROM nodes WHERE gpus > 0 UNION ALL
    SELECT cluster, node, model, '{_ALLOCATED}', gpus, began, ended FROM allocations WHERE gpus > 0 UNION ALL
    SELECT cluster, node, model, cause, gpus, began, ended FROM unused)"""


class Parts(Struct):
    """GPU-seconds. `overcommitted` is the part of `allocated` that is beyond what its node had."""

    allocated: int | float
    down: int | float
    idle: int | float
    stranded: dict[str, int | float]
    overcommitted: int | float


class CapacityRow(Struct):
    """`gpu_seconds` is what the nodes had: the sum of `seconds`, with `overcommitted` taken off and not added."""

    key: str
    by: dict[str, str]
    gpu_seconds: int | float
    seconds: Parts


class Capacity(Struct):
    """`since` and `until` are the window that was summed. When it is not `complete`, `notes` say why."""

    cluster: str
    by: str
    since: str | None
    until: str | None
    timezone: str
    items: list[CapacityRow]
    total: CapacityRow
    complete: bool
    notes: list[str]


async def capacity(
    log: Fleet,
    by: str | Iterable[str] = "model",
    since: When = None,
    until: When = None,
    reporter: Reporter = QUIET,
    *,
    timezone: str = "UTC",
) -> Capacity:
    names, zone = parse_groupings(by, GROUPINGS, "capacity"), parse_zone(timezone)
    sums: defaultdict[Key, Counter[str]] = defaultdict(Counter)
    async with open_report(log, [NodeRow, AllocationRow, UnusedRow], since, until, reporter) as report:
        grouping = Grouping(names, zone, report)
        await grouping.prepare()
        spans = grouping.spans(_SPANS, "cause, gpus")
        query = f"SELECT {grouping.columns}, cause, sum(gpus * microseconds) FROM {spans} GROUP BY ALL"
        for *values, cause, amount in await report.tables.rows(query):
            sums[grouping.key(values)][cause] = amount
        notes = [note for window in report.windows for note in await _notes(report, window)]
    for each in sums.values():
        _balance(each)
    return Capacity(
        cluster=report.cluster,
        by=",".join(names),
        since=report.since,
        until=report.until,
        timezone=timezone,
        items=[_row(grouping.by(key), sums[key]) for key in sorted(sums, key=grouping.order)],
        total=_row({}, sum(sums.values(), Counter())),
        complete=not notes,
        notes=notes,
    )


async def _notes(report: Report, window: Window) -> list[str]:
    ledger = window.ledger
    # What strands a GPU can rest on any kind that the log has.
    notes = await report.notes(window, {*ledger.read, *ledger.cluster.kinds})
    if window.closes and kinds.NODE not in ledger.cluster.kinds:
        notes.append("the log has no nodes, so all that was allocated counts as overcommitted")
    nodes = window.source.fold.writer(CapacityWriter).state.nodes
    if vague := [
        name for name, node in ledger.cluster.nodes.items() if offers_gpus(node) and not nodes[name].gpus
    ]:
        notes.append(
            f"{len(vague)} node(s), such as {vague[0]}, offer virtual GPUs and have no label that tells of how many "
            "cards, so what was allocated on them counts as overcommitted"
        )
    return report.of_cluster(window, notes)


def _balance(sums: Counter[str]) -> None:
    """Idle time is the rest. There is less than none where the log learned of a pod's GPUs or model only later."""
    unused = [cause for cause in sorted(sums) if cause not in _NOT_BLOCKERS] + [DOWN]
    rest = sums[_ALL] + sums[OVERCOMMITTED] - sums[_ALLOCATED] - sum(sums[cause] for cause in unused)
    for cause in unused:
        taken = min(max(-rest, 0), sums[cause])
        sums[cause], rest = sums[cause] - taken, rest + taken
    sums[_IDLE], sums[OVERCOMMITTED] = max(rest, 0), sums[OVERCOMMITTED] + max(-rest, 0)


def _row(by: dict[str, str], sums: Counter[str]) -> CapacityRow:
    parts = Parts(
        allocated=seconds(sums[_ALLOCATED]),
        down=seconds(sums[DOWN]),
        idle=seconds(sums[_IDLE]),
        stranded={name: seconds(n) for name, n in sorted(sums.items()) if n and name not in _NOT_BLOCKERS},
        overcommitted=seconds(sums[OVERCOMMITTED]),
    )
    return CapacityRow(", ".join(by.values()) or TOTAL, by, seconds(sums[_ALL]), parts)


def capacity_csv(result: Capacity) -> str:
    """A line for each item, and no total, so that a column can be summed."""
    blockers, plain = list(result.total.seconds.stranded), (_ALLOCATED, OVERCOMMITTED, DOWN, _IDLE)
    parts = ("gpu", *plain, *(f"stranded_{name}" for name in blockers))
    lines: list[list[object]] = [["key", *result.by.split(","), *(f"{part}_seconds" for part in parts)]]
    for row in result.items:
        amounts = (
            *(getattr(row.seconds, part) for part in plain),
            *(row.seconds.stranded.get(b, 0) for b in blockers),
        )
        lines.append([row.key, *row.by.values(), row.gpu_seconds, *amounts])
    return to_csv(lines)
