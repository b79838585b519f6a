"""A cluster's log on JetStream: its names, its creation and reading it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from ...events.decode import decode
from ...events.errors import BadInput, BrokenChain, suggest
from ...projections.coverage import Coverage
from ..connection import PATIENCE_SECONDS, patiently
from ..reporter import QUIET
from .base import Log
from .pull import pull

_PREFIX = "SCHEDLOG_LOG_"


async def clusters(client: Client) -> list[str]:
    names: list[str] = []
    while page := await client.jetstream().streams_info(offset=len(names)):
        names += [info.config.name or "" for info in page]
        if len(page) < 256:
            break
    return sorted(name.removeprefix(_PREFIX) for name in names if name.startswith(_PREFIX))


def has_atomic_batches(client: Client) -> bool:
    version = client.connected_server_version
    return (version.major, version.minor) >= (2, 12)


class StreamLog(Log):
    def __init__(self, client: Client, cluster: str) -> None:
        self.client, self.cluster = client, cluster
        self.js = client.jetstream()
        self.stream = _PREFIX + cluster
        self.event_subject = f"schedlog.{cluster}.log.event"
        self.coverage_subject = f"schedlog.{cluster}.log.coverage"

    @classmethod
    async def open(cls, client: Client, cluster: str) -> "StreamLog":
        log = cls(client, cluster)
        try:
            await log.info()
        except NotFoundError:
            advice = (
                suggest(cluster, await clusters(client))
                or " Start with `schedlog demo`, `import` or `bridge`."
            )
            raise BadInput(f"there is no log of a cluster named {cluster}.{advice}") from None
        return log

    @classmethod
    async def await_open(cls, client: Client, cluster: str) -> "StreamLog":
        """For a service that may start ahead of the bridge."""
        told = False
        while True:
            try:
                return await patiently(client, partial(cls.open, client, cluster), PATIENCE_SECONDS)
            except BadInput as absent:
                if not told:
                    QUIET.warn(f"waiting, as {absent}")
                told = True
                await asyncio.sleep(0.25)

    @classmethod
    async def create(cls, client: Client, cluster: str, replicas: int = 1) -> "StreamLog":
        """Opens the log, making it if need be. A stream that an operator made keeps its settings."""
        log = cls(client, cluster)
        atomic = has_atomic_batches(client)
        try:
            # Replicas do not answer while they elect a leader.
            config = (await patiently(client, log.info, PATIENCE_SECONDS if replicas > 1 else 0)).config
        except NotFoundError:
            if replicas > 1 and not atomic:
                raise BadInput(
                    "replicas need nats-server 2.12 or later: older ones can fork the log"
                ) from None
            await log.js.add_stream(
                name=log.stream,
                subjects=[f"schedlog.{cluster}.log.>"],
                discard=api.DiscardPolicy.NEW,
                deny_delete=True,
                num_replicas=replicas,
                allow_atomic=atomic or None,
            )
            return log
        if atomic and not config.allow_atomic:
            with suppress(APIError):  # Without batches the log is slower, but as safe.
                await log.js.update_stream(replace(config, allow_atomic=True))
        return log

    async def info(self) -> api.StreamInfo:
        return await self.js.stream_info(self.stream)

    async def last_seq(self) -> int:
        return (await self.info()).state.last_seq

    async def size(self) -> int:
        return (await self.info()).state.bytes

    async def message(self, seq: int) -> bytes:
        try:
            return (await self.js.get_msg(self.stream, seq)).data or b""
        except NotFoundError:
            raise _removed(seq) from None

    def read(self, start: int, end: int) -> AsyncGenerator[list[bytes], None]:
        return self._read(start, end)

    def follow(self, start: int) -> AsyncGenerator[list[bytes], None]:
        """Every message from `start` on, as it comes, through any outage of NATS."""
        return self._read(start, None)

    async def _read(self, start: int, end: int | None) -> AsyncGenerator[list[bytes], None]:
        if end is not None and start > end:
            return
        patience = None if end is None else PATIENCE_SECONDS
        async with aclosing(pull(self.client, self.stream, start, patience=patience)) as batches:
            async for batch in batches:
                if not batch:
                    if end is not None:
                        await self.message(start)
                    continue
                batch = batch if end is None else batch[: end - start + 1]
                if batch[-1][0] != start + len(batch) - 1:
                    raise _removed(next(want for want, (seq, _) in enumerate(batch, start) if seq != want))
                yield [message.data for _, message in batch]
                start += len(batch)
                if end is not None and start > end:
                    return

    async def coverage(self) -> Coverage:
        coverage = Coverage()
        try:
            last = (await self.js.get_last_msg(self.stream, self.coverage_subject)).seq or 0
        except NotFoundError:
            return coverage
        async with aclosing(pull(self.client, self.stream, 1, self.coverage_subject)) as batches:
            async for batch in batches:
                for seq, message in batch:
                    if record := decode(message.data, seq):
                        coverage.apply(record)
                if not batch:
                    await self.message(last)
                elif batch[-1][0] >= last:
                    break
        return coverage


def _removed(seq: int) -> BrokenChain:
    return BrokenChain(seq, "it was removed from the stream")
