"""Telling an export, whose lines are sealed records, from a file of events."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from .text import Text

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_NOT_BLANK = re.compile(rb"\S").search


@dataclass(frozen=True)
class Export:
    """The stored messages, byte for byte and unchecked. `lines` can be read once."""

    name: str
    lines: Iterator[bytes]


def is_export(text: Text) -> bool:
    """The second line decides when the first is damaged, so that `verify` can name record 1."""
    if not text.peek() or (end := text.line_end()) is None:
        return False
    first = _keys(text.data[:end])
    if first >= {"v", "seq"}:
        return True
    if first and first.isdisjoint({"v", "seq", "prev"}):
        return False  # An event: do not keep it waiting for the next one.
    while not (second := _NOT_BLANK(text.data, end)):
        end = len(text.data)
        if not text.more():
            return False
    return _keys(text.data[second.start() : text.line_end(second.start())]) >= {"v", "seq"}


def _keys(line: bytearray) -> set[str]:
    try:
        return set(_MEMBERS(line))
    except (ValueError, RecursionError):
        return set()
