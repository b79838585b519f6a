"""What the tables have of a job whose own records have been followed."""

from collections.abc import Iterable

from ...projections.audit.why.holders import NEVER
from ...projections.audit.why.life import Life, Term
from ...projections.audit.why.story import Span, Story, edits_in, spans_of, windows_of
from ...projections.ledger.facts import JobName
from ...projections.tables.edits import EditRow
from ...projections.tables.holdings import HoldingRow, ShortageRow
from ...projections.tables.jobs import EndingRow
from ...projections.tables.reasons import ReasonRow
from ...projections.tables.waits import SourceRow, WaitRow
from ..tables.database import any_of, literal
from ..tables.reading import Tables

# The tables that a story needs besides `jobs`.
ROWS = (EndingRow, WaitRow, SourceRow, ShortageRow, HoldingRow, ReasonRow, EditRow)


async def read_reasons(tables: Tables, objects: Iterable[int], after: int) -> list[ReasonRow]:
    return await tables.read(ReasonRow, f"WHERE about {any_of(objects)} AND seq > {after} ORDER BY seq")


async def read_story(tables: Tables, life: Life) -> tuple[Story, set[int]]:
    """Also the numbers of its jobs. The holders have yet to be searched for."""
    story, own = Story(), set[int]()
    terms = life.terms
    for term, following in zip(terms, [*terms[1:], None], strict=False):
        numbers = await _numbers(tables, term)
        own.update(numbers)
        of_job = f"WHERE job {any_of(numbers)}"
        rows = await tables.read(WaitRow, f"{of_job} ORDER BY began, job, seq")
        spans = spans_of(rows, "" if term is life.term else term.time, following.time if following else NEVER)
        sources = await tables.read(SourceRow, f"{of_job} ORDER BY began, seq, source")
        shortages = await _shortages(tables, sources, spans)
        for span, windows in zip(spans, windows_of(spans, sources, shortages), strict=True):
            span.search.windows = windows
        if term is not life.term:
            story.earlier += spans
            continue
        story.spans = spans
        story.endings = await tables.read(EndingRow, f"{of_job} ORDER BY time, first")
        story.victims = await _victims(tables, term, life)
        story.edits = await _edits(tables, spans)
    return story, own


async def _numbers(tables: Tables, term: Term) -> list[int]:
    """Those of the job and of its parts. Its name may have had other lives."""
    name = term.job.name
    same = f"key = {literal(name.key)} AND kind = {literal(name.kind)} AND uid = {literal(name.uid)}"
    same += f" AND first <= {term.seq} AND coalesce(gone >= {term.seq}, true)"
    return [number for (number,) in await tables.rows(f"SELECT job FROM jobs WHERE {same}")]


async def _shortages(tables: Tables, sources: list[SourceRow], spans: list[Span]) -> list[ShortageRow]:
    if not (sources and spans):
        return []
    start, end = literal(spans[0].start), literal(spans[-1].end or NEVER)
    during = f"began < {end} AND coalesce(ended > {start}, true)"
    return await tables.read(
        ShortageRow,
        f"WHERE source {any_of({row.source for row in sources})} AND {during} ORDER BY began, seq",
    )


async def _victims(tables: Tables, term: Term, life: Life) -> list[tuple[JobName, EndingRow]]:
    name, gone = term.job.name, life.found and life.found.gone
    by = f"\"by\" = {literal(name.key)} AND coalesce(by_uid, '') = {literal(name.uid)}"
    if not name.uid:
        by += f" AND first >= {term.seq}" + (f" AND first <= {gone}" if gone else "")
    if not (endings := await tables.read(EndingRow, f"WHERE {by} ORDER BY first, job")):
        return []
    found = await tables.rows(
        f"SELECT job, key, kind, uid FROM jobs WHERE job {any_of({row.job for row in endings})}"
    )
    names = {number: JobName(*rest) for number, *rest in found}
    return [(names[row.job], row) for row in endings]


async def _edits(tables: Tables, spans: list[Span]) -> list[EditRow]:
    if not (names := {name for span in spans for name in span.ruling.set_by}):
        return []
    rest = f'WHERE name {any_of(names)} ORDER BY seq, name, resource, "where"'
    return list(edits_in(spans, await tables.read(EditRow, rest)))
