"""Turns at a role, such as the log's writer.

The guard on each append is what keeps the chain whole; the lease only stops two writers from taking
turns within one job. It needs no clock and no renewal: a KV entry names the holder, and the holder answers
pings. One that was killed has no subscription, so it is replaced at once; a frozen one after a silence.

A full store takes no entry, and making room needs a turn too. The successor then stands in: it answers
pings in the name that the entry has, and enters its own as soon as there is room.
"""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

import nats.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.errors import APIError, BucketNotFoundError, KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from ..jetstream.connection import TRANSIENT_ERRORS
from ..jetstream.streams import open_key_value
from ..runtime.storage import LogFull, as_full
from ..runtime.tasks import stop
from .stream import StreamLog

SILENCE_SECONDS = 8
_POLL_SECONDS = 0.25
# In a NATS cluster, a holder that has just connected can be unknown to the other nodes for a moment.
_ROUTING_SECONDS = 2


def bucket_name(cluster: str) -> str:
    return f"schedlog_leases_{cluster}"


async def open_bucket(log: StreamLog) -> KeyValue:
    return await open_key_value(log.js, bucket_name(log.cluster), replicas_of=log.stream)


class Lease:
    """`purpose` tells a contender what the holder is doing, such as `import` or `bridge`."""

    def __init__(self, log: StreamLog, role: str, purpose: str) -> None:
        self._log, self._role, self._purpose = log, role, purpose
        self._id = uuid4().hex
        self._nobody = f"nobody.{role}"
        self._bucket: KeyValue | None = None
        self._borrowed: dict[str, Subscription] = {}  # The names that it answers to while it stands in.
        self._entering: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> "Lease":
        with suppress(LogFull):
            self._bucket = await self._log.retry(lambda: open_bucket(self._log))
        self._answering = await self._log.client.subscribe(self._subject(self._id), cb=self._answer)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stand_down()
        with suppress(*TRANSIENT_ERRORS):
            await self._answering.unsubscribe()

    async def acquire(self, on_busy: Callable[[str], None] = lambda purpose: None) -> None:
        """Waits for the turn. `on_busy` hears the holder's purpose at each try, and may raise to give up."""
        clock = asyncio.get_running_loop().time
        heard, watched = clock(), None
        while True:
            holder, revision = await self._holder()
            if self._is_own(holder):
                return
            await self._stand_down()
            if holder != watched:
                heard, watched = clock(), holder
            try:
                answer = await self._log.client.request(self._subject(holder), timeout=1)
            except nats.errors.NoRespondersError:
                if len(self._log.client.servers) == 1 or clock() - heard > _ROUTING_SECONDS:
                    await self._succeed(holder, revision)
                else:
                    await asyncio.sleep(_POLL_SECONDS)
            except TimeoutError:
                if clock() - heard > SILENCE_SECONDS:
                    await self._succeed(holder, revision)
            else:
                heard = clock()
                on_busy(answer.data.decode())
                await asyncio.sleep(_POLL_SECONDS)

    async def lost(self) -> None:
        """Returns once another has taken the turn."""
        while True:
            await asyncio.sleep(1)
            with suppress(*TRANSIENT_ERRORS):
                if not self._is_own((await self._holder())[0]):
                    return

    def _is_own(self, holder: str) -> bool:
        return holder == self._id or (bool(self._entering) and holder in self._borrowed)

    async def _holder(self) -> tuple[str, int]:
        try:
            self._bucket = self._bucket or await self._log.js.key_value(bucket_name(self._log.cluster))
            entry = await self._bucket.get(self._role)
        except BucketNotFoundError:
            return self._nobody, 0
        except KeyNotFoundError as absent:
            return self._nobody, absent.entry.revision if absent.entry else 0
        return (entry.value or b"").decode() or self._nobody, entry.revision or 0

    async def _succeed(self, holder: str, revision: int) -> None:
        try:
            await self._claim(revision)
        except LogFull:
            await self._stand_in(holder)

    async def _claim(self, revision: int) -> None:
        self._bucket = self._bucket or await open_bucket(self._log)
        try:
            await self._bucket.update(self._role, self._id.encode(), last=revision)
        except KeyWrongLastSequenceError:
            pass
        except APIError as error:
            raise as_full(error) or error from None

    async def _stand_in(self, holder: str) -> None:
        """Each rival listens before it asks, so of two that try at once, at least one hears the other."""
        client = self._log.client
        for name in {holder, self._nobody}:
            self._borrowed[name] = await client.subscribe(self._subject(name), cb=self._answer)
        try:
            await client.request(self._subject(self._nobody), self._id.encode(), timeout=1)
        except TimeoutError:
            self._entering = [asyncio.create_task(self._enter())]
        else:
            await self._stand_down()
            await asyncio.sleep(random.uniform(0, _POLL_SECONDS))

    async def _enter(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS * 4)
            with suppress(LogFull, *TRANSIENT_ERRORS):
                holder, revision = await self._holder()
                if holder not in self._borrowed:
                    return await self._return_names()
                await self._claim(revision)

    async def _stand_down(self) -> None:
        await stop(*self._entering)
        self._entering = []
        await self._return_names()

    async def _return_names(self) -> None:
        while self._borrowed:
            with suppress(*TRANSIENT_ERRORS):
                await self._borrowed.popitem()[1].unsubscribe()

    async def _answer(self, message: Msg) -> None:
        if message.data != self._id.encode():
            await self._log.client.publish(message.reply, self._purpose.encode())

    def _subject(self, holder: str) -> str:
        return f"schedlog.{self._log.cluster}.lease.{holder}"
