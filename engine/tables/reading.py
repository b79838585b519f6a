"""The tables of a log at a moment: the stored rows, those of the tail, and those that are still open."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from ...events.times import EPOCH
from ...projections.tables.fold import TableFold
from ...projections.tables.rows import JobId, Row
from ..errors import Unreachable
from ..log.base import Log
from ..log.moments import Moment
from ..log.stream import StreamLog
from ..replay.checkpoints import Seeker
from ..runtime.progress import QUIET, Reporter
from .database import Database, annotations, literal, log_time, no_rows, open_database, quoted
from .parts import Manifest, Part, Span, fetch, joined, read_manifest, uncovered
from .seams import SEAM, sewn
from .tails import Tail, tail_of

R = TypeVar("R", bound=Row)
SCHEMA = "stored"
# To fold more archived records than this would take longer than anyone waits for an answer.
MOST_FOLDED = 2_000_000
# A segment gets its tables a moment after it is sealed.
_BEING_SEALED = 8192
_ROWS_IN_MEMORY = 50_000
_FETCHES_AT_ONCE = 4
_BITS_OF_A_JOB = 52


async def manifest_of(log: Log) -> Manifest:
    return await read_manifest(log.archive.objects) if isinstance(log, StreamLog) else Manifest()


def source_of(job: int) -> int:
    """The place among the sources of the log that a job is of."""
    return job >> _BITS_OF_A_JOB


class Source:
    """One log's share of the tables. `fold` is the state at their end, and `notes` tell of rows that are lost."""

    def __init__(self, database: Database, number: int, log: Log, rows: Collection[type[Row]]) -> None:
        self.log, self.fold = log, TableFold(rows)
        self.notes: list[str] = []
        self.files: list[Path] = []
        self.seam = ""  # As in the manifest.
        self._seams: dict[str, list[tuple[Part, Path]]] = {}
        self._reached: dict[str, int] = {}  # A table has the rows after this record.
        self._database, self._number, self._rows = database, number, rows
        self._stored: dict[str, list[str]] = {row.table: [] for row in rows}

    async def load(self, end: Moment, after: int, reporter: Reporter, later: Collection[type[Row]]) -> None:
        log, cut = self.log, (await self.log.cut()).seq
        self._manifest = manifest = await manifest_of(log)
        self._cut, self._floor = cut, manifest.floor if manifest.parts and manifest.floor < cut else cut
        lacking = await self._lacking(manifest, cut, max(after, self._floor), end.seq)
        self._tell_of(lacking, reporter)
        self._has_told = bool(lacking)
        every = {row.table: [(cut + 1, end.seq)] for row in self._rows}
        seeker = await self._fold(self.fold, None, end.seq, every, reporter)
        self._stored_to, self._is_anew = seeker.origin.seq, seeker.is_anew
        if (tip := seeker.follower.tip).seq:
            self.fold.finish(end.seq, max(min(end.time or EPOCH, (await log.tip()).time), tip.time))
            self._keep(self.fold, {table: [(0, end.seq)] for table in every})
        await self.reach_back([row for row in self._rows if row not in later], after, reporter)

    async def reach_back(self, rows: Collection[type[Row]], after: int, reporter: Reporter) -> None:
        """Adds the rows from ahead of the tail. A later call for a table adds only those that it still lacks."""
        manifest, cut, after = self._manifest, self._cut, max(after, self._floor)
        if after < cut:
            await self._fetch_seams({row.table for row in rows if self._reached.get(row.table, cut) >= cut})
        lasts = {
            row.table: min(self._reached.get(row.table, self._stored_to), self._stored_to) for row in rows
        }
        missing: dict[str, list[Span]] = {}
        for last in sorted(set(lasts.values())):
            missing |= await self._fetch(manifest, [t for t in lasts if lasts[t] == last], after + 1, last)
        self._reached |= {table: min(after, last) for table, last in lasts.items()}
        spans = joined(span for spans in missing.values() for span in spans)
        if not self._has_told:
            self._tell_of([(max(first, cut + 1), last) for first, last in spans if last > cut], reporter)
        for first, last in spans:
            if first <= cut:
                self.notes.append(
                    f"the tables of records {first} to {min(last, cut)} may be lost, and those records are gone"
                )
            if last > cut:
                fold = TableFold(row for row in rows if missing[row.table])
                wanted = {table: [(max(a, cut + 1), b) for a, b in spans] for table, spans in missing.items()}
                await self._fold(fold, max(first - 1, cut), last, wanted, reporter)

    async def _fetch_seams(self, tables: set[str]) -> None:
        log, manifest, is_anew = self.log, self._manifest, self._is_anew
        assert isinstance(log, StreamLog)
        self.seam = (await log.cut()).time if is_anew else manifest.seam
        for part in manifest.cuts:
            counts = part.table in tables and (part.role == SEAM or (is_anew and part.last == self._cut))
            if counts and (path := await fetch(log.archive.objects, part, self._database.folder)):
                self._seams.setdefault(part.table, []).append((part, path))
                self.files.append(path)

    def query(self, row: type[Row]) -> str:
        """A table's rows, with their cluster. Its jobs' numbers differ from those of any other source."""
        local = self._local(row.table)
        parts = [no_rows(row), *self._stored[row.table], *[f"FROM {local}"] * self._database.has(local)]
        offset = self._number << _BITS_OF_A_JOB
        columns = (
            f"{quoted(name)} + {offset} AS {quoted(name)}" if offset and kind == JobId else quoted(name)
            for name, kind in annotations(row).items()
        )
        united = " UNION ALL BY NAME ".join(f"({part})" for part in parts)
        united = sewn(row, united, self._seams.get(row.table, ()))
        return f"SELECT {literal(self.log.cluster)} AS cluster, {', '.join(columns)} FROM ({united})"

    def _local(self, table: str) -> str:
        return f"folded.{table}_{self._number}"

    async def _lacking(self, manifest: Manifest, cut: int, after: int, end: int) -> list[Span]:
        last = await self.log.archive.index.last() if isinstance(self.log, StreamLog) else None
        sealed = min(last.tip.seq if last else 0, end)
        lacking = joined(
            span for row in self._rows for span in uncovered(manifest.of(row.table, 0), cut + 1, sealed)
        )
        return [(first, last) for first, last in lacking if last > after or last == sealed]

    def _tell_of(self, lacking: list[Span], reporter: Reporter) -> None:
        if count := sum(last + 1 - first for first, last in lacking):
            waiting = (
                f"the tables of {self.log.cluster} lack {count:,} archived records, from record {lacking[0][0]} on, "
                "until the archiver has made them (`schedlog archive` does)"
            )
            if count > MOST_FOLDED:
                raise Unreachable(f"{waiting}: ask again then")
            if count > _BEING_SEALED:
                reporter.warn(f"{waiting}: this answer has to read those records")

    async def _fold(
        self, fold: TableFold, start: int | None, end: int, wanted: dict[str, list[Span]], reporter: Reporter
    ) -> Seeker:
        """Keeps the `wanted` rows after `start`, or else after the last snapshot."""
        seeker = await Seeker.before(self.log, fold, end if start is None else start)
        wanted = {table: [(max(a, (start or 0) + 1), b) for a, b in spans] for table, spans in wanted.items()}
        tail = await tail_of(seeker)
        await seeker.resume(min(end, tail.tip.seq))
        self._recall(tail, seeker.follower.tip.seq, wanted)
        async with aclosing(seeker.tips(end, reporter, "reading")) as tips:
            async for tip in tips:
                if sum(map(len, fold.output.rows.values())) > _ROWS_IN_MEMORY:
                    tail.extend(fold.output.rows, tip)
                    self._keep(fold, wanted)
        tail.extend(fold.output.rows, seeker.follower.tip)
        self._keep(fold, wanted)
        return seeker

    def _recall(self, tail: Tail, end: int, wanted: dict[str, list[Span]]) -> None:
        """Keeps the `wanted` rows up to `end`, which an earlier question has folded."""
        for row in self._rows:
            if spans := [f"seq BETWEEN {a} AND {min(b, end)}" for a, b in wanted.get(row.table, ())]:
                for array in tail.arrays(row.table, end):
                    self._database.insert_json(self._local(row.table), row, array, " OR ".join(spans))

    def _keep(self, fold: TableFold, wanted: dict[str, list[Span]]) -> None:
        for table, rows in fold.take().items():
            if kept := [
                row for first, last in wanted.get(table, ()) for row in rows if first <= row.seq <= last
            ]:
                self._database.insert(self._local(table), kept)

    async def _fetch(
        self, manifest: Manifest, tables: list[str], first: int, last: int
    ) -> dict[str, list[Span]]:
        """Returns what each table lacks. The archiver may merge parts meanwhile, and then it starts over."""
        log, turns = self.log, asyncio.Semaphore(_FETCHES_AT_ONCE)

        async def local(part: Part) -> Path | None:
            assert isinstance(log, StreamLog)
            async with turns:
                return await fetch(log.archive.objects, part, self._database.folder)

        while True:
            parts = [
                p
                for t in tables
                for p in manifest.of(t, self._cut)
                if max(p.first, first) <= min(p.last, last)
            ]
            files = [part for part in parts if part.size]
            paths = dict(zip(files, await asyncio.gather(*map(local, files)), strict=True))
            if all(paths.values()) or manifest == (manifest := await manifest_of(log)):
                break
        self.files += [path for path in paths.values() if path]
        parts = [part for part in parts if not part.size or paths[part]]
        counted = {p: p if p.is_current else replace(p, last=min(p.last, self._cut)) for p in parts}
        for table in tables:
            queries, reached, whole = self._stored[table], first - 1, []
            for part in (part for part in parts if part.table == table):
                if path := paths.get(part):
                    if reached < part.first and part.last <= last and part.is_current:
                        whole.append(literal(path))
                    else:
                        within = f"seq > {reached} AND seq <= {min(last, counted[part].last)}"
                        queries.append(f"FROM read_parquet({literal(path)}) WHERE {within}")
                reached = max(reached, counted[part].last)
            queries += [f"FROM read_parquet([{', '.join(whole)}])"] if whole else []
        return {t: uncovered((counted[p] for p in parts if p.table == t), first, last) for t in tables}


