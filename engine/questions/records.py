"""Which records are asked for, and finding them in a log."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass

from ...events.record import AnyRecord
from ..log.base import Log
from ..log.moments import When
from ..queries.records import find_records, span
from ..runtime.progress import Reporter


@dataclass(frozen=True, kw_only=True)
class RecordQuery:
    """With a `kind` whose objects have no namespace, `namespace` has no effect, as under kubectl."""

    key: str | None = None
    seq: int | None = None
    kind: str | None = None
    namespace: tuple[str, ...] | None = None
    since: When = None
    until: When = None


async def window_of(log: Log, query: RecordQuery, reporter: Reporter) -> tuple[int, int]:
    start, end = await span(log, query.since, query.until)
    if query.seq is None and query.since and query.until and start > end + 1:
        reporter.warn("the window is empty, as --since is after --until")
    return start, end


async def records_in(log: Log, query: RecordQuery, start: int, end: int) -> AsyncGenerator[AnyRecord, None]:
    async for record in find_records(log, start, end, query.seq, query.key, query.kind):
        namespace = record.key.rpartition("/")[0]
        if query.namespace is None or namespace in query.namespace or (query.kind and not namespace):
            yield record
