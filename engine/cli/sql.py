"""The `sql` and `tables` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..jetstream.target import Target
from .asking import questions_of
from .commands import Format, Output, TableFormat, TableOutput, Until, command
from .output import TERMINAL, emit, emit_table, print_table, say

if TYPE_CHECKING:
    from ..queries.sql import Rows


@command("sql", fleet=True, question=True)
async def sql_(
    target: Target,
    query: Annotated[
        str, typer.Argument(help="One SELECT in DuckDB's SQL, or - to read it from standard input.")
    ],
    until: Until = None,
    timeout: Annotated[str, typer.Option(help="Stop the query after this long.", metavar="DURATION")] = "30s",
    output: TableOutput = TableFormat.TABLE,
) -> None:
    """Query the tables jobs, waits, allocations, endings, nodes, unused, quotas, borrowings and gaps."""
    from ..log.moments import parse_duration
    from ..queries.sql import rows_csv
    from ..tables.sandbox import LONGEST_QUERY

    seconds, query = parse_duration(timeout), sys.stdin.read(LONGEST_QUERY + 1) if query == "-" else query
    async with questions_of(target) as questions:
        result = await questions.sql(target.clusters, query, until, seconds)
    emit_table(result, output, lambda: _print_rows(result), rows_csv, result.notes)


def _print_rows(result: "Rows") -> None:
    from ..queries.sql import as_cell

    def text(value: object) -> str | None:
        return None if value is None else f"{value:.10g}" if isinstance(value, float) else str(as_cell(value))

    rows = ([text(value) for value in row.values()] for row in result.rows)
    print_table(result.columns, rows, whole=len(result.columns))
    say(f"({len(result.rows):,} row{'s' * (len(result.rows) != 1)})")


@command("tables", fleet=True, question=True)
async def tables_(
    target: Target,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It gets DIR/TABLE/CLUSTER.parquet.")],
    until: Until = None,
    output: Output = Format.TABLE,
) -> None:
    """Write the tables as Parquet, for pandas, Spark or Trino."""
    from rich.filesize import decimal

    async with questions_of(target) as questions:
        result = await questions.tables(target.clusters, folder, until)
    rows = [
        [folder / each.table / Path(each.path).name, f"{each.rows:,}", decimal(each.bytes)]
        for each in result.files
    ]
    emit(result, output, lambda: print_table(["FILE", "ROWS", "SIZE"], rows, whole=3))
    for note in result.notes if output == Format.TABLE else ():
        TERMINAL.warn(note)
