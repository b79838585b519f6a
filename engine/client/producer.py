"""Appending events from a user's own bridge."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache, partial
from typing import Any

import msgspec

from ...events.chain import encode_body
from ...events.errors import BadInput
from ...events.redact import Redactor
from ...events.saved.documents import events_of
from ...events.saved.future import not_ahead
from ..log.append import Unsealed, Writer
from ..log.files import time_limit
from ..log.lease import Lease
from ..log.moments import now
from ..log.stream import StreamLog
from ..questions.outages import ask, own_errors
from ..runtime.progress import QUIET


class Producer:
    """The log's writer, for the length of a `Client.producer` block."""

    def __init__(self, writer: Writer, redactor: Redactor) -> None:
        self._writer, self._redactor = writer, redactor
        self._earliest = writer.tip.time
        self._turn = asyncio.Lock()
        self._open = True

    async def append(self, *events: Mapping[str, Any]) -> int:
        """Stores saved events in order, and returns the log's last sequence. If one is bad, none is stored."""
        async with self._turn:
            if not self._open:
                raise BadInput("this producer's block has ended: open another")
            records = self._prepared(events)
            with own_errors():
                await self._writer.append(records)
            return self._writer.tip.seq

    def _prepared(self, events: tuple[Mapping[str, Any], ...]) -> list[Unsealed]:
        documents = ((number, _copy(event, number), False) for number, event in enumerate(events, 1))
        records: list[Unsealed] = []
        for event in not_ahead(events_of(documents, "event"), "event", time_limit):
            if event.timed and event.time < self._earliest:
                raise BadInput(
                    f"event:{event.line}: its time, {event.time}, is before {self._earliest}, where the log "
                    "ended when this producer began: a log only grows at its end"
                )
            self._redactor.redact(event)
            body = encode_body(event)
            if len(body) > self._writer.largest_body:
                raise BadInput(
                    f"event:{event.line}: its {len(body)} bytes are over the NATS server's max_payload"
                )
            records.append((event.time if event.timed else now(), body))
        return records


def _copy(event: Mapping[str, Any], number: int) -> Any:
    """The event as a file would hold it. Redaction works in place, and must leave the caller's alone."""
    try:
        return msgspec.json.decode(msgspec.json.encode(event))
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise BadInput(f"event:{number}: it cannot be written as JSON: {error}") from error


@asynccontextmanager
async def producing(log: StreamLog, redactor: Redactor) -> AsyncIterator[Producer]:
    @cache  # Says so once.
    def on_busy(purpose: str) -> None:
        if purpose == "bridge":
            raise BadInput(
                f"a bridge is writing the log of {log.cluster}: produce under another cluster name"
            )
        QUIET.warn(f"waiting for the {purpose} that is writing the log of {log.cluster} to end")

    await ask(log, partial(StreamLog.create, log.client, log.cluster))
    async with AsyncExitStack() as stack:
        lease = await ask(log, lambda: stack.enter_async_context(Lease(log, "writer", "producer")))
        await ask(log, partial(lease.acquire, on_busy), patience=None)
        producer = Producer(Writer(log, await ask(log, log.tip)), redactor)
        try:
            yield producer
        finally:
            producer._open = False
