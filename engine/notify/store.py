"""The notifier's state in NATS: its place in the log, and each webhook's outbox."""

from contextlib import suppress
from functools import partial
from typing import Self, TypeVar

import msgspec
import zstandard
from msgspec import Struct
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from ..jetstream.guard import Conflict
from ..jetstream.streams import open_key_value
from ..log.stream import StreamLog

T = TypeVar("T")
CURSOR = "cursor"


class Cursor(Struct):
    """All that was due up to record `seq` is in the outboxes of these `webhooks`. The log was `created` then."""

    created: str
    seq: int
    webhooks: list[str]


def outbox_key(webhook: str) -> str:
    return f"outbox.{webhook}"


class Store:
    """Each write is conditional on what was read, so a notifier that wakes from a pause overwrites nothing."""

    def __init__(self, log: StreamLog, bucket: KeyValue) -> None:
        self._log, self._bucket = log, bucket
        self._revisions: dict[str, int] = {}

    @classmethod
    async def open(cls, log: StreamLog) -> Self:
        return cls(log, await open_key_value(log.js, f"schedlog_notify_{log.cluster}", log.stream))

    async def read(self, key: str, kind: type[T]) -> T | None:
        data, self._revisions[key] = await self._get(key)
        return msgspec.json.decode(zstandard.decompress(data), type=kind) if data else None

    async def write(self, key: str, value: object) -> None:
        """Waits while NATS is away. Raises LogFull, or Conflict if another has written since `read`."""
        data = zstandard.compress(msgspec.json.encode(value))
        self._revisions[key] = await self._log.retry(partial(self._update, key, data), None)

    async def delete(self, key: str) -> None:
        await self._bucket.delete(key)

    async def _update(self, key: str, data: bytes) -> int:
        with suppress(KeyWrongLastSequenceError):
            return await self._bucket.update(key, data, last=self._revisions[key])
        stored, revision = await self._get(key)
        if stored != data:  # Else it was an earlier try, whose answer got lost.
            raise Conflict("another notifier has written its state")
        return revision

    async def _get(self, key: str) -> tuple[bytes | None, int]:
        try:
            entry = await self._bucket.get(key)
        except KeyNotFoundError as absent:
            return None, absent.entry.revision if absent.entry else 0
        return entry.value, entry.revision or 0
