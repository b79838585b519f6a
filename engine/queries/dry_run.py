"""Whether jobs that have not been submitted would be admitted."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import aclosing
from random import Random
from typing import Any

from msgspec import Struct

from ...events import kinds
from ...events.decode import decode
from ...events.errors import BadInput
from ...events.record import ObjectRecord
from ...events.times import EPOCH, shifted
from ...projections.blockers.words import listed
from ...projections.fold import Fold
from ...projections.recording.inventory import Inventory
from ...projections.simulator import Change
from ...projections.submissions import MOST_JOBS, Prospect, Submission
from ..log.base import Log
from ..log.moments import When
from ..replay.checkpoints import sought
from ..runtime.progress import QUIET, Reporter
from .manifests import Given, given_manifests
from .spreadsheet import to_csv
from .whatif_input import MODELS
from .windows import open_report

_SCHEDULER, _MODEL = next(iter(MODELS.items()))
_ALWAYS_LEFT_OUT = ("the nodes", "the namespace's ResourceQuotas and LimitRanges")


class DryRun(Struct, kw_only=True):
    """`items` are the jobs in turn, each after the earlier ones. `changes` are what was changed, in words."""

    cluster: str
    scheduler: str
    seq: int
    time: str
    changes: list[str]
    items: list[Prospect]
    unmodelled: list[str]
    assumptions: list[str]
    complete: bool
    notes: list[str]


def jobs_of(given: Given, namespace: str, reporter: Reporter) -> list[Submission]:
    """The asker reads the manifests, so that their commands and environments go nowhere."""
    manifests = [manifest for _, manifest in given_manifests(given, reporter)]
    jobs, others = _MODEL.submissions(manifests, namespace)
    if others:
        reporter.warn(f"only jobs are submitted, and so not {listed(others)}")
    return jobs


def dry_run_csv(result: DryRun) -> str:
    names = ("job", "kind", "queue", "priority", "gpus", "outcome", "borrows", "blocker", "reason")
    rows = (
        [
            *(getattr(each, name) for name in names),
            " ".join(sorted({flavor for flavors in each.flavors.values() for flavor in flavors})),
            *(" ".join(party.key for party in parties) for parties in (each.victims, each.holders)),
        ]
        for each in result.items
    )
    return to_csv([[*names, "flavors", "victims", "holders"], *rows])


async def dry_run(
    log: Log, jobs: Sequence[Submission], change: Change, until: When = None, reporter: Reporter = QUIET
) -> DryRun:
    if not 1 <= len(jobs) <= MOST_JOBS:
        raise BadInput(f"a dry run takes from 1 to {MOST_JOBS} jobs")
    async with open_report(log, _MODEL.writer.rows, None, until, reporter, history=False) as report:
        [window] = report.windows
        seq, time = window.end.seq, window.closes or EPOCH
        rows = {row.table: await report.tables.read(row, "WHERE ended IS NULL") for row in _MODEL.writer.rows}
        notes = await report.notes_between(window, _MODEL.writer.kinds, time, window.end.time)
    if not any(rows.values()):
        known = _SCHEDULER.title
        raise BadInput(
            f"whatif has a model of {known} only, and the log has no queue of {known}'s at that moment"
        )
    if window.last and (window.end.time or "") > window.last:
        notes.append(f"the log ends at {window.last}: nothing after that is known")
    # What the last record has begun counts too.
    after = shifted(time, 1e-3)
    simulator = _MODEL(rows, after, after, after)
    around = await _objects(log, seq, _MODEL.surroundings, {job.namespace for job in jobs}, reporter)
    changes = simulator.describe(change, is_dry_run=True)
    trial = await asyncio.to_thread(simulator.submit, jobs, change, around, Random(0))
    return DryRun(
        cluster=log.cluster,
        scheduler=_SCHEDULER.name,
        seq=seq,
        time=time,
        changes=changes,
        items=trial.prospects,
        unmodelled=[*trial.unmodelled, *_ALWAYS_LEFT_OUT],
        assumptions=trial.assumptions,
        complete=not notes,
        notes=notes,
    )


async def _objects(
    log: Log, seq: int, wanted: Collection[str], namespaces: Collection[str], reporter: Reporter
) -> list[ObjectRecord[Any]]:
    """The last record of each object of these kinds, but of no other namespace."""
    await sought(log, Fold([inventory := Inventory()]), seq, reporter)
    seqs = [
        known.seq
        for kind in wanted
        for key, known in inventory.objects.get(kind, {}).items()
        if kind != kinds.NAMESPACE or key in namespaces
    ]
    async with aclosing(log.each_stored(seqs)) as stored:
        return [record async for at, data in stored if isinstance(record := decode(data, at), ObjectRecord)]
