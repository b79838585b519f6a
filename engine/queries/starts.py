"""The ranges in which waiting jobs will start, from the last days of the tables `waits` and `jobs`."""

from collections.abc import Mapping

from ...events.times import EPOCH, seconds_between, shifted
from ...projections.blockers.verdict import SCHEDULING
from ...projections.starts import DAYS, NEEDS_A_PERSON, Forecast, Start, Wait
from ...projections.tables.jobs import JobRow
from ...projections.tables.waits import WaitRow
from ..runtime.progress import Reporter
from ..tables.reading import Source, Tables
from .usage_sums import SIZE

START_ROWS = (JobRow, WaitRow)
_MOST_WAITS = 20_000
# A wait is a job's unbroken spans, between those in which it ran or needed a person.
_WAITS = f"""
    WITH lives AS (
        SELECT job, coalesce(whole, job) AS own, {SIZE} AS size, found,
            started AS first_start, ended AS last_end, gone
        FROM jobs WHERE cluster = $cluster
    ), spans AS (
        SELECT own, size, found, first_start, last_end, gone, queue, blocker, began, ended,
            waiting AND blocker NOT IN {NEEDS_A_PERSON} AS counts, waiting
        FROM waits JOIN lives USING (job) WHERE cluster = $cluster
    ), marked AS (
        SELECT *, coalesce(lag(counts) OVER job AND lag(ended) OVER job >= began, false) AS goes_on,
            coalesce(lead(waiting) OVER job AND lead(began) OVER job <= ended, false) AS waits_on
        FROM spans WINDOW job AS (PARTITION BY own ORDER BY began)
    ), numbered AS (
        SELECT *, sum((NOT goes_on)::INTEGER) OVER (PARTITION BY own ORDER BY began) AS number,
            coalesce(ended, $end::TIMESTAMP) AS closes
        FROM marked WHERE counts
    ), whole AS (
        SELECT own, size, arg_max(queue, began) AS queue, min(began) AS opens, max(closes) AS closed,
            bool_or(ended IS NULL) AS is_open,
            NOT (is_open OR arg_max(waits_on, began)) AND first_start IS NOT NULL AND (
                first_start >= opens OR coalesce(last_end > closed + INTERVAL 1 SECOND, gone IS NULL)
            ) AS has_started,
            opens >= $since::TIMESTAMP AND NOT (found AND coalesce(opens <= first_start, true)) AS is_seen,
            coalesce(max(epoch(closes - began)) FILTER (blocker = '{SCHEDULING}'), 0) AS idle,
            max(epoch(began)) FILTER (ended IS NULL AND blocker = '{SCHEDULING}') AS idle_since
        FROM numbered GROUP BY own, number, size, found, first_start, last_end, gone
    )
    SELECT own, is_open AND is_seen AS is_asked, idle_since,
        is_seen AND row_number() OVER (ORDER BY opens DESC, own) <= {_MOST_WAITS} AS is_sample,
        queue, size, epoch(opens), epoch(closed), has_started, idle
    FROM whole QUALIFY is_asked OR is_sample
"""


async def starts_of(
    tables: Tables, source: Source, waiting: Mapping[int, str | None], end: str, reporter: Reporter
) -> dict[int, Start | str]:
    """For each of the `waiting` jobs, which are given with their blockers: its range, or why it has none."""
    found: dict[int, Start | str] = {
        job: f"its blocker, {blocker}, needs a person"
        for job, blocker in waiting.items()
        if blocker in NEEDS_A_PERSON
    }
    if len(found) == len(waiting):
        return found
    log, now = source.log, seconds_between(EPOCH, end)
    cut = await log.cut()
    since = max(shifted(end, -min(DAYS * 86400, now)), cut.time if cut.seq else EPOCH)
    await tables.reach_back(START_ROWS, max(await log.seq_at(since) - 1, cut.seq), reporter, only=source)
    rows = await tables.rows(_WAITS, {"cluster": log.cluster, "since": since, "end": end})
    forecast = Forecast((Wait(*row[4:]) for row in rows if row[3]), now, end)
    for job, is_asked, idle_since, _, queue, size, began, *_ in rows:
        if is_asked and job in waiting and job not in found:
            found[job] = forecast.start(queue, size, now - began, idle_since and now - idle_since)
    unseen = f"the last {DAYS} days of the log do not show when its wait began"
    return {job: found.get(job, unseen) for job in waiting}
