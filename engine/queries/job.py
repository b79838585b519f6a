"""One whole life of a job, as its page shows it."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from ...events.errors import NotFound
from ...events.times import EPOCH, microseconds_between
from ...projections.audit.lookup import JOB, Wanted, other_life
from ...projections.audit.why.answer import Amounts, weight
from ...projections.audit.why.holders import Held, amounts_of, unbroken
from ...projections.audit.why.story import Story
from ...projections.tables.jobs import JobRow
from ..log.base import Log
from ..log.moments import Moment, When, resolve
from ..runtime.progress import QUIET, Reporter
from ..tables.database import any_of
from ..tables.reading import Tables, empty_tables
from .job_lanes import LANE_ROWS, JobLane, lane_of
from .lookup import LOOKUP, find_lives, life_at
from .story import ROWS
from .why import Why, end_of, follow_job, tell

MOST_HOLDERS = 50
MOST_HOLDS = 2000
_OF_THE_LANE = [row for row in LANE_ROWS if row not in (*LOOKUP, *ROWS)]


class Hold(Struct):
    """A time in which a job held what this one lacked. `life` is its first record, and `resources` the most."""

    key: str
    life: int
    since: int
    until: int
    resources: Amounts


class CitedJob(Struct):
    """The job that `why` means where it cites this `key` with the record `seq` began with the record `life`."""

    key: str
    seq: int
    life: int


class NamedLife(Struct):
    key: str
    kind: str
    first: int
    created: str
    state: str
    outcome: str | None


class WholeLife(Struct):
    """`lives` are all that have had the name, this one too. `holds` are those of the largest holders, in that order.

    If there are too many, those that begin from `holds_end` on are left out. Its times are epoch microseconds.
    """

    why: Why
    lane: JobLane
    lives: list[NamedLife]
    holds: list[Hold]
    holds_end: int | None
    parties: list[CitedJob]


async def whole_life(
    log: Log, name: str, life: When = None, own: Collection[str] | None = None, reporter: Reporter = QUIET
) -> WholeLife:
    """The life that the name stood for at `life`, or else its latest, told to its end or the log's."""
    Wanted.named(name)
    moment = await resolve(log, None)
    end = await end_of(log, moment, True)
    async with empty_tables([*LOOKUP, *ROWS, *_OF_THE_LANE]) as tables:
        await tables.add(log, Moment(moment.seq, end), reporter=reporter, later=[*ROWS, *_OF_THE_LANE])
        latest, lives = await find_lives(tables, name, moment.seq, own)
        found = latest if life is None else await life_at(log, name, lives, life)
        if found is None:
            raise NotFound(
                f"no job had been named {name[:320]} yet at {life}: the first came at {lives[0].created}"
            )
        rows = await tables.read(JobRow, f"WHERE job {any_of(each.id for each in lives)} ORDER BY first, job")
        found = replace(
            found, others=[other_life(row, row.gone is None) for row in rows if row.job != found.id]
        )
        auditor = await follow_job(log, found, moment.seq, reporter)
        why, story = await tell(tables, JOB, found.name.key, auditor, moment, end, reporter, own)
        await tables.reach_back(_OF_THE_LANE, found.seq - 1, reporter)
        lane = await lane_of(tables, found.id)
        holds, holds_end = _holds(story, microseconds_between(EPOCH, end))
        return WholeLife(why, lane, list(map(_life, rows)), holds, holds_end, await _parties(tables, story))


def _life(row: JobRow) -> NamedLife:
    return NamedLife(row.key, row.kind.rpartition("/")[2], row.first, row.created, row.state, row.outcome)


def _holds(story: Story, end: int) -> tuple[list[Hold], int | None]:
    lives = defaultdict[tuple[str, int], list[tuple[Held, frozenset[str]]]](list)
    for span in story.spans:
        told = span.search.told
        for held in span.search.largest:
            lives[held.name.key, held.life].append((held, told))

    def size(holder: tuple[str, int]) -> float:
        return sum(weight(held.most) * held.microseconds for held, _ in lives[holder])

    holds = [
        Hold(*holder, since, until, amounts_of(most, told))
        for holder in sorted(lives, key=size, reverse=True)[:MOST_HOLDERS]
        for held, told in lives[holder]
        for since, until, most in unbroken(held.pieces, end)
    ]
    if len(holds) <= MOST_HOLDS:
        return holds, None
    cut = sorted(hold.since for hold in holds)[MOST_HOLDS]
    return [hold for hold in holds if hold.since < cut], cut


async def _parties(tables: Tables, story: Story) -> list[CitedJob]:
    """A record alone cannot tell apart two jobs that have one name at once, such as those of two kinds."""
    cited = {(held.name.key, held.seq, held.life) for span in story.spans for held in span.search.largest}
    by_uid = [(row.by, row.by_uid, row) for row in story.endings if row.by and row.by_uid]
    by_uid += [(name.key, name.uid, row) for name, row in story.victims if name.uid]
    uids = any_of(uid for _, uid, _ in by_uid)
    rows = await tables.rows(f"SELECT key, uid, first FROM jobs WHERE uid {uids}")
    firsts = {(key, uid): first for key, uid, first in rows}
    cited |= {
        (key, (row.records or [row.first])[0], firsts[key, uid])
        for key, uid, row in by_uid
        if (key, uid) in firsts
    }
    return [CitedJob(*each) for each in sorted(cited)]
