"""Requests to a schedlog server. Its failures become the exceptions that a local answer raises."""

import json
import math
import os
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from yarl import URL

from ...events.errors import BadInput, BrokenChain, NotFound, SchedlogError
from ..errors import ListAgain, ProjectionFailed, Refused, Unreachable
from ..jetstream.connection import PATIENCE_SECONDS
from ..jetstream.target import Login
from ..runtime.backoff import Backoff
from ..runtime.progress import Reporter
from ..runtime.storage import LogFull
from .address import authorization, proxy_for, read_authority, require_private, server_url, trusting

CONNECT_SECONDS = 10.0
# An answer may take a replay and then a query of ten minutes. A stream has a keep-alive every 10 seconds.
ANSWER_SECONDS, STREAM_SECONDS = 1800.0, 60.0
LONGEST_URL = 60_000  # The server reads 64 KiB ahead of a body, and a token takes some.
_LONGEST_LINE = 2**21
_JSON, _EVENTS = "application/json", "text/event-stream"
_KINDS = {
    each.__name__: each for each in (BadInput, NotFound, ListAgain, ProjectionFailed, Unreachable, LogFull)
}
_WARNINGS = re.compile(r'299 - ("(?:[^"\\]|\\.)*")').findall  # A proxy may join the headers.
_UNKNOWN_PARAMETER = re.compile(r"the parameter ('\w+') has no effect").match

Parameters = Mapping[str, object]


class Away(Unreachable):
    """An outage that may pass."""


class _Problem(msgspec.Struct):
    error: str


