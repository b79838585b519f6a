"""The job that a name stands for."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from msgspec.structs import replace

from ...events import kinds
from ...events.errors import BadInput, NotFound, suggest
from ...projections.audit.lookup import Found, Wanted, choose, found_of, is_named
from ...projections.ledger.ledger import Ledger
from ...projections.tables.jobs import JobRow
from ...projections.tables.names import NameRow
from ..log.base import Log
from ..log.moments import parse_when
from ..tables.database import any_of, literal
from ..tables.reading import Tables
from .filters import own_jobs
from .scan import window_notes

# The tables that a lookup needs.
LOOKUP = (NameRow, JobRow)
_MOST_SUGGESTIONS = 20_000


async def find_lives(
    tables: Tables, name: str, end_seq: int, namespaces: Collection[str] | None = None
) -> tuple[Found, list[Found]]:
    """As `search` for `[KIND/]NAMESPACE/NAME`, but it raises NotFound, with the nearest names in the `namespaces`."""
    wanted, log = Wanted.named(name), tables.sources[0].log
    found, lives = await search(tables, wanted)
    if found:
        return found, lives
    notes = await window_notes(log, Ledger.of(tables.fold).read, None, (await log.tip(end_seq)).time)
    caveat = f" The log is incomplete: {notes[0]}." if notes else ""
    advice = await _advice(tables, name, wanted.key, namespaces)
    raise NotFound(f"no job, part or pod has been named {name[:320]} up to record {end_seq}.{advice}{caveat}")


async def search(tables: Tables, wanted: Wanted) -> tuple[Found | None, list[Found]]:
    """The job that the name stands for, and every job that has answered to it, in the order of the log."""
    named = await tables.read(NameRow, f"WHERE name {any_of([wanted.key, *wanted.links])}")
    wholes = f"SELECT coalesce(whole, job) FROM jobs WHERE job {any_of(row.job for row in named)}"
    rows = await tables.read(JobRow, f"WHERE coalesce(whole, job) IN ({wholes})") if named else []
    jobs = {row.job: row for row in rows if row.whole is None}
    whole_of = {row.job: row.whole or row.job for row in rows}
    matches, names = defaultdict(list), defaultdict(list)
    for row in named:
        if (job := jobs.get(whole_of.get(row.job, 0))) and is_named(row, wanted, job):
            matches[job.job].append(row)
    if not matches:
        return None, []
    numbers = any_of(number for number, whole in whole_of.items() if whole in matches)
    for row in await tables.read(
        NameRow, f"WHERE job {numbers} AND (kind != '{kinds.POD}' OR since IS NULL)"
    ):
        names[whole_of[row.job]].append(row)
    order = sorted(matches, key=lambda number: (jobs[number].first, number))
    lives = {number: found_of(jobs[number], names[number]) for number in order}
    best, others = choose(
        wanted, [(jobs[number], matches[number]) for number in order], Ledger.of(tables.fold)
    )
    return replace(lives[best.job], others=others), list(lives.values())


async def life_at(log: Log, name: str, lives: list[Found], when: int | str | datetime) -> Found | None:
    """The one of a name's `lives` that it stood for at a record or a time. None if it had had none yet.

    A life's first record and the time of its creation always choose it, even if they are no longer kept.
    """
    wanted, point = Wanted.named(name), parse_when(when)
    if exact := [each for each in lives if point in (each.seq, each.created)]:
        return max(exact, key=lambda each: (wanted.is_own(each.name), each.seq))
    seq = point if isinstance(point, int) else await log.seq_at(point)
    if seq > (last := await log.last_seq()):
        raise BadInput(f"there is no record {seq}: the log of {log.cluster} ends at {last}")
    begun = [each for each in lives if each.seq <= seq]
    if there := [each for each in begun if each.gone is None or each.gone >= seq]:
        return max(there, key=lambda each: (wanted.is_own(each.name), each.seq))
    # An object is made a little ahead of its first record, or long ahead if a listing shows it.
    made = (each for each in lives if each.seq > seq and isinstance(point, str) and each.created <= point)
    return next(made, None) or max(begun, key=lambda each: each.gone or 0, default=None)


async def whole_jobs(tables: Tables, lives: list[Found]) -> dict[int, int]:
    """The numbers by which rows name these jobs or their parts, each with its job's."""
    numbers = any_of(each.id for each in lives)
    return dict(await tables.rows(f"SELECT job, coalesce(whole, job) AS own FROM jobs WHERE own {numbers}"))


async def _advice(tables: Tables, name: str, key: str, namespaces: Collection[str] | None) -> str:
    bare = f"/{key.rpartition('/')[2]}"
    jobs = await tables.rows(
        f"SELECT key, kind FROM jobs WHERE {own_jobs(namespaces)} GROUP BY 1, 2 "
        f"ORDER BY ends_with(key, {literal(bare)}) DESC, max(first) DESC, key, kind LIMIT {_MOST_SUGGESTIONS}"
    )
    keys = {each for each, _ in jobs}
    of_other_kinds = {f"{kind.rpartition('/')[2].lower()}/{key}" for each, kind in jobs if each == key}
    elsewhere = {each for each in (*keys, *Ledger.of(tables.fold).pods.by_key) if each.endswith(bare)}
    elsewhere = {each for each in elsewhere if namespaces is None or each.partition("/")[0] in namespaces}
    if exact := of_other_kinds or elsewhere:
        return f" Did you mean {' or '.join(sorted(exact)[:3])}?"
    return suggest(key, keys) or ("" if "/" in name else " Write it as NAMESPACE/NAME.")
