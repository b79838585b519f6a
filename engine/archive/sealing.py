"""Moving records from the stream into segments.

Each step can be repeated, and the stream is purged last, so a kill at any moment loses nothing: store the
segment, read it back, store its snapshot, enter it in the index, purge.
"""

import asyncio
from contextlib import aclosing

import msgspec
import zstandard
from msgspec import Struct

from ...events.chain import Tip, Verifier
from ...events.errors import BrokenChain
from ...events.record import COVERAGE_RECORDS
from ...projections.audit import mentions
from ...projections.coverage import Coverage
from ..log.guard import LogFull
from ..log.lease import Lease
from ..log.stream import StreamLog
from ..replay import fold_log
from ..reporter import QUIET, Reporter
from .folds import Everything
from .reading import coverage_name
from .retention import drop_older
from .segments import FORMAT, Segment, hash_keys, pack
from .snapshots import Snapshot, label, snapshot_name

# A segment is the tail that a question may have to fold, and the unit that is unpacked in memory.
SEGMENT_RECORDS = 8192
SEGMENT_BYTES = 48 * 2**20


class Archived(Struct):
    """`bytes` is that of all segments; `total_bytes` has the snapshots and the index too."""

    seq: int
    segments: int
    bytes: int
    total_bytes: int
    kept_from: int


async def archive(
    log: StreamLog,
    keep: float | None = None,
    whole: bool = True,
    rebuild: bool = False,
    reporter: Reporter = QUIET,
) -> Archived:
    """`keep` is in seconds. Unless `whole`, a last short segment is left for later, and no snapshot is reread."""
    store, replicas = log.archive, (await log.info()).config.num_replicas or 1
    await store.objects.create(replicas)
    await store.index.create(replicas)
    async with Lease(log, "archiver", "archive") as lease:
        await lease.acquire()
        while True:
            try:
                await _mend_snapshots(log, whole, rebuild, reporter)
                await _Sealer(log).run(whole, reporter)
                break
            except LogFull:
                before = await store.index.numbers()
                await drop_older(log, keep, reporter)
                if await store.index.numbers() == before:
                    raise
        await drop_older(log, keep, reporter)
    numbers, cut = await store.index.numbers(), await log.cut()
    first, last = await store.index.get(numbers.start), await store.index.last()
    size = last.bytes_so_far - first.bytes_so_far + first.size if first and last else 0
    return Archived(last.tip.seq if last else cut.seq, len(numbers), size, await store.size(), cut.seq + 1)


async def _store_snapshot(log: StreamLog, state: Everything, tip: Tip) -> int:
    versions = state.versions()
    data = msgspec.msgpack.encode(
        await asyncio.to_thread(Snapshot.of, tip.copy(), versions, state.snapshot())
    )
    await log.archive.objects.put(snapshot_name(tip.seq), data, label(versions))
    return len(data)


async def _mend_snapshots(log: StreamLog, reread: bool, rebuild: bool, reporter: Reporter) -> None:
    """Makes those again that are missing, damaged or of other versions, oldest first, each from the one before."""
    store, versions, cut = log.archive, Everything().versions(), await log.cut()

    async def is_sound(segment: Segment) -> bool:
        info = await store.objects.info(snapshot_name(segment.tip.seq))
        return bool(
            info and info.description == label(versions) and (not reread or await store.snapshot_at(segment))
        )

    last = await store.index.last()
    newest = await store.holding(last.snapshot) if last and last.snapshot else None
    # Mending ends with the newest, so routine work need look no further while that one is sound.
    if not (reread or rebuild) and (newest is None or await is_sound(newest)):
        return
    points = [s async for s in store.index.all() if s.snapshot == s.tip.seq > cut.seq]
    for segment in points if rebuild else ():
        await store.objects.delete(snapshot_name(segment.tip.seq))
    unsound = [segment for segment in points if not await is_sound(segment)]
    if unsound:
        reporter.warn(f"rebuilding {len(unsound)} snapshot(s)")
    for segment in unsound:
        await store.objects.delete(snapshot_name(segment.tip.seq))
        state = Everything()
        await _store_snapshot(log, state, (await fold_log(log, state, segment.tip.seq, reporter)).tip)


