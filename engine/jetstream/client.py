"""nats-py's client, with what every request of ours needs."""

import asyncio
import re
from typing import Any

import msgspec
import nats.errors
from nats.aio.msg import Msg

from ..runtime.storage import Connection

_USES_STORE = re.compile(
    r"\$JS\.API\.(?:STREAM\.MSG\.GET|STREAM\.PURGE|CONSUMER\.(?:DURABLE\.)?CREATE)\.([^.]+)"
)
_NEVER = "0001-"  # Go's zero time.


class Disconnected(nats.errors.Error):
    def __str__(self) -> str:
        return "nats: the connection is down"


class _StreamInfo(msgspec.Struct):
    created: str | None = None  # None in a refusal.


class NatsClient(Connection):
    def __init__(self) -> None:
        super().__init__()
        self._made_streams: set[str] = set()

    async def request(
        self,
        subject: str,
        payload: bytes = b"",
        timeout: float = 0.5,
        old_style: bool = False,
        headers: dict[str, Any] | None = None,
    ) -> Msg:
        try:
            if (found := _USES_STORE.match(subject)) and (
                refusal := await self._await_store(found[1], timeout)
            ):
                return refusal
            return await super().request(subject, payload, timeout, old_style, headers)
        except nats.errors.OutboundBufferLimitError:  # There is no buffer, on purpose.
            raise Disconnected from None

    async def _await_store(self, stream: str, seconds: float) -> Msg | None:
        """Returns the server's refusal, if it has no such stream.

        Before 2.9.15, nats-server lists a new stream ahead of its store, and crashes on a read in between.
        """
        while stream not in self._made_streams:
            reply = await super().request(f"$JS.API.STREAM.INFO.{stream}", timeout=seconds)
            created = msgspec.json.decode(reply.data, type=_StreamInfo).created
            if created is None:
                return reply
            if created.startswith(_NEVER):
                await asyncio.sleep(0.01)
            else:
                self._made_streams.add(stream)
        return None
