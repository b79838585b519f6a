"""Saved files as the log sees them: redacted bodies to chain, or an export's messages."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from ..events.anchor import Anchor
from ..events.chain import Tip, encode_body
from ..events.errors import BadInput
from ..events.export import read_export
from ..events.record import Event
from ..events.redact import Redactor
from ..events.saved import Export, read_saved
from ..events.times import EPOCH
from .reporter import Reporter


class Prepared(NamedTuple):
    """An event that is ready for the log. Unless `timed`, `time` is only the earliest that it can have."""

    time: str
    body: bytes
    timed: bool
    line: int


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def check_readable(paths: Iterable[str]) -> None:
    """A mistyped name is caught before a log is made for it."""
    for path in paths:
        if path != "-" and (os.path.isdir(path) or not os.access(path, os.R_OK)):
            with open_saved(path):
                pass


@contextmanager
def open_saved(path: str) -> Iterator[BinaryIO]:
    if path == "-":
        # Not sys.stdin itself: a thread that is blocked on that one stalls the interpreter's exit.
        yield open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        return
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    with file:
        yield file


def prepare(events: Iterator[Event], name: str, redactor: Redactor, reporter: Reporter) -> Iterator[Prepared]:
    """Times are made to rise within the file alone, so that they do not depend on where an import resumes."""
    latest, clamped, first_clamped = EPOCH, 0, 0
    for event in events:
        if event.time >= latest:
            latest = event.time
        elif event.timed:
            clamped, first_clamped = clamped + 1, first_clamped or event.line
        redactor.redact(event)
        yield Prepared(latest, encode_body(event), event.timed, event.line)
    if clamped:
        reporter.warn(
            f"{name}:{first_clamped}: time steps back; {clamped} events take the time of an earlier line"
        )


def messages_of(path: str, reporter: Reporter) -> Iterator[Anchor | bytes]:
    """The messages that an empty log would hold after importing the file, behind its anchor if it has one."""
    name = display_name(path)
    with open_saved(path) as file:
        saved = read_saved(file, name)
        if isinstance(saved, Export):
            yield from read_export(saved.lines)
            return
        tip = Tip()
        for event in prepare(saved, name, Redactor(), reporter):
            yield tip.seal(event.time, event.body)
