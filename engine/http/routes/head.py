"""How far a log reaches, as server-sent events. It needs no projector."""

from time import monotonic

import msgspec
from litestar import get
from litestar.openapi import ResponseSpec
from litestar.types import ASGIApp, Receive, Scope, Send

from ....events.errors import SchedlogError
from ...jetstream.connection import TRANSIENT_ERRORS
from ...queries.status import Head
from .changes import HEADERS, KEEP_ALIVE_SECONDS, MOST_SUBSCRIBERS
from .common import Opened, TheSite, problems

_EVENTS = ResponseSpec(
    Head, media_type="text/event-stream", description="The last record.", generate_examples=False
)


@get("/head", responses={200: _EVENTS} | problems())
async def follow_head(site: TheSite, opened: Opened) -> ASGIApp:
    """The log's last record: at once, whenever there is a later one, and every 10 seconds."""

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        with site.subscriber(MOST_SUBSCRIBERS):
            await send({"type": "http.response.start", "status": 200, "headers": HEADERS})
            told, told_at = -1, 0.0
            try:
                async for head in opened.heads.follow():
                    if head.seq != told or monotonic() - told_at > KEEP_ALIVE_SECONDS:
                        body = b"data: %b\n\n" % msgspec.json.encode(head)
                        await send({"type": "http.response.body", "body": body, "more_body": True})
                        told, told_at = head.seq, monotonic()
            except (
                SchedlogError,
                *TRANSIENT_ERRORS,
            ):  # The client connects again, and is then told the cause.
                await send({"type": "http.response.body", "body": b"", "more_body": False})

    return respond


ROUTES = [follow_head]
