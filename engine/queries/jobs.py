"""The jobs of a moment, or of a window."""

from collections.abc import Collection
from dataclasses import dataclass
from operator import attrgetter

from msgspec import Struct

from ...events.errors import BadInput, suggest
from ...events.times import EPOCH, seconds_between
from ...projections.blockers.verdict import BLOCKERS
from ...projections.endings.ending import OUTCOMES
from ...projections.ledger.facts import ENDED, RUNNING, WAITING, number
from ...projections.starts import Start
from ...projections.tables.jobs import JobRow
from ...projections.tables.rows import Row
from ..errors import NotKept
from ..log.moments import When
from ..runtime.progress import QUIET, Reporter
from ..tables.database import literal
from ..tables.reading import source_of
from .filters import NAMESPACE, Limits, Names, split_names, visible_rows
from .groupings import ANY
from .job_spans import SPAN_FILTERS, Given, among, span_conditions
from .labels import label_conditions
from .spreadsheet import to_csv
from .starts import START_ROWS, starts_of
from .usage_sums import LARGEST, SIZE, SIZES
from .windows import Fleet, Report, Window, open_report

SORTS = {"wait": "wait_seconds", "age": "{closes} - created", "gpus": "gpus", "gpu-seconds": "gpu_seconds"}
_STATES = (WAITING, RUNNING, ENDED)
_CHOICES = {
    "state": _STATES,
    "blocker": BLOCKERS,
    "outcome": OUTCOMES,
    "waited_for": (*BLOCKERS, ANY),
    "ended_by": OUTCOMES,
    "lost_to": OUTCOMES,
    "size": (*SIZES, LARGEST),
}
_NOUNS = {"waited_for": "blocker", "ended_by": "outcome", "lost_to": "outcome"}
# The fields of JobQuery that are lists of names.
FILTERS = ("namespace", "queue", "model", *_CHOICES)


class JobItem(Struct):
    """One life of a job. `kind` is of the API group `group`. The sums are those of its whole life so far."""

    key: str
    kind: str
    group: str
    uid: str | None
    queue: str | None
    state: str
    blocker: str | None
    outcome: str | None
    by: str | None
    reason: str | None
    gpus: int | float
    wait_seconds: float
    gpu_seconds: float
    age_seconds: float
    created: str
    started: str | None
    ended: str | None
    admitted_by: str | None
    placed_by: str | None
    labels: dict[str, str]
    cluster: str
    start: Start | None = None


_COLUMNS = [name for name in JobItem.__struct_fields__ if name not in ("labels", "start")]
_OF_START = ("earliest", "latest", "hit_rate")


class Jobs(Struct):
    """`matched` counts the jobs ahead of any limit. When it is not `complete`, `notes` say why."""

    cluster: str
    seq: int
    since: str | None
    until: str | None
    items: list[JobItem]
    matched: int
    complete: bool
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class JobQuery:
    """Each filter matches any of its names, and `selector` all of its terms."""

    namespace: Names = None
    selector: Names = None
    queue: Names = None
    state: Names = None
    blocker: Names = None
    outcome: Names = None
    waited_for: Names = None
    ended_by: Names = None
    lost_to: Names = None
    model: Names = None
    size: Names = None
    since: When = None
    until: When = None
    sort: str | None = None
    limit: int | None = None


