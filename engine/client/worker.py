"""One worker of a durable subscription. It holds one change at a time."""

import asyncio
from contextlib import suppress
from functools import partial

from nats.aio.msg import Msg

from ...events.errors import SchedlogError
from ..feed.entries import FeedChange, FeedEntry
from ..feed.reading import cursor_in
from ..jetstream.connection import TRANSIENT_ERRORS
from ..questions.outages import ask
from ..runtime.tasks import stop
from .durable import Durable


class Worker:
    def __init__(self, durable: Durable) -> None:
        self._durable, self._feed, self._log = durable, durable.feed, durable.feed.log
        self._held: Msg | None = None

    async def __aenter__(self) -> "Worker":
        bind = partial(self._log.js.pull_subscribe_bind, self._durable.name, self._feed.lane.stream)
        self._subscription = await ask(self._log, bind)
        self._keeping = asyncio.create_task(self._keep_held())
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        await stop(self._keeping)
        with suppress(*TRANSIENT_ERRORS, SchedlogError):
            await self._subscription.unsubscribe()
            await self._settle(handled=error is None)
            if error is None:
                await self._durable.check(idle=True)

    def __aiter__(self) -> "Worker":
        return self

    async def __anext__(self) -> FeedChange:
        while True:
            await self._settle(handled=True)
            try:
                change = await ask(self._log, self._take, patience=None)
            except BaseException:
                await self._settle(handled=False)
                raise
            if change:
                return change

    async def _take(self) -> FeedChange | None:
        """The next change; None when nothing came, or nothing that the program is to see."""
        if self._held is None:
            with suppress(*TRANSIENT_ERRORS):
                [self._held] = await self._subscription.fetch(1, timeout=1)
        await self._durable.check(idle=self._held is None)
        if self._held is None:
            if failure := await self._feed.failure():
                raise failure
            return None
        cursor, subject = cursor_in(self._held.data), self._held.subject
        self._durable.check_generation(cursor)
        if cursor <= self._durable.state.after or subject == self._feed.lane.start_subject:
            return None
        return FeedEntry(cursor, subject.rpartition(".")[2], self._held.data).decode()

    async def _settle(self, handled: bool) -> None:
        """Acknowledges the held change, or hands it back. If the answer is lost, NATS delivers the change again."""
        held, self._held = self._held, None
        if held is not None:
            with suppress(*TRANSIENT_ERRORS):
                await (held.ack_sync() if handled else held.nak())

    async def _keep_held(self) -> None:
        """Tells NATS that slow work is still going on."""
        while True:
            await asyncio.sleep(self._durable.state.redeliver_after / 3)
            if self._held is not None:
                with suppress(*TRANSIENT_ERRORS):
                    await self._held.in_progress()
