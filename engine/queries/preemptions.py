"""The preemptions that a record is cited for, and the record that ties the UID in their message to a job."""

from contextlib import aclosing

from msgspec import Struct

from ...events.objects.meta import UID
from ...events.record import ObjectRecord
from ...projections.tables.jobs import EndingRow, JobRow
from ...projections.tables.names import NameRow
from ..log.base import Log
from ..log.moments import resolve
from ..log.picking import picked
from ..tables.database import literal
from ..tables.index import mentioned
from ..tables.reading import Tables, open_tables

# Kinds have no common order, so an object can come this far behind a message that names it.
_LATE_RECORDS = 4096


class Preempted(Struct):
    """`job` was preempted for `by`, as `records` show. `job_first` and `by_first` are the first records of their lives.

    `tie` is a record of the preemptor's object that has the UID which the scheduler gave, if it gave one.
    """

    job: str
    job_first: int
    by: str
    by_first: int | None
    inferred: bool
    records: list[int]
    tie: int | None


async def preemptions_at(log: Log, seq: int) -> list[Preempted]:
    async with open_tables(log, [JobRow, EndingRow, NameRow], await resolve(log, None)) as tables:
        cited = f'WHERE "by" IS NOT NULL AND (first = {seq} OR {seq} IN records)'
        return [each for row in await tables.read(EndingRow, cited) for each in await _told(tables, row)]


async def _told(tables: Tables, ending: EndingRow) -> list[Preempted]:
    """Nothing, if the victim's row is lost."""
    by, records = ending.by or "", ending.records or [ending.first]
    named = f"key = {literal(by)} AND uid = {literal(ending.by_uid or '')} AND whole IS NULL"
    lives = await tables.read(JobRow, f"WHERE {named} AND first <= {max(records) + _LATE_RECORDS}")
    # Without a UID, the lives of a name differ only in their times.
    taker = min(
        lives, key=lambda each: (each.first > ending.first, abs(each.first - ending.first)), default=None
    )
    tie = await _tie(tables, taker, ending) if taker and not ending.inferred else None
    return [
        Preempted(victim.key, victim.first, by, taker.first if taker else None, ending.inferred, records, tie)
        for victim in await tables.read(JobRow, f"WHERE job = {ending.job}")
    ]


async def _tie(tables: Tables, taker: JobRow, ending: EndingRow) -> int | None:
    if not (uids := UID.findall(ending.said or "")):
        return None
    parts = f"SELECT job FROM jobs WHERE coalesce(whole, job) = {taker.job}"
    names = await tables.read(NameRow, f"WHERE job IN ({parts})")
    keys, log = {"/".join(row.name.split("/")[-2:]) for row in names}, tables.sources[0].log
    end = min(await log.last_seq(), max([ending.first, *ending.records]) + _LATE_RECORDS)
    found = await mentioned(log, [taker.key], end, taker.first - 1, events=False)
    async with aclosing(picked(log, found.seqs, found.spans)) as records:
        async for record in records:
            if isinstance(record, ObjectRecord) and record.key in keys and record.object.metadata.uid in uids:
                return record.seq
    return None
