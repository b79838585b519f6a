"""The `capacity` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..jetstream.target import Target
from .asking import questions_of
from .commands import Since, TableFormat, TableOutput, Timezone, Until, command
from .output import emit_table, hours, print_table, say, share, short_time

if TYPE_CHECKING:
    from ..queries.capacity import Capacity, CapacityRow

_BY = "Any of model, node, minute, hour, day, week, month and cluster."


@command("capacity", fleet=True, question=True)
async def capacity_(
    target: Target,
    by: Annotated[list[str] | None, typer.Option(help=_BY, metavar="A,B", show_default="model")] = None,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
    output: TableOutput = TableFormat.TABLE,
) -> None:
    """Tell where every GPU-hour went: allocated, down, idle, or stranded while jobs waited, and for what."""
    from ..queries.capacity import capacity_csv

    async with questions_of(target) as questions:
        result = await questions.capacity(target.clusters, by or ["model"], since, until, timezone)
    emit_table(result, output, lambda: print_capacity(result), capacity_csv, result.notes)


def print_capacity(result: "Capacity") -> None:
    window = f" from {short_time(result.since)} to {short_time(result.until)}" * bool(
        result.since and result.until
    )
    if not result.items:
        say(f"There were no GPUs{window}.")
        return
    names, total = result.by.upper().split(","), result.total
    parts = list(_parts(total))[: 5 + bool(total.seconds.overcommitted)]
    padding = [" "] * (len(names) - 1)
    rows = [
        [*(row.by.values() or [row.key, *padding]), *(hours(_parts(row)[part]) for part in parts)]
        for row in (*result.items, total)
    ]
    if total.gpu_seconds:
        rows.append([" ", *padding, *(share(_parts(total)[part] / total.gpu_seconds) for part in parts)])
    say(f"GPU-hours{window}")
    say()
    print_table([*names, *parts], rows)
    if stranded := sorted(total.seconds.stranded.items(), key=lambda pair: -pair[1]):
        whole = sum(total.seconds.stranded.values())
        say()
        say("Stranded: free while a job that could have used them waited")
        print_table(
            ["THE JOB'S BLOCKER", "GPU-H", "SHARE"],
            ([name, hours(n), share(n / whole)] for name, n in stranded),
        )


def _parts(row: "CapacityRow") -> dict[str, float]:
    each = row.seconds
    return {
        "ALL": row.gpu_seconds,
        "ALLOCATED": each.allocated,
        "DOWN": each.down,
        "IDLE": each.idle,
        "STRANDED": sum(each.stranded.values()),
        "OVERCOMMITTED": each.overcommitted,
    }
