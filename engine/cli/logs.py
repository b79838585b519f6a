"""Commands about the log itself: putting records in, taking them out, and checking them."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from ...events.errors import NotFound, SchedlogError
from ..errors import Refused
from ..jetstream.target import Target
from .asking import AllNamespaces, Scope, kinds_named, looks_like_kind, questions_of
from .commands import (
    Format,
    KeepEnv,
    Minimal,
    Namespaces,
    Output,
    Redact,
    Replicas,
    Since,
    Until,
    command,
    option,
)
from .creating import create_log
from .ignored import no_effect
from .output import TERMINAL, emit, print_each, print_fields, say, short_time, while_read

if TYPE_CHECKING:
    from ...events.record import AnyRecord
    from ..questions.base import Questions
    from ..questions.records import RecordQuery

_HEADER, _WIDTHS = ("SEQ", "TIME", "TYPE", "KIND", "NAME"), (9, 20, 9, 13, 41)


@command("import", without=("file",))
async def import_(
    target: Target,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Oldest first; - is standard input.")],
    redact: Redact = None,
    keep_env: KeepEnv = None,
    minimal: Minimal = False,
    replicas: Replicas = 1,
    output: Output = Format.TABLE,
) -> None:
    """Append saved events, what kubectl printed, a folder of it, or an export."""
    from ...events.redact import Redactor
    from ..jetstream.connection import connect
    from ..log.files import check_readable
    from ..transfer.importing import import_files

    redactor = Redactor(redact or (), keep_env or (), minimal)
    check_readable(files)

    def on_export(export: str) -> None:
        for name in ("redact", "keep_env", "minimal"):
            no_effect(name, f"on {export}: an export is restored byte for byte")

    async with connect(target) as client:
        log = await create_log(client, target.cluster, replicas)
        done = await import_files(log, files, redactor, TERMINAL, on_export)
    emit(done, output, lambda: print_fields({"cluster": target.cluster} | msgspec.structs.asdict(done)))


@command("export")
async def export_(
    target: Target,
    path: Annotated[str, typer.Argument(metavar="FILE", help="Compressed if it ends in .zst; - is stdout.")],
    until: Until = None,
    output: Output = Format.TABLE,
) -> None:
    """Write the stored records out, byte for byte."""
    from ..log.moments import resolve
    from ..log.opening import open_log
    from ..transfer.exporting import export

    async with open_log(target, TERMINAL) as log:
        with while_read():
            tip = await export(log, path, (await resolve(log, until)).seq, TERMINAL)
    if path != "-":
        done = {"file": path, "seq": tip.seq, "head": tip.head}
        emit(done, output, lambda: print_fields(done))


@command("verify")
async def verify_(
    target: Target,
    expect_head: Annotated[
        str | None, option("--expect-head", "A head kept elsewhere.", metavar="HASH")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Check the hash chain. Exits with 1 when it is broken."""
    from ..transfer.verifying import stored_messages, verify

    async with aclosing(stored_messages(target, TERMINAL)) as messages:
        verdict = await verify(messages, expect_head, TERMINAL)
    good = f"ok: {verdict.seq} records, head {verdict.head}"
    emit(verdict, output, lambda: say(good if verdict.ok else f"FAILED: {verdict.cause}"))
    raise typer.Exit(0 if verdict.ok else 1)


@command("records", question=True)
async def records_(
    target: Target,
    key: Annotated[str | None, typer.Argument(help="namespace/name, a name or an application ID.")] = None,
    seq: Annotated[int | None, typer.Option("--seq", help="Only this record.")] = None,
    kind: Annotated[
        str | None, typer.Option("--kind", help="Only this kind, as in Pod or batch/Job.")
    ] = None,
    namespace: Namespaces = None,
    all_namespaces: AllNamespaces = False,
    since: Since = None,
    until: Until = None,
    output: Output = Format.TABLE,
) -> None:
    """Print stored records: the evidence that other commands cite."""
    from ..questions.records import RecordQuery

    scope = Scope(target, namespace, all_namespaces)
    query = RecordQuery(key=key or None, seq=seq, kind=kind or None, since=since, until=until)
    async with questions_of(target, scope) as questions:
        with while_read():
            found = _first_found(questions, _readings(query, scope))
            await print_each(found, output, lambda record: record.stored, _row, _HEADER, _WIDTHS)
    if not key and seq is None:
        scope.explain()


def _readings(query: "RecordQuery", scope: Scope) -> list["RecordQuery"]:
    """What a key may stand for, the likeliest first. A bare name may be a node's, a queue's or an application's."""
    if query.key is None:
        return [replace(query, namespace=scope.names if query.seq is None else scope.typed)]
    first, _, name = query.key.rpartition("/")
    if scope.only is None or (first and (first == scope.only or query.kind or not looks_like_kind(first))):
        if first != scope.only:
            no_effect("namespace", "on this key")
        return [query]
    known = kinds_named(first)
    kind = known.pop() if len(known) == 1 else first or query.kind
    readings = [replace(query, key=key, kind=kind) for key in (f"{scope.only}/{name}", name)]
    return [*readings, query] if first else readings


async def _first_found(questions: "Questions", readings: list["RecordQuery"]) -> AsyncIterator["AnyRecord"]:
    failures: list[SchedlogError] = []
    for query in readings:
        found = False
        try:
            async for record in questions.records(query):
                found = True
                yield record
            return
        except (NotFound, Refused) as error:
            if found:
                raise
            failures.append(error)
    raise failures[0]


def _row(record: "AnyRecord") -> tuple[object, ...]:
    subject = record.app or record.queue
    about = record.key or f"{subject} {record.state}{record.event}".strip() or record.reason
    return record.seq, short_time(record.time), record.type, record.kind.rpartition("/")[2], about
