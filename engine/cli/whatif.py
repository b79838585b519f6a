"""The `whatif` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from ...events.errors import BadInput
from ...events.times import format_duration
from ..jetstream.target import Target
from .asking import questions_of
from .commands import Since, TableFormat, TableOutput, Until, command
from .dry_run import run_dry
from .ignored import no_effect
from .output import TERMINAL, emit_table, print_table, say, say_wrapped, short_time

if TYPE_CHECKING:
    from ...projections.audit.sweep import Sweep
    from ...projections.audit.whatif import Comparison, Figures
    from ..queries.whatif import WhatIf

_APPLY = "ClusterQueues, Cohorts, LocalQueues or ResourceFlavors to try: a file, a folder or -."
_SET = "As in nlp:gpus=+16, nlp:a100:gpus=32, '*:preemption=off' or nlp:strategy=StrictFIFO."
_SWEEP = "Give the waits over a range of this queue's GPUs, as in nlp or nlp:gpus=8..64:8."
_SUBMIT = "Tell whether these jobs would be admitted now, or at --until: a file, a folder or -."
_NAMESPACE = "That of a submitted job that has none."
_SEEDS = "How many runs of the model make a range."
_BAR = 12


@command("whatif", question=True)
async def whatif_(
    target: Target,
    apply: Annotated[list[str] | None, typer.Option(help=_APPLY, metavar="FILE")] = None,
    edits: Annotated[list[str] | None, typer.Option("--set", help=_SET, metavar="EDIT")] = None,
    sweep: Annotated[str | None, typer.Option(help=_SWEEP, metavar="QUEUE")] = None,
    submit: Annotated[list[str] | None, typer.Option(help=_SUBMIT, metavar="FILE")] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help=_NAMESPACE, metavar="NAME")
    ] = None,
    since: Since = None,
    until: Until = None,
    seeds: Annotated[int | None, typer.Option(help=_SEEDS, metavar="N", show_default="3 to 11")] = None,
    output: TableOutput = TableFormat.TABLE,
) -> None:
    """Replay Kueue's jobs under other quotas or policies, and tell how far to trust the result."""
    from ..queries.whatif_input import change_of, check_question
    from ..queries.whatif_sheet import whatif_csv

    if (from_input := [*(apply or ()), *(submit or ())].count("-")) > 1:
        raise BadInput("standard input can be read only once: give the other manifests as a file")
    if from_input and "-" in (target.file, *target.earlier_files):
        raise BadInput("standard input cannot hold both the log and the manifests: give one as a file")
    change = change_of(apply or (), edits or (), TERMINAL)
    if submit:
        check_question(change, None, until, None, None)
        await run_dry(target, submit, namespace, change, until, output)
        return
    no_effect("namespace", "without --submit")
    check_question(change, since, until, seeds, sweep)
    async with questions_of(target) as questions:
        result = await questions.whatif(change, since, until, seeds, sweep)
    emit_table(result, output, lambda: print_whatif(result, bool(apply or edits)), whatif_csv, result.notes)
    for caution in result.cautions if output == TableFormat.CSV else ():
        TERMINAL.warn(caution)


def print_whatif(result: "WhatIf", is_changed: bool) -> None:
    for paragraph in (*result.cautions, result.summary.removeprefix(" ".join(result.cautions)).lstrip()):
        say_wrapped(paragraph)
    if is_changed:
        _print_list("Changed", result.changes or ["nothing of the settings at the window's end"])
    if result.sweep:
        _print_sweep(result.sweep)
    say()
    say(f"Waits from {short_time(result.since)} to {short_time(result.until)}, over {result.seeds} runs")
    header = ["QUEUE", "JOBS", "", "MEAN", "RANGE", "P50", "P90", "PREEMPTIONS", ""]
    print_table(header, (row for each in (*result.queues, result.total) for row in _rows(each, is_changed)))
    _print_list("Assumed", result.assumptions)
    _print_list("Left out", result.unmodelled)
    _print_list("Delays, from the log", [", ".join(f"{name} {n:.2f}s" for name, n in result.delays.items())])


def _print_list(title: str, items: list[str]) -> None:
    if items:
        say()
        say(title)
    for item in items:
        say_wrapped(item, "  - ")


def _rows(each: "Comparison", is_changed: bool) -> list[list[str]]:
    def row(name: str, figures: "Figures", remark: str) -> list[str]:
        percentiles = map(format_duration, (figures.p50_wait, figures.p90_wait))
        remarks = ", ".join(filter(None, (remark, _never(figures))))
        return [name, *_mean(figures), *percentiles, f"{figures.preemptions:,.0f}", remarks or " "]

    return [
        [each.key, f"{each.recorded.jobs:,}", *row("recorded", each.recorded, "")],
        [" ", " ", *row("replayed", each.replayed, "misses the record" * each.misses)],
        *[[" ", " ", *row("predicted", each.predicted, "within the noise" * each.within_noise)]] * is_changed,
    ]


def _mean(figures: "Figures") -> list[str]:
    extremes = dict.fromkeys(map(format_duration, figures.range.get("mean_wait", ())))
    return [format_duration(figures.mean_wait), " to ".join(extremes) or " "]


def _never(figures: "Figures") -> str:
    return f"{count:,} never admitted" if (count := round(figures.never_admitted)) else ""


def _print_sweep(sweep: "Sweep") -> None:
    from ...projections.audit.sweep import amount

    longest = max(each.mean_wait for point in sweep.points for each in (point.queue, point.total) if each)

    def cells(figures: "Figures | None") -> list[str]:
        if figures is None:
            return ["-", " ", " "]
        return [*_mean(figures), "█" * round(_BAR * figures.mean_wait / (longest or 1)) or " "]

    rows, legend = [], dict[str, str]()
    for point in sweep.points:
        is_present = point.gpus == sweep.present
        marks = {
            "*": "the present quota" * is_present,
            "~": "within the noise of the present quota" * (point.within_noise and not is_present),
            "+": "more quota than the nodes have GPUs" * point.beyond_nodes,
            "!": "some jobs are never admitted" * bool(_never(point.total)),
        }
        legend |= (used := {mark: meaning for mark, meaning in marks.items() if meaning})
        rows.append([f"{amount(point.gpus)} {''.join(used)}", *cells(point.queue), *cells(point.total)])
    say()
    say(f"Mean wait against {sweep.quota}")
    print_table(["GPUS", "ITS JOBS", "RANGE", "", "ALL JOBS", "RANGE", ""], rows)
    if legend:
        say_wrapped("; ".join(f"{mark} {meaning}" for mark, meaning in legend.items()))
