"""The socket, and uvicorn on it."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Any

import uvicorn
from litestar.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from ...events.errors import BadInput
from ..runtime.address import format_address, parse_listen
from ..runtime.tasks import stop
from .access import SECURITY_HEADERS

STALL_SECONDS = 5.0
_STALL_BYTES = 64 * 1024

logger = logging.getLogger("schedlog")


def bind(listen: str, guarded: bool) -> tuple[socket.socket, str | None]:
    """The listening socket, and its host's name if that is a loopback address."""
    host, port = parse_listen(listen)
    both = not host and socket.has_dualstack_ipv6()
    try:
        found = socket.getaddrinfo(host or ("::" if both else "0.0.0.0"), port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda candidate: candidate[0])
        local = ip_address(address[0]).is_loopback
        if not (local or guarded):
            raise BadInput(
                f"other machines can reach {listen}, so it needs a token: set SCHEDLOG_TOKEN, or give --auth kubernetes"
            )
        listener = socket.create_server(address, family=family, dualstack_ipv6=both)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot listen on {listen}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, host.lower() if local else None


class _Connection(H11Protocol):
    """Drops a client that has all but stopped reading. Closing would wait for it to read the rest."""

    _check: asyncio.TimerHandle | None = None

    def pause_writing(self) -> None:
        super().pause_writing()
        self._expect_progress(float("inf"))

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._check:
            self._check.cancel()

    def _expect_progress(self, before: float) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent > before - _STALL_BYTES:
            logger.info("disconnected a slow client")
            self.transport.abort()
        elif unsent:
            self._check = self.loop.call_later(STALL_SECONDS, self._expect_progress, unsent)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def startup(self, sockets: Any = None) -> None:
        await super().startup(sockets)
        scheme, address = (
            "https" if self.config.ssl else "http",
            format_address(*sockets[0].getsockname()[:2]),
        )
        logger.info("serving HTTP", extra={"url": f"{scheme}://{address}"})


async def answer_on(listener: socket.socket, app: ASGIApp, tls: ssl.SSLContext | None) -> None:
    """Serves until cancelled, and then cuts every connection: event streams never end by themselves."""
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        headers=SECURITY_HEADERS,
    )
    config.load()
    config.ssl = tls
    server = _Server(config)
    try:
        await server.serve([listener])
    finally:
        for accepting in server.servers if server.started else ():
            accepting.close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await asyncio.sleep(0)  # Lets the connections learn that they are lost.
        await stop(*server.server_state.tasks)
