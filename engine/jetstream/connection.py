"""The connection to NATS, embedded or not."""

import asyncio
import logging
import re
import ssl
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar
from urllib.parse import unquote

import nats.errors
from nats.aio.client import Client
from nats.js.errors import APIError
from platformdirs import user_data_path

from ...events.errors import BadInput, SchedlogError
from ..embedded import embedded_server
from ..errors import Unreachable
from ..runtime.storage import SUSPICION, as_full
from .client import NatsClient, full_disk_behind
from .target import Target

CONNECT_SECONDS = 5
# How long a command waits for a server that went away in the middle of its work.
PATIENCE_SECONDS = 20.0
_PAUSE_SECONDS = 0.2
# What a request raises while the server, or a stream's leader, is away. Any other OSError is this host's own.
TRANSIENT_ERRORS = (nats.errors.Error, TimeoutError, ConnectionError, ssl.SSLError)

_STREAM_NOT_MADE = 10049
_SERVER = re.compile(r"(?:(\w+)://)?(?:(.*)@)?((?:\[[\w:.%]+\]|[\w.-]+)(?::([0-9]{1,5}))?)/?").fullmatch
_CREDS = re.compile(
    rb"BEGIN NATS USER JWT-+\s+([\w.=-]+)\s.*BEGIN USER NKEY SEED-+\s+(SU\w+)", re.DOTALL
).search
_REFUSAL = re.compile(
    r"authorization violation|permissions violation|authentication \w+", re.IGNORECASE
).search

T = TypeVar("T")
log = logging.getLogger("schedlog")


class Patience:
    """Lasts for `seconds` from now, or for ever when that is None."""

    def __init__(self, client: Client, seconds: float | None) -> None:
        self._client = client
        self._until = inf if seconds is None else monotonic() + seconds

    async def pause_after(self, error: Exception) -> None:
        """Raises instead if the error is the server's answer, or the outage has lasted too long."""
        if full := as_full(error):
            raise full from error
        if isinstance(error, APIError) and error.code in (400, 404):
            raise error
        if self._client.is_closed or monotonic() > self._until:
            if full := full_disk_behind(self._client):
                raise full from error
            raise error
        await asyncio.sleep(_PAUSE_SECONDS)


async def retry(client: Client, request: Callable[[], Awaitable[T]], patience: float | None) -> T:
    """Repeats a request while NATS is away: for `patience` seconds, or for ever when that is None."""
    left = Patience(client, patience)
    while True:
        try:
            return await request()
        except TRANSIENT_ERRORS as error:
            await left.pause_after(error)


@asynccontextmanager
async def connect(target: Target) -> AsyncIterator[Client]:
    """A connection that reconnects for ever. NATS errors that escape the block become schedlog's own."""
    with ExitStack() as stack:
        options: dict[str, Any]
        data_dir = None
        if target.nats:
            servers, userinfo = _addresses(target.nats)
            options = _login(target, userinfo) | {"tls": _tls(target, servers)}
        elif _login(target, "") or _tls(target, []):
            raise BadInput("the options for logging in to NATS need a server: add --nats URL")
        else:
            data_dir = target.data_dir or user_data_path("schedlog")
            address = stack.enter_context(embedded_server(data_dir))
            servers, options = [address.url], {"token": address.token}
        where = f"NATS at {','.join(servers)}"
        client = await _open(servers, options, where)
        client.data_dir = data_dir
        try:
            async with _while_open(client, where):
                yield client
        except nats.errors.Error as error:
            raise as_full(error) or full_disk_behind(client) or _failure(error, where) from error
        except Unreachable as error:
            if full := full_disk_behind(client):
                raise full from error
            raise
        finally:
            await _close(client)


