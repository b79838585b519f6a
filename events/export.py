"""The export format: each stored message on a line, wrapped in base64 when it is no one-line record."""

from collections.abc import Iterable, Iterator

import msgspec

from .decode import decode
from .errors import BrokenChain
from .record import FORMAT


class _Wrapper(msgspec.Struct, forbid_unknown_fields=True):
    v: int
    seq: int
    foreign: bytes


_WRAPPER = msgspec.json.Decoder(_Wrapper)


def export_line(data: bytes, seq: int) -> bytes:
    if data.startswith(b"{") and data.endswith(b"}") and b"\n" not in data and decode(data, seq):
        return data
    return msgspec.json.encode(_Wrapper(FORMAT, seq, data))


def exported_messages(lines: Iterable[bytes]) -> Iterator[bytes]:
    """The messages of an export. The links between them are for a `Verifier` to check."""
    for seq, line in enumerate(lines, 1):
        if decode(line, seq):
            yield line
            continue
        try:
            wrapper = _WRAPPER.decode(line)
        except (ValueError, RecursionError):
            wrapper = None
        if wrapper is None or wrapper.seq != seq:
            raise BrokenChain(seq, f"line {seq} does not hold it: it is missing, moved or damaged")
        yield wrapper.foreign
