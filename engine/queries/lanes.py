"""The lanes of a window, read at the log's end, so that each has its whole life. Times are epoch microseconds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from hashlib import blake2b

import msgspec
from msgspec import Struct, field

from ...events.errors import BadInput, suggest
from ...events.times import EPOCH, micros
from ...projections.blockers import verdict
from ...projections.endings import ending
from ...projections.ledger.facts import ENDED, PREEMPTION, RESTART, RUNNING, WAITING
from ...projections.ledger.ledger import Ledger
from ...projections.tables.names import NameRow
from ..errors import ListAgain
from ..log.base import Log
from ..log.moments import Moment, When, parse_when, resolve
from ..runtime.cache import Cache
from ..tables.database import literal
from ..tables.reading import Tables, empty_tables
from .filters import own_jobs
from .job_lanes import LANE_ROWS, MOST_SPANS, JobLane, read_lanes
from .job_spans import whole_of
from .lane_spans import SPAN_ROWS
from .scan import window_notes
from .search import matching_jobs
from .timeline_queues import QUEUE_ROWS, Queue, QueueId, read_queues
from .timeline_window import TimelineGap, Window, gaps_in, opening_of

DEFAULT_LANES, MOST_LANES = 2000, 20_000
_NO_END = Moment(2**62, None)


def _having(table: str, condition: str) -> str:
    """Whether a job, or a part of it, has such a row."""
    return whole_of(f"SELECT job FROM {table} WHERE {condition}")


def _ended_by(*outcomes: str) -> str:
    return f"(outcome IN {list(outcomes)} OR {_having('endings', f'outcome IN {list(outcomes)}')})"


def _waited_for(blocker: str) -> str:
    return _having("waits", f"blocker = '{blocker}'")


# What a job must ever have been, by the filter's value.
_STATES = {
    WAITING: _having("waits", "waiting"),
    RUNNING: "started IS NOT NULL",
    ENDED: "ended IS NOT NULL",
    **{blocker: _waited_for(blocker) for blocker in verdict.BLOCKERS},
    **{outcome: _ended_by(outcome) for outcome in ending.OUTCOMES},
    ending.UNKNOWN: f"({_waited_for(verdict.UNKNOWN)} OR {_ended_by(ending.UNKNOWN)})",
    # The tones and marks of /timeline.
    PREEMPTION: _ended_by(ending.PREEMPTED),
    RESTART: _having("endings JOIN (SELECT job, began FROM allocations) USING (job)", "began > time"),
    "stopping": _ended_by(ending.STOPPED, ending.DELETED, ending.TIMEOUT),
    "done": _ended_by(ending.SUCCEEDED),
    "idle": f"({_waited_for(verdict.SUSPENDED)} OR {_ended_by(ending.STOPPED)})",
}


@dataclass(frozen=True, kw_only=True)
class LaneQuery:
    """`own` has a tenant's namespaces."""

    since: When = None
    until: When = None
    search: str = ""
    queue: str = ""
    state: str = ""
    limit: int = DEFAULT_LANES
    own: frozenset[str] | None = None


class Lanes(Struct, kw_only=True):
    """`first` and `last` bound the kept log, and `start` and `end` the window. `matched` counts ahead of the limit.

    With `changed_after`, it has only the lanes that differ from those of that record, and `gone` has the others' ids.
    """

    cluster: str
    seq: int
    first: int | None
    last: int | None
    start: int
    end: int
    lanes: list[JobLane]
    gone: list[int] = field(default_factory=list)
    changed_after: int | None = None
    matched: int
    queues: list[Queue]
    gaps: list[TimelineGap]
    complete: bool
    notes: list[str]


# A digest of each lane of recent answers, by the question and the log's head.
_answered = Cache[tuple[object, ...], dict[int, bytes]](lambda lanes: 150 * len(lanes), 2**23, most=64)


async def lanes(log: Log, query: LaneQuery, changed_after: int | None = None, at: When = None) -> Lanes:
    """As the log stood `at` a record, or else at its end."""
    if not 1 <= query.limit <= MOST_LANES:
        raise BadInput(f"the limit is a number of lanes, from 1 to {MOST_LANES:,}")
    if query.state and query.state not in _STATES:
        advice = suggest(query.state[:60], _STATES) or " Use a job's state, a blocker or an outcome."
        raise BadInput(f"a job has no state {query.state[:60]!r}.{advice}")
    end, cut = await resolve(log, at), await log.cut()
    if changed_after is not None and not cut.seq <= changed_after <= end.seq:
        raise ListAgain(f"the log does not have record {changed_after}: ask again without changed_after")
    since, until = (None if each is None else parse_when(each) for each in (query.since, query.until))
    query = replace(query, since=since, until=until)

    async def question(seq: int) -> tuple[object, ...]:
        return log.cluster, (await log.tip(seq)).head, cut.seq, query

    answer = await _lanes(log, query, end)
    digests = _answered.keep(await question(end.seq), _digests(answer.lanes))
    if changed_after is not None:
        if (known := _answered.entries.get(await question(changed_after))) is None:
            known = _digests((await _lanes(log, query, await resolve(log, changed_after))).lanes)
        answer.lanes = [lane for lane in answer.lanes if known.get(lane.id) != digests[lane.id]]
        answer.gone, answer.changed_after = sorted(known.keys() - digests.keys()), changed_after
    return answer


