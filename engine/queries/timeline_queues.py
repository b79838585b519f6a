"""The timeline's queues: use, quota and backlog as step series, in which each point's value holds until the next."""

from collections import Counter, defaultdict
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...projections.audit.timeline import QuotaRow, ReservationRow
from ...projections.builtin import SCHEDULER_OF
from ...projections.ledger.devices import gpus_in_one, gpus_of
from ...projections.ledger.facts import number
from ...projections.schedulers import SCHEDULERS, TITLES
from ...projections.tables.allocations import AllocationRow
from ...projections.tables.jobs import JobRow
from ...projections.tables.waits import WaitRow
from ..tables.database import literal
from ..tables.reading import Tables
from .lane_spans import job_waits
from .timeline_window import Window, looked_up

# The tables that `read_queues` needs.
QUEUE_ROWS = (JobRow, WaitRow, AllocationRow, QuotaRow, ReservationRow)
# Among the resources: all GPUs, of any vendor and however they are asked for.
GPUS = "gpus"
_SLICES = 300
_SCHEDULERS = {view: scheduler.name for view, scheduler in SCHEDULER_OF.items()}
_PLACERS = ", ".join(literal(each.name) for each in SCHEDULERS if not each.admits)
# No sum of such amounts passes 128 bits.
_MOST = 10**28

T = TypeVar("T")
QueueId = tuple[str, str]  # The names of the scheduler and of the queue.
_Steps = list[tuple[float, int]]
_Quotas = list[tuple[float, dict[str, int]]]


class Resource(Struct):
    """A quota of None is one that was lifted."""

    used: list[tuple[float, int | float]]
    quota: list[tuple[float, int | float | None]]


class Queue(Struct):
    """Its series include those of its `children`."""

    name: str
    resources: dict[str, Resource]
    waiting: list[tuple[float, int]]
    children: list[str]


def scheduler_of(view: str) -> str:
    """As SQL, of the SQL for a view's name."""
    return looked_up(view, _SCHEDULERS)


async def read_queues(
    tables: Tables, window: Window, backlog: str | None = None, gpus: bool = True, trees: bool = True
) -> dict[QueueId, Queue]:
    """Times are microseconds. A window that ends where it starts has one point in a series: that moment's value.

    The `backlog` is of the jobs that wait, unless it is given as a query of scheduler, queue, weight, began and ended.
    Without `trees`, a parent has only its own jobs.
    """
    backlog = (
        backlog
        or f"""
        SELECT scheduler, queue, 1, began, ended FROM ({job_waits(window.has_row)})
        WHERE waiting AND coalesce(ended > {window.start}, true)"""
    )
    children = await _children(tables, window) if trees else {}
    spans = f"""
        SELECT *, 1 AS weight FROM ({await _uses(tables, window)})
        UNION ALL BY NAME
        FROM ({backlog}) AS backlog(scheduler, queue, weight, began, ended)"""
    series = await _series(tables, window, _in_ancestors_too(spans, window) if children else spans, gpus)
    quotas = await _quotas(tables, window, gpus)
    found = sorted({*series, *quotas})
    # Two schedulers may each have a queue of one name.
    shared, queues = Counter(name for _, name in found), {}

    def called(scheduler: str, name: str) -> str:
        return f"{name} ({TITLES[scheduler]})" if shared[name] > 1 else name

    for scheduler, name in found:
        uses = series[scheduler, name]
        waiting = uses.pop(None, [(window.start, 0)])
        if gpus:
            uses.setdefault(GPUS, [(window.start, 0)])
        queues[scheduler, name] = Queue(
            name=called(scheduler, name),
            resources=_resources(uses, quotas[scheduler, name], window),
            waiting=waiting,
            children=[called(scheduler, child) for child in children.get((scheduler, name), ())],
        )
    return queues


