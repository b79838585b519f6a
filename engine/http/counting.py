"""Counting requests by route and status. A route is its template, so no client can add a series."""

from typing import Any

from litestar.types import ASGIApp, Receive, Send
from prometheus_client import Counter

_NO_ROUTE = "none"
_CLIENT_LEFT = 499  # As nginx has it.
_REQUESTS = Counter("schedlog_http_requests", "Requests, by route template and status.", ["route", "status"])


def counted(app: ASGIApp) -> ASGIApp:
    """A request counts when its answer begins, since an event stream never ends."""

    async def respond(scope: Any, receive: Receive, send: Send) -> None:
        uncounted = True

        def count(status: int) -> None:
            nonlocal uncounted
            if uncounted:
                uncounted = False
                # Litestar's router leaves the template in the scope.
                _REQUESTS.labels(scope.get("path_template") or _NO_ROUTE, status).inc()

        async def send_counted(message: Any) -> None:
            if message["type"] == "http.response.start":
                count(message["status"])
            await send(message)

        try:
            await app(scope, receive, send_counted)
        except Exception:
            count(500)
            raise
        count(_CLIENT_LEFT)

    return respond
