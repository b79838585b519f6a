"""The same jobs under other settings."""

import asyncio
import math
from collections.abc import Iterator
from functools import partial
from random import Random

from msgspec import Struct

from ...events.errors import BadInput, NotFound
from ...events.times import EPOCH
from ...projections.audit.sweep import Span, Sweep, amount, sweep_outcome
from ...projections.audit.whatif import (
    Comparison,
    Figures,
    averaged,
    cautions,
    compare,
    figures_of,
    outcome,
)
from ...projections.blockers.verdict import CAPACITY, CONSTRAINTS, FRAGMENTATION
from ...projections.blockers.words import counted, listed
from ...projections.scheduler import Scheduler
from ...projections.schedulers import TITLES
from ...projections.simulator import Change, Simulator
from ...projections.tables.capacity import NodeRow
from ...projections.tables.jobs import JobRow
from ...projections.tables.waits import WaitRow
from ..log.base import Log
from ..log.moments import When, parse_when, resolve
from ..runtime.progress import QUIET, Advance, Reporter
from ..tables.database import literal
from .whatif_input import MODELS, check_question
from .whatif_sweep import Sweeper
from .windows import Report, open_report

# By default there are as many seeds as play about so many jobs in all, within these bounds.
_JOBS_PLAYED, _FEWEST_SEEDS, _USUAL_SEEDS = 10_000, 3, 11
# A pod can stand unplaced for this long just because its victims' pods are still leaving the nodes.
_PLACING_SECONDS = 10
_ROWS = [row for simulator in MODELS.values() for row in simulator.writer.rows]


class WhatIf(Struct, kw_only=True):
    """`summary` begins with the `cautions`, which say when not to rely on it. `changes` are what was changed, in words.

    `unmodelled` is what the log uses and the model leaves out. `delays` are the medians, in seconds, of those that it
    took from the log. `quotas` are the queues' GPUs at the window's end, each under the left side of its edit.
    A `sweep` comes on top of the changes.
    """

    cluster: str
    scheduler: str
    since: str
    until: str
    summary: str
    cautions: list[str]
    changes: list[str]
    queues: list[Comparison]
    total: Comparison
    sweep: Sweep | None = None
    seeds: int
    unmodelled: list[str]
    assumptions: list[str]
    delays: dict[str, float]
    quotas: dict[str, float]
    complete: bool
    notes: list[str]


class Quotas(Struct, kw_only=True):
    """Unless a what-if `applies` to the window, `reason` says why not. `quotas` are those of a WhatIf."""

    applies: bool
    reason: str | None = None
    scheduler: str | None = None
    quotas: dict[str, float] = {}


class Replay(Struct, kw_only=True):
    """The jobs of a window, ready to be played. `left_out` and `others` are what the tables show besides."""

    cluster: str
    scheduler: type[Scheduler]
    simulator: Simulator
    since: str
    until: str
    left_out: list[str]
    others: list[str]
    node_gpus: int
    notes: list[str]

    async def play(self, change: Change, seeds: int, advance: Advance) -> dict[str, Figures]:
        """Each run is in a thread, so that the connection to NATS is served meanwhile."""
        runs = []
        for seed in range(seeds):
            runs.append(figures_of(await asyncio.to_thread(self.simulator.run, change, Random(seed))))
            advance(1)
        return averaged(runs)


async def whatif(
    log: Log,
    change: Change,
    since: When = None,
    until: When = None,
    seeds: int | None = None,
    sweep: str | None = None,
    reporter: Reporter = QUIET,
) -> WhatIf:
    check_question(change, since, until, seeds, sweep)
    return await judge(await open_replay(log, since, until, reporter), change, seeds, sweep, reporter)


