"""Dropping old segments, and keeping an anchor in their place."""

import msgspec

from ...events.anchor import Anchor, AnchorBuilder
from ...events.chain import Verifier
from ...events.times import seconds_between
from ...projections.survivors import Survivors
from ..log.guard import LogFull
from ..log.stream import StreamLog, has_atomic_batches
from ..reporter import Reporter
from .reading import ANCHOR, coverage_name
from .snapshots import snapshot_name

_FILLERS_AT_ONCE = 5000


async def drop_older(log: StreamLog, keep: float | None, reporter: Reporter) -> None:
    """Age is measured from the log's last record, so a recorder that has stopped loses nothing more.

    The anchor is stored first. Whatever a kill leaves behind it is removed by the next run.
    """
    index = log.archive.index
    if keep is not None and (last := await index.last()):
        end = (await log.tip()).time
        kept = await index.first_that(lambda segment: seconds_between(segment.tip.time, end) <= keep) or last
        dropped = await index.get(kept.number - 1)
        if dropped and dropped.tip.seq > (await log.cut()).seq:
            anchor = await _anchor_at(log, dropped.tip.seq, reporter)
            try:
                await store_anchor(log, anchor)
            except LogFull:  # The snapshots that are about to go are only caches, and make room for it.
                for seq in [
                    s.tip.seq async for s in index.all() if s.snapshot == s.tip.seq <= anchor.tip.seq
                ]:
                    await log.archive.objects.delete(snapshot_name(seq))
                await store_anchor(log, anchor)
    cut = await log.cut()
    first_kept = await index.first_that(lambda segment: segment.tip.seq > cut.seq)
    for number in range((await index.numbers()).start, first_kept.number if first_kept else 0):
        if first_kept and (segment := await index.get(number)):
            await log.archive.objects.delete(segment.name)
            await log.archive.objects.delete(snapshot_name(segment.tip.seq))
            if segment.coverage != first_kept.coverage:
                await log.archive.objects.delete(coverage_name(segment.coverage))
            await index.drop_before(number + 1)


async def _anchor_at(log: StreamLog, seq: int, reporter: Reporter) -> Anchor:
    """Two passes, so that only sequence numbers are held for the live objects."""
    earlier, survivors = await log.anchor(), Survivors()
    verifier = Verifier(earlier.tip if earlier else None)
    start = verifier.tip.seq + 1
    for record in earlier.records() if earlier else ():
        survivors.apply(record)
    with reporter.progress("finding what is still alive", seq - start) as advance:
        async for batch in log.read(start, seq):
            for record in verifier.records(batch):
                survivors.apply(record)
            advance(len(batch))
    wanted, builder = survivors.sequences(), AnchorBuilder()
    for record in earlier.records() if earlier else ():
        if record.seq in wanted:
            builder.add(record.stored)
    async for number, data in log.numbered(start, seq):
        if number in wanted:
            builder.add(data)
    return builder.finish(verifier.tip)


async def store_anchor(log: StreamLog, anchor: Anchor) -> None:
    """Never over a later one: an archiver that was paused would ask for segments that its successor dropped."""
    seq = anchor.tip.seq
    await log.archive.objects.put(
        ANCHOR, msgspec.msgpack.encode(anchor), str(seq), lambda present: int(present.description or 0) > seq
    )


async def begin_at(log: StreamLog, anchor: Anchor) -> None:
    """Makes an empty log go on from an anchor. The anchor comes first, so that this can be repeated."""
    await log.archive.objects.create((await log.info()).config.num_replicas or 1)
    if (await log.cut()).seq > anchor.tip.seq:  # The anchor of another restore, which was given up.
        await log.archive.objects.delete(ANCHOR)
    await store_anchor(log, anchor)
    # Purging past the end moves the sequence of a stream that holds something. An old server's guard does not
    # follow that move, so there the sequence is counted up with empty messages.
    jumps = has_atomic_batches(log.client)
    while (short := anchor.tip.seq - await log.last_seq()) > 0:
        for _ in range(0 if jumps else min(short, _FILLERS_AT_ONCE) - 1):
            await log.client.publish(log.event_subject, b"")
        filled = (await log.js.publish(log.event_subject, b"")).seq
        await log.js.purge_stream(log.stream, seq=(anchor.tip.seq if jumps else filled) + 1)
