"""Reading a JetStream stream by raw pull requests, on our own cursor.

The consumer is disposable: after silence, a hole in its deliveries or a restart of the server, a new one
starts from the cursor. nats-py's ordered consumer is not used, as it can lose messages in those cases.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import ExitStack, suppress
from uuid import uuid4

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from ...events.errors import Unreachable
from ..connection import AWAY, PATIENCE_SECONDS
from .tap import tapped

BATCH = 1000
BATCH_BYTES = 12 * 2**20  # Above any max_payload that NATS advises, or a large message would never fit.
_EXPIRY_SECONDS = 2
_REQUEST = msgspec.json.encode({"batch": BATCH, "max_bytes": BATCH_BYTES, "expires": _EXPIRY_SECONDS * 10**9})

Delivery = tuple[int, Msg]


def _sequences(message: Msg) -> tuple[int, int]:
    """The message's place in the stream, and among the consumer's deliveries."""
    tokens = message.reply.split(".")
    at = 5 if len(tokens) == 9 else 7
    return int(tokens[at]), int(tokens[at + 1])


class _Consumer:
    """One server-side consumer with at most one pull open. Any surprise raises TimeoutError."""

    def __init__(self, client: Client, stream: str) -> None:
        self._client, self._stream = client, stream
        self._name = uuid4().hex
        self._inbox = client.new_inbox()
        self._arrived: list[Msg] = []
        self._wake = asyncio.Event()
        self._tap = ExitStack()
        self._pulls = self._owed = self._delivered = 0

    async def open(self, start: int, subject: str | None, headers: bool) -> None:
        self._subscription = await self._client.subscribe(f"{self._inbox}.*", cb=self._receive)
        if not headers:
            self._tap.enter_context(tapped(self._client, self._subscription, self._take))
        config = api.ConsumerConfig(
            name=self._name,
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=start,
            filter_subject=subject,
            ack_policy=api.AckPolicy.NONE,
            inactive_threshold=30,
            mem_storage=True,
            num_replicas=1,
        )
        await self._client.jetstream(timeout=3).add_consumer(self._stream, config)

    async def _receive(self, message: Msg) -> None:
        self._take(message)

    def _take(self, message: Msg) -> None:
        self._arrived.append(message)
        self._wake.set()

    async def _ask(self) -> None:
        self._pulls, self._owed = self._pulls + 1, BATCH
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{self._name}"
        await self._client.publish(subject, _REQUEST, reply=f"{self._inbox}.{self._pulls}")

    async def next(self) -> list[Delivery]:
        """What has arrived; empty when a pull ended with nothing."""
        if not self._owed:
            await self._ask()
        async with asyncio.timeout(_EXPIRY_SECONDS + 1.5):
            await self._wake.wait()
        self._wake.clear()
        arrived, self._arrived = self._arrived, []
        deliveries = self._numbered([message for message in arrived if message.reply])
        self._owed -= len(deliveries)
        for message in arrived:
            if not message.reply and message.subject.endswith(f".{self._pulls}"):
                self._owed = 0
                status = message.headers or {}
                why = status.get("Description", "no consumer")
                if (
                    status.get("Status") != "408"
                    and "Exceeds MaxBytes" not in why
                    and why != "Batch Completed"
                ):
                    raise TimeoutError(why)
        if not self._owed:
            await self._ask()  # The server works on the next batch while the caller works on this one.
        return deliveries

    def _numbered(self, messages: list[Msg]) -> list[Delivery]:
        """Sequences only rise, so the two ends of an unbroken run tell those of all its messages."""
        if not messages:
            return []
        (first, _), (last, delivered) = _sequences(messages[0]), _sequences(messages[-1])
        self._delivered += len(messages)
        if delivered != self._delivered:
            raise TimeoutError("a delivery went missing")
        if last - first == len(messages) - 1:
            return list(enumerate(messages, first))
        return [(_sequences(message)[0], message) for message in messages]

    async def close(self) -> None:
        self._tap.close()
        with suppress(*AWAY, AttributeError):
            await self._subscription.unsubscribe()
            await self._client.publish(
                f"$JS.API.CONSUMER.DELETE.{self._stream}.{self._name}", reply=self._inbox
            )


async def pull(
    client: Client,
    stream: str,
    start: int,
    subject: str | None = None,
    patience: float | None = PATIENCE_SECONDS,
    headers: bool = True,
) -> AsyncGenerator[list[Delivery], None]:
    """Messages from `start` on, with their sequences, without end. An idle stream yields empty batches.

    Purged messages are passed over silently, so callers check the sequences. With `patience=None` an
    outage is waited out, however long. With `headers=False` messages come faster, without their headers.
    """
    clock = asyncio.get_running_loop().time
    failing_since = None
    while True:
        consumer = _Consumer(client, stream)
        try:
            await consumer.open(start, subject, headers)
            while True:
                deliveries = await consumer.next()
                failing_since = None
                if deliveries:
                    start = deliveries[-1][0] + 1
                yield deliveries
        except AWAY as error:
            if isinstance(error, NotFoundError) and patience is not None:
                raise
            failing_since = failing_since or clock()
            if client.is_closed or (patience is not None and clock() - failing_since > patience):
                raise Unreachable(f"NATS stopped delivering {stream}: {error or 'no answer'}") from error
            await asyncio.sleep(0.2)
        finally:
            await consumer.close()
