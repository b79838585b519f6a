"""The guarded append: one unit in flight, conditional on the stream's last sequence."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeVar
from uuid import uuid4

import msgspec
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import NotFoundError

from ...events.errors import SchedlogError, Unreachable
from ..connection import AWAY, patiently

UNIT_MESSAGES = 1000  # The most that NATS takes in one atomic batch.
UNIT_BYTES = 8 * 2**20
# The server stages each batch in files of its own, which takes as long as about this many single messages.
FEWEST_IN_BATCH = 12
_REQUEST_SECONDS = 4
# Out of memory, storage or the stream's own limits, or over its largest message.
STORAGE_ERRORS = (10002, 10023, 10028, 10047, 10054, 10077)

T = TypeVar("T")
Message = tuple[str, bytes]  # Its subject and its data.


class Conflict(SchedlogError):
    """Another writer appended, so what this one knew of the stream no longer holds."""


class LogFull(SchedlogError):
    """The stream or the disk takes no more."""


class _Refusal(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class _Reply(msgspec.Struct):
    seq: int = 0
    error: _Refusal | None = None


class Guard:
    """With `patience=None` it waits out an outage of NATS, however long."""

    def __init__(self, client: Client, stream: str, patience: float | None) -> None:
        self._client, self._stream, self._patience = client, stream, patience
        self._js = client.jetstream()
        self._atomic: bool | None = None

    async def unit(self, messages: Iterator[Message], waiting: int = UNIT_MESSAGES) -> list[Message]:
        """Takes a batch, which is stored all or none; or one, if the stream has no batches or few are `waiting`."""
        if self._atomic is None:
            self._atomic = bool((await self._info()).config.allow_atomic)
        most = UNIT_MESSAGES if self._atomic and waiting >= FEWEST_IN_BATCH else 1
        unit, size = [], 0
        for message in messages:
            unit.append(message)
            size += len(message[1])
            if len(unit) == most or size >= UNIT_BYTES:
                break
        return unit

    async def last_seq(self) -> int:
        return (await self._info()).state.last_seq

    async def commit(self, after: int, unit: list[Message]) -> bool:
        """Whether the unit now follows sequence `after`; False when something else does."""
        clock = asyncio.get_running_loop().time
        began = clock()
        while True:
            try:
                refusal = await self._send(after, unit)
            except AWAY as error:
                refusal = _Refusal(description=str(error) or "no answer")
            if refusal is None:
                return True
            if refusal.err_code in STORAGE_ERRORS:
                raise LogFull(
                    f"NATS cannot store more in {self._stream}: {refusal.description}. Its first {after} messages "
                    "are safe. Free disk space or raise the stream's limits, then run this again."
                )
            # After any other error the unit may or may not be stored: only the stream can tell.
            if await self.last_seq() != after:
                return await self._holds(after + len(unit), unit[-1][1])
            if self._patience is not None and clock() - began > self._patience:
                raise Unreachable(
                    f"NATS does not take message {after + 1} of {self._stream}: {refusal.description}"
                )
            await asyncio.sleep(0.1)

    async def _send(self, after: int, unit: list[Message]) -> _Refusal | None:
        batch = uuid4().hex
        for number, (subject, data) in enumerate(unit, 1):
            headers = {"Nats-Batch-Id": batch, "Nats-Batch-Sequence": str(number)} if len(unit) > 1 else {}
            if number == 1:
                headers["Nats-Expected-Last-Sequence"] = str(after)
            elif number == len(unit):
                headers["Nats-Batch-Commit"] = "1"
            else:
                await self._client.publish(subject, data, headers=headers)
                continue
            answer = await self._client.request(subject, data, timeout=_REQUEST_SECONDS, headers=headers)
            reply = msgspec.json.decode(answer.data or b"{}", type=_Reply)
            if reply.error:
                return reply.error
        return (
            None if reply.seq == after + len(unit) else _Refusal(description=f"it answered with {reply.seq}")
        )

    async def _holds(self, seq: int, data: bytes) -> bool:
        try:
            return (await self._ask(partial(self._js.get_msg, self._stream, seq))).data == data
        except NotFoundError:
            return False

    async def _info(self) -> api.StreamInfo:
        return await self._ask(partial(self._js.stream_info, self._stream))

    async def _ask(self, request: Callable[[], Awaitable[T]]) -> T:
        return await patiently(self._client, request, self._patience)