class Tables:
    """A view for each of the rows' tables, over all `sources`. Each has the column `cluster` too."""

    def __init__(self, database: Database, rows: Collection[type[Row]]) -> None:
        self.database, self._rows = database, rows
        self.sources: list[Source] = []
        database.connection.execute(
            f"CREATE SCHEMA folded; CREATE SCHEMA {SCHEMA}; SET search_path = {SCHEMA}"
        )

    @property
    def fold(self) -> TableFold:
        return self.sources[0].fold

    async def add(
        self,
        log: Log,
        end: Moment,
        after: int = 0,
        reporter: Reporter = QUIET,
        later: Collection[type[Row]] = (),
    ) -> Source:
        """Adds a log as it was at `end`. Rows that were written at or before the record `after` may be left out.

        The tables `later` have only the tail's rows, until `reach_back`.
        """
        source = Source(self.database, len(self.sources), log, self._rows)
        await source.load(end, after, reporter, later)
        self.sources.append(source)
        self._define(self._rows)
        return source

    async def reach_back(
        self, rows: Collection[type[Row]], after: int, reporter: Reporter = QUIET, only: Source | None = None
    ) -> None:
        for source in [only] if only else self.sources:
            await source.reach_back(rows, after, reporter)
        self._define(rows)

    def _define(self, rows: Collection[type[Row]]) -> None:
        for row in rows:
            query = " UNION ALL ".join(each.query(row) for each in self.sources)
            self.database.connection.execute(f"CREATE OR REPLACE VIEW {SCHEMA}.{row.table} AS {query}")

    async def rows(self, sql: str, params: Sequence[object] | dict[str, Any] | None = None) -> list[Any]:
        """Tuples, with times as datetimes."""
        return await self.database.rows(sql, params)

    async def read(
        self, row: type[R], rest: str = "", params: Sequence[object] | dict[str, Any] | None = None
    ) -> list[R]:
        """A table's rows as they were written. `rest` is what follows `FROM table`."""
        names = list(annotations(row))
        found = await self.rows(f"SELECT {', '.join(map(quoted, names))} FROM {row.table} {rest}", params)
        texts: Any = (
            (log_time(each) if type(each) is datetime else each for each in values) for values in found
        )
        return [row(**dict(zip(names, values, strict=True))) for values in texts]


@asynccontextmanager
async def empty_tables(rows: Collection[type[Row]]) -> AsyncIterator[Tables]:
    async with open_database() as database:
        yield Tables(database, rows)


@asynccontextmanager
async def open_tables(
    log: Log, rows: Collection[type[Row]], end: Moment, after: int = 0, reporter: Reporter = QUIET
) -> AsyncIterator[Tables]:
    async with empty_tables(rows) as tables:
        await tables.add(log, end, after, reporter)
        yield tables
