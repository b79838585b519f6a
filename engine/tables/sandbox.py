"""Running a user's query, in a process of its own: DuckDB's limits on time and memory miss its scalar functions."""

import asyncio
import math
import resource
from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ...events.errors import BadInput
from ..runtime.processes import Child, ChildDied
from .database import NAME, SETTINGS, Database, literal, log_time

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_ROWS, MOST_BYTES, LONGEST_QUERY = 100_000, 32 * 2**20, 2**16
# That of the whole process. DuckDB keeps to half of it, as far as it counts.
_MEMORY_BYTES, _THREADS = 2**31, 4
_TOO_LARGE = (
    f"the result has over {MOST_ROWS:,} rows or {MOST_BYTES // 2**20} MiB: add a LIMIT, sum it up, "
    "or write the tables to files with `schedlog tables DIR`"
)
_TOO_HUNGRY = "the query needs over 1 GiB of memory: narrow it"
Result = tuple[list[str], list[dict[str, Any]]]


def checked(query: str) -> str:
    """Raises BadInput unless it is one query that only reads."""
    import duckdb

    if len(query) > LONGEST_QUERY:
        raise BadInput(f"the query is over {LONGEST_QUERY:,} characters long")
    query = query.removeprefix("\ufeff").encode(errors="replace").decode()
    try:
        with duckdb.connect(config={"enable_external_access": False}) as parser:
            statements = parser.extract_statements(query)
    except duckdb.Error as error:
        raise _failed(error) from None
    if not statements:
        raise BadInput("no query is given: try SHOW TABLES")
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise BadInput("the tables are read-only: give one query, such as SELECT, DESCRIBE or SUMMARIZE")
    return query


async def run_query(database: Database, files: Sequence[Path], query: str, timeout: float) -> Result:
    """The columns and rows of a query of a copy of the database, which can read these `files` and no other."""
    copy = database.folder / "tables.duckdb"
    async with aclosing(await Child.start()) as child:
        await database.rows(f"ATTACH {literal(copy)}; COPY FROM DATABASE {NAME} TO tables; DETACH tables")
        await child.call(_limit_memory)
        try:
            async with asyncio.timeout(timeout):
                result: Result = await child.call(_run, copy, files, query)
                return result
        except TimeoutError:
            raise BadInput(
                f"the query was stopped after {timeout:g} s: narrow it, or give it more time"
            ) from None
        except ChildDied:
            raise BadInput(_TOO_HUNGRY) from None


def _limit_memory() -> None:
    import duckdb  # noqa: F401  (so that it is not on the query's time)

    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES if hard < 0 else min(hard, _MEMORY_BYTES), hard))


def _run(path: Path, files: Sequence[Path], query: str) -> Result:
    import duckdb

    config: dict[str, Any] = SETTINGS | {"memory_limit": "1GiB", "temp_directory": "", "threads": _THREADS}
    connection = duckdb.connect(path, read_only=True, config=config)
    connection.execute(f"""
        SET TimeZone = 'UTC'; SET allowed_paths = [{", ".join(map(literal, files))}]::VARCHAR[];
        SET enable_external_access = false; SET lock_configuration = true""")
    try:
        return _result(connection, query)
    except (duckdb.OutOfMemoryException, MemoryError):
        raise BadInput(_TOO_HUNGRY) from None
    except duckdb.PermissionException:
        raise BadInput("a query can read no files, only the tables: SHOW TABLES lists them") from None
    except duckdb.Error as error:
        raise _failed(error) from None


def _failed(error: Exception) -> BadInput:
    cause = " ".join(str(error).partition("\n\nLINE ")[0].split())[:1000]
    return BadInput(f"the query failed: {cause}")


def _result(connection: "DuckDBPyConnection", query: str) -> Result:
    relation = connection.sql(query)
    names: list[str] = []
    for name in relation.columns:
        while name in names:
            name = f"{name}_{len(names) + 1}"
        names.append(name)
    # Python's side of DuckDB needs a further package for times with a zone, and all are UTC here.
    plain = (str(kind).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMP") for kind in relation.types)
    casts = (
        f"#{place}" if kind == str(old) else f"#{place}::{kind}"
        for place, (kind, old) in enumerate(zip(plain, relation.types, strict=True), 1)
    )
    result = connection.execute(
        f"SELECT {', '.join(casts)} FROM query({literal(query)}) LIMIT {MOST_ROWS + 1}"
    )
    rows, size = [], 0
    while values := result.fetchone():
        rows.append(dict(zip(names, map(_as_json, values), strict=True)))
        size += len(msgspec.json.encode(rows[-1]))
        if len(rows) > MOST_ROWS or size > MOST_BYTES:
            raise BadInput(_TOO_LARGE)
    return names, rows


def _as_json(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case datetime():
            return log_time(value)
        case timedelta():
            return value.total_seconds()
        case list() | tuple():
            return [_as_json(each) for each in value]
        case dict():
            return {str(_as_json(name)): _as_json(each) for name, each in value.items()}
    return value.hex() if isinstance(value, bytes) else str(value)
