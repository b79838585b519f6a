"""The `status` command."""

import typer

from ...events.times import format_duration
from ..jetstream.target import Target
from .asking import questions_of
from .commands import Format, Output, command
from .output import emit, print_table, say, short_time


@command("status", question=True)
async def status_(target: Target, output: Output = Format.TABLE) -> None:
    """Show each cluster's size, head, lag, gaps and damage."""
    from rich.filesize import decimal

    async with questions_of(target) as questions:
        found = await questions.statuses()

    def for_people() -> None:
        if not found:
            say("No logs yet. Start with `schedlog demo`, `import` or `bridge`.")
            return
        rows: list[tuple[object, ...]] = []
        for s in found:
            lag = None if s.lag_seconds is None else "stale" if s.stale else format_duration(s.lag_seconds)
            if s.error:
                rows.append((s.cluster, None, None, None, None, None, None))
                continue
            lag = "ahead" if s.ahead_seconds and not s.stale else lag
            gaps = f"{len(s.gaps)}+" if s.more_gaps else len(s.gaps)
            rows.append((s.cluster, s.seq, decimal(s.bytes), short_time(s.time), lag, gaps, s.head[:12]))
        print_table(("CLUSTER", "RECORDS", "SIZE", "LAST RECORD", "LAG", "GAPS", "HEAD"), rows)
        for s in found:
            still_open = [gap.describe() for gap in s.gaps if gap.until is None]
            for note in (*filter(None, [s.error]), *s.damage, *still_open):
                say(f"{s.cluster}: {note}")
            if s.ahead_seconds:
                say(
                    f"{s.cluster}: the log is {format_duration(s.ahead_seconds)} ahead of the clock, "
                    f"from record {s.ahead_from} on, and every new record bears the time {s.time}. "
                    'See "Rescuing a log that is ahead" in the manual\'s page on operating.'
                )

    emit({"clusters": found}, output, for_people)
    if any(s.error for s in found):
        raise typer.Exit(1)
