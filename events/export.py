"""The export format: each stored message on a line, wrapped in base64 when it is no one-line record.

A log that retention has cut begins with a line for its anchor, and then the anchor's records.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import msgspec

from .anchor import Anchor
from .chain import Tip
from .decode import decode
from .errors import BrokenChain
from .record import FORMAT


class _Wrapper(msgspec.Struct, forbid_unknown_fields=True):
    v: int
    seq: int
    foreign: bytes


class _Cut(msgspec.Struct):
    head: str
    time: str
    prev_record: str
    records: int
    sha256: str


class _AnchorLine(msgspec.Struct):
    v: int
    seq: int
    anchor: _Cut


_WRAPPER = msgspec.json.Decoder(_Wrapper)


def export_line(data: bytes, seq: int) -> bytes:
    if data.startswith(b"{") and data.endswith(b"}") and b"\n" not in data and decode(data, seq):
        return data
    return msgspec.json.encode(_Wrapper(FORMAT, seq, data))


def anchor_lines(anchor: Anchor) -> Iterator[bytes]:
    tip = anchor.tip
    cut = _Cut(tip.head, tip.time, tip.last_record, anchor.count, anchor.digest)
    yield msgspec.json.encode(_AnchorLine(FORMAT, tip.seq, cut))
    yield from anchor.lines()


def read_export(lines: Iterator[bytes]) -> Iterator[Anchor | bytes]:
    """The anchor, if there is one, and then the messages. Their links are for a `Verifier` to check."""
    first = list(islice(lines, 1))
    try:
        line = msgspec.json.decode(b"".join(first), type=_AnchorLine)
    except (ValueError, RecursionError):
        yield from exported_messages(chain(first, lines))
        return
    cut = line.anchor
    anchor = Anchor.of(Tip(line.seq, cut.head, cut.time, cut.prev_record), islice(lines, max(cut.records, 0)))
    if anchor.digest != cut.sha256:
        raise BrokenChain(line.seq, "the records of the anchor there are not the ones that it names")
    yield anchor
    yield from exported_messages(lines, line.seq + 1)


def exported_messages(lines: Iterable[bytes], start: int = 1) -> Iterator[bytes]:
    for seq, line in enumerate(lines, start):
        if decode(line, seq):
            yield line
            continue
        try:
            wrapper = _WRAPPER.decode(line)
        except (ValueError, RecursionError):
            wrapper = None
        if wrapper is None or wrapper.seq != seq:
            raise BrokenChain(seq, "its line does not hold it: it is missing, moved or damaged")
        yield wrapper.foreign
