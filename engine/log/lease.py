"""Turns at a role, such as the log's writer.

The guard on each append is what keeps the chain whole; the lease only stops two writers from taking
turns within one job. It needs no clock and no renewal: a KV entry names the holder, and the holder answers
pings. One that was killed has no subscription, so it is replaced at once; a frozen one after a silence.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

import nats.errors
from nats.aio.msg import Msg
from nats.js.errors import BucketNotFoundError, KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from ..connection import AWAY, PATIENCE_SECONDS, patiently
from .stream import StreamLog

SILENCE_SECONDS = 8
_POLL_SECONDS = 0.25
# In a NATS cluster, a holder that has just connected can be unknown to the other nodes for a moment.
_ROUTING_SECONDS = 2


def bucket_name(cluster: str) -> str:
    return f"schedlog_leases_{cluster}"


async def open_bucket(log: StreamLog) -> KeyValue:
    try:
        return await log.js.key_value(bucket_name(log.cluster))
    except BucketNotFoundError:
        replicas = (await log.info()).config.num_replicas
        return await log.js.create_key_value(bucket=bucket_name(log.cluster), replicas=replicas)


class Lease:
    """`purpose` tells a contender what the holder is doing, such as `import` or `bridge`."""

    def __init__(self, log: StreamLog, role: str, purpose: str) -> None:
        self._log, self._role, self._purpose = log, role, purpose
        self._id = uuid4().hex

    async def __aenter__(self) -> "Lease":
        self._bucket = await patiently(self._log.client, lambda: open_bucket(self._log), PATIENCE_SECONDS)
        self._answering = await self._log.client.subscribe(self._subject(self._id), cb=self._answer)
        await self._log.client.flush()
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(*AWAY):
            await self._answering.unsubscribe()

    async def acquire(self, on_busy: Callable[[str], None] = lambda purpose: None) -> None:
        """Waits for the turn. `on_busy` hears the holder's purpose at each try, and may raise to give up."""
        clock = asyncio.get_running_loop().time
        heard, watched = clock(), None
        while True:
            holder, revision = await self._holder()
            if holder == self._id:
                return
            if holder != watched:
                heard, watched = clock(), holder
            try:
                answer = await self._log.client.request(self._subject(holder), timeout=1)
            except nats.errors.NoRespondersError:
                if len(self._log.client.servers) == 1 or clock() - heard > _ROUTING_SECONDS:
                    await self._claim(revision)
                else:
                    await asyncio.sleep(_POLL_SECONDS)
            except TimeoutError:
                if clock() - heard > SILENCE_SECONDS:
                    await self._claim(revision)
            else:
                heard = clock()
                on_busy(answer.data.decode())
                await asyncio.sleep(_POLL_SECONDS)

    async def lost(self) -> None:
        """Returns once another has taken the turn."""
        while True:
            await asyncio.sleep(1)
            with suppress(*AWAY):
                if (await self._holder())[0] != self._id:
                    return

    async def _holder(self) -> tuple[str, int]:
        try:
            entry = await self._bucket.get(self._role)
        except KeyNotFoundError as absent:
            return "nobody", absent.entry.revision if absent.entry else 0
        return (entry.value or b"nobody").decode(), entry.revision or 0

    async def _claim(self, revision: int) -> None:
        with suppress(KeyWrongLastSequenceError):
            await self._bucket.update(self._role, self._id.encode(), last=revision)

    async def _answer(self, message: Msg) -> None:
        await self._log.client.publish(message.reply, self._purpose.encode())

    def _subject(self, holder: str) -> str:
        return f"schedlog.{self._log.cluster}.lease.{holder}"
