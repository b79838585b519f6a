"""The change feed as server-sent events."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from time import monotonic
from typing import Annotated

from litestar import get
from litestar.openapi import ResponseSpec
from litestar.params import HeaderParameter, QueryParameter
from litestar.types import ASGIApp, Receive, Scope, Send

from ...errors import ListAgain
from ...feed.cursor import OLDEST
from ...feed.entries import FeedChange
from ...feed.lane import FeedLane
from ...feed.reading import derive
from ...feed.watching import changes
from ..errors import explain, problem
from ..fanout import Batch
from ..site import ServedCluster
from ..warnings import warn
from .common import Opened, TheSite, problems
from .relaying import Collector, kind_of

KEEP_ALIVE_SECONDS = 10.0
MOST_SUBSCRIBERS = 1000
MOST_FILE_SUBSCRIBERS = 100  # Each of these may replay the file.
HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
_EVENTS = ResponseSpec(
    FeedChange, media_type="text/event-stream", description="An event per change.", generate_examples=False
)


@get("/changes", responses={200: _EVENTS} | problems(410))
async def follow_changes(
    site: TheSite,
    opened: Opened,
    view: Annotated[str | None, QueryParameter(description="All built-in views if not given.")] = None,
    after: Annotated[str | None, QueryParameter(description="A cursor, or 0 for the oldest change.")] = None,
    last_event_id: Annotated[str | None, HeaderParameter(name="Last-Event-ID")] = None,
    follow: Annotated[bool, QueryParameter(description="If false, what there is and then `end`.")] = True,
) -> ASGIApp:
    """Changes after a cursor, or from now on. Each event's id is its cursor."""
    lane = opened.lane(view or None)
    known = last_event_id or after
    if after and after != known:
        warn("after has no effect beside the Last-Event-ID header")
    start = known or (await _end(opened, lane) if follow else OLDEST)
    fanout = opened.fanout(lane) if follow else None
    if fanout and not (await fanout.feed.span())[1]:
        warn(f"no projector has published this yet: start `schedlog project --cluster {opened.log.cluster}`")
    late = Collector()

    def changes_from_start() -> AsyncGenerator[list[Batch], None]:
        if not follow:
            return _kept(opened, view or None, start, late)
        return fanout.follow(start) if fanout else _derived(opened, lane, start)

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        with site.subscriber(MOST_SUBSCRIBERS if fanout else MOST_FILE_SUBSCRIBERS):
            async with aclosing(changes_from_start()) as source:
                first = await anext(
                    source
                )  # A cursor that is refused raises here, before the status is sent.
                await send({"type": "http.response.start", "status": 200, "headers": HEADERS})
                stream = _Stream(send, view or None, start, told=known)
                await stream.run(first, source, late.warnings)

    return respond


async def _end(cluster: ServedCluster, lane: FeedLane) -> str:
    if fanout := cluster.fanout(lane):
        return str((await fanout.feed.last())[1] or OLDEST)
    return str(await cluster.cursor(lane, await cluster.log.last_seq()))


async def _kept(
    cluster: ServedCluster, view: str | None, after: str, reporter: Collector
) -> AsyncGenerator[list[Batch], None]:
    """The changes that there are now, as `watch --no-follow` finds them. It may replay, so it gives way often."""
    async with aclosing(changes(cluster.log, cluster.catalog, view, after, False, reporter)) as entries:
        async for entry in entries:
            yield [Batch([entry])]
            await asyncio.sleep(0)
    yield []


async def _derived(cluster: ServedCluster, lane: FeedLane, after: str) -> AsyncGenerator[list[Batch], None]:
    """A file's changes. The stream then stays open, since a browser would only connect again."""
    if after != await _end(cluster, lane):
        async with aclosing(derive(cluster.log, lane.new_fold(cluster.catalog), after)) as batches:
            async for entries in batches:
                yield [Batch(entries)] if entries else []
    while True:
        yield []
        await asyncio.sleep(KEEP_ALIVE_SECONDS)


class _Stream:
    """`passed` is the subscriber's place in the feed, and `told` the latest place that it surely knows."""

    def __init__(self, send: Send, view: str | None, passed: str, told: str | None) -> None:
        self._send, self._view, self._passed, self._told = send, view, passed, told
        self._written_at = 0.0

    async def run(self, first: list[Batch], rest: AsyncGenerator[list[Batch], None], late: list[str]) -> None:
        """`late` has the warnings that came up by the time that `rest` ended."""
        try:
            await self._keep_alive()
            await self._deliver(first)
            async for batches in rest:
                await self._deliver(batches)
            comments = "".join(f": warning: {json.dumps(each)}\n" for each in late)
            await self._write(f"{comments}data: {{}}\nevent: end\n\n".encode(), more=False)
        except Exception as error:
            name = b"list-again" if isinstance(error, ListAgain) else b"failure"
            kind, data = kind_of(error).encode(), problem(explain(error)[1])
            await self._write(b": error: %b\nevent: %b\ndata: %b\n\n" % (kind, name, data), more=False)

    async def _deliver(self, batches: list[Batch]) -> None:
        if batches:
            self._passed = str(batches[-1].entries[-1].cursor)
        if events := b"".join(batch.events(self._view) for batch in batches):
            await self._write(events)
            if self._view in (None, batches[-1].entries[-1].view):
                self._told = self._passed
        elif monotonic() - self._written_at >= KEEP_ALIVE_SECONDS:
            await self._keep_alive()

    async def _keep_alive(self) -> None:
        """An id without data is no event, but a client resumes from it: so a quiet view's cursor stays fresh."""
        place = "" if self._told == self._passed else f"id: {self._passed}\n"
        self._told = self._passed
        await self._write(f": keep-alive\n{place}\n".encode())

    async def _write(self, body: bytes, more: bool = True) -> None:
        await self._send({"type": "http.response.body", "body": body, "more_body": more})
        self._written_at = monotonic()


ROUTES = [follow_changes]
