"""Writing the tables to Parquet files, for other tools."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ...events.errors import BadInput
from ..log.base import Log
from ..log.moments import When
from ..runtime.progress import QUIET, Reporter
from ..tables.database import literal
from ..tables.views import TABLES
from .sql import open_views
from .windows import Fleet


class TableFile(Struct):
    cluster: str
    table: str
    path: str
    rows: int
    bytes: int


class TableFiles(Struct):
    """When the tables are not `complete`, `notes` say why."""

    files: list[TableFile]
    complete: bool
    notes: list[str]


class PackedTable(Struct):
    """`parquet` is the file, in base64."""

    table: str
    rows: int
    parquet: bytes


class PackedTables(Struct):
    """When the tables are not `complete`, `notes` say why."""

    items: list[PackedTable]
    complete: bool
    notes: list[str]


async def write_tables(
    log: Fleet,
    folder: str | os.PathLike[str],
    until: When = None,
    reporter: Reporter = QUIET,
    tables: Sequence[str] = TABLES,
) -> TableFiles:
    """Writes `folder/TABLE/CLUSTER.parquet`. Each file is replaced in one step, and other clusters' files stay."""
    import duckdb

    logs, files, notes = [log] if isinstance(log, Log) else log, [], list[str]()
    try:
        for table in tables:
            (Path(folder) / table).mkdir(parents=True, exist_ok=True)
        for each in logs:
            async with open_views(each, until, reporter) as (report, own):
                notes += [f"{each.cluster}: {note}" for note in own] if logs[1:] else own
                await report.tables.rows("SET preserve_insertion_order = false")
                for table in tables:
                    path = Path(folder, table, f"{each.cluster}.parquet").absolute()
                    # Readers of a folder pass over a name that begins with a dot.
                    unfinished = path.with_name(f".{path.name}")
                    copy = f"COPY {table} TO {literal(unfinished)} (FORMAT parquet, COMPRESSION zstd)"
                    [(count,)] = await report.tables.rows(copy)
                    os.replace(unfinished, path)
                    files.append(TableFile(each.cluster, table, str(path), count, path.stat().st_size))
    except (OSError, duckdb.IOException) as error:
        raise BadInput(
            f"cannot write the tables to {folder}: {getattr(error, 'strerror', None) or error}"
        ) from None
    return TableFiles(files, not notes, notes)
