"""Every life of a name."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
from msgspec import Struct

from ...events.core_events import as_core
from ...events.decode import decode
from ...events.errors import NotFound, suggest
from ...events.kinds import APP_FEED, POD
from ...events.record import ObjectRecord
from ...events.times import EPOCH, seconds_between, shifted
from ...projections.audit.history.auditor import HistoryAuditor
from ...projections.audit.history.items import ItemHistoryAuditor
from ...projections.audit.history.jobs import JobHistoryAuditor
from ...projections.audit.history.life import Life, Point
from ...projections.audit.history.notices import PATIENCE
from ...projections.audit.lookup import JOB, Found, Wanted
from ...projections.builtin import BUILTIN, LASTING_VIEWS, UNIT_VIEWS
from ...projections.change import Change
from ...projections.fold import Fold
from ...projections.ledger.ledger import Ledger
from ...projections.schedulers import new_ledger
from ...projections.tables.item_changes import ItemChangeRow
from ...projections.tables.jobs import EndingRow
from ..errors import Lost, NotKept
from ..log.base import Log
from ..log.holes import carried_lines
from ..log.moments import Moment, When, resolve
from ..log.picking import picked
from ..replay.catalog import Catalog
from ..replay.follower import Follower
from ..runtime.progress import QUIET, Reporter
from ..tables.database import any_of, literal
from ..tables.index import mentioned
from ..tables.reading import Tables, open_tables
from .lookup import LOOKUP, find_lives, search, whole_jobs
from .scan import investigate, window_notes

# A creation time is cut to seconds, and by another clock than the log's.
_SLACK = 2


class History(Struct):
    """`lives` are oldest first. When it is not `complete`, `notes` say what may be missing.

    For the `view` JOB, `key` is that of the job that the name now stands for.
    """

    cluster: str
    view: str
    key: str
    lives: list[Life]
    complete: bool
    notes: list[str]


async def history(
    log: Log,
    view: str,
    key: str,
    until: When = None,
    catalog: Catalog | None = None,
    reporter: Reporter = QUIET,
    namespaces: Collection[str] | None = None,
) -> History:
    if view == JOB and view not in (catalog or Catalog()).names:
        return await job_history(log, key, until, reporter, namespaces)
    moment = await resolve(log, until)
    lives, read = list[Life](), set[str]()
    if view in (*UNIT_VIEWS, *LASTING_VIEWS):
        follow = _follow_unit if view in UNIT_VIEWS else _follow_changes
        lives, read = await follow(log, view, key, moment, reporter)
    if not lives:
        auditor = ItemHistoryAuditor(view, key)
        await _recall(log, auditor, {key})
        await investigate(log, auditor, key, moment.seq, reporter, catalog)
        lives, read = auditor.lives(_end(moment)), auditor.kinds()
    if not lives:
        notes = await window_notes(log, read, None, moment.time)
        caveat = f" The log is incomplete: {notes[0]}." if notes else ""
        raise NotFound(
            f"{view} has had no {key} up to record {moment.seq}.{suggest(key, auditor.names())}{caveat}"
        )
    notes = await _notes(log, lives, read, moment)
    return History(log.cluster, view, key, lives, not notes, notes)


async def job_history(
    log: Log,
    name: str,
    until: When = None,
    reporter: Reporter = QUIET,
    namespaces: Collection[str] | None = None,
) -> History:
    """`name` is `[KIND/]NAMESPACE/NAME`: of a job, of one of its parts or of one of its pods.

    Only names in the `namespaces` are suggested.
    """
    moment, cut = await resolve(log, until), await log.cut()
    async with open_tables(log, (*LOOKUP, EndingRow), moment, cut.seq, reporter) as tables:
        latest, found = await find_lives(tables, name, moment.seq, namespaces)
        found = [each for each in found if each.gone is None or each.gone > cut.seq]
        keys, endings = await _keys_and_endings(tables, found, cut.seq)
    if not found:
        raise NotKept(f"the history of {latest.name.key}", cut.seq, cut.time)
    auditor = JobHistoryAuditor(found, endings)
    await _recall(log, auditor, {key for each in found for key in each.keys})
    await _follow_keys(log, auditor, keys, await _start(log, found), moment.seq, reporter)
    lives = auditor.lives(_end(moment))
    notes = await _notes(log, lives, auditor.kinds(Ledger.of(tables.fold)), moment)
    return History(log.cluster, JOB, latest.name.key, lives, not notes, notes)


async def _follow_unit(
    log: Log, view: str, key: str, moment: Moment, reporter: Reporter
) -> tuple[list[Life], set[str]]:
    """From the records of the jobs that it has had to do with. Returns its lives, and the kinds that they rest on."""
    cut = (await log.cut()).seq
    async with open_tables(log, (*LOOKUP, EndingRow), moment, cut, reporter) as tables:
        found = (await search(tables, Wanted.unit(view, key)))[1]
        keys, endings = await _keys_and_endings(tables, found, cut)
    auditor = ItemHistoryAuditor(view, key, [(each, row) for each in found for row in endings[each.id]])
    await _recall(log, auditor, {key})
    # A feed can tell of an item ahead of any job.
    start = await _start(log, found) if found and APP_FEED not in BUILTIN[view].kinds else 0
    await _follow_keys(log, auditor, {key, *keys}, start, moment.seq, reporter)
    return auditor.lives(_end(moment)), auditor.kinds()


async def _follow_changes(
    log: Log, view: str, key: str, moment: Moment, reporter: Reporter
) -> tuple[list[Life], set[str]]:
    """As `_follow_unit`, from the stored changes and their records."""
    cut, changes = (await log.cut()).seq, defaultdict[int, list[tuple[str, Change]]](list)
    async with open_tables(log, [ItemChangeRow], moment, cut, reporter) as tables:
        own = f"(key = {literal(key)} OR ends_with(key, {literal(f'/{key}')}))"
        for row in await tables.read(ItemChangeRow, f"WHERE view = '{view}' AND {own} AND seq > {cut}"):
            changes[row.seq] += [(view, each) for each in msgspec.json.decode(row.changes, type=list[Change])]
    auditor, fold = ItemHistoryAuditor(view, key), Fold([BUILTIN[view]()])
    await _recall(log, auditor, {key})
    await Follower.at(log, fold, cut)
    auditor.attach(fold)
    async for record in picked(log, sorted({*changes, *_first_kept(cut, moment.seq)})):
        if isinstance(record, ObjectRecord) and record.kind == BUILTIN[view].own_kind:
            fold.lives.admit(record)
        auditor.see(as_core(record), changes.get(record.seq, []))
    return auditor.lives(_end(moment)), auditor.kinds(tables.fold.projections[view])


def _end(moment: Moment) -> Point:
    return Point(moment.seq, moment.time or EPOCH)


async def _follow_keys(
    log: Log, auditor: HistoryAuditor, keys: set[str], start: int, end: int, reporter: Reporter
) -> None:
    """From the whole state at some record up to `start`, it folds only the records that may concern the keys."""
    ledger, cut = new_ledger(), (await log.cut()).seq
    fold = Fold([*(BUILTIN[view]() for view in auditor.views), ledger])
    after = (await Follower.near(log, fold, max(cut, min(start, end)))).tip.seq
    ledger.tell(auditor)
    auditor.attach(fold)
    landing = _first_kept(cut, end) if after == cut else []
    found = await mentioned(log, keys, end, after + len(landing))
    with reporter.progress("reading", len(found.seqs) + sum(b + 1 - a for a, b in found.spans)) as advance:
        async for record in picked(log, [*landing, *found.seqs], found.spans):
            auditor.see(as_core(record), fold.apply(record))
            advance(1)


def _first_kept(cut: int, end: int) -> list[int]:
    """What was alive at the cut is first seen at the next record."""
    return [cut + 1] if 0 < cut < end else []


async def _start(log: Log, lives: list[Found]) -> int:
    """Events can come ahead of their subjects."""
    return await log.seq_at(
        shifted(max(EPOCH, min(each.created for each in lives)), -PATIENCE), inclusive=False
    )


async def _keys_and_endings(
    tables: Tables, lives: list[Found], cut: int
) -> tuple[set[str], dict[int, list[EndingRow]]]:
    """The keys of the jobs, their parts and their pods; and by job, the endings that a kept record tells of."""
    endings, whole = defaultdict(list), await whole_jobs(tables, lives)
    own = f"WHERE job {any_of(whole)}"
    for row in await tables.read(EndingRow, f"{own} ORDER BY first, time"):
        if max([row.first, *row.records]) > cut:
            endings[whole[row.job]].append(row)
    pods = await tables.rows(f"SELECT DISTINCT name FROM names {own} AND kind = '{POD}'")
    return {key for keys in (*pods, *(each.keys for each in lives)) for key in keys}, endings


async def _recall(log: Log, auditor: HistoryAuditor, keys: set[str]) -> None:
    names = [f'"{key.rpartition("/")[2]}"'.encode(errors="replace") for key in keys]
    try:
        anchor = await log.anchor()
    except Lost:  # A snapshot can still answer.
        return
    for seq, line in carried_lines(anchor):
        record = decode(line, seq) if any(name in line for name in names) else None
        if isinstance(record, ObjectRecord) and record.key in keys:
            auditor.recall(record)


async def _notes(log: Log, lives: list[Life], kinds: set[str], moment: Moment) -> list[str]:
    first, since, notes = await log.first_time() or EPOCH, lives[0].began.time, []
    for number, life in enumerate(lives, 1):
        if life.created and seconds_between(life.created, life.began.time) > _SLACK:
            since = min(since, max(life.created, first))
            if life.created < first:
                notes.append(
                    f"life {number} began at {life.created}, before the recording did: "
                    f"its states, restarts and failures until {life.began.time} are not known"
                )
    ends = [life.ended.time if life.ended else moment.time or EPOCH for life in lives]
    return notes + await window_notes(log, kinds, since, max(ends))