def _digests(found: list[JobLane]) -> dict[int, bytes]:
    return {lane.id: blake2b(msgspec.json.encode(lane), digest_size=16).digest() for lane in found}


async def _lanes(log: Log, query: LaneQuery, end: Moment) -> Lanes:
    first = await log.first_time() if end.time else None
    opens, closes = await _bounds(log, query, first, end)
    after = await log.seq_at(opens, inclusive=False)
    window = Window(after, micros(opens), micros(closes))
    names = [NameRow] * bool(query.search.strip())
    async with empty_tables(list(dict.fromkeys([*LANE_ROWS, *QUEUE_ROWS, *names]))) as tables:
        source = await tables.add(log, end, after, later=[*SPAN_ROWS, *names])
        await tables.rows(f"""
            CREATE TEMP TABLE met AS FROM jobs
            WHERE whole IS NULL AND {own_jobs(query.own)}
                AND epoch_us(created) <= {window.end} AND coalesce(epoch_us(ended) >= {window.start}, true)""")
        [(oldest,)] = await tables.rows(f"SELECT least(min(first) - 1, {after}) FROM met")
        await tables.reach_back([*SPAN_ROWS, *names], oldest)
        queues = await read_queues(tables, window)
        found, matched = await _choose(
            tables, query, window, {key: each.name for key, each in queues.items()}
        )
        kinds = Ledger.of(tables.fold).read
    notes = [*source.notes, *await window_notes(log, kinds, opens, closes)]
    if matched > len(found):
        notes.append(f"of {matched:,} jobs, only the {len(found):,} that were there last have lanes")
    if count := sum(lane.truncated for lane in found):
        notes.append(f"{count:,} lane(s) have only the {MOST_SPANS} spans and endings nearest to the window")
    return Lanes(
        cluster=log.cluster,
        seq=end.seq,
        first=micros(first) if first else None,
        last=micros(end.time) if end.time else None,
        start=window.start,
        end=window.end,
        lanes=found,
        matched=matched,
        queues=sorted(queues.values(), key=lambda queue: queue.name),
        gaps=gaps_in(await log.coverage(opens), opens, closes),
        complete=not notes,
        notes=notes,
    )


async def _bounds(log: Log, query: LaneQuery, first: str | None, end: Moment) -> tuple[str, str]:
    """The window, cut to the kept log up to `end`."""
    first, last = first or EPOCH, end.time or EPOCH
    if isinstance(query.until, str) and query.until < first:
        until = Moment(_NO_END.seq, query.until)
    else:
        until = await resolve(log, query.until)
    closes = max(min(until.time or first, last), first)
    if query.since is None:
        until = Moment(min(until.seq, end.seq), closes)
    elif query.until is None:
        until = _NO_END
    return min(max((await opening_of(log, query.since, until, closes)).time or first, first), closes), closes


async def _choose(
    tables: Tables, query: LaneQuery, window: Window, names: dict[QueueId, str]
) -> tuple[list[JobLane], int]:
    conditions = ["true", *[_STATES.get(query.state, "")] * bool(query.state)]
    if query.search.strip():
        conditions.append(f"job IN (SELECT id FROM ({matching_jobs(query.search, query.own)}))")
    if query.queue:
        conditions.append(_in_queue(query.queue, [key for key, name in names.items() if name == query.queue]))
    await tables.rows(f"""
        CREATE TEMP TABLE chosen AS SELECT job, count(*) OVER () AS matched FROM met WHERE {" AND ".join(conditions)}
        ORDER BY least(epoch_us(ended), {window.end}) DESC, first DESC, job DESC LIMIT {query.limit}""")
    [(matched,)] = await tables.rows("SELECT coalesce(max(matched), 0) FROM chosen")
    return await read_lanes(tables, "SELECT job FROM chosen", (window.start, window.end), names), matched


def _in_queue(given: str, shown: Collection[QueueId]) -> str:
    """A name that has its scheduler's title in it is of that scheduler alone."""
    scheduler, name = next(iter(shown), ("", given))
    named = f"queue = {literal(name)}"
    ever = f"({named} OR {_having('waits', named)} OR {_having('allocations', named)})"
    return ever if name == given else f"{ever} AND coalesce(admitted_by, placed_by) = {literal(scheduler)}"
