"""Appending saved files. The log's content alone says how far an earlier import came."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import ExitStack, aclosing
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import Any

from msgspec import Struct

from ...events.chain import Tip, body_of
from ...events.decode import decode
from ...events.errors import BadInput
from ...events.record import AnyRecord, ObjectRecord
from ...events.redact import REDACTED, Redactor
from ...events.saved import Export, read_saved
from ...events.saved.documents import SINGLE
from ..log.append import Unsealed, Writer
from ..log.files import display_name, is_folder, open_saved, prepare_folder
from ..log.lease import Lease
from ..log.listings import Listings
from ..log.prepared import Prepared
from ..log.stream import StreamLog
from ..runtime.prefetch import prefetch
from ..runtime.progress import QUIET, Advance, Reporter
from .preparing import Batches, prepared
from .restoring import has_archive, restore
from .sameness import parse_body, same_but_for_redaction
from .translating import translated

_BATCH = 2000
# An earlier release did not mark a listing's objects.
_LISTED = {"listed": True}


class Imported(Struct):
    appended: int
    seq: int
    head: str


async def import_files(
    log: StreamLog,
    paths: Sequence[str],
    redactor: Redactor,
    reporter: Reporter = QUIET,
    on_export: Callable[[str], None] = lambda name: None,
) -> Imported:
    async with Lease(log, "writer", "import") as lease:
        turn = _Turn(log, lease, reporter)
        # A backup may only have to repair the archive, which it can do beside a bridge.
        if not await log.retry(partial(has_archive, log)):
            await turn.writer()
        try:
            with TemporaryFile() as scratch:
                importer = _Importer(log, turn, Listings(scratch), redactor, reporter)
                for path in paths:
                    await importer.add(path, on_export)
                await importer.finish()
        except BadInput:
            if turn.appended:
                reporter.warn(
                    f"the {turn.appended} events before the error are kept; "
                    "import the mended file to go on from there"
                )
            raise
        tip = await turn.tip()
        return Imported(turn.appended, tip.seq, tip.head)


class _Importer:
    """Appends file after file. A listing can span several, so `finish` appends the last."""

    def __init__(
        self, log: StreamLog, turn: "_Turn", listings: Listings, redactor: Redactor, reporter: Reporter
    ) -> None:
        self._log, self._turn, self._listings = log, turn, listings
        self._redactor, self._reporter = redactor, reporter

    async def add(self, path: str, on_export: Callable[[str], None]) -> None:
        name, redactor, reporter = display_name(path), self._redactor, self._reporter
        with ExitStack() as stack:
            file = None if is_folder(path) else stack.enter_context(open_saved(path))
            advance = stack.enter_context(reporter.progress(f"importing {name}"))
            if file is None:
                lines = prefetch(prepare_folder(path, redactor, reporter), _size)
            else:
                # Even the first bytes of a pipe can take long, and the lease must go on answering.
                [[saved]] = [first async for first in prefetch(map(read_saved, [file], [name]), lambda _: 0)]
                if isinstance(saved, Export):
                    await self.finish()
                    on_export(name)
                    await restore(self._log, self._turn.writer, saved, reporter, advance)
                    return
                lines = prepared(file, saved, name, redactor, reporter)
            writer = await self._turn.writer()
            events = self._gathered(lines, piped=file is not None and not file.seekable())
            await _append(writer, translated(events, self._log, redactor), name, advance)

    async def _gathered(self, lines: Batches, piped: bool) -> Batches:
        async with aclosing(lines):
            async for batch in lines:
                ready = self._listings.through(map(_as_watch, batch) if piped else batch)
                while some := list(islice(ready, _BATCH)):
                    yield some

    async def finish(self) -> None:
        if self._listings.holding:
            rest = prefetch(self._listings.rest(), _size)
            await _append(await self._turn.writer(), rest, "", lambda _: None)


def _size(event: Prepared) -> int:
    return len(event.body)


def _as_watch(event: Prepared) -> Prepared:
    """Single objects from a pipe are not held for a listing, since a watch may keep it open for days."""
    return event._replace(item=None) if event.item and event.item.part[1] == SINGLE else event


class _Turn:
    """The turn as the log's writer, taken when it is first needed."""

    def __init__(self, log: StreamLog, lease: Lease, reporter: Reporter) -> None:
        self._log, self._lease, self._reporter = log, lease, reporter
        self._writer: Writer | None = None
        self._before = 0

    async def writer(self) -> Writer:
        if self._writer is None:
            on_busy = _OnOtherWriter(self._log.cluster, self._reporter)
            await self._log.retry(partial(self._lease.acquire, on_busy))
            self._writer = Writer(self._log, await self.tip())
            self._before = self._writer.tip.seq
        return self._writer

    @property
    def appended(self) -> int:
        return self._writer.tip.seq - self._before if self._writer else 0

    async def tip(self) -> Tip:
        return self._writer.tip if self._writer else await self._log.retry(self._log.tip)