def _failure(error: nats.errors.Error, where: str) -> SchedlogError:
    if not isinstance(error, APIError):
        return Unreachable(f"{where} does not answer: {error}. {SUSPICION}")
    cause = error.description or "JetStream does not answer; is it enabled?"
    if not error.description or error.err_code == _STREAM_NOT_MADE:
        cause = f"{cause}{'.' if error.description else ''} {SUSPICION}"
    return (Unreachable if error.code == 503 else BadInput)(f"{where}: {cause}")


async def _close(client: Client) -> None:
    with suppress(OSError, *TRANSIENT_ERRORS):
        await asyncio.wait_for(client.close(), 1)


@asynccontextmanager
async def _while_open(client: Client, where: str) -> AsyncIterator[None]:
    """Interrupts the block when nats-py gives the connection up, which leaves some calls waiting for ever."""

    def lost() -> bool:
        return client.is_closed and client.last_error is not None

    async def watch() -> None:
        while not lost():  # `closed_cb` is skipped when the last write fails.
            await asyncio.sleep(0.25)
        alarm.reschedule(0)

    try:
        async with asyncio.timeout(None) as alarm:
            watching = asyncio.create_task(watch())
            try:
                yield
            finally:
                watching.cancel()
    except (OSError, *TRANSIENT_ERRORS, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if not lost() or (task and task.cancelling()):
            raise
        raise Unreachable(f"{where} closed the connection: {client.last_error}") from error


def _addresses(urls: str) -> tuple[list[str], str]:
    """The servers without their secrets, and the `user:password` or token that they share.

    Text that cannot be parsed is never quoted, since any part of it may be a password.
    """
    servers: list[str] = []
    logins: set[str] = set()
    for url in urls.split(","):
        match = _SERVER(url.strip())
        scheme, userinfo, address, port = match.groups("") if match else ("",) * 4
        cut_at_a_comma = userinfo and servers and not scheme and not logins
        known = scheme.lower() in ("", "nats", "tls", "ws", "wss")
        if not address or not known or int(port or 0) > 65535 or cut_at_a_comma:
            raise BadInput(
                "--nats is no NATS address: use nats://HOST:PORT or tls://HOST:PORT, "
                "and write a comma in a password as %2C"
            )
        servers.append(f"{scheme.lower() or 'nats'}://{address}")
        logins |= {userinfo} - {""}
    if len(logins) > 1:
        raise BadInput("the servers in --nats have different logins: they must share one")
    return servers, "".join(logins)


def _login(target: Target, userinfo: str) -> dict[str, Any]:
    name, colon, secret = map(unquote, userinfo.partition(":"))
    user, password = target.nats_user, target.nats_password
    if userinfo and not (colon or user) and password:
        user, userinfo = name, ""
    if sum(map(bool, (userinfo, user or password, target.nats_creds))) > 1:
        raise BadInput("give one NATS login only: in the URL, --nats-user with its password, or --nats-creds")
    if target.nats_creds:
        creds = _CredsFile(target.nats_creds)
        return {"signature_cb": creds.sign, "user_jwt_cb": lambda: creds.jwt}
    if userinfo:
        return {"user": name, "password": secret} if colon else {"token": name}
    if bool(user) != bool(password):
        raise BadInput("--nats-user and SCHEDLOG_NATS_PASSWORD go together: one of them is missing")
    return {"user": user, "password": password} if user else {}


class _CredsFile:
    """nats-py's own reader never returns from a file that has no JWT."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._load()

    def _load(self) -> None:
        import nkeys  # type: ignore[import-untyped]

        match = _CREDS(_contents("--nats-creds", self._path))
        if not match:
            raise BadInput(
                f"--nats-creds {self._path} is no credentials file: it needs a user's JWT and seed"
            )
        try:
            key = nkeys.from_seed(bytearray(match[2]))
        except (nkeys.NkeysError, ValueError):
            raise BadInput(f"the seed in --nats-creds {self._path} is damaged") from None
        self.jwt, self._key = match[1], key

    def sign(self, nonce: str) -> bytes:
        """Each connection reads the file anew. While it is being replaced, the last contents serve."""
        with suppress(BadInput):
            self._load()
        return b64encode(self._key.sign(nonce.encode()))


def _contents(option: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        # A variable that should name the file is easily given the file's contents.
        shown = "" if "-----" in str(path) else f" {path}"
        raise BadInput(f"cannot read the file of {option}{shown}: {error.strerror}") from None


def _tls(target: Target, servers: list[str]) -> ssl.SSLContext | None:
    """The TLS context, if any is wanted. With one, nats-py refuses every server that offers no TLS."""
    files = {"--nats-ca": target.nats_ca, "--nats-cert": target.nats_cert, "--nats-key": target.nats_key}
    given = [_contents(option, path) for option, path in files.items() if path]
    if not given and not any(server.startswith(("tls:", "wss:")) for server in servers):
        return None
    if target.nats_key and not target.nats_cert:
        raise BadInput("--nats-key needs its certificate: add --nats-cert FILE")
    try:
        context = ssl.create_default_context(cafile=target.nats_ca)
    except ssl.SSLError:
        raise BadInput(f"--nats-ca {target.nats_ca} holds no PEM certificate") from None
    if target.nats_cert:
        try:
            context.load_cert_chain(target.nats_cert, target.nats_key, password="")
        except ssl.SSLError:
            raise BadInput("--nats-cert and --nats-key must be a matching, unencrypted PEM pair") from None
    return context


async def _open(servers: list[str], options: dict[str, Any], where: str) -> NatsClient:
    client = NatsClient()
    failures: list[Exception] = []
    settled = asyncio.Event()
    told: set[str] = set()

    async def on_error(error: Exception) -> None:
        if not settled.is_set():
            failures.append(error)
            if len(failures) > 2 * len(servers):
                settled.set()
        elif client.connected_url or client.is_reconnecting:
            # Later refusals would look like mere silence, so each kind is reported once.
            refusal = _REFUSAL(str(error))
            if refusal and refusal[0] not in told:
                told.add(refusal[0])
                log.warning("%s refuses: %s", where, error)

    opening = asyncio.create_task(
        client.connect(
            servers,
            name="schedlog",
            error_cb=on_error,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]
            ping_interval=10,
            # With a buffer, a publish that timed out while disconnected could still be stored later.
            pending_size=0,
            **options,
        )
    )
    giving_up = asyncio.create_task(settled.wait())
    try:
        await asyncio.wait([opening, giving_up], timeout=CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        settled.set()
        opening.cancel()
    if opening.done() and opening.exception():
        raise Unreachable(f"cannot reach {where}: {opening.exception()}")
    if opening.done() and client.is_connected:
        return client
    await _close(client)
    raise _explain(failures, where, options)


def _explain(failures: list[Exception], where: str, options: dict[str, Any]) -> Exception:
    """The error for a failed connection. One server's refusal says more than another's silence."""
    for error in reversed(failures):
        if _REFUSAL(str(error)):
            if options.keys() - {"tls"}:
                return BadInput(f"{where} refuses the login: it is wrong or has expired")
            return BadInput(f"{where} needs a login: give --nats-creds, a user and password, or a token")
        if isinstance(error, nats.errors.SecureConnWantedError):
            return BadInput(f"{where} offers no TLS, so nothing was sent to it")
        if isinstance(error, ssl.SSLCertVerificationError):
            return BadInput(
                f"the certificate of {where} is not trusted ({error.verify_message}): see --nats-ca"
            )
        if isinstance(error, ssl.SSLError):
            return BadInput(f"TLS with {where} failed ({error.reason}): check --nats-cert and --nats-key")
    cause = (str(failures[-1]) if failures else "") or "no answer"
    # TLS 1.3 refuses a client after the handshake, and the reset can overtake the alert that says why.
    if options.get("tls") and failures and not isinstance(failures[-1], ConnectionRefusedError):
        cause += ". If it wants a client's certificate, check --nats-cert and --nats-key"
    return Unreachable(f"cannot reach {where}: {cause}")
