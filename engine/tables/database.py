"""A DuckDB database in memory, and the columns of rows."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, TypeVar, Union, get_args, get_origin

import msgspec

from ...projections.tables.rows import JobId, Row, Time

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

T = TypeVar("T")
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "600MB",
}
_TYPES: dict[object, str] = {
    int: "BIGINT",
    JobId: "BIGINT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    str: "VARCHAR",
    Time: "TIMESTAMP",
    list[int]: "BIGINT[]",
    list[str]: "VARCHAR[]",
    dict[str, str]: "MAP(VARCHAR, VARCHAR)",
}
_ROWS_AT_ONCE = 20_000
NAME = "work"
# To start DuckDB is much of a brief use, so the instance stays for the next. After a long one it holds much memory.
_BRIEF_SECONDS = 1.0
_idle: "deque[DuckDBPyConnection]" = deque(maxlen=2)


@cache
def annotations(row: type[Row]) -> dict[str, object]:
    """By column, without None."""

    def bare(kind: object) -> object:
        options = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        return next(each for each in options if each is not NoneType)

    return {each.name: bare(each.type) for each in msgspec.structs.fields(row)}


def column_types(row: type[Row]) -> dict[str, str]:
    return {name: _TYPES[kind] for name, kind in annotations(row).items()}


def no_rows(row: type[Row]) -> str:
    """A query with the table's columns."""
    return f"SELECT {', '.join(f'NULL::{kind} AS {quoted(name)}' for name, kind in column_types(row).items())} LIMIT 0"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    """Text as SQL, which can hold neither a NUL nor half a character."""
    return "'" + str(text).replace("'", "''").replace("\0", "\ufffd").encode(errors="replace").decode() + "'"


def any_of(values: Iterable[int] | Iterable[str]) -> str:
    """`IN (…)`, as SQL. It is true of nothing if there are no values."""
    distinct = dict.fromkeys(str(each) if isinstance(each, int) else literal(each) for each in values)
    return f"IN ({', '.join(distinct) or 'NULL'})"


def log_time(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds") + "Z"


class Database:
    """`folder` is for its files, and goes when it does."""

    def __init__(self, folder: Path) -> None:
        import duckdb  # A fifth of a second, which `get` and the bridge do without.

        self.folder = folder
        self._filled: set[str] = set()
        self._spill = folder / "spill"
        try:
            self._instance = _idle.pop()
        except IndexError:
            self._instance = duckdb.connect(config=SETTINGS)
        self._instance.execute(f"SET temp_directory = {literal(self._spill)}; ATTACH ':memory:' AS {NAME}")
        # Temporary tables and the search path are this connection's, and go with it.
        self.connection: DuckDBPyConnection = self._instance.cursor()
        self.connection.execute(f"USE {NAME}")

    def close(self, keep_instance: bool) -> None:
        self.connection.close()
        if keep_instance and not self._spill.exists():
            # That setting is the whole instance's, and writing the tables to files changes it.
            self._instance.execute(f"DETACH {NAME}; RESET preserve_insertion_order")
            _idle.append(self._instance)
        else:
            self._instance.close()

    def has(self, name: str) -> bool:
        return name in self._filled

    def insert(self, name: str, rows: Sequence[Row]) -> None:
        """Adds rows of one type to the table of this name, which it makes if need be."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            self.insert_json(name, type(rows[0]), msgspec.json.encode(rows[start : start + _ROWS_AT_ONCE]))

    def insert_json(self, name: str, row: type[Row], array: bytes, chosen: str = "true") -> None:
        shape = literal(msgspec.json.encode([column_types(row)]).decode())
        verb = f"INSERT INTO {name}" if self.has(name) else f"CREATE TABLE {name} AS"
        rows = f"SELECT unnest(from_json({literal(array.decode())}, {shape}), max_depth := 2)"
        self.connection.execute(f"{verb} FROM ({rows}) WHERE {chosen}")
        self._filled.add(name)

    def drop(self, name: str) -> None:
        self.connection.execute(f"DROP TABLE IF EXISTS {name}")
        self._filled.discard(name)

    async def rows(self, sql: str, params: Sequence[object] | dict[str, Any] | None = None) -> list[Any]:
        return await self.run(lambda: self.connection.execute(sql, params).fetchall())

    async def run(self, work: Callable[[], T]) -> T:
        """In a thread, so that the connection to NATS is served meanwhile. Cancelling it stops the query."""
        running = asyncio.get_running_loop().run_in_executor(None, work)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            while not running.done():
                self.connection.interrupt()
                await asyncio.wait([running], timeout=0.05)
            with suppress(Exception):
                running.result()
            raise


@asynccontextmanager
async def open_database() -> AsyncIterator[Database]:
    with TemporaryDirectory(prefix="schedlog-") as folder:
        database = await asyncio.to_thread(partial(Database, Path(folder)))
        began, was_brief = time.monotonic(), False
        try:
            yield database
            was_brief = time.monotonic() - began < _BRIEF_SECONDS
        finally:
            database.close(keep_instance=was_brief)
