"""The guarded append: one unit in flight, conditional on the stream's last sequence."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from math import inf
from typing import TypeVar
from uuid import uuid4

import msgspec
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import NotFoundError

from ...events.errors import SchedlogError
from ..errors import Unreachable
from ..runtime.storage import REMEDY, SUSPICION
from ..runtime.storage import STORAGE_ERRORS as STORAGE_ERRORS
from ..runtime.storage import LogFull as LogFull
from .client import full_disk_behind
from .connection import TRANSIENT_ERRORS, retry
from .streams import account_limits

UNIT_MESSAGES = 1000  # The most that NATS takes in one atomic batch.
UNIT_BYTES = 8 * 2**20
# The server stages each batch in files of its own, which takes as long as about this many single messages.
FEWEST_IN_BATCH = 12
_REQUEST_SECONDS = 4
# Shares of an account's limit that a writer leaves free. Those that write in bulk leave room for archiving.
BULK_SPARE, _LEAST_SPARE = 0.05, 0.005
_ACCOUNT_FULL = 10002
_STORED_OVERHEAD = 256  # Subject, headers and framing.

T = TypeVar("T")
Message = tuple[str, bytes]  # Its subject and its data.


class Conflict(SchedlogError):
    """Another writer appended, so what this one knew of the stream no longer holds."""


class _Refusal(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class _Reply(msgspec.Struct):
    seq: int = 0
    error: _Refusal | None = None


class _Headroom:
    """Stops short of the account's limit on nats-server 2.9, which would leave a hole in the stream.

    That version stores the message that passes the limit, then removes it, and its sequence is spent.
    """

    _SECONDS = 0.1

    def __init__(self, client: Client, spare: float) -> None:
        self._client, self._spare = client, spare
        self._bytes, self._until = 0.0, 0.0

    async def admits(self, unit: list[Message]) -> bool:
        version = self._client.connected_server_version
        if (version.major, version.minor) >= (2, 10):
            return True
        size = sum(len(data) + _STORED_OVERHEAD for _, data in unit)
        now = asyncio.get_running_loop().time()
        if size > self._bytes or now > self._until:
            limits, used = await account_limits(self._client.jetstream(), 1)
            limited = limits.max_storage > 0
            self._bytes = limits.max_storage * (1 - self._spare) - used if limited else inf
            self._until = now + (self._SECONDS if limited else 10)
        self._bytes -= size
        return self._bytes >= 0


class AppendGuard:
    """Appends only after a known sequence. With `patience=None` it waits out any outage of NATS."""

    def __init__(
        self, client: Client, stream: str, patience: float | None, spare: float = _LEAST_SPARE
    ) -> None:
        self._client, self._stream, self._patience = client, stream, patience
        self._js = client.jetstream()
        self._atomic: bool | None = None
        self._headroom = _Headroom(client, spare)

    async def unit(self, messages: Iterator[Message], waiting: int = UNIT_MESSAGES) -> list[Message]:
        """Takes a batch, which is stored in one step; or one, if the stream has no batches or few are `waiting`."""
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
        """Whether the unit now follows sequence `after`; False when something else does.

        A server that runs out of room can keep the start of a batch: `LogFull.stored` tells how much.
        """
        clock = asyncio.get_running_loop().time
        began, stored = clock(), 0
        while True:
            try:
                refusal = await self._send(after + stored, unit[stored:])
            except TRANSIENT_ERRORS as error:
                refusal = _Refusal(description=str(error) or "no answer")
            if refusal is None:
                return True
            # Whatever the error, only the stream can tell how much of the unit is stored.
            moved = min(await self.last_seq() - after, len(unit))
            if moved > stored and await self._holds(after + moved, unit[moved - 1][1]):
                stored = moved
            if stored == len(unit):
                return True
            if refusal.err_code in STORAGE_ERRORS:
                full = LogFull(
                    f"the store is full: NATS cannot store more in {self._stream} ({refusal.description}). "
                    f"Its first {after + stored} messages are safe. {REMEDY} Then this can go on from there."
                )
                full.stored = stored
                raise full
            if moved != stored:
                return False
            if disk := full_disk_behind(self._client):
                disk.stored = stored
                raise disk
            if self._patience is not None and clock() - began > self._patience:
                raise Unreachable(
                    f"NATS does not take message {after + stored + 1} of {self._stream}: {refusal.description}. "
                    + SUSPICION
                )
            await asyncio.sleep(0.1)

    async def _send(self, after: int, unit: list[Message]) -> _Refusal | None:
        if not await self._headroom.admits(unit):
            return _Refusal(_ACCOUNT_FULL, "the account's storage is nearly used up")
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
        return await retry(self._client, request, self._patience)