def in_milliseconds(queue: Queue) -> Queue:
    def scaled(steps: list[tuple[float, T]]) -> list[tuple[float, T]]:
        return [(time / 1000, value) for time, value in steps]

    resources = {
        name: Resource(scaled(each.used), scaled(each.quota)) for name, each in queue.resources.items()
    }
    return replace(queue, resources=resources, waiting=scaled(queue.waiting))


def _resources(uses: dict[str | None, _Steps], quotas: _Quotas, window: Window) -> dict[str, Resource]:
    resources = {}
    taken = {name for name, steps in uses.items() if name and gpus_in_one(name) and any(n for _, n in steps)}
    for name in sorted({*map(str, uses), *(name for _, limits in quotas for name in limits)}):
        used = uses.get(name, [(window.start, 0)])
        resource = resources[name] = Resource([(time, number(level)) for time, level in used], [])
        for time, limits in dict(quotas).items():
            # A limit on one GPU resource is none on the sum, if the queue takes another as well.
            is_limited = name in limits and (name != GPUS or taken <= limits.keys())
            quota = number(limits[name]) if is_limited else None
            if quota != (resource.quota[-1][1] if resource.quota else None):
                resource.quota.append((time, quota))
    return resources


async def _quotas(tables: Tables, window: Window, gpus: bool) -> defaultdict[QueueId, _Quotas]:
    quotas: defaultdict[QueueId, _Quotas] = defaultdict(list)
    for view, queue, amounts, began, ended in await tables.rows(f"""
        SELECT view, queue, amounts, greatest(epoch_us(began), {window.start}) AS since, epoch_us(ended)
        FROM lane_quotas WHERE {window.has_row} AND since <= {window.end} ORDER BY seq, ended NULLS LAST
    """):
        limits = _amounts(amounts)
        if gpus and any(map(gpus_in_one, limits)):
            limits[GPUS] = gpus_of(limits)
        is_over = ended is not None and ended <= window.end
        quotas[_SCHEDULERS[view], queue] += [(began, limits)] + [(ended, {})] * is_over
    return quotas


def _amounts(text: str) -> dict[str, int]:
    return {name: int(amount) for name, amount in msgspec.json.decode(text).items()}


def _links(window: Window) -> str:
    """A query of the times for which each queue had a parent."""
    return f"""
        SELECT {scheduler_of("view")} AS scheduler, queue, parent, epoch_us(began) AS since, epoch_us(ended) AS until
        FROM lane_quotas WHERE {window.has_row} AND parent NOT IN ('', queue) AND since <= {window.end}"""


async def _children(tables: Tables, window: Window) -> dict[QueueId, list[str]]:
    found = await tables.rows(
        f"SELECT scheduler, parent, list(DISTINCT queue) FROM ({_links(window)}) GROUP BY ALL"
    )
    return {(scheduler, parent): sorted(queues) for scheduler, parent, queues in found}


def _in_ancestors_too(spans: str, window: Window) -> str:
    """A query. A span counts in each queue above its own, while that is above it. A cycle ends where it closes."""
    return f"""
        WITH RECURSIVE own AS MATERIALIZED ({spans}), links AS MATERIALIZED ({_links(window)}), above AS (
            SELECT *, [queue, parent] AS path FROM links
            UNION ALL
            SELECT low.scheduler, low.queue, high.parent, greatest(low.since, high.since) AS opens,
                least(low.until, high.until) AS closes, list_append(path, high.parent)
            FROM above AS low JOIN links AS high ON (high.scheduler, high.queue) = (low.scheduler, low.parent)
            WHERE NOT list_contains(path, high.parent) AND coalesce(opens < closes, true)
        )
        FROM own
        UNION ALL
        FROM (
            SELECT own.* REPLACE (parent AS queue, greatest(began, since) AS began, least(ended, until) AS ended)
            FROM own JOIN above USING (scheduler, queue)
        ) WHERE coalesce(began < ended, true)"""


