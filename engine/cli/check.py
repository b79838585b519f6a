"""The `check` command."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from ..jetstream.target import Target
from .asking import questions_of
from .commands import At, Format, Output, Since, command, option
from .output import TERMINAL, emit, say, say_wrapped, short_time

if TYPE_CHECKING:
    from ..queries.check import Report

Grace = Annotated[str, option("--grace", "How long a condition must last, in log time.", metavar="DURATION")]
Disable = Annotated[
    list[str] | None,
    option(
        "--disable",
        "Leave out a rule: drift, stuck, orphan, backward-move, never-fits, "
        "app-id-collision, impossible-transition, malformed or gap.",
        metavar="RULE",
    ),
]


@command("check", question=True)
async def check_(
    target: Target,
    at: At = None,
    grace: Grace = "30s",
    since: Since = None,
    disable: Disable = None,
    output: Output = Format.TABLE,
) -> None:
    """Find what is wrong: drift, work that is stuck or can never fit, orphans and gaps. Exits 1 if anything is."""
    from ..log.moments import parse_duration

    seconds = parse_duration(grace)
    async with questions_of(target) as questions:
        report = await questions.check(at, seconds, disable or (), since)
    emit(report, output, lambda: _print_report(report))
    if report.findings:
        raise typer.Exit(1)


def _print_report(report: "Report") -> None:
    for finding in report.findings:
        say_wrapped(f"{finding.rule}  {finding.view} {finding.key}", indent=2)
        say_wrapped(finding.message, "  ")
        records = ", ".join(map(str, finding.evidence))
        say_wrapped(f"{short_time(finding.time)}; see records {records}", "  from: ")
        say_wrapped(finding.hint, "  hint: ")
        say()
    rules = Counter(finding.rule for finding in report.findings) + Counter(report.omitted)
    tally = ", ".join(f"{count} {rule}" for rule, count in sorted(rules.items()))
    where = (
        f"at record {report.seq} ({short_time(report.time)})" if report.time else "before the first record"
    )
    summary = f"Findings {where}: {tally}." if tally else f"No findings {where}."
    if unjudged := sorted({each.rule for each in report.unjudged}):
        summary += f" These rules could not run in full: {', '.join(unjudged)}."
    elif len(report.notes) > len(report.omitted):
        summary += " The log is incomplete."
    say_wrapped(summary, indent=2)
    for note in report.notes:
        TERMINAL.warn(f"the check is incomplete: {note}")