async def judge(
    replay: Replay, change: Change, seeds: int | None, sweep: str | None = None, reporter: Reporter = QUIET
) -> WhatIf:
    simulator = replay.simulator
    changes, fates = simulator.describe(change), simulator.recorded()
    if not fates:
        raise NotFound(f"{replay.scheduler.title} had no job from {replay.since} to {replay.until}")
    seeds = seeds or min(max(_JOBS_PLAYED // len(fates), _FEWEST_SEEDS), _USUAL_SEEDS)
    is_changed = bool(change.manifests or change.edits)
    sweeper = None if sweep is None else Sweeper(simulator, change, Span.parse(sweep))
    # Quota that the record had beyond the nodes was not asked for.
    room = max(replay.node_gpus, simulator.all_gpus(Change())) if replay.node_gpus else math.inf
    worlds = 1 + is_changed + (len(sweeper.changes) if sweeper else 0)
    with reporter.progress("replaying the jobs", worlds * seeds, "runs") as advance:
        play = partial(replay.play, seeds=seeds, advance=advance)
        replayed = await play(Change())
        rows = compare(figures_of(fates), replayed, await play(change) if is_changed else replayed)
        curve, of_curve = await sweeper.sweep(play, room) if sweeper else (None, [])
    first = [*cautions(rows, is_changed), *of_curve, *_beyond_nodes(replay, change, curve, room)]
    told = [outcome(rows, is_changed)]
    if curve:
        told.append(sweep_outcome(curve))
    elif not is_changed:
        told.insert(0, "Nothing is changed.")
    unmodelled = [*simulator.unmodelled(change), *replay.left_out]
    last = [f"The model leaves out {listed(unmodelled, len(unmodelled))}."] if unmodelled else []
    return WhatIf(
        cluster=replay.cluster,
        scheduler=replay.scheduler.name,
        since=replay.since,
        until=replay.until,
        summary=" ".join([*first, *told, *last]),
        cautions=first,
        changes=changes,
        queues=rows[:-1],
        total=rows[-1],
        sweep=curve,
        seeds=seeds,
        unmodelled=unmodelled,
        assumptions=[
            *simulator.assumptions,
            *replay.others,
            *["the nodes have room for all quota: the log has no node with GPUs"] * (not replay.node_gpus),
            "the same jobs arrive at the same times, though people submit differently when waits change",
        ],
        delays={name: round(seconds, 3) for name, seconds in simulator.delays.items()},
        quotas=simulator.gpu_quotas(Change()),
        complete=not replay.notes,
        notes=replay.notes,
    )


def _beyond_nodes(replay: Replay, change: Change, sweep: Sweep | None, room: float) -> Iterator[str]:
    lacking = f"the nodes have {replay.node_gpus:,}. The model has no nodes, and takes the rest as added."
    if (asked := replay.simulator.all_gpus(change)) > room:
        yield f"The quotas would come to {amount(asked)} GPUs, and {lacking}"
    elif sweep and (point := next((each for each in sweep.points if each.beyond_nodes), None)):
        yield f"From {amount(point.gpus)} GPUs in {sweep.queue} on, the quotas come to too many: {lacking}"


async def open_replay(log: Log, since: When, until: When, reporter: Reporter = QUIET) -> Replay:
    """The tables are read at the log's end, since later records tell how long the window's last jobs ran."""
    until = None if until is None else parse_when(until)
    async with open_report(log, [JobRow, WaitRow, NodeRow, *_ROWS], since, None, reporter) as report:
        [window] = report.windows
        start, end, last = await _bounds(log, report, since, until)
        meets = _meets(start, end)
        counts = await _jobs_by_scheduler(report, start, end)
        scheduler = await _modelled(report, counts, meets)
        model = MODELS[scheduler]
        # Jobs that come after the window hold up those that are still there, though not for ever.
        later = f"began <= TIMESTAMP {literal(end)} + (TIMESTAMP {literal(end)} - TIMESTAMP {literal(start)})"
        wanted = f"WHERE {later} AND coalesce(ended >= {literal(start)}, true)"
        found = {row.table: await report.tables.read(row, wanted) for row in model.writer.rows}
        unplaced = await _unplaced(report, scheduler, meets)
        present = f"began <= {literal(end)} AND coalesce(ended > {literal(end)}, true)"
        [(node_gpus,)] = await report.tables.rows(f"SELECT coalesce(sum(gpus), 0) FROM nodes WHERE {present}")
        notes = await report.notes_between(window, model.writer.kinds, window.start.time, end)
    return Replay(
        cluster=log.cluster,
        scheduler=scheduler,
        simulator=await asyncio.to_thread(model, found, start, end, last),
        since=start,
        until=end,
        left_out=[f"the nodes, for which {counted(unplaced, 'job')} waited"] if unplaced else [],
        others=[
            f"it leaves out {counted(count, 'job')} of {TITLES.get(name, name)}, which {scheduler.title} did not admit"
            for name, count in counts.items()
            if name != scheduler.name
        ],
        node_gpus=int(node_gpus) // 1000,
        notes=notes,
    )


async def quotas(log: Log, since: When = None, until: When = None, reporter: Reporter = QUIET) -> Quotas:
    """The model is given only what exists at the window's end."""
    until = None if until is None else parse_when(until)
    async with open_report(log, [JobRow, *_ROWS], since, None, reporter) as report:
        start, end, last = await _bounds(log, report, since, until)
        counts = await _jobs_by_scheduler(report, start, end)
        try:
            scheduler = await _modelled(report, counts, _meets(start, end))
        except BadInput as refusal:
            return Quotas(applies=False, reason=str(refusal))
        model, present = MODELS[scheduler], f"WHERE {_meets(end, end)}"
        found = {row.table: await report.tables.read(row, present) for row in model.writer.rows}
    return Quotas(
        applies=True, scheduler=scheduler.name, quotas=model(found, end, end, last).gpu_quotas(Change())
    )


async def _bounds(log: Log, report: Report, since: When, until: int | str | None) -> tuple[str, str, str]:
    """The times of the window's start and end, and of the log's end. Of earlier jobs, a log has only the survivors."""
    [window] = report.windows
    start, last = max(window.opens or EPOCH, window.first or EPOCH), window.last or EPOCH
    asked = until if isinstance(until, str) else (await resolve(log, until)).time
    if (asked or EPOCH) < (window.start.time or EPOCH):
        raise BadInput(f"the window ends before it begins: since is {since} and until is {until}")
    return start, max(min(asked or EPOCH, last), start), last


def _meets(start: str, end: str) -> str:
    return f"began <= {literal(end)} AND coalesce(ended >= {literal(start)}, true)"


async def _jobs_by_scheduler(report: Report, start: str, end: str) -> dict[str, int]:
    lived = f"whole IS NULL AND created <= {literal(end)} AND coalesce(ended >= {literal(start)}, true)"
    found = await report.tables.rows(f"""
        SELECT coalesce(admitted_by, placed_by) AS name, count(*) AS jobs FROM jobs
        WHERE {lived} AND name IS NOT NULL GROUP BY name ORDER BY jobs DESC, name""")
    return dict(found)


async def _modelled(report: Report, counts: dict[str, int], meets: str) -> type[Scheduler]:
    """The first that has jobs or settings in the window."""
    for scheduler, model in MODELS.items():
        rows = " UNION ALL ".join(f"SELECT 1 FROM {row.table} WHERE {meets}" for row in model.writer.rows)
        if scheduler.name in counts or await report.tables.rows(f"{rows} LIMIT 1"):
            return scheduler
    known, others = listed(each.title for each in MODELS), listed(TITLES.get(name, name) for name in counts)
    found = f"the jobs of this window are of {others}" if others else "this window has no job"
    raise BadInput(f"whatif has a model of {known} only, and {found}")


async def _unplaced(report: Report, scheduler: type[Scheduler], meets: str) -> int:
    """How many jobs waited for a node, which no quota would have given them."""
    blockers = [CAPACITY, FRAGMENTATION, CONSTRAINTS]
    long = f"epoch(coalesce(ended, {report.closes}) - began) > {_PLACING_SECONDS}"
    [(count,)] = await report.tables.rows(f"""
        SELECT count(DISTINCT job) FROM waits WHERE blocker IN {blockers} AND {meets} AND {long}
            AND job IN (SELECT job FROM jobs WHERE admitted_by = {literal(scheduler.name)})""")
    return int(count)