class _Sealer:
    def __init__(self, log: StreamLog) -> None:
        self._log, self._store = log, log.archive
        self._state = Everything()
        self._last: Segment | None = None
        self._coverage, self._covered = Coverage(), b""
        # Segment bytes that may yet be sealed before the next snapshot is due.
        self._credit = 0

    async def run(self, whole: bool, reporter: Reporter) -> None:
        log = self._log
        self._last = await self._store.index.last()
        sealed, end = self._last.tip.seq if self._last else (await log.cut()).seq, await log.last_seq()
        await self._purge()
        if end - sealed < (1 if whole else SEGMENT_RECORDS):
            return
        verifier = await self._resume(sealed, reporter)
        messages: list[bytes] = []
        size = records = 0
        with reporter.progress("archiving", end - sealed) as advance:
            async with aclosing(log.numbered(sealed + 1, end)) as stored:
                async for seq, data in stored:
                    for record in verifier.records((data,)):
                        records += data.endswith(b"}") and data.startswith(b"{") and b"\n" not in data
                        self._state.apply(record)
                        if record.type in COVERAGE_RECORDS:
                            self._coverage.apply(record)
                    messages.append(data)
                    size += len(data)
                    if len(messages) == SEGMENT_RECORDS or size >= SEGMENT_BYTES or (whole and seq == end):
                        await self._seal(messages, verifier.tip.copy(), wrapped=records != len(messages))
                        advance(len(messages))
                        messages, size, records = [], 0, 0

    async def _resume(self, sealed: int, reporter: Reporter) -> Verifier:
        verifier = await fold_log(self._log, self._state, sealed, reporter)
        self._state.keys.clear()
        self._coverage = await self._log.archived_coverage(self._last)
        if last := self._last:
            self._covered = msgspec.json.encode(self._coverage)
            info = await self._store.objects.info(snapshot_name(last.snapshot))
            if info and (point := await self._store.holding(last.snapshot)):
                self._credit = (info.size or 0) - (last.bytes_so_far - point.bytes_so_far)
        return verifier

    async def _seal(self, messages: list[bytes], tip: Tip, wrapped: bool) -> None:
        last, first = self._last, tip.seq - len(messages) + 1
        data = await asyncio.to_thread(pack, messages, first, wrapped)
        segment = Segment(
            v=FORMAT,
            number=last.number + 1 if last else 1,
            first=first,
            tip=tip,
            wrapped=wrapped,
            bytes_so_far=(last.bytes_so_far if last else 0) + len(data),
            size=len(data),
            snapshot=last.snapshot if last else 0,
            coverage=last.coverage if last else 0,
            keys_version=mentions.VERSION,
            keys=hash_keys(self._state.keys),
        )
        await self._store.objects.put(segment.name, data)
        if await self._store.load(segment) != messages:
            raise BrokenChain(
                first, f"{segment.name} does not read back as it was written; the stream is untouched"
            )
        # Snapshots take no more room than the segments, so the tail to fold grows only with the live state.
        self._credit -= len(data)
        if self._credit <= 0:
            self._credit, segment.snapshot = await _store_snapshot(self._log, self._state, tip), tip.seq
        if (covered := msgspec.json.encode(self._coverage)) != self._covered:
            await self._store.objects.put(coverage_name(tip.seq), zstandard.compress(covered))
            self._covered, segment.coverage = covered, tip.seq
        await self._store.index.append(segment)
        self._last = segment
        self._state.keys.clear()
        await self._purge()

    async def _purge(self) -> None:
        """The last message stays, since the next record is chained to it."""
        state = (await self._log.info()).state
        keep_from = min(self._last.tip.seq + 1 if self._last else 0, state.last_seq)
        if keep_from > max(state.first_seq, 1):
            await self._log.js.purge_stream(self._log.stream, seq=keep_from)
