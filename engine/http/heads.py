"""How far a log reaches, looked up once for all who follow it."""

import asyncio
from collections.abc import AsyncIterator
from time import monotonic

from ..log.base import Log
from ..queries.status import Head, head_of

_LOOK_SECONDS = 0.1


class Heads:
    def __init__(self, log: Log) -> None:
        self._log, self._looking = log, asyncio.Lock()
        self._last: Head | None = None
        self._due = 0.0

    async def follow(self) -> AsyncIterator[Head]:
        """The last record at once, and then after every look, whether or not it is another."""
        while True:
            async with self._looking:
                if self._last is None or monotonic() >= self._due:
                    if self._last is None or await self._log.last_seq() != self._last.seq:
                        self._last = await head_of(self._log)
                    self._due = monotonic() + _LOOK_SECONDS
            yield self._last
            await asyncio.sleep(self._due - monotonic())