class Session:
    def __init__(
        self, http: aiohttp.ClientSession, url: URL, login: Login | None, reporter: Reporter, patient: bool
    ) -> None:
        self._http, self.url, self._login, self._reporter, self._patient = http, url, login, reporter, patient
        self._proxy = proxy_for(url)
        self._token, self._expires = "", -math.inf
        self._reached = False  # A server that has never answered is not waited for.

    async def get(self, path: str, parameters: Parameters | None = None, warn: bool = True) -> bytes:
        """The JSON at a path below /api/v1."""
        backoff, deadline = Backoff(0.1, 2), math.inf
        while True:
            try:
                async with self._request(path, parameters or {}, _JSON) as response:
                    body = await response.read()
                self._tell(_WARNINGS(",".join(response.headers.getall("Warning", ()))), warn)
                return body
            except Away:
                deadline = min(deadline, time.monotonic() + PATIENCE_SECONDS)
                if not (self._patient and self._reached) or time.monotonic() > deadline:
                    raise
            await backoff.pause()

    async def events(
        self, path: str, view: str | None, after: str | None, follow: bool
    ) -> AsyncGenerator[tuple[str, bytes], None]:
        """Each change's cursor and JSON. If it is to `follow`, a stream that breaks is resumed where it was."""
        backoff, opened, told = Backoff(0.1, 5), False, False
        while True:
            try:
                asked = {"view": view, "after": after, "follow": None if follow else "false"}
                async with self._request(path, asked, _EVENTS) as response:
                    opened, told = True, False
                    async for event in self._events(response):
                        name, data = event.get("event", b"").decode(), event.get("data")
                        if name == "end":
                            return
                        if name:
                            kind = event.get(": error", b"").decode()
                            raise self._error(410 if name == "list-again" else 503, kind, data or b"")
                        backoff.reset()
                        after = event["id"].decode() if "id" in event else after
                        if data and after:
                            yield after, data
                raise Away(f"{self.url} broke off its answer")
            except Unreachable as error:
                if not (follow and (opened or (self._patient and self._reached))):
                    raise
                if not (told or self._patient):
                    self._reporter.warn(f"{error}. Trying again")
                told = True
            await backoff.pause()

    async def _events(self, response: aiohttp.ClientResponse) -> AsyncIterator[dict[str, bytes]]:
        event: dict[str, bytes] = {}
        async for line in response.content:
            if not line.endswith(b"\n"):
                return
            if line.startswith(b": warning: "):
                self._tell([line.removeprefix(b": warning: ").decode()])
            elif field := re.match(rb"(id|data|event|: error): ?", line):
                event[field[1].decode()] = line[field.end() :].rstrip(b"\r\n")
            elif not line.strip():
                yield event
                event = {}

    def _tell(self, quoted: Iterable[str], warn: bool = True) -> None:
        for message in map(json.loads, quoted):
            if unknown := _UNKNOWN_PARAMETER(message):  # The answer would be to another question.
                raise BadInput(f"{self.url} does not know the parameter {unknown[1]}: upgrade the server")
            if warn:
                self._reporter.warn(message)

    @asynccontextmanager
    async def _request(
        self, path: str, parameters: Parameters, media_type: str
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        given = {name: value for name, value in parameters.items() if value is not None}
        query = urlencode(given, doseq=True, errors="replace")
        url = f"{str(self.url).rstrip('/')}/api/v1/{quote(path, errors='replace')}?{query}"
        if len(url) > LONGEST_URL:
            raise BadInput(f"the question is too long for a server: its URL is over {LONGEST_URL:,} bytes")
        headers = {"Accept": media_type} | await self._authorization()
        seconds = STREAM_SECONDS if media_type == _EVENTS and "follow" not in given else ANSWER_SECONDS
        with self._own_errors():
            async with self._http.get(
                URL(url, encoded=True),
                headers=headers,
                proxy=self._proxy,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=seconds),
            ) as response:
                if response.status != 200 or response.content_type != media_type:
                    raise await self._failure(response)
                self._reached = True
                yield response

    async def _authorization(self) -> dict[str, str]:
        if self._login is None:
            return {}
        if time.time() >= self._expires:
            self._token, self._expires = await self._login()
        return {"Authorization": authorization(self._token)}

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        """Some of aiohttp's errors hold the request with its token, so none is quoted whole or chained."""
        try:
            yield
        except aiohttp.ClientConnectorCertificateError as error:
            cause = str(getattr(error.certificate_error, "verify_message", "it is not valid")).rstrip(".")
            raise BadInput(
                f"the certificate of {self.url} is refused: {cause}. If a private authority signed it, "
                "name that with --server-ca (`server_ca=` in Python)"
            ) from None
        except aiohttp.ClientSSLError:
            raise Away(f"cannot reach {self.url}: it does not speak TLS") from None
        except aiohttp.ClientHttpProxyError as error:
            raise Away(f"cannot reach {self.url}: the proxy answered {error.status}") from None
        except aiohttp.ClientConnectorError as error:
            through = " through the proxy" * bool(self._proxy)
            cause = (
                os.strerror(error.errno)
                if error.errno and error.errno > 0
                else error.strerror or "no connection"
            )
            raise Away(f"cannot reach {self.url}{through}: {cause}") from None
        except TimeoutError:
            raise Away(f"{self.url} does not answer") from None
        except aiohttp.ClientError:
            advice = "" if self._reached or self.url.scheme == "https" else ". If it speaks TLS, use https://"
            raise Away(f"{self.url} broke off its answer{advice}") from None

    async def _failure(self, response: aiohttp.ClientResponse) -> SchedlogError:
        status, login = response.status, "A login proxy must let a request with a bearer token through"
        if 300 <= status < 400:
            place = re.sub(r"[?#].*|(?<=//)[^/]*@", "", response.headers.get("Location", "nowhere"))[:200]
            return BadInput(
                f"{self.url} redirects to {self._hidden(place)}, and a redirect is not followed. "
                f"{login}; otherwise, correct the URL"
            )
        if response.content_type == _JSON and status >= 400:
            with suppress(ValueError):
                return self._error(status, response.headers.get("Schedlog-Error", ""), await response.read())
        if status >= 500 or status == 429:
            return Away(f"{self.url} is not available: something in front of it answered {status}")
        if status in (414, 431):
            return BadInput(f"the question or the token is too long for the proxy in front of {self.url}")
        form = "a web page" if response.content_type == "text/html" else "something else"
        return BadInput(
            f"{self.url} answered with {form} ({status}), not with schedlog's API. "
            f"{login}; otherwise, correct the URL"
        )

    def _error(self, status: int, kind: str, body: bytes) -> SchedlogError:
        message = self._hidden(msgspec.json.decode(body, type=_Problem).error)
        name, _, seq = kind.partition(" ")
        if status == 401:
            self._expires = -math.inf
            if self._login:
                return BadInput(f"{self.url} does not accept the token: it is wrong, or has expired")
            return BadInput(f"{self.url} needs a token: set SCHEDLOG_TOKEN (`token=` in Python)")
        if name == BrokenChain.__name__ and seq.isdecimal():
            broken = BrokenChain(int(seq), "")
            broken.args = (message,)
            return broken
        if name in _KINDS:
            return _KINDS[name](message)
        if status == 404 and message == "Not Found":
            return BadInput(f"{self.url} has no such route: check the URL's path, or upgrade the server")
        by_status = {403: Refused, 404: NotFound, 410: ListAgain, 500: Unreachable}
        return by_status.get(status, BadInput if status < 500 else Away)(message)

    def _hidden(self, text: str) -> str:
        """A proxy may quote the request. A short token is no secret, and would match ordinary words."""
        token = self._token.strip()
        return text.replace(token, "<token>") if len(token) >= 8 else text


@asynccontextmanager
async def open_session(
    server: str, login: Login | None, authority: Path | bytes | None, reporter: Reporter, patient: bool
) -> AsyncIterator[Session]:
    url = server_url(server)
    if login:
        require_private(url)
    if authority and url.scheme != "https":
        reporter.warn("the server's authority has no effect without https://")
    pem = None if authority is None else read_authority(authority)
    connector = aiohttp.TCPConnector(ssl=trusting(pem) if url.scheme == "https" else True, limit=0)
    async with aiohttp.ClientSession(connector=connector, read_bufsize=_LONGEST_LINE // 2) as http:
        yield Session(http, url, login, reporter, patient)
