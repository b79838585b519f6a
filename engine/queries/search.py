"""The jobs of all history that have a name with some words in it."""

from collections.abc import Collection

from msgspec import Struct

from ...events.errors import BadInput
from ...projections.tables.jobs import JobRow
from ...projections.tables.names import LINK, PART, ROOT, NameRow
from ..log.base import Log
from ..log.moments import resolve
from ..tables.database import literal
from ..tables.reading import open_tables
from .filters import own_jobs

DEFAULT_ITEMS, MOST_ITEMS = 20, 500
_LONGEST_TEXT, _MOST_WORDS = 1000, 16


class Match(Struct):
    """The last of a name's `lives` that matches. `first` is its first record, and `created` is in microseconds.

    `via` is the name of a part, a pod or an application that matches, where the job's own does not.
    """

    key: str
    kind: str
    first: int
    queue: str | None
    state: str
    blocker: str | None
    outcome: str | None
    created: int
    lives: int
    via: str | None


class Matches(Struct):
    """`matched` counts the names ahead of the limit."""

    cluster: str
    seq: int
    items: list[Match]
    matched: int


def matching_jobs(text: str, own: Collection[str] | None) -> str:
    """A query of the `id` of each job with a name that has all the words, and of that name if it is `via` another."""
    words = list(dict.fromkeys(text.split()))
    if len(text) > _LONGEST_TEXT or len(words) > _MOST_WORDS:
        raise BadInput(f"a search has up to {_MOST_WORDS} words and {_LONGEST_TEXT:,} characters")
    has_words = " AND ".join(f"contains(lower(key), lower({literal(word)}))" for word in words) or "false"
    return f"""
        SELECT coalesce(whole, job) AS id, if(bool_or(is_own), NULL, arg_min(key, (length(key), key))) AS via
        FROM (
            SELECT job, key, true AS is_own FROM jobs WHERE {has_words}
            UNION ALL
            SELECT job, key, false FROM (
                SELECT job, if(kind = '{LINK}', name[strpos(name, '/') + 1:], name) AS key
                FROM names WHERE kind NOT IN ('{ROOT}', '{PART}')
            ) WHERE {has_words} AND ('/' NOT IN key OR {own_jobs(own)})
        ) JOIN (SELECT job, whole FROM jobs) USING (job) GROUP BY id"""


async def search(
    log: Log, text: str, limit: int = DEFAULT_ITEMS, own: Collection[str] | None = None
) -> Matches:
    """The whole name comes first, then its beginning, a part of it, and another name. Among equals, the newest does."""
    if not 1 <= limit <= MOST_ITEMS:
        raise BadInput(f"the limit is a number of jobs, from 1 to {MOST_ITEMS}")
    matching, typed = matching_jobs(text, own), f"lower({literal(text.strip())})"
    end = await resolve(log, None)
    async with open_tables(log, [JobRow, NameRow], end) as tables:
        rows = await tables.rows(f"""
            WITH found AS (
                SELECT key, kind, first, queue, state, blocker, outcome, created, via,
                    lower(coalesce(via, key)) AS whole_name, split_part(whole_name, '/', -1) AS name
                FROM jobs JOIN ({matching}) ON job = id WHERE {own_jobs(own)}
                QUALIFY row_number() OVER (PARTITION BY key ORDER BY first DESC, job DESC) = 1
            )
            SELECT count(*) OVER (), key, split_part(kind, '/', -1), first, nullif(queue, ''), state, blocker, outcome,
                epoch_us(created), lives, via
            FROM found JOIN (SELECT key, count(*) AS lives FROM jobs WHERE whole IS NULL GROUP BY key) USING (key)
            ORDER BY {typed} IN (whole_name, name) DESC, via IS NOT NULL,
                starts_with(whole_name, {typed}) OR starts_with(name, {typed}) DESC, first DESC, key
            LIMIT {limit}""")
    return Matches(log.cluster, end.seq, [Match(*row[1:]) for row in rows], rows[0][0] if rows else 0)
