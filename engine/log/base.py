"""What every reader needs of a log."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from hashlib import sha256
from typing import Any

from ...events.chain import Tip
from ...events.decode import decode
from ...events.record import Record
from ...projections.coverage import Coverage


class Log(ABC):
    cluster: str
    live = True  # False for a file, which nobody expects to be current.

    @abstractmethod
    async def last_seq(self) -> int: ...

    @abstractmethod
    async def size(self) -> int:
        """The bytes that it takes to store."""

    @abstractmethod
    async def message(self, seq: int) -> bytes: ...

    @abstractmethod
    def read(self, start: int, end: int) -> AsyncGenerator[list[bytes], None]:
        """Every message from `start` to `end`, both included, in batches."""

    @abstractmethod
    async def coverage(self) -> Coverage:
        """The gaps of the whole log."""

    async def spans(self, key: str, end: int) -> list[tuple[int, int]]:
        """Ranges of sequences up to `end`, in order, outside which no record concerns the key."""
        return [(1, end)] if end else []

    async def first_time(self) -> str | None:
        """When the recording began."""
        for seq in range(1, await self.last_seq() + 1):
            if record := decode(await self.message(seq), seq):
                return record.time
        return None

    async def record_before(self, seq: int) -> Record[Any] | None:
        """The last record at or before `seq`, passing over foreign messages."""
        for earlier in range(seq, 0, -1):
            if record := decode(await self.message(earlier), earlier):
                return record
        return None

    async def tip(self, seq: int | None = None) -> Tip:
        """The log's end, or what was its end at `seq`."""
        seq = await self.last_seq() if seq is None else seq
        tip = Tip()
        if record := await self.record_before(seq):
            tip = Tip(record.seq, sha256(record.stored).hexdigest(), record.time)
        if tip.seq < seq:
            tip = Tip(seq, sha256(await self.message(seq)).hexdigest(), tip.time, tip.head)
        return tip

    async def seq_at(self, time: str, inclusive: bool = True) -> int:
        """The last sequence at or before the time (only before it, unless `inclusive`); 0 if there is none."""
        low, high = 0, await self.last_seq()
        while low < high:
            middle = (low + high + 1) // 2
            record = await self.record_before(middle)
            if record is None or record.time < time or (inclusive and record.time == time):
                low = middle
            else:
                high = middle - 1
        return low

    async def numbered(self, start: int, end: int) -> AsyncGenerator[tuple[int, bytes], None]:
        async with aclosing(self.read(start, end)) as batches:
            async for batch in batches:
                for data in batch:
                    yield start, data
                    start += 1