class _OnOtherWriter:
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


class _AlreadyImported:
    """Finds a file's events among the records that the log held at the start, in order."""

    def __init__(self, log: StreamLog, end: Tip) -> None:
        self._log, self._end = log, end.copy()
        self._ahead: AsyncGenerator[tuple[int, bytes], None] | None = None
        # An earlier release stored a listing in its file's order. These are the records of one time.
        self._passed: dict[tuple[str, str, str], AnyRecord] = {}
        self._passed_time = ""

    async def holds(self, event: Prepared) -> bool:
        if event.time > self._end.time:
            return False
        if self._ahead is None:
            cut = await self._log.retry(self._log.cut)
            if event.timed and event.time <= cut.time and cut.seq:
                raise BadInput(
                    f"the log is kept only after {cut.time}, so an event of {event.time} cannot go into it"
                )
            before = partial(self._log.seq_at, event.time, inclusive=False)
            start = await self._log.retry(before) + 1
            self._ahead = self._log.numbered(start, self._end.seq)
        same = _test_for(event)
        if event.item and (passed := self._passed.pop(event.item.name, None)) and same(passed):
            return True
        async for seq, data in self._ahead:
            record = decode(data, seq)
            if record is None or record.time < event.time:
                continue
            if event.timed and record.time > event.time:
                break
            if same(record):
                return True
            if event.item and isinstance(record, ObjectRecord):
                if record.time != self._passed_time:
                    self._passed, self._passed_time = {}, record.time
                meta = record.object.metadata
                self._passed[record.kind, meta.namespace, meta.name] = record
        return False

    async def aclose(self) -> None:
        if self._ahead is not None:
            await self._ahead.aclose()


def _test_for(event: Prepared) -> Callable[[AnyRecord], bool]:
    """Whether a record is this event."""
    parsed = None

    def same(record: AnyRecord) -> bool:
        nonlocal parsed
        if (body := body_of(record)) == event.body:
            return True
        parsed = parsed or parse_body(event.body) | _LISTED
        return _may_be(record, parsed) and same_but_for_redaction(parse_body(body) | _LISTED, parsed)

    return same


def _may_be(record: AnyRecord, event: dict[str, Any]) -> bool:
    """A quick test, since an event without a time is held against many records."""
    if (record.type, record.kind) != (event["type"], event.get("kind", "")):
        return False
    metadata = (event.get("object") or {}).get("metadata")
    name = str(metadata.get("name", "")) if isinstance(metadata, dict) else ""
    return record.key.endswith(name) or REDACTED in name + record.key


async def _append(writer: Writer, events: Batches, name: str, advance: Advance) -> None:
    end = writer.tip.copy()
    resuming = True
    async with (
        aclosing(_AlreadyImported(writer.log, end)) as known,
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
                    raise BadInput(f"{event.item.file if event.item else name}:{event.line}: {refusal}")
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
