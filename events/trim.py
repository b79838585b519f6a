"""Cutting an object down, so that one that is too large or too deep never blocks a recording."""

import re
from typing import Any

from .chain import encode_body
from .record import Event

DEEPEST = 100
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp")
_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[\[\]{}]')
# Fewer brackets than this cannot nest deeply enough to trouble a decoder.
_HARMLESS_BRACKETS = 400


def trimmed_body(event: Event, limit: int) -> bytes:
    """The body of a redacted event within `limit` bytes: long values are cut, or at worst all but its identity."""
    whole, fields = event.object, (event.fields or {}) | {"trimmed": True}
    for longest in (65536, 4096, 320):
        body = encode_body(
            Event(event.type, event.time, event.kind, cut(whole, longest), cut(fields, longest))
        )
        if len(body) <= limit:
            return body
    whole = whole or {}
    identity = {name: value for name, value in whole.get("metadata", {}).items() if name in _IDENTITY}
    bare = {"apiVersion": whole.get("apiVersion"), "kind": whole.get("kind"), "metadata": identity}
    return encode_body(Event(event.type, event.time, event.kind, bare, fields))


def cut(value: Any, longest: int) -> Any:
    if isinstance(value, str) and len(value) > longest:
        return value[:longest] + "[trimmed]"
    if isinstance(value, list):
        return [cut(item, longest) for item in value[:longest]]
    if isinstance(value, dict):
        return {name: cut(item, longest) for name, item in list(value.items())[:longest]}
    return value


def flattened(text: bytes, deepest: int = DEEPEST) -> bytes:
    """JSON with null in place of whatever nests deeper; the same object when nothing does."""
    if text.count(b"{") + text.count(b"[") < _HARMLESS_BRACKETS:
        return text
    kept: list[bytes] = []
    depth = start = 0
    for token in _TOKEN.finditer(text):
        mark = text[token.start()]
        if mark in b"[{":
            depth += 1
            if depth == deepest + 1:
                kept += (text[start : token.start()], b"null")
        elif mark in b"]}":
            depth -= 1
            if depth == deepest:
                start = token.end()
    return b"".join([*kept, text[start:]]) if kept else text
