"""Printing: results to stdout, all else to stderr, and never a control character from a cluster."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from rich.cells import cell_len, set_cell_size

from ...events.objects.meta import UID
from ..runtime.progress import Advance, Reporter
from .commands import Format, TableFormat

T = TypeVar("T")
WIDTH = 100
_LEAST_ROOM = 24
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# JSON escapes the first 32 itself; terminals obey these too.
_CONTROL_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def plain(text: str) -> str:
    return _CONTROL.sub(_escape, text)


def say(text: str = "") -> None:
    print(plain(text))


def say_wrapped(text: str, lead: str = "", indent: int | None = None, most_lines: int | None = None) -> None:
    """Prints `lead` and the text. Further lines start where the text did, unless `indent` is given."""
    rest = " " * (len(lead) if indent is None else indent)
    wrapper = textwrap.TextWrapper(
        WIDTH, lead, rest, break_on_hyphens=False, max_lines=most_lines, placeholder=" …"
    )
    print(wrapper.fill(plain(text)))


def complain(message: str, level: str = "error") -> None:
    sys.stdout.flush()
    print(f"{level}: {plain(message)}", file=sys.stderr)


def print_json(data: bytes) -> None:
    print(_CONTROL_IN_JSON.sub(_escape, data.decode(errors="replace")), flush=True)


@contextmanager
def while_read() -> Iterator[None]:
    """A reader such as `head` may leave early. That ends the printing, and leaves the exit status as it is."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def emit(result: Any, output: Format, for_people: Callable[[], None]) -> None:
    with while_read():
        if output == Format.JSON:
            print_json(msgspec.json.format(msgspec.json.encode(result)))
        elif output == Format.YAML:
            print_yaml(result)
        else:
            for_people()


def emit_table(
    result: T,
    output: TableFormat,
    for_people: Callable[[], None],
    as_csv: Callable[[T], str],
    notes: list[str],
) -> None:
    """A table and CSV have no place for the notes, so they become warnings."""
    if output == TableFormat.CSV:
        with while_read():
            print(as_csv(result), end="")
    else:
        emit(result, Format(output), for_people)
    for note in notes if output in (TableFormat.TABLE, TableFormat.CSV) else ():
        TERMINAL.warn(note)


def print_yaml(result: Any, separate: bool = False) -> None:
    import yaml

    print(
        yaml.safe_dump(msgspec.to_builtins(result), sort_keys=False, explicit_start=separate),
        end="",
        flush=True,
    )


def short_time(time: str | None) -> str:
    return f"{time[:10]} {time[11:19]}Z" if time else "-"


def hours(seconds: float) -> str:
    return "<0.001" if 0 < seconds < 3.6 else f"{seconds / 3600:,.3f}"


def share(part: float | None) -> str | None:
    return None if part is None else f"{part:.1%}"


def at_record(seq: int, time: str | None) -> str:
    return f"at record {seq}, {short_time(time)}" if time else f"at record {seq}"


def cell(value: Any) -> str:
    """A UID inside a name is cut to its first eight digits."""
    return "-" if value is None or value == "" else UID.sub(lambda uid: f"{uid[0][:8]}…", plain(str(value)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], whole: int = 0) -> None:
    """Aligned columns that never wrap: when they do not fit, the widest are cut, but not the first `whole`."""
    cells = ([*(plain(str(each or "-")) for each in row[:whole]), *map(cell, row[whole:])] for row in rows)
    lines = [list(map(plain, header)), *cells]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    room = max(shutil.get_terminal_size((WIDTH, 0)).columns, WIDTH) - 2 * (len(header) - 1)
    room = max(room - sum(widths[:whole]), _LEAST_ROOM)
    cut = [min(width, room) for width in widths[whole:]]
    while sum(cut) > room:
        cut[cut.index(max(cut))] -= 1
    for line in lines:
        print("  ".join(map(fit, line, [*widths[:whole], *cut])).rstrip())


async def print_each(
    items: AsyncIterable[T],
    output: Format,
    as_json: Callable[[T], bytes],
    as_row: Callable[[T], Sequence[Any]],
    header: Sequence[str],
    widths: Sequence[int],
) -> None:
    """Prints items as they are found, so a table has fixed widths. Columns beyond the widths are not cut."""
    ahead = [header]
    async for item in items:
        if output == Format.JSON:
            print_json(as_json(item))
        elif output == Format.YAML:
            print_yaml(msgspec.json.decode(as_json(item)), separate=True)
        else:
            for values in (*ahead, as_row(item)):
                cells = [cell(value) for value in values]
                print("  ".join([*map(fit, cells, widths), *cells[len(widths) :]]).rstrip(), flush=True)
            ahead.clear()


def fit(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def print_fields(fields: dict[str, Any]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        say(f"{name:<{width}}  {'-' if value is None else value}")


class Terminal(Reporter):
    def warn(self, message: str) -> None:
        complain(message, "warning")

    @contextmanager
    def progress(self, doing: str, total: int | None = None, unit: str = "records") -> Iterator[Advance]:
        if not sys.stderr.isatty():
            yield lambda count: None
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        label, count = (
            TextColumn("{task.description}", markup=False),
            TextColumn("{task.completed:,} " + unit),
        )
        columns = (label, BarColumn(), count, TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(plain(doing), total=total)
            yield lambda count: bar.advance(task, count)


TERMINAL = Terminal()
