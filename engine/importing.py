"""Appending saved files. The log's content alone says how far an earlier import came."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing

from msgspec import Struct

from ..events.anchor import Anchor
from ..events.chain import Tip, Verifier, body_of
from ..events.decode import decode
from ..events.errors import BadInput, BrokenChain
from ..events.export import read_export
from ..events.redact import Redactor
from ..events.saved import Export, read_saved
from .archive.retention import begin_at
from .files import Prepared, display_name, open_saved
from .log.append import Unsealed, Writer
from .log.lease import Lease
from .log.stream import StreamLog
from .prefetch import prefetch
from .preparing import Batches, prepared
from .reporter import QUIET, Advance, Reporter


class Imported(Struct):
    appended: int
    seq: int
    head: str


async def import_files(
    log: StreamLog, paths: Sequence[str], redactor: Redactor, reporter: Reporter = QUIET
) -> Imported:
    async with Lease(log, "writer", "import") as lease:
        await lease.acquire(_Waiting(log.cluster, reporter))
        writer = Writer(log, await log.tip())
        before = writer.tip.seq
        for path in paths:
            name = display_name(path)
            with open_saved(path) as file, reporter.progress(f"importing {name}") as advance:
                # Even the first bytes of a pipe can take long, and the lease must go on answering.
                [[saved]] = [first async for first in prefetch(map(read_saved, [file], [name]), lambda _: 0)]
                try:
                    if isinstance(saved, Export):
                        await _restore(writer, saved, advance)
                    else:
                        await _append(writer, prepared(file, saved, name, redactor, reporter), name, advance)
                except BadInput:
                    if writer.tip.seq > before:
                        reporter.warn(
                            f"the {writer.tip.seq - before} events before the error are kept; "
                            "import the mended file to go on from there"
                        )
                    raise
        return Imported(writer.tip.seq - before, writer.tip.seq, writer.tip.head)


class _Waiting:
    def __init__(self, cluster: str, reporter: Reporter) -> None:
        self._cluster, self._reporter, self._told = cluster, reporter, False

    def __call__(self, purpose: str) -> None:
        if purpose != "import":
            raise BadInput(
                f"a {purpose} is writing the log of {self._cluster}: import under another --cluster"
            )
        if not self._told:
            self._reporter.warn(f"waiting for another import into {self._cluster} to end")
            self._told = True


class _Known:
    """Finds a file's events among the records that the log held at the start, in order."""

    def __init__(self, log: StreamLog, end: Tip) -> None:
        self._log, self._end = log, end.copy()
        self._ahead: AsyncGenerator[tuple[int, bytes], None] | None = None

    async def holds(self, event: Prepared) -> bool:
        if event.time > self._end.time:
            return False
        if self._ahead is None:
            if event.timed and event.time <= (cut := await self._log.cut()).time and cut.seq:
                raise BadInput(
                    f"the log is kept only after {cut.time}, so an event of {event.time} cannot go into it"
                )
            start = await self._log.seq_at(event.time, inclusive=False) + 1
            self._ahead = self._log.numbered(start, self._end.seq)
        async for seq, data in self._ahead:
            record = decode(data, seq)
            if record is None or record.time < event.time:
                continue
            if event.timed and record.time > event.time:
                break
            if body_of(record) == event.body:
                return True
        return False

    async def aclose(self) -> None:
        if self._ahead is not None:
            await self._ahead.aclose()


async def _append(writer: Writer, events: Batches, name: str, advance: Advance) -> None:
    end = writer.tip.copy()
    resuming = True
    async with (
        aclosing(_Known(writer.log, end)) as known,
        aclosing(events) as batches,
    ):
        async for batch in batches:
            fresh: list[Unsealed] = []
            for event in batch:
                resuming = resuming and await known.holds(event)
                if resuming:
                    continue
                if refusal := _refusal(event, end, writer):
                    await writer.append(fresh)
                    raise BadInput(f"{name}:{event.line}: {refusal}")
                fresh.append((event.time, event.body))
            await writer.append(fresh)
            advance(len(batch))


def _refusal(event: Prepared, end: Tip, writer: Writer) -> str | None:
    if event.timed and event.time < end.time:
        return (
            f"this event of {event.time} is not in the log, which already runs to {end.time}. A log only grows at "
            "its end: import files oldest first, or give this one a log of its own with --cluster NAME"
        )
    if len(event.body) > writer.largest_body:
        return f"the object has {len(event.body)} bytes, over the NATS server's max_payload: set that to 4MB"
    return None


async def _restore(writer: Writer, export: Export, advance: Advance) -> None:
    """An export goes back byte for byte, into a log that is empty or that holds its beginning."""
    log, seq = writer.log, 0
    another = BadInput(
        f"{export.name} is the export of another log than {log.cluster}: restore it under a new --cluster NAME"
    )
    cut = await log.cut()
    try:
        async with aclosing(prefetch(_vouched(read_export(export.lines)), _size)) as batches:
            async for batch in batches:
                if isinstance(anchor := batch[0], Anchor):
                    seq = anchor.tip.seq
                    if not await log.last_seq() or (cut == anchor.tip and await log.last_seq() < seq):
                        await begin_at(log, anchor)
                        writer.tip = anchor.tip.copy()
                    elif seq > writer.tip.seq or (seq >= cut.seq and await log.tip(seq) != anchor.tip):
                        raise another
                messages = [data for data in batch if isinstance(data, bytes)]
                known = min(len(messages), max(writer.tip.seq - seq, 0))
                # The last one stands for all before it, since it is chained to them.
                if known and seq + known > cut.seq and messages[known - 1] != await log.message(seq + known):
                    raise another
                await writer.append_sealed(messages[known:])
                seq += len(messages)
                advance(len(messages))
    except BrokenChain as error:
        raise BadInput(f"{export.name}:{error.seq}: {error}") from error


def _size(entry: Anchor | bytes) -> int:
    return len(entry.packed if isinstance(entry, Anchor) else entry)


def _vouched(entries: Iterator[Anchor | bytes]) -> Iterator[Anchor | bytes]:
    """Each once its successor has confirmed it, so that a changed one never enters the log."""
    verifier = Verifier()
    held: list[Anchor | bytes] = []
    for entry in entries:
        if isinstance(entry, Anchor):
            verifier = Verifier(entry.tip)
        else:
            verifier.check([entry])
        yield from held
        held = [entry]
    yield from held
