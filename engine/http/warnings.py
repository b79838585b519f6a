"""Telling a client of the parameters that had no effect: in `Warning` headers, and in the body if it has room."""

import json
from collections import Counter
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from litestar.types import ASGIApp, Receive, Send

MOST_WARNINGS = 10
_warnings: ContextVar[list[str]] = ContextVar("warnings")


def warn(message: str) -> None:
    """Adds a warning to the answer of the request at hand."""
    _warnings.get().append(message)


def with_warnings(app: ASGIApp) -> ASGIApp:
    """The middleware of every route. What a route takes is read from its handler's signature."""

    async def respond(scope: Any, receive: Receive, send: Send) -> None:
        handler = scope["route_handler"]
        warnings = _unused(scope["query_string"], parameters_of(handler, tuple(scope["path_params"])))
        _warnings.set(warnings)
        start: Any = None

        async def send_warned(message: Any) -> None:
            nonlocal start
            if warnings and message["type"] == "http.response.start":
                start = message  # Its length depends on the body.
                return
            if start:
                told, headers = warnings[:MOST_WARNINGS], list(start["headers"])
                body = message["body"]
                if not handler.opt.get("fixed_body"):
                    body = _with(told, body, dict(headers).get(b"content-type", b""))
                headers = [(n, b"%d" % len(body) if n == b"content-length" else v) for n, v in headers]
                headers += [(b"warning", b"299 - " + json.dumps(each).encode()) for each in told]
                await send(start | {"headers": headers})
                start, message = None, message | {"body": body}
            await send(message)

        await app(scope, receive, send_warned)

    return respond


@cache
def parameters_of(handler: Any, in_path: tuple[str, ...]) -> dict[str, bool]:
    """The query parameters that the handler takes, and whether each may be repeated."""
    expected = handler.create_kwargs_model(dict.fromkeys(in_path)).expected_query_params
    return {parameter.field_alias: parameter.is_sequence for parameter in expected}


def _unused(query: bytes, known: dict[str, bool]) -> list[str]:
    """Warnings of unused parameters. No value is quoted, since it may be a token."""
    given = Counter(name for name, _ in parse_qsl(query.decode("latin-1"), keep_blank_values=True))
    takes = ", ".join(sorted(known)) or "none"
    return [
        f"{name} is given {count} times: only the last counts"
        if name in known
        else f"the parameter {name[:80]!a} has no effect: this route takes {takes}"
        for name, count in given.items()
        if name not in known or (count > 1 and not known[name])
    ]


def _with(warnings: list[str], body: bytes, media_type: bytes) -> bytes:
    if media_type.startswith(b"application/json") and body.startswith(b'{"'):
        return b'%b,"warnings":%b}' % (body[:-1], msgspec.json.encode(warnings))
    if media_type.startswith(b"text/event-stream"):
        return b"".join(b": warning: %b\n" % json.dumps(each).encode() for each in warnings) + body
    return body