async def _uses(tables: Tables, window: Window) -> str:
    """A query. A scheduler that admits counts its reservations against its quotas, and the others count pods."""
    after, start, _ = window
    asked = await tables.rows(f"SELECT DISTINCT amounts FROM reservations WHERE {window.has_row}")
    counted = (f"({literal(text)}, {min(gpus_of(_amounts(text)), _MOST)})" for (text,) in asked)
    return f"""
        SELECT coalesce({scheduler_of("split_part(unit, '/', 1)")}, placer) AS scheduler,
            coalesce(unit_queue, queue) AS queue, request, gpus, epoch_us(began) AS began, epoch_us(ended) AS ended
        FROM allocations
        WHERE scheduler IN ({_PLACERS}) AND (first > {after} OR ended IS NULL OR epoch_us(ended) > {start})
        UNION ALL
        SELECT {scheduler_of("view")}, queue, amounts, gpus, epoch_us(began), epoch_us(ended)
        FROM reservations JOIN (VALUES {", ".join(counted) or "('', 0)"}) AS counted(amounts, gpus) USING (amounts)
        WHERE {window.has_row}"""


async def _series(
    tables: Tables, window: Window, spans: str, gpus: bool
) -> defaultdict[QueueId, dict[str | None, _Steps]]:
    """By resource, and under None the backlog. Of each slice of a crowded window, its peak and its last level stay."""
    _, start, end = window
    steps = await tables.rows(f"""
        WITH spans AS ({spans}), moves AS (
            SELECT scheduler, queue, request, gpus, greatest(moved, {start}) AS time, delta FROM (
                SELECT *, unnest([{start}, began, ended]) AS moved, unnest([0, weight, -weight]) AS delta
                FROM spans WHERE queue <> '' AND began <= {end}
            ) WHERE moved <= {end}
        ), by_request AS MATERIALIZED (
            SELECT scheduler, queue, request, time, sum(delta) AS delta, sum(delta * gpus::HUGEINT) AS gpus
            FROM moves GROUP BY ALL
        ), amounts AS (
            SELECT request, entry.key AS resource, least(TRY_CAST(entry.value AS HUGEINT), {_MOST}) AS amount
            FROM (
                SELECT request, unnest(map_entries(from_json(request, '"MAP(VARCHAR, VARCHAR)"'))) AS entry
                FROM (SELECT DISTINCT request FROM by_request)
            )
        ), deltas AS (
            SELECT scheduler, queue, resource, time, sum(delta) AS step FROM (
                SELECT scheduler, queue, resource, time, delta * coalesce(amount, 1) AS delta
                FROM by_request LEFT JOIN amounts USING (request) WHERE request IS NULL OR resource IS NOT NULL
                UNION ALL
                SELECT scheduler, queue, '{GPUS}', time, gpus FROM by_request WHERE {gpus} AND gpus IS NOT NULL
            ) GROUP BY ALL HAVING step <> 0 OR time = {start}
        ), levels AS (
            SELECT scheduler, queue, resource, time, sum(step) OVER (series ORDER BY time) AS level,
                if(count(*) OVER series <= {2 * _SLICES} OR time = {start}, {start} - time - 1,
                    (time - {start})::HUGEINT * {_SLICES} // {max(end - start, 1)}) AS slice
            FROM deltas WINDOW series AS (PARTITION BY scheduler, queue, resource)
        )
        SELECT scheduler, queue, resource, time, level FROM levels
        WINDOW slices AS (PARTITION BY scheduler, queue, resource, slice)
        QUALIFY row_number() OVER (slices ORDER BY level DESC, time) = 1 OR time = max(time) OVER slices
        ORDER BY time
    """)
    series: defaultdict[QueueId, dict[str | None, _Steps]] = defaultdict(dict)
    for scheduler, queue, resource, time, level in steps:
        series[scheduler, queue].setdefault(resource, []).append((time, level))
    return series
