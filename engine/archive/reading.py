"""Reading the archived part of a log."""

import asyncio
from collections.abc import AsyncGenerator, Mapping

import msgspec
import zstandard
from nats.aio.client import Client

from ...events.anchor import Anchor
from ...events.errors import BrokenChain, NotKept
from ...projections.coverage import Coverage
from ..tasks import stop
from .objects import Objects
from .segments import Index, Segment, unpack
from .snapshots import Snapshot, decode_snapshot, snapshot_name

ANCHOR = "anchor"
_BATCH = 1024
# Past this many useless snapshots in a row, the rest are taken to be outdated too.
_SNAPSHOT_TRIES = 16


def coverage_name(seq: int) -> str:
    return f"coverage-{seq:015}"


class Archive:
    def __init__(self, client: Client, cluster: str) -> None:
        self.index, self.objects = Index(client, cluster), Objects(client, cluster)
        self._recent: tuple[Segment, list[bytes]] | None = None
        self._anchor: tuple[str | None, Anchor] | None = None

    async def size(self) -> int:
        return await self.index.size() + await self.objects.size()

    async def anchor(self) -> Anchor | None:
        info = await self.objects.info(ANCHOR)
        if info and not (self._anchor and self._anchor[0] == info.digest):
            data = await self.objects.get(ANCHOR)
            if data is None:
                raise BrokenChain(int(info.description or 0), "the anchor there is damaged")
            self._anchor = info.digest, msgspec.msgpack.decode(data, type=Anchor)
        return self._anchor[1] if info and self._anchor else None

    def recent(self, seq: int) -> bytes | None:
        """The message, if it is in the segment that was read last."""
        if self._recent and self._recent[0].first <= seq <= self._recent[0].tip.seq:
            return self._recent[1][seq - self._recent[0].first]
        return None

    async def holding(self, seq: int) -> Segment | None:
        if self._recent and self.recent(seq) is not None:
            return self._recent[0]
        segment = await self.index.first_that(lambda segment: segment.tip.seq >= seq)
        return segment if segment and segment.first <= seq else None

    async def messages(self, segment: Segment) -> list[bytes]:
        """The last segment read is kept, since one question asks for the same one several times."""
        if not (self._recent and self._recent[0] == segment):
            self._recent = segment, await self.load(segment)
        return self._recent[1]

    async def load(self, segment: Segment) -> list[bytes]:
        data = await self.objects.get(segment.name)
        try:
            messages = await asyncio.to_thread(unpack, data, segment) if data else []
        except zstandard.ZstdError:
            messages = []
        if len(messages) != segment.tip.seq - segment.first + 1:
            await self.refuse_dropped(segment.first)
            raise BrokenChain(segment.first, f"its segment, {segment.name}, is missing or damaged")
        return messages

    async def refuse_dropped(self, seq: int) -> None:
        """Retention stores its anchor before it drops anything, so this is asked after something is missed."""
        if (anchor := await self.anchor()) and seq <= anchor.tip.seq:
            raise NotKept(f"record {seq}", anchor.tip.seq, anchor.tip.time)

    async def read(self, segment: Segment, start: int, end: int | None) -> AsyncGenerator[list[bytes], None]:
        """From `start`, in this segment, to `end` or the archive's end. The next is unpacked meanwhile."""
        messages = await self.messages(segment)
        while True:
            more = end is None or end > segment.tip.seq
            following = await self.index.get(segment.number + 1) if more else None
            loading = asyncio.create_task(self.load(following)) if following else None
            try:
                last = len(messages) if more or end is None else end - segment.first + 1
                for offset in range(start - segment.first, last, _BATCH):
                    yield messages[offset : min(offset + _BATCH, last)]
                    await asyncio.sleep(0.0002 if loading and not loading.done() else 0)
                if not (following and loading):
                    return
                self._recent = None
                segment, start, messages = following, following.first, await loading
                self._recent = segment, messages
            finally:
                if loading:
                    await stop(loading)

    async def coverage(self, segment: Segment) -> Coverage:
        """The gaps up to the segment's end."""
        if not segment.coverage:
            return Coverage()
        data = await self.objects.get(coverage_name(segment.coverage))
        if data is None:
            raise BrokenChain(
                segment.coverage, "the archive's list of the gaps up to there is missing or damaged"
            )
        return msgspec.json.decode(zstandard.decompress(data), type=Coverage)

    async def snapshot_at(self, segment: Segment) -> Snapshot | None:
        """The one at the segment's end, if it is there, whole, and of this very log."""
        snapshot = decode_snapshot(await self.objects.get(snapshot_name(segment.tip.seq)))
        return snapshot if snapshot and snapshot.tip == segment.tip else None

    async def snapshot_before(self, seq: int, versions: Mapping[str, int]) -> Snapshot | None:
        """The latest usable one at or before `seq` that has these projections."""
        for _ in range(_SNAPSHOT_TRIES):
            after = await self.index.first_that(lambda segment, seq=seq: segment.tip.seq > seq)  # type: ignore[misc]
            segment = await self.index.get(after.number - 1) if after else await self.index.last()
            if segment and segment.snapshot != segment.tip.seq:
                segment = await self.holding(segment.snapshot) if segment.snapshot else None
            if segment is None:
                break
            snapshot = await self.snapshot_at(segment)
            if snapshot and snapshot.has(versions):
                return snapshot
            if snapshot and not versions.keys() <= snapshot.versions.keys():
                break  # Archiving does not fold this projection.
            seq = segment.tip.seq - 1
        return None
