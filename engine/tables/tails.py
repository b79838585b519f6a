"""The rows that a process has folded since a snapshot, which it keeps beside the checkpoints of that fold."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import msgspec
import zstandard

from ...events.chain import Tip
from ...projections.tables.rows import Row
from ..replay.checkpoints import Seeker, is_warm
from ..runtime.cache import Cache

# A smaller chunk takes in the rows that follow it.
_FULL_BYTES, _ROWS_AT_ONCE = 2**17, 10_000


@dataclass
class Tail:
    """Every row up to `tip`: by table, chunks of packed JSON, each with the record of its first row."""

    path: Hashable
    tip: Tip
    chunks: defaultdict[str, list[tuple[int, bytes]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def size(self) -> int:
        return sum(len(packed) for chunks in self.chunks.values() for _, packed in chunks)

    def arrays(self, table: str, last: int) -> Iterator[bytes]:
        """JSON, with all of a table's rows up to the record `last`, and perhaps later ones."""
        return (zstandard.decompress(packed) for first, packed in self.chunks[table] if first <= last)

    def extend(self, written: dict[str, list[Row]], tip: Tip) -> None:
        """`written` has all the rows that it lacks up to `tip`."""
        if not is_warm() or tip.seq <= self.tip.seq:
            return
        for table, rows in written.items():
            new = [row for row in rows if row.seq > self.tip.seq]
            for start in range(0, len(new), _ROWS_AT_ONCE):
                self._add(self.chunks[table], new[start : start + _ROWS_AT_ONCE])
        self.tip = tip.copy()
        _tails.drop(self.path)  # Its size is taken anew.
        _tails.keep(self.path, self)

    @staticmethod
    def _add(chunks: list[tuple[int, bytes]], rows: list[Row]) -> None:
        first, text = rows[0].seq, msgspec.json.encode(rows)
        if chunks and len(chunks[-1][1]) < _FULL_BYTES:
            first, packed = chunks.pop()
            text = zstandard.decompress(packed)[:-1] + b"," + text[1:]
        chunks.append((first, zstandard.compress(text, 1)))


_tails = Cache[Hashable, Tail](lambda tail: tail.size, 32 * 2**20, most=256)


async def tail_of(seeker: Seeker) -> Tail:
    tail = _tails.entries.get(seeker.path)
    if tail and await seeker.has_passed(tail.tip):
        return _tails.keep(seeker.path, tail)
    return Tail(seeker.path, seeker.origin)
