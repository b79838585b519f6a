"""The `jobs` command."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...events.times import format_duration
from ..jetstream.target import Target
from .asking import AllNamespaces, Scope, questions_of
from .commands import Namespaces, Since, TableFormat, TableOutput, Until, command
from .output import emit_table, print_table, say, short_time

if TYPE_CHECKING:
    from ..queries.jobs import JobItem, Jobs


def _any_of(text: str) -> Any:
    return typer.Option(help=text, metavar="A,B")


@command("jobs", fleet=True, question=True)
async def jobs_(
    target: Target,
    namespace: Namespaces = None,
    all_namespaces: AllNamespaces = False,
    selector: Annotated[
        list[str] | None,
        typer.Option("--selector", "-l", help="Only with these labels.", metavar="KEY=VALUE"),
    ] = None,
    queue: Annotated[list[str] | None, _any_of("Only in these queues.")] = None,
    state: Annotated[list[str] | None, _any_of("Only waiting, running or ended ones.")] = None,
    blocker: Annotated[list[str] | None, _any_of("Only those that wait for these.")] = None,
    outcome: Annotated[list[str] | None, _any_of("Only those whose last ending was one of these.")] = None,
    waited_for: Annotated[
        list[str] | None, _any_of("Only those that had one of these blockers in the window, or any wait.")
    ] = None,
    ended_by: Annotated[
        list[str] | None, _any_of("Only those that had one of these endings in the window.")
    ] = None,
    lost_to: Annotated[
        list[str] | None, _any_of("Only those whose work in the window was thrown away by these.")
    ] = None,
    model: Annotated[
        list[str] | None, _any_of("Only those that held GPUs of these models in the window, or of any.")
    ] = None,
    size: Annotated[list[str] | None, _any_of("Only those that ask for 0, 1, 2-8, 9-64 or 65+ GPUs.")] = None,
    since: Since = None,
    until: Until = None,
    sort: Annotated[
        str | None, typer.Option(help="wait, age, gpus or gpu-seconds, largest first.", metavar="BY")
    ] = None,
    limit: Annotated[int | None, typer.Option(help="Show only the first so many.", metavar="N")] = None,
    output: TableOutput = TableFormat.TABLE,
) -> None:
    """List the jobs of every kind that exist, or with --since all that lived in that window."""
    from ..queries.jobs import JobQuery, jobs_csv

    scope = Scope(target, namespace, all_namespaces)
    query = JobQuery(
        namespace=scope.names,
        selector=selector,
        queue=queue or None,
        state=state or None,
        blocker=blocker or None,
        outcome=outcome or None,
        waited_for=waited_for or None,
        ended_by=ended_by or None,
        lost_to=lost_to or None,
        model=model or None,
        size=size or None,
        since=since,
        until=until,
        sort=sort,
        limit=limit,
    )
    async with questions_of(target, scope) as questions:
        result = await questions.jobs(target.clusters, query)
    emit_table(result, output, lambda: print_jobs(result, since is not None), jobs_csv, result.notes)
    if not result.items:
        scope.explain()


def print_jobs(result: "Jobs", windowed: bool = False) -> None:
    when = f"at {short_time(result.until)}"
    if windowed:
        when = (
            f"from {short_time(result.since) if result.since else 'the start'} to {short_time(result.until)}"
        )
    if not result.items:
        advice = "" if windowed else " For those that have come and gone, add --since, as in --since 1d."
        say(f"No jobs {when}.{advice}" if result.until else "No jobs.")
        return
    kinds = Counter(key for key, _ in {(item.key, item.kind) for item in result.items})
    header = ["JOB", "KIND", "QUEUE", "STATE", "GPUS", "AGE", "WAITED", "GPU-H", "REASON"]
    rows = [_row(item, kinds[item.key] > 1) for item in result.items]
    if any(item.start for item in result.items):
        header.insert(-1, "STARTS (HELD)")
        for item, row in zip(result.items, rows, strict=True):
            row.insert(-1, item.start and f"{item.start.span()} ({item.start.hit_rate:.0%})")
    if "," in result.cluster:
        header, rows = (
            ["CLUSTER", *header],
            [[item.cluster, *row] for item, row in zip(result.items, rows, strict=True)],
        )
    print_table(header, rows, whole=len(header) - 1)
    states = Counter(item.state for item in result.items)
    more = f"; {result.matched - len(result.items)} more not shown" * (result.matched > len(result.items))
    say()
    say(f"{', '.join(f'{count} {state}' for state, count in states.items())} {when}{more}")


def _row(item: "JobItem", with_kind: bool) -> list[object]:
    """A name that jobs of two kinds have is shown as `why` takes it."""
    hours = item.gpu_seconds / 3600
    word = item.blocker or (item.outcome if item.state == "ended" else None)
    word = f"{word} by {item.by}" if item.by and not item.blocker and word else word
    return [
        f"{item.kind}/{item.key}" if with_kind else item.key,
        item.kind,
        item.queue,
        item.state,
        f"{item.gpus:g}" if item.gpus else None,
        format_duration(item.age_seconds),
        format_duration(item.wait_seconds),
        None if not hours else "<0.01" if hours < 0.01 else f"{hours:,.2f}",
        ": ".join(filter(None, (word, " ".join((item.reason or "").split())))),
    ]