async def jobs(log: Fleet, query: JobQuery, reporter: Reporter = QUIET, limits: Limits | None = None) -> Jobs:
    given = _given(query)
    spans = {row for name in given for row in SPAN_FILTERS.get(name, ())}
    conditions = [*_conditions(given, query.selector), visible_rows(limits or {}, NAMESPACE)]
    if query.sort is not None and query.sort not in SORTS:
        raise BadInput(f"jobs cannot be sorted by {query.sort[:60]!r}: use {', '.join(SORTS)}")
    if query.limit is not None and query.limit < 1:
        raise BadInput("the limit is a number of jobs, at least 1")
    windowed = query.since is not None
    history = windowed or bool(spans)
    # The filters on spans pick the jobs behind a figure of a report, which is about the past.
    with_starts = not spans and WAITING in given.get("state", _STATES)
    tables: Collection[type[Row]] = START_ROWS if with_starts else (JobRow, *spans)
    async with open_report(log, tables, query.since, query.until, reporter, history) as report:
        for window in report.windows:
            if window.clipped and (cut := await window.source.log.cut()):
                raise NotKept(f"the state at {window.end.time}", cut.seq, cut.time)
        after = report.by_cluster(lambda each: each.start.seq)
        since = report.by_cluster(lambda each: f"TIMESTAMP {literal(each.start.time or EPOCH)}")
        lived = f"coalesce(gone > {after}, true) AND (coalesce(ended, {report.closes}) >= {since} OR holds)"
        if spans:  # They show that it lived, and pods can hold GPUs for a while after their job has ended.
            lived = "true"
            conditions += span_conditions(given, report)
        chosen = (
            f"WHERE whole IS NULL AND {' AND '.join([lived if windowed else 'gone IS NULL', *conditions])}"
        )
        order = [f"{SORTS[query.sort].format(closes=report.closes)} DESC"] if query.sort else []
        order += [f"list_position({list(_STATES)}, state)", "key", "created", "job"]
        limit = f"LIMIT {min(query.limit, 2**62)}" if query.limit else ""
        rows = await report.tables.read(JobRow, f"{chosen} ORDER BY {', '.join(order)} {limit}")
        [(matched,)] = await report.tables.rows(f"SELECT count(*) FROM jobs {chosen}")
        notes, starts = [], dict[int, Start | str]()
        for place, window in enumerate(report.windows):
            own = [row for row in rows if source_of(row.job) == place]
            notes += await _notes(report, window, own, windowed)
            if with_starts and (until := _until(window)):
                waiting = {row.job: row.blocker for row in own if row.state == WAITING and row.gone is None}
                starts |= await starts_of(report.tables, window.source, waiting, until, reporter)
    return Jobs(
        cluster=report.cluster,
        seq=0 if report.windows[1:] else report.windows[0].end.seq,
        since=report.windows[0].start.time,
        until=max(filter(None, map(_until, report.windows)), default=None),
        items=[_item(row, report.windows[source_of(row.job)], starts.get(row.job)) for row in rows],
        matched=matched,
        complete=not notes,
        notes=notes,
    )


def _until(window: Window) -> str | None:
    return window.end.time and window.last and min(window.end.time, window.last)


async def _notes(report: Report, window: Window, rows: list[JobRow], windowed: bool) -> list[str]:
    oldest = max(min((row.created for row in rows), default=_until(window) or EPOCH), window.first or EPOCH)
    begins = window.start.time and min(window.start.time, oldest) if windowed else oldest
    notes = await report.notes_between(window, window.ledger.read, begins, window.end.time)
    if found := sum(row.found for row in rows):
        notes.append(f"{found} job(s) began before the log showed them: their waits and use are lower bounds")
    return report.of_cluster(window, notes)


def _item(row: JobRow, window: Window, start: Start | str | None) -> JobItem:
    group, _, kind = row.kind.rpartition("/")
    return JobItem(
        key=row.key,
        kind=kind,
        group=group,
        uid=row.uid or None,
        queue=row.queue or None,
        state=row.state,
        blocker=row.blocker,
        outcome=row.outcome,
        by=row.by,
        reason=row.reason,
        gpus=number(row.gpus),
        wait_seconds=row.wait_seconds,
        gpu_seconds=row.gpu_seconds,
        age_seconds=seconds_between(row.created, _until(window) or EPOCH),
        created=row.created,
        started=row.started,
        ended=row.ended,
        admitted_by=row.admitted_by,
        placed_by=row.placed_by,
        labels=row.labels,
        cluster=window.source.log.cluster,
        start=start if isinstance(start, Start) else None,
    )


def _given(query: JobQuery) -> Given:
    found = {}
    for field in FILTERS:
        if (given := getattr(query, field)) is None:
            continue
        names = found[field] = [name.lower() if field in _CHOICES else name for name in split_names(given)]
        for name in sorted(set(names).difference(choices := _CHOICES.get(field, names))):
            advice = suggest(name, choices) or f" Use {', '.join(choices)}."
            raise BadInput(f"a job has no {_NOUNS.get(field, field)} {name[:60]!r}.{advice}")
    return found


def _conditions(given: Given, selector: Names) -> list[str]:
    """Where a filter picks the jobs behind a figure of `usage`, queues and labels are as they are there."""
    values = {"namespace": NAMESPACE, "state": "state", "blocker": "blocker", "outcome": "outcome"}
    is_as_in_usage = not {"waited_for", "lost_to", "model"}.isdisjoint(given)
    if not is_as_in_usage:
        values["queue"] = "queue"
    if list(given.get("waited_for", ())) != [ANY]:
        values["size"] = SIZE
    labels = "map_concat(namespace_labels, labels)" if is_as_in_usage else "labels"
    return [
        *label_conditions([selector] if isinstance(selector, str) else selector or (), labels),
        *(among(value, given[field]) for field, value in values.items() if field in given),
    ]


def jobs_csv(result: Jobs) -> str:
    plain = attrgetter(*_COLUMNS)
    rows = ([*plain(item), *(getattr(item.start, name, None) for name in _OF_START)] for item in result.items)
    return to_csv([[*_COLUMNS, *(f"start_{name}" for name in _OF_START)], *rows])
