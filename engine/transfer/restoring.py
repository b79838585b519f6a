"""Importing an export: it goes back byte for byte, into a log that is empty or that holds its beginning."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from functools import partial
from tempfile import TemporaryFile

from ...events.anchor import Anchor
from ...events.chain import Verifier
from ...events.errors import BadInput, BrokenChain
from ...events.export import read_export
from ...events.saved import Export
from ..archiver.repairing import repair
from ..archiver.retention import begin_at
from ..errors import Lost
from ..log.append import Writer
from ..log.base import Log
from ..log.lease import Lease
from ..log.spool import SpooledLog
from ..log.stream import StreamLog
from ..runtime.prefetch import prefetch
from ..runtime.progress import Advance, Reporter

GetWriter = Callable[[], Awaitable[Writer]]


async def has_archive(log: StreamLog) -> bool:
    """A restore that was cut off while it placed its anchor has none yet."""
    cut = await log.cut()
    return bool(await log.archive.index.numbers()) or 0 < cut.seq <= await log.last_seq()


async def restore(
    log: StreamLog, writer: GetWriter, export: Export, reporter: Reporter, advance: Advance
) -> None:
    another = BadInput(
        f"{export.name} is the export of another log than {log.cluster}: restore it under a new --cluster NAME"
    )
    entries = _vouched(export)
    if not await log.retry(partial(has_archive, log)):
        await _stream_in(await writer(), entries, another, advance)
        return
    with TemporaryFile() as scratch:
        backup = await asyncio.to_thread(SpooledLog, log.cluster, entries, scratch)
        if not await log.retry(partial(_agree, log, backup)):
            raise another
        await log.retry(partial(repair, log, backup, reporter))
        if (end := await backup.last_seq()) > await log.retry(log.last_seq):
            appending = await writer()
            if not await log.retry(partial(_agree, log, backup)):
                raise another
            async for batch in backup.read(appending.tip.seq + 1, end):
                await appending.append_sealed(batch)
                advance(len(batch))
    for lost in await log.retry(log.losses):
        reporter.warn(f"{export.name} cannot repair this: {lost}")


async def _agree(log: Log, backup: Log) -> bool:
    """The last message that both have stands for all before it, since it is chained to them."""
    seq = min(await log.last_seq(), await backup.last_seq())
    if seq < (await backup.cut()).seq:
        return False
    with suppress(Lost):
        return seq < (await log.cut()).seq or (await log.tip(seq)).head == (await backup.tip(seq)).head
    return True


async def _stream_in(
    writer: Writer, entries: Iterator[Anchor | bytes], another: BadInput, advance: Advance
) -> None:
    log, seq = writer.log, 0
    cut = await log.retry(log.cut)
    async with aclosing(prefetch(entries, _size)) as batches:
        async for batch in batches:
            if isinstance(anchor := batch[0], Anchor):
                seq = anchor.tip.seq
                last = await log.retry(log.last_seq)
                if not last or (cut == anchor.tip and last < seq):
                    await log.retry(partial(_place_anchor, log, anchor))
                    writer.tip = anchor.tip.copy()
                elif seq > writer.tip.seq or (
                    seq >= cut.seq and await log.retry(partial(log.tip, seq)) != anchor.tip
                ):
                    raise another
            messages = [data for data in batch if isinstance(data, bytes)]
            known = min(len(messages), max(writer.tip.seq - seq, 0))
            stored = partial(log.message, seq + known)
            if known and seq + known > cut.seq and messages[known - 1] != await log.retry(stored):
                raise another
            await writer.append_sealed(messages[known:])
            seq += len(messages)
            advance(len(messages))


async def _place_anchor(log: StreamLog, anchor: Anchor) -> None:
    async with Lease(log, "archiver", "import") as lease:
        await lease.acquire()
        await begin_at(log, anchor)


def _size(entry: Anchor | bytes) -> int:
    return len(entry.packed if isinstance(entry, Anchor) else entry)


def _vouched(export: Export) -> Iterator[Anchor | bytes]:
    """Yields each message once its successor has confirmed it, so that a changed one never enters the log."""
    verifier = Verifier()
    held: list[Anchor | bytes] = []
    try:
        for entry in read_export(export.lines):
            if isinstance(entry, Anchor):
                verifier = Verifier(entry.tip)
            else:
                verifier.check([entry])
            yield from held
            held = [entry]
    except BrokenChain as error:
        raise BadInput(f"{export.name}:{error.seq}: {error}") from error
    yield from held
