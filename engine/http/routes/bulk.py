"""Records by the page, and all tables at once."""

import re
from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from litestar import Response, get
from litestar.params import FromQuery, QueryParameter
from msgspec import Raw, Struct

from ....events.errors import BadInput
from ...log.base import Log
from ...queries.filters import split_names
from ...queries.table_files import PackedTable, PackedTables, write_tables
from ...questions.records import RecordQuery, records_in, window_of
from ...runtime.progress import Reporter
from .common import At, Opened, TheSite, json_response, problems
from .relaying import run_with_warnings

MOST_RECORDS, MOST_BYTES = 5000, 4 * 2**20


class RecordPage(Struct):
    """`items` are stored records, byte for byte. `next` is the `after` of the next page."""

    items: list[dict[str, Any]]
    next: str | None


async def _page(
    log: Log, query: RecordQuery, limit: int, after: str | None, reporter: Reporter
) -> RecordPage:
    if after is None:
        start, end = await window_of(log, query, reporter)
    elif rest := re.fullmatch("([1-9][0-9]{0,18})-([0-9]{1,19})", after):
        start, end = await window_of(log, RecordQuery(since=rest[1], until=rest[2]), reporter)
    else:
        raise BadInput("`after` must be the `next` of the page before")
    items: list[Any] = []
    size = 0
    async with aclosing(records_in(log, query, start, end)) as records:
        async for record in records:
            if len(items) >= limit or size >= MOST_BYTES:
                return RecordPage(items, f"{record.seq}-{end}")
            items.append(Raw(record.stored))
            size += len(record.stored)
    return RecordPage(items, None)


@get("/records", responses=problems())
async def list_records(
    site: TheSite,
    opened: Opened,
    key: Annotated[
        str | None, QueryParameter(description="namespace/name, a name or an application ID.")
    ] = None,
    seq: FromQuery[int | None] = None,
    kind: Annotated[str | None, QueryParameter(description="As in Pod or batch/Job.")] = None,
    namespace: Annotated[list[str] | None, QueryParameter(description="Any of these namespaces.")] = None,
    since: At = None,
    until: At = None,
    limit: Annotated[int, QueryParameter(ge=1, le=MOST_RECORDS)] = MOST_RECORDS,
    after: Annotated[str | None, QueryParameter(description="The `next` of the page before.")] = None,
) -> Response[RecordPage]:
    """Stored records, oldest first. All pages keep to the window of the first."""
    query = RecordQuery(
        key=key or None,
        seq=seq,
        kind=kind or None,
        namespace=split_names(namespace) if namespace else None,
        since=since or None,
        until=until or None,
    )
    return json_response(await run_with_warnings(site, _page, opened.target, query, limit, after or None))


async def _packed(log: Log, until: str | None, reporter: Reporter) -> PackedTables:
    with TemporaryDirectory() as folder:
        written = await write_tables(log, folder, until, reporter)
        items = [PackedTable(each.table, each.rows, Path(each.path).read_bytes()) for each in written.files]
    return PackedTables(items, written.complete, written.notes)


@get("/tables", responses=problems())
async def get_tables(site: TheSite, opened: Opened, until: At = None) -> Response[PackedTables]:
    """Every table as Parquet, all of one moment."""
    return json_response(await run_with_warnings(site, _packed, opened.target, until or None))


ROUTES = [list_records, get_tables]
