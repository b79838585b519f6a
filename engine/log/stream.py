"""A cluster's log on JetStream: its names, its creation, and reading it across segments and stream."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from ...events.anchor import Anchor
from ...events.chain import Tip
from ...events.decode import decode
from ...events.errors import BadInput, BrokenChain, suggest
from ...events.times import format_time
from ...projections.recording.coverage import Coverage
from ..errors import Lost, Unreachable
from ..jetstream.connection import PATIENCE_SECONDS, TRANSIENT_ERRORS, Patience, retry
from ..jetstream.pull import pull
from ..jetstream.streams import create_stream
from ..jetstream.target import DEFAULT_CLUSTER
from ..runtime.cache import Cache
from ..runtime.progress import QUIET
from . import gaps
from .archive import Archive
from .base import Log, T
from .holes import Hole, with_hole_gaps
from .losses import LossCache
from .segments import Segment
from .snapshots import Snapshot
from .view_snapshots import ViewSnapshots, custom_view

_PREFIX = "SCHEDLOG_LOG_"
# By a cluster and the head of its first segment, which most questions would unpack for this alone.
_first_times = Cache[object, str](len, most=1024)


async def clusters(client: Client) -> list[str]:
    names: list[str] = []
    while page := await client.jetstream().streams_info(offset=len(names)):
        names += [info.config.name or "" for info in page]
        if len(page) < 256:
            break
    return sorted(name.removeprefix(_PREFIX) for name in names if name.startswith(_PREFIX))


def has_atomic_batches(client: Client) -> bool:
    version = client.connected_server_version
    return (version.major, version.minor) >= (2, 12)


class StreamLog(Log):
    def __init__(self, client: Client, cluster: str) -> None:
        self.client, self.cluster = client, cluster
        self.js = client.jetstream()
        self.stream = _PREFIX + cluster
        self.archive = Archive(client, cluster)
        self.view_snapshots = ViewSnapshots(client, cluster)
        self._losses = LossCache(self.archive)
        self.event_subject = f"schedlog.{cluster}.log.event"
        self.coverage_subject = f"schedlog.{cluster}.log.coverage"

    @classmethod
    async def open(cls, client: Client, cluster: str) -> "StreamLog":
        log = cls(client, cluster)
        await log.require()
        return log

    @classmethod
    async def open_unnamed(cls, client: Client) -> "StreamLog":
        """For a reader that names no cluster: the log of `default`, or else the only one."""
        with suppress(NotFoundError):  # First, since a login may be allowed this log and not the list.
            log = cls(client, DEFAULT_CLUSTER)
            await log.info()
            return log
        names = await clusters(client)
        if len(names) > 1:
            raise BadInput(
                f"there is no log of a cluster named {DEFAULT_CLUSTER}. Choose one with --cluster "
                f"(`cluster=` in Python): {', '.join(names)}"
            )
        return await cls.open(client, names[0] if names else DEFAULT_CLUSTER)

    @classmethod
    async def await_open(cls, client: Client, cluster: str) -> "StreamLog":
        """Opens the log once it exists, for a service that may start ahead of the bridge."""
        told = False
        while True:
            try:
                return await retry(client, partial(cls.open, client, cluster), PATIENCE_SECONDS)
            except BadInput as absent:
                if not told:
                    QUIET.warn(f"waiting, as {absent}")
                told = True
                await asyncio.sleep(0.25)

    @classmethod
    async def create(cls, client: Client, cluster: str, replicas: int = 1) -> "StreamLog":
        """Opens the log, making it if need be. A stream that an operator made keeps its settings."""
        log = cls(client, cluster)
        atomic = has_atomic_batches(client)
        try:
            # Replicas do not answer while they elect a leader.
            config = (await retry(client, log.info, PATIENCE_SECONDS if replicas > 1 else 0)).config
        except NotFoundError:
            if replicas > 1 and not atomic:
                raise BadInput(
                    "replicas need nats-server 2.12 or later: older ones can fork the log"
                ) from None
            config = api.StreamConfig(
                name=log.stream,
                subjects=[f"schedlog.{cluster}.log.>"],
                discard=api.DiscardPolicy.NEW,
                deny_delete=True,
                num_replicas=replicas,
                allow_atomic=atomic or None,
            )
            await create_stream(log.js, config)
            return log
        if atomic and not config.allow_atomic:
            with suppress(APIError):  # Without batches the log is slower, but as safe.
                await log.js.update_stream(replace(config, allow_atomic=True))
        return log

    async def require(self) -> None:
        try:
            await self.info()
        except NotFoundError:
            near = suggest(self.cluster, await clusters(self.client))
            advice = near or " Start with `schedlog demo`, `import` or `bridge`."
            raise BadInput(f"there is no log of a cluster named {self.cluster}.{advice}") from None

    async def retry(
        self, request: Callable[[], Awaitable[T]], patience: float | None = PATIENCE_SECONDS
    ) -> T:
        return await retry(self.client, request, patience)

    async def info(self) -> api.StreamInfo:
        return await self.js.stream_info(self.stream)

    async def last_seq(self) -> int:
        return (await self.info()).state.last_seq

    async def size(self) -> int:
        return (await self.info()).state.bytes + await self.archive.size()

    async def created(self) -> datetime | None:
        return (await self.info()).created

    async def anchor(self) -> Anchor | None:
        return await self.archive.anchors.get()

    async def cut(self) -> Tip:
        return (await self.archive.anchors.cut()).tip.copy()

    async def sealed_seq(self) -> int:
        """The last record that is archived or dropped."""
        last = await self.archive.index.last()
        return max(last.tip.seq if last else 0, (await self.cut()).seq)

    async def holes(self) -> list[Hole]:
        return await super().holes() if (await self.archive.anchors.cut()).incomplete else []

    async def losses(self) -> list[Lost]:
        return await self._losses.losses()

    async def arrived_at(self) -> str | None:
        with suppress(NotFoundError):
            if (last := await self.last_seq()) and (time := (await self.js.get_msg(self.stream, last)).time):
                return format_time(time)
        return None

    async def first_time(self) -> str | None:
        """When the recording began; with the first segment lost, the earliest time that is still known."""
        segment = None if (await self.cut()).seq else await self.archive.index.get(1)
        key = segment and (self.cluster, segment.tip.head)
        if (
            segment
            and (known := _first_times.entries.get(key))
            and await self.archive.objects.has(segment.name)
        ):
            return known
        try:
            time = await super().first_time()
        except Lost as lost:
            return (await self.tip(lost.last)).time
        return _first_times.keep(key, time) if segment and time else time

    async def tip(self, seq: int | None = None) -> Tip:
        try:
            return await super().tip(seq)
        except Lost as lost:
            if seq == lost.last and (segment := await self.archive.holding(lost.last)):
                return segment.tip.copy()
            raise

    async def message(self, seq: int) -> bytes:
        if found := self.archive.recent(seq):
            return found
        try:
            return (await self.js.get_msg(self.stream, seq)).data or b""
        except NotFoundError:
            segment = await self._segment_holding(seq)
            return (await self.archive.messages(segment))[seq - segment.first]

    async def _segment_holding(self, seq: int) -> Segment:
        """The segment with a message that the stream lacks."""
        segment = await self.archive.holding(seq)
        await self.archive.refuse_dropped(seq)
        if segment is None:
            raise BrokenChain(seq, "it was removed from the stream, and is in no segment")
        return segment

    def read(self, start: int, end: int) -> AsyncGenerator[list[bytes], None]:
        return self._read(start, end)

    def follow(self, start: int) -> AsyncGenerator[list[bytes], None]:
        """Every message from `start` on, as it comes, through any outage of NATS."""
        return self._read(start, None)

    async def _read(self, start: int, end: int | None) -> AsyncGenerator[list[bytes], None]:
        """Reads messages from the stream where it has them, and from segments wherever it turns out not to."""
        patience = None if end is None else PATIENCE_SECONDS
        on_stream = start >= (await self.retry(self.info, patience)).state.first_seq
        left = Patience(self.client, patience)
        while end is None or start <= end:
            if on_stream:
                batches = self._read_stream(start, end, patience)
            else:
                segment = await self.retry(partial(self._segment_holding, start), patience)
                batches = self.archive.read(segment, start, end)
            try:
                async with aclosing(batches):
                    async for batch in batches:
                        yield batch
                        start, left = start + len(batch), Patience(self.client, patience)
                on_stream = not on_stream
            except (Unreachable, *TRANSIENT_ERRORS) as error:
                if end is None and not self.client.is_closed:
                    await asyncio.sleep(0.2)  # A follower waits even for a stream that is gone.
                else:
                    await left.pause_after(error)

    async def _read_stream(
        self, start: int, end: int | None, patience: float | None
    ) -> AsyncGenerator[list[bytes], None]:
        """Ends early at a message that the stream no longer has."""
        async with aclosing(
            pull(self.client, self.stream, start, patience=patience, headers=False)
        ) as batches:
            async for batch in batches:
                if not batch and end is not None and start < (await self.info()).state.first_seq:
                    return
                batch = batch if end is None else batch[: end - start + 1]
                whole = len(batch)
                if batch and batch[-1][0] != start + whole - 1:
                    whole = next(count for count, (seq, _) in enumerate(batch) if seq != start + count)
                if whole:
                    yield [message.data for _, message in batch[:whole]]
                start += whole
                if whole < len(batch) or (end is not None and start > end):
                    return

    async def _bounds(self, is_early: Callable[[str], bool]) -> tuple[int, int]:
        low, high = await super()._bounds(is_early)
        segment = await self.archive.index.first_that(lambda s: s.tip.seq > low and not is_early(s.tip.time))
        if segment:
            await self.archive.messages(segment)
            return max(low, segment.first - 1), max(low, segment.tip.seq)
        last = await self.archive.index.last()
        return max(low, min(last.tip.seq, high) if last and is_early(last.tip.time) else 0), high

    async def snapshot_before(self, seq: int, versions: Mapping[str, int]) -> Snapshot | None:
        if not custom_view(versions):
            return await self.archive.snapshot_before(seq, versions)
        async with aclosing(self.view_snapshots.between((await self.cut()).seq, seq, versions)) as found:
            async for snapshot in found:
                with suppress(Lost):
                    if snapshot.tip == await self.tip(snapshot.tip.seq):  # Else it is of an earlier log.
                        return snapshot
        return None

    async def snapshots(self) -> AsyncGenerator[tuple[int, Snapshot | None], None]:
        for segment in [found async for found in self.archive.index.all() if found.snapshot == found.tip.seq]:
            yield segment.tip.seq, await self.archive.snapshot_at(segment.tip)

    async def sealed(self, start: int, end: int) -> AsyncGenerator[tuple[Tip, bytes], None]:
        segment = await self.archive.holding(start)
        while segment and segment.first == start and segment.tip.seq <= end:
            if not (data := await self.archive.objects.get(segment.name)):
                return
            yield segment.tip, data
            start, segment = segment.tip.seq + 1, await self.archive.index.get(segment.number + 1)

    async def archived_coverage(self, last: Segment | None) -> Coverage:
        """What the list of the segment after `last` goes on from."""
        coverage = await gaps.coverage_at(self.archive, last)
        if last:
            gaps.carry_on(coverage, last.coverage)
        return coverage

    async def coverage(self, since: str | None = None, latest: int = 0) -> Coverage:
        while True:
            last, cut = await self.archive.index.last(), await self.archive.anchors.cut()
            coverage = await gaps.coverage_at(self.archive, last)
            await gaps.add_earlier(self.archive, coverage, cut.tip.seq, since, latest)
            await self._cover_stream(coverage, max(last.tip.seq if last else 0, cut.tip.seq))
            # Archiving may have purged records meanwhile.
            if (await self.archive.index.last(), await self.archive.anchors.cut()) == (last, cut):
                coverage.closed = [gap for gap in coverage.closed if (gap.end_seq or 0) > cut.tip.seq]
                return with_hole_gaps(coverage, cut.tip, cut.incomplete)

    async def _cover_stream(self, coverage: Coverage, after: int) -> None:
        try:
            last = (await self.js.get_last_msg(self.stream, self.coverage_subject)).seq or 0
        except NotFoundError:
            return
        if last <= after:
            return
        async with aclosing(pull(self.client, self.stream, after + 1, self.coverage_subject)) as batches:
            async for batch in batches:
                for seq, message in batch:
                    if record := decode(message.data, seq):
                        coverage.apply(record)
                if batch[-1][0] >= last if batch else last < (await self.info()).state.first_seq:
                    return
