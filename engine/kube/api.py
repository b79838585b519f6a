"""Requests and watches on an API server, with credentials that are kept fresh."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from email.utils import parsedate_to_datetime
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from yarl import URL

from ...events.errors import BadInput
from ..runtime.backoff import retry_after
from .credentials import Credentials, load_credentials
from .kubeconfig import Access, Cluster, find_access

CONNECT_SECONDS = 10.0
# A little above the server's own limit of 60 s for a request that is no watch.
ANSWER_SECONDS = 70.0
LONGEST_RETRY_AFTER = 60.0
RELOAD_PAUSE_SECONDS = 5.0
# OpenSSL's "not yet valid" and "has expired", which a wrong clock causes too.
_CERTIFICATE_DATE_ERRORS = (9, 10)

log = logging.getLogger("schedlog")


class KubeError(Exception):
    """`status` is 0 when there was no HTTP answer, and `silent` says that a read timed out."""

    def __init__(self, status: int, message: str, retry_after: float = 0.0, silent: bool = False) -> None:
        self.status = status
        self.message = " ".join("".join(c if c.isprintable() else " " for c in message[:500]).split())
        self.retry_after = retry_after
        self.silent = silent
        super().__init__(f"HTTP {status}: {self.message}" if status else self.message)


class _Status(msgspec.Struct):
    message: str


class KubeApi:
    """Made by `connect_kube`. Every failure of a request is a KubeError."""

    def __init__(
        self, session: aiohttp.ClientSession, kubeconfig: Path | None, access: Access, first: Credentials
    ) -> None:
        self.server = access.cluster.server
        self._session = session
        self._kubeconfig = kubeconfig
        self._access = access
        self._proxy = _proxy_for(access.cluster)
        self._credentials = first
        self._reloading = asyncio.Lock()
        # Hears the `Date` of each answer as a Unix time, and the seconds that the answer took.
        self.on_date: Callable[[float, float], None] = lambda date, took: None

    async def get(self, path: str, params: Mapping[str, str] = {}) -> bytes:
        async with await self._request("GET", path, params, ANSWER_SECONDS) as response:
            with self._transport():
                return await response.read()

    async def patch(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """Sends a merge patch, and returns the object as it was stored."""
        return await self._write("PATCH", path, body, "application/merge-patch+json")

    async def create(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return await self._write("POST", path, body, "application/json")

    async def _write(self, method: str, path: str, body: dict[str, Any], media_type: str) -> dict[str, Any]:
        data = aiohttp.BytesPayload(msgspec.json.encode(body), content_type=media_type)
        async with await self._request(method, path, {}, ANSWER_SECONDS, data) as response:
            with self._transport():
                return msgspec.json.decode(await response.read(), type=dict[str, Any])

    @asynccontextmanager
    async def watch(
        self, path: str, params: Mapping[str, str], silence: float
    ) -> AsyncIterator[AsyncIterator[list[bytes]]]:
        """Batches of whole lines, without their line ends. Nothing is read ahead of a slow consumer."""
        response = await self._request("GET", path, {"watch": "true", **params}, silence)
        try:
            yield self._batches(response)
        finally:
            response.close()

    async def _batches(self, response: aiohttp.ClientResponse) -> AsyncIterator[list[bytes]]:
        unfinished: list[bytes] = []
        while True:
            with self._transport():
                chunk = await response.content.readany()
            if not chunk:
                return
            *lines, rest = chunk.split(b"\n")
            if lines:
                lines[0] = b"".join([*unfinished, lines[0]])
                unfinished.clear()
            unfinished.append(rest)
            if batch := [line for line in lines if line]:
                yield batch

    async def _request(
        self, method: str, path: str, params: Mapping[str, str], silence: float, data: object = None
    ) -> aiohttp.ClientResponse:
        async def send(credentials: Credentials) -> aiohttp.ClientResponse:
            sent = time.monotonic()
            with self._transport():
                # Connections are pooled by TLS context, so a new certificate leaves open watches alone.
                response = await self._session.request(
                    method,
                    self.server + path,
                    params=params,
                    data=data,
                    headers=credentials.headers,
                    ssl=credentials.tls,
                    server_hostname=self._access.cluster.tls_server_name or None,
                    proxy=self._proxy,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=silence),
                )
            if date := _date_of(response):
                self.on_date(date, time.monotonic() - sent)
            if not 200 <= response.status < 300:
                raise await _refusal(response)
            return response

        if time.time() >= self._credentials.expires:
            await self._reload(self._credentials)
        used = self._credentials
        try:
            return await send(used)
        except KubeError as error:
            if error.status != 401 or not await self._reload(used):
                raise
        return await send(self._credentials)

    async def _reload(self, stale: Credentials) -> bool:
        """Whether there are newer credentials. Requests that fail together share one reload."""
        waited = self._reloading.locked()
        async with self._reloading:
            if not waited and self._credentials is stale:
                try:
                    access = find_access(self._kubeconfig, self._access.context)
                    if access.cluster.server != self.server:
                        raise BadInput("the kubeconfig now names another server")
                    self._credentials = await load_credentials(access)
                except (BadInput, OSError) as error:
                    log.warning("cannot reload the Kubernetes credentials: %s", error)
                    stale.expires = time.time() + RELOAD_PAUSE_SECONDS
        return self._credentials is not stale

    @contextmanager
    def _transport(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.SocketTimeoutError:
            raise KubeError(0, f"{self.server} went silent", silent=True) from None
        except TimeoutError:
            raise KubeError(0, f"cannot reach {self.server}: no answer") from None
        except aiohttp.ClientPayloadError:
            raise KubeError(0, f"the answer from {self.server} broke off") from None
        except aiohttp.ClientResponseError as error:  # Its text has the proxy's URL, password included.
            raise KubeError(0, f"cannot reach {self.server}: {error.message}") from None
        except aiohttp.InvalidURL:
            raise KubeError(0, f"cannot reach {self.server}: its address or its proxy's is invalid") from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = error.certificate_error
            dated = getattr(cause, "verify_code", None) in _CERTIFICATE_DATE_ERRORS
            clock = f"; this host's clock says {time.strftime('%F %TZ', time.gmtime())}" if dated else ""
            raise KubeError(0, f"cannot reach {self.server}: {cause}{clock}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise KubeError(0, f"cannot reach {self.server}: {getattr(error, 'os_error', error)}") from None
        except msgspec.DecodeError as error:
            raise KubeError(0, f"{self.server} answered with no object: {error}") from None


async def _refusal(response: aiohttp.ClientResponse) -> KubeError:
    body = b""
    async with response:
        with suppress(aiohttp.ClientError, OSError):
            body = await response.read()
    try:
        message = msgspec.json.decode(body, type=_Status).message
    except (msgspec.DecodeError, UnicodeError):
        message = body.decode(errors="replace")
    wait = retry_after(response.headers, LONGEST_RETRY_AFTER)
    return KubeError(response.status, message or response.reason or "", wait)


def _date_of(response: aiohttp.ClientResponse) -> float | None:
    try:
        return parsedate_to_datetime(response.headers.get("Date", "")).timestamp()
    except ValueError:
        return None


def _in_no_proxy_range(host: str) -> bool:
    """Go matches a CIDR in NO_PROXY against a host that is an address, and resolves no name for it."""
    for entry in getproxies().get("no", "").split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip(), strict=False):
                return True
    return False


def _proxy_for(cluster: Cluster) -> str | None:
    """aiohttp's own `trust_env` would also send passwords from ~/.netrc."""
    url = URL(cluster.server)
    host = url.host or ""
    direct = (
        host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.authority) or _in_no_proxy_range(host)
    )
    proxy = cluster.proxy_url or (None if direct else getproxies().get(url.scheme))
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


@asynccontextmanager
async def connect_kube(kubeconfig: Path | None, context: str | None) -> AsyncIterator[KubeApi]:
    """Loads the credentials or raises BadInput. The server is not asked anything yet."""
    access = find_access(kubeconfig, context)
    credentials = await load_credentials(access)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        headers={"Accept": "application/json", "User-Agent": "schedlog"},
    ) as session:
        yield KubeApi(session, kubeconfig, access, credentials)
