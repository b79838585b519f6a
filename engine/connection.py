"""The connection to NATS, embedded or not."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import TypeVar

import nats.errors
from nats.aio.client import Client
from nats.js.errors import APIError
from platformdirs import user_data_path

from ..events.errors import BadInput, Unreachable
from .embedded import embedded_server
from .target import Target

CONNECT_SECONDS = 5
# How long a command waits for a server that went away in the middle of its work.
PATIENCE_SECONDS = 20.0
# What a request raises while the server, or a stream's leader, is away.
AWAY = (nats.errors.Error, TimeoutError, OSError)

T = TypeVar("T")


async def patiently(client: Client, request: Callable[[], Awaitable[T]], patience: float | None) -> T:
    """Repeats a request while NATS is away: for `patience` seconds, or for ever when that is None."""
    clock = asyncio.get_running_loop().time
    began = clock()
    while True:
        try:
            return await request()
        except AWAY as error:
            answered = isinstance(error, APIError) and error.code in (400, 404)
            if answered or client.is_closed or (patience is not None and clock() - began > patience):
                raise
        await asyncio.sleep(0.2)


def without_secrets(urls: str) -> str:
    return re.sub(r"(^|,|://)(?!\w+://)[^,]*@", r"\1", urls)


@asynccontextmanager
async def connect(target: Target) -> AsyncIterator[Client]:
    """A connection that reconnects for ever. NATS errors that escape the block become schedlog's own."""
    with ExitStack() as stack:
        urls, token = target.nats, None
        if not urls:
            address = stack.enter_context(embedded_server(target.data_dir or user_data_path("schedlog")))
            urls, token = address.url, address.token
        client = await _open(urls, token)
        try:
            yield client
        except APIError as error:
            refusal = Unreachable if error.code == 503 else BadInput
            cause = error.description or "JetStream does not answer; is it enabled?"
            raise refusal(f"NATS at {without_secrets(urls)}: {cause}") from error
        except nats.errors.Error as error:
            raise Unreachable(f"NATS at {without_secrets(urls)} does not answer: {error}") from error
        finally:
            with suppress(*AWAY):
                await asyncio.wait_for(client.close(), 1)


async def _open(urls: str, token: str | None) -> Client:
    client = Client()
    servers = [url if "://" in url else f"nats://{url}" for url in map(str.strip, urls.split(","))]
    failures: list[Exception] = []
    refused = asyncio.Event()

    async def on_error(error: Exception) -> None:
        if not refused.is_set():
            failures.append(error)
        if len(failures) > 2 * len(servers):
            refused.set()

    opening = asyncio.create_task(
        client.connect(
            servers,
            token=token,
            name="schedlog",
            error_cb=on_error,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]
            ping_interval=10,
            # With a buffer, a publish that timed out while disconnected could still be stored later.
            pending_size=0,
        )
    )
    giving_up = asyncio.create_task(refused.wait())
    try:
        await asyncio.wait([opening, giving_up], timeout=CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        refused.set()
        opening.cancel()
    if not opening.done():
        cause = str(failures[-1]) if failures else ""
        raise Unreachable(f"cannot reach NATS at {without_secrets(urls)}: {cause or 'no answer'}")
    if opening.exception():
        raise BadInput(f"{without_secrets(urls)} is no NATS address: use nats://HOST:PORT")
    return client
