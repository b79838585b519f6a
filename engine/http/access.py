"""What every request passes first: the Host check, the token, and an end when its client leaves."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from typing import Any

from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Receive, Send

from ..runtime.tasks import until_one_ends
from .errors import CHALLENGE, WRONG_TOKEN, problem

PROBES = ("/healthz", "/readyz")
# In a request's scope: the token that a cluster has to judge, or None if nothing is to be hidden.
KUBE_TOKEN = "schedlog.token"
_POLICY = (
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; object-src 'none'; "
    "require-trusted-types-for 'script'"
)
SECURITY_HEADERS = [
    ("Content-Security-Policy", _POLICY),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Cache-Control", "no-store"),
]
_HOST = re.compile(r"(?:\[([^]]+)\]|([^:]+))(?::[0-9]*)?").fullmatch
# The page's files hold nothing of a cluster, and a browser needs them before it can ask for the token.
_PAGE_FILE = re.compile(r"/|/static/(\w+/)?\w[\w.-]*").fullmatch


@dataclass
class AccessControl:
    """Checks each request's host and token. `host` is the name that a loopback server listens by, else None.

    If it `delegates`, a token other than its own is left to the gate.
    """

    app: ASGIApp
    host: str | None
    token: str | None
    delegates: bool = False

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        scope[KUBE_TOKEN] = None
        answer = self.app if scope["path"] in PROBES else self._refusal(scope) or self.app

        async def client_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async def no_body() -> Any:
            return {"type": "http.request", "body": b"", "more_body": False}

        async def respond() -> None:
            await answer(scope, no_body, send)

        # Only the server's own end cancels a request, and uvicorn would log that as a failure.
        with suppress(asyncio.CancelledError):
            await until_one_ends(respond(), client_leaves())

    def _refusal(self, scope: Any) -> ASGIApp | None:
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        if self.host is not None and not self.delegates and not self._is_local(headers.get(b"host", "")):
            return _refuse(400, "the Host header must name this machine, as localhost or 127.0.0.1 does")
        if not (self.token or self.delegates) or _PAGE_FILE(scope["path"]):
            return None
        scheme, _, given = headers.get(b"authorization", "").partition(" ")
        given = given.strip() if scheme.lower() == "bearer" else ""
        # Digests have one length, so the time does not tell the token's either.
        digests = sha256(given.encode("latin-1")).digest(), sha256((self.token or "").encode()).digest()
        if given and compare_digest(*digests):
            return None
        if self.delegates and (given := given or headers.get(b"x-forwarded-access-token", "")):
            scope[KUBE_TOKEN] = given
            return None
        return _refuse(401, WRONG_TOKEN, CHALLENGE)

    def _is_local(self, header: str) -> bool:
        """Any other name may be a web page's own, pointed at this machine."""
        match = _HOST(header.lower())
        name = match[1] or match[2] if match else ""
        with suppress(ValueError):
            return ip_address(name).is_loopback
        return name in ("localhost", self.host)


def _refuse(status: int, message: str, headers: dict[str, str] | None = None) -> ASGIApp:
    return ASGIResponse(body=problem(message), status_code=status, headers=headers)
