"""The `usage` command."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import astuple

from ...events.quantity import IN_BYTES
from ...events.times import format_duration
from ..jetstream.target import Target
from .asking import AllNamespaces, Scope, questions_of
from .commands import Namespaces, Since, TableFormat, TableOutput, Timezone, Until, command, option
from .output import emit_table, hours, print_table, say, share, short_time

if TYPE_CHECKING:
    from ..queries.usage import Row, Seconds, Usage
    from ..queries.usage_sums import Waiting

_RESOURCES_IN_A_TABLE = 3
_WAITS = ["WAITS", "STILL WAITING", "P50", "P90", "P99", "MAX"]
_BY = "Any of queue, namespace, job, label:KEY, annotation:KEY, model, node, cluster, minute, hour, day, week or month."


@command("usage", fleet=True, question=True)
async def usage_(
    target: Target,
    by: Annotated[list[str] | None, typer.Option(help=_BY, metavar="A,B", show_default="queue")] = None,
    namespace: Namespaces = None,
    all_namespaces: AllNamespaces = False,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
    prices: Annotated[
        Path | None, option("--prices", "Add costs, by the prices in this file.", metavar="FILE")
    ] = None,
    output: TableOutput = TableFormat.TABLE,
) -> None:
    """Sum requested resources over time on a node, with what was borrowed or lost and how long jobs waited."""
    from ..queries.usage import usage_csv

    scope = Scope(target, namespace, all_namespaces)
    async with questions_of(target, scope) as questions:
        result = await questions.usage(
            target.clusters, by or ["queue"], since, until, scope.names, timezone, prices
        )
    emit_table(result, output, lambda: print_usage(result), usage_csv, result.notes)
    scope.explain()


def print_usage(result: "Usage") -> None:
    window = f"from {short_time(result.since)} to {short_time(result.until)}"
    if not result.items:
        say(f"Nothing ran or waited {window}." if result.since and result.until else "Nothing ran or waited.")
        return
    header, total = result.by.upper().split(","), result.total
    named = [(list(row.by.values()), row) for row in result.items]
    rows = [*named, ([total.key, *[" "] * (len(header) - 1)], total)]
    say(f"Usage {window}")
    held = [(names, row.seconds) for names, row in rows if row.seconds]
    _print_hours("Requested resources times time on a node", header, held, list(total.seconds))
    if total.cost is not None:
        costs = ([*names, f"{row.cost:,.2f}"] for names, row in rows if row.seconds)
        _section("Cost", [*header, (result.currency or "cost").upper()], costs)
    borrowed = [(names, row.borrowed) for names, row in rows if row.borrowed]
    _print_hours("Of that, borrowed beyond the queue's quota", header, borrowed, list(total.borrowed))
    lost = [
        ([*names, outcome], each) for names, row in named for outcome, each in row.lost_by_outcome.items()
    ]
    wasted = {
        name: sum(each.get(name, 0) for each in total.lost_by_outcome.values()) for name in total.seconds
    }
    wasted = {name: amount for name, amount in wasted.items() if amount}
    _print_hours(
        "Of that, thrown away", [*header, "LOST TO"], [*lost, ([*rows[-1][0], " "], wasted)], list(wasted)
    )
    if total.lost_gpu_seconds:
        good = (
            [*names, hours(row.gpu_seconds), share(row.goodput)] for names, row in rows if row.gpu_seconds
        )
        _section(
            "Goodput: the share of GPU time that was not thrown away", [*header, "GPU-H", "GOODPUT"], good
        )
    if total.kills:
        killers = sorted(
            (pair for pair in named if pair[1].kills), key=lambda pair: -(pair[1].killed_gpu_seconds or 0)
        )
        kills = ([*names, hours(row.killed_gpu_seconds or 0), _kills(row)] for names, row in killers)
        _section(
            "Jobs that nodes ended, and the work of all their pods", [*header, "GPU-H LOST", "ENDINGS"], kills
        )
    _print_waits(header, rows, total)


def _print_waits(header: list[str], rows: list[tuple[list[str], "Row"]], total: "Row") -> None:
    if total.waits.count:
        _section(
            "Waiting",
            [*header, *_WAITS],
            ([*names, *_waits(row.waits)] for names, row in rows if row.waits.count),
        )
        sizes = ([size, *_waits(each)] for size, each in total.waits_by_size.items())
        _section("Waiting, by the job's size", ["GPUS", *_WAITS], sizes)
    if whole := sum(total.waits_by_blocker.values()):
        blocked = sorted(total.waits_by_blocker.items(), key=lambda pair: -pair[1])
        lines = ([name, format_duration(seconds), share(seconds / whole)] for name, seconds in blocked)
        _section("Waiting within the window, by blocker", ["BLOCKER", "TIME", "SHARE"], lines)


def _section(title: str, header: list[str], rows: Iterable[Sequence[object]]) -> None:
    say()
    say(title)
    print_table(header, rows)


def _print_hours(
    title: str, header: list[str], rows: Sequence[tuple[list[str], "Seconds"]], resources: list[str]
) -> None:
    """More resources than fit go in further tables, since a figure must never be cut."""
    for first in range(0, len(resources), _RESOURCES_IN_A_TABLE):
        shown = resources[first : first + _RESOURCES_IN_A_TABLE]
        _section(
            title,
            [*header, *(f"{resource} ({_unit(resource)})" for resource in shown)],
            ([*names, *(_hours(resource, seconds) for resource in shown)] for names, seconds in rows),
        )


def _unit(resource: str) -> str:
    return "GiB-h" if resource.startswith(IN_BYTES) else "core-h" if resource == "cpu" else "h"


def _hours(resource: str, seconds: "Seconds") -> str | None:
    return (
        hours(seconds[resource] / (2**30 if resource.startswith(IN_BYTES) else 1))
        if resource in seconds
        else None
    )


def _kills(row: "Row") -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in (row.kills or {}).items())


def _waits(waits: "Waiting") -> list[object]:
    count, still_waiting, *ranked = astuple(waits)
    return [count, still_waiting, *map(format_duration, ranked)]
