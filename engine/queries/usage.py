"""Who used what: requested resources times time on a node."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import astuple

from ...projections.ledger.facts import PREEMPTION, RESTART
from ...projections.tables.allocations import AllocationRow, AllocationWriter
from ...projections.tables.borrowings import BorrowingRow
from ...projections.tables.jobs import JobRow
from ...projections.tables.queued import QueuedRow
from ...projections.tables.waits import WaitRow
from ...projections.view import TOTAL
from ..log.moments import When
from ..runtime.progress import QUIET, Reporter
from .filters import Limits, Names, split_names, visible_rows
from .groupings import MARKS, Grouping, parse_groupings, parse_zone, seconds
from .periods import PERIODS, Period
from .prices import GivenPrices, Prices, read_prices
from .spreadsheet import to_csv
from .usage_sums import GPUS, LARGEST, SIZES, Summer, Sums, Waiting
from .windows import Fleet, Report, Window, open_report

GROUPINGS = ("queue", "namespace", "job", *MARKS, "model", "node", *PERIODS, "cluster")
_WAIT_COLUMNS = ("waits", "still_waiting", *(f"wait_{rank}_seconds" for rank in ("p50", "p90", "p99", "max")))
_ROWS = (AllocationRow, BorrowingRow, QueuedRow, WaitRow)
Seconds = dict[str, int | float]


class Row(Struct, omit_defaults=True):
    """docs/ask/usage.md has the fields. Only a job that is a unit has a `view`."""

    key: str
    seconds: Seconds
    lost: Seconds
    lost_to: dict[str, Seconds]
    waits: Waiting
    by: dict[str, str]
    gpu_seconds: int | float
    goodput: float | None
    lost_by_outcome: dict[str, Seconds]
    lost_gpu_seconds: Seconds
    within_quota: Seconds
    borrowed: Seconds
    waits_by_blocker: dict[str, float]
    waits_by_size: dict[str, Waiting]
    view: str | None = None
    cost: float | None = None
    kills: dict[str, int] | None = None
    killed_gpu_seconds: int | float | None = None


class Usage(Struct):
    """`since` and `until` are the window that was summed. When it is not `complete`, `notes` say why."""

    cluster: str
    by: str
    since: str | None
    until: str | None
    items: list[Row]
    total: Row
    complete: bool
    notes: list[str]
    timezone: str = "UTC"
    currency: str | None = None
    periods: list[Period] = []


async def usage(
    log: Fleet,
    by: str | Iterable[str] = "queue",
    since: When = None,
    until: When = None,
    reporter: Reporter = QUIET,
    *,
    namespace: Names = None,
    timezone: str = "UTC",
    prices: GivenPrices | None = None,
    limits: Limits | None = None,
) -> Usage:
    """With `limits`, the namespaces, jobs and labels of other teams make one group."""
    names, zone = parse_groupings(by, GROUPINGS, "usage"), parse_zone(timezone)
    priced, has_marks = None if prices is None else read_prices(prices), any(":" in name for name in names)
    rows = (*_ROWS, JobRow) if has_marks else _ROWS
    async with open_report(log, rows, since, until, reporter) as report:
        grouping = Grouping(names, zone, report, visible_rows(limits) if limits else None)
        summer = Summer(report, grouping, None if namespace is None else split_names(namespace))
        await summer.run()
        notes = [
            note for window in report.windows for note in await _notes(report, window, summer.needs_owners)
        ]
    by_node = "node" in names
    items = [
        _row(summer.rows[key], grouping.by(key), grouping.view(key), priced, by_node)
        for key in sorted(summer.rows, key=grouping.order)
    ]
    notes += priced.lacking(summer.total.held) if priced else []
    return Usage(
        cluster=report.cluster,
        by=",".join(names),
        since=report.since,
        until=report.until,
        items=items,
        total=_row(summer.total, {}, None, priced, by_node),
        complete=not notes,
        notes=notes,
        timezone=timezone,
        currency=priced.currency if priced else None,
        periods=grouping.periods,
    )


async def _notes(report: Report, window: Window, needs_owners: bool) -> list[str]:
    ledger = window.ledger
    notes = await report.notes(
        window, [*ledger.needed, *(ledger.jobs.table.owner_kinds if needs_owners else ())]
    )
    found = window.source.fold.writer(AllocationWriter).state.found_running
    if found and window.start.time is None and window.opens and ledger.units.first_time >= window.opens:
        notes.append(
            f"{found} pod(s) were already running as the recording began at {window.opens}: "
            "their earlier time is not counted"
        )
    return report.of_cluster(window, notes)


def _seconds(amounts: Mapping[str, int]) -> Seconds:
    return {name: seconds(amount) for name, amount in sorted(amounts.items()) if name != GPUS and amount > 0}


def _split(sums: Mapping[tuple[str, str], int]) -> tuple[Counter[str], dict[str, Counter[str]]]:
    """By resource: in all, and by the first part of the key."""
    whole, parts = Counter[str](), dict[str, Counter[str]]()
    for (part, resource), amount in sorted(sums.items()):
        whole[resource] += amount
        parts.setdefault(part, Counter())[resource] = amount
    return whole, parts


def _row(sums: Sums, by: dict[str, str], view: str | None, prices: Prices | None, by_node: bool) -> Row:
    (held, _), (lost, causes), (wasted, outcomes) = map(_split, (sums.held, sums.lost, sums.lost_to))
    costs = (prices.cost(*key, amount) or 0 for key, amount in sums.held.items()) if prices else None
    return Row(
        key=", ".join(by.values()) or TOTAL,
        seconds=_seconds(held),
        lost=_seconds(lost),
        lost_to={cause: _seconds(causes.get(cause, {})) for cause in (PREEMPTION, RESTART)},
        waits=sums.waits.get(None) or Waiting(0, 0, None, None, None, None),
        by=by,
        gpu_seconds=seconds(held[GPUS]),
        goodput=1 - wasted[GPUS] / held[GPUS] if held[GPUS] else None,
        lost_by_outcome={outcome: _seconds(amounts) for outcome, amounts in outcomes.items()},
        lost_gpu_seconds=_seconds({outcome: amounts[GPUS] for outcome, amounts in outcomes.items()}),
        within_quota=_seconds(held - sums.borrowed),
        borrowed=_seconds(held & sums.borrowed),
        waits_by_blocker={name: amount / 10**6 for name, amount in sorted(sums.blocked.items())},
        waits_by_size={size: sums.waits[size] for size in (*SIZES, LARGEST) if size in sums.waits},
        view=view,
        cost=None if costs is None else float(round(sum(costs), 6)),
        kills=dict(sorted(sums.kills.items())) if by_node else None,
        killed_gpu_seconds=seconds(sums.killed) if by_node else None,
    )


def usage_csv(result: Usage) -> str:
    """A line for each item, and no total, so that a column can be summed. Later columns follow the released ones."""
    total, names = result.total, result.by.split(",")
    resources, by_job = list(total.seconds), "job" in names
    parts = ("seconds", "lost_seconds", f"lost_to_{PREEMPTION}_seconds", f"lost_to_{RESTART}_seconds")
    columns = [f"{resource}_{part}" for part in parts for resource in resources]

    def further(row: Row) -> dict[str, object]:
        found: dict[str, object] = {name: row.by.get(name) for name in names if names[1:]}
        found |= {"gpu_seconds": row.gpu_seconds, "goodput": row.goodput}
        found |= {
            f"gpu_seconds_lost_to_{name}": row.lost_gpu_seconds.get(name, 0)
            for name in total.lost_gpu_seconds
        }
        found |= {f"{name}_borrowed_seconds": row.borrowed.get(name, 0) for name in resources}
        found |= {
            f"waited_for_{name}_seconds": row.waits_by_blocker.get(name, 0) for name in total.waits_by_blocker
        }
        if row.kills is not None:
            found |= {"kills": sum(row.kills.values()), "killed_gpu_seconds": row.killed_gpu_seconds}
        return found if row.cost is None else found | {"cost": row.cost}

    lines: list[list[object]] = [["key", *["view"] * by_job, *columns, *_WAIT_COLUMNS, *further(total)]]
    for row in result.items:
        sums = (row.seconds, row.lost, row.lost_to[PREEMPTION], row.lost_to[RESTART])
        amounts = [part.get(resource, 0) for part in sums for resource in resources]
        lines.append([row.key, *[row.view] * by_job, *amounts, *astuple(row.waits), *further(row).values()])
    return to_csv(lines)
