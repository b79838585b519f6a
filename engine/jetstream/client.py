"""nats-py's client, with what every request of ours needs."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from ..runtime.storage import LogFull, full_disk

_USES_STORE = re.compile(
    r"\$JS\.API\.(?:STREAM\.MSG\.GET|STREAM\.PURGE|CONSUMER\.(?:DURABLE\.)?CREATE)\.([^.]+)"
)
_BUCKETS = ("$KV.", "$O.")
_PAUSES = (0.01, 0.05, 0.2, 0.75)
_NEVER = "0001-"  # Go's zero time.


class Disconnected(nats.errors.Error):
    def __str__(self) -> str:
        return "nats: the connection is down"


class _StreamInfo(msgspec.Struct):
    created: str | None = None  # None in a refusal.


class NatsClient(Client):
    data_dir: Path | None = None  # If the server is the embedded one.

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
            # A bucket that another process is making is listed before it listens. Nobody has had the message.
            for pause in _PAUSES if subject.startswith(_BUCKETS) else ():
                with suppress(nats.errors.NoRespondersError):
                    return await super().request(subject, payload, timeout, old_style, headers)
                await asyncio.sleep(pause)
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


def full_disk_behind(client: Client) -> LogFull | None:
    """Why the server fails, if it is the embedded one and its disk is full."""
    return full_disk(client.data_dir) if isinstance(client, NatsClient) and client.data_dir else None
