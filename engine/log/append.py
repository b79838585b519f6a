"""The guarded append: one unit in flight, conditional on the log's last sequence."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar
from uuid import uuid4

import msgspec

from ...events.chain import Tip, Verifier
from ...events.decode import tells_coverage
from ...events.errors import BadInput, SchedlogError, Unreachable
from ..connection import AWAY, PATIENCE_SECONDS, patiently
from .stream import StreamLog

UNIT_RECORDS = 1000  # The most that NATS takes in one atomic batch.
UNIT_BYTES = 8 * 2**20
# Room for the envelope and for headers, which count toward the server's max_payload.
OVERHEAD_BYTES = 512
_REQUEST_SECONDS = 4
_STORAGE_ERRORS = (10002, 10023, 10028, 10047, 10077)
_TOO_LARGE = 10054

T = TypeVar("T")
# A record before it has a place in the log: its time and its `encode_body`.
Unsealed = tuple[str, bytes]
Stored = Callable[[int, bytes], None]


class Conflict(SchedlogError):
    """Another writer appended records, so what this one knew of the log no longer holds."""


class LogFull(SchedlogError):
    """The stream or the disk takes no more."""


class _Refusal(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class _Reply(msgspec.Struct):
    seq: int = 0
    error: _Refusal | None = None


class Writer:
    """Appends after `tip`. With `patience=None` it waits out an outage of NATS, however long."""

    def __init__(self, log: StreamLog, tip: Tip, patience: float | None = PATIENCE_SECONDS) -> None:
        self.log, self.tip = log, tip.copy()
        self._patience = patience
        self._atomic: bool | None = None

    @property
    def largest_body(self) -> int:
        return self.log.client.max_payload - OVERHEAD_BYTES

    async def append(self, records: Sequence[Unsealed], on_stored: Stored = lambda seq, data: None) -> None:
        """Chains and stores them in order. Foreign messages are chained over; other records are a Conflict."""
        done = 0
        while done < len(records):
            tip = self.tip.copy()
            unit = await self._unit(tip.seal(*records[i]) for i in range(done, len(records)))
            if await self._commit(unit):
                for seq, data in enumerate(unit, self.tip.seq + 1):
                    on_stored(seq, data)
                self.tip = tip
                done += len(unit)
            else:
                await self._pass_foreign()

    async def append_sealed(self, messages: Sequence[bytes]) -> None:
        """Stores messages that already continue the chain, byte for byte."""
        done = 0
        while done < len(messages):
            unit = await self._unit(messages[i] for i in range(done, len(messages)))
            verifier = Verifier(self.tip)
            verifier.check(unit)
            if not await self._commit(unit):
                raise self._conflict()
            self.tip = verifier.tip
            done += len(unit)

    async def _unit(self, messages: Iterator[bytes]) -> list[bytes]:
        if self._atomic is None:
            self._atomic = bool((await self._ask(self.log.info)).config.allow_atomic)
        unit, size = [], 0
        for data in messages:
            unit.append(data)
            size += len(data)
            if not self._atomic or len(unit) == UNIT_RECORDS or size >= UNIT_BYTES:
                break
        return unit

    async def _commit(self, unit: list[bytes]) -> bool:
        """Whether the unit now follows the tip; False when something else does."""
        after = self.tip.seq
        if (largest := max(map(len, unit))) > self.largest_body + OVERHEAD_BYTES // 2:
            raise BadInput(
                f"a record of {largest} bytes is over the NATS server's max_payload: set that to 4MB"
            )
        clock = asyncio.get_running_loop().time
        began = clock()
        while True:
            try:
                refusal = await self._send(unit, after)
            except AWAY as error:
                refusal = _Refusal(description=str(error) or "no answer")
            if refusal is None:
                return True
            if refusal.err_code in _STORAGE_ERRORS or refusal.err_code == _TOO_LARGE:
                raise LogFull(
                    f"NATS cannot store record {after + 1}: {refusal.description}. Records up to {after} are safe. "
                    "Free disk space or raise the stream's limits, then run this again."
                )
            # After any other error the unit may or may not be stored: only the log can tell.
            last = await self._ask(self.log.last_seq)
            end = after + len(unit)
            if last != after:
                return last >= end and unit[-1] == await self._ask(partial(self.log.message, end))
            if self._patience is not None and clock() - began > self._patience:
                raise Unreachable(f"NATS does not take record {after + 1}: {refusal.description}")
            await asyncio.sleep(0.1)

    async def _send(self, unit: list[bytes], after: int) -> _Refusal | None:
        client, log = self.log.client, self.log
        batch = uuid4().hex
        for number, data in enumerate(unit, 1):
            subject = log.coverage_subject if tells_coverage(data) else log.event_subject
            headers = {"Nats-Batch-Id": batch, "Nats-Batch-Sequence": str(number)} if len(unit) > 1 else {}
            if number == 1:
                headers["Nats-Expected-Last-Sequence"] = str(after)
            elif number == len(unit):
                headers["Nats-Batch-Commit"] = "1"
            else:
                await client.publish(subject, data, headers=headers)
                continue
            answer = await client.request(subject, data, timeout=_REQUEST_SECONDS, headers=headers)
            reply = msgspec.json.decode(answer.data or b"{}", type=_Reply)
            if reply.error:
                return reply.error
        return (
            None if reply.seq == after + len(unit) else _Refusal(description=f"it answered with {reply.seq}")
        )

    async def _pass_foreign(self) -> None:
        verifier = Verifier(self.tip)
        last = await self._ask(self.log.last_seq)
        if last <= self.tip.seq:
            raise self._conflict()
        async for batch in self.log.read(self.tip.seq + 1, last):
            if any(verifier.records(batch)):
                raise self._conflict()
        self.tip = verifier.tip

    async def _ask(self, request: Callable[[], Awaitable[T]]) -> T:
        return await patiently(self.log.client, request, self._patience)

    def _conflict(self) -> Conflict:
        return Conflict(f"another writer changed the log of {self.log.cluster} after record {self.tip.seq}")
