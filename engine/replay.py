"""Folding a log: every answer about state comes through here, and so through the chain's check."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from ..events.chain import Tip, Verifier
from ..events.errors import NotFound, suggest
from ..projections.builtin import BUILTIN
from ..projections.change import Item
from ..projections.coverage import Coverage
from ..projections.fold import Fold
from ..projections.view import Projection
from .catalog import Catalog
from .log.base import Log
from .moments import Moment, When, now, resolve
from .reporter import QUIET, Reporter


class Replayed(Struct):
    seq: int
    time: str | None
    head: str
    digest: str
    versions: dict[str, int]
    records: int


class Listing(Struct):
    """A view at one moment. When it is not `complete`, `notes` say what is missing."""

    cluster: str
    seq: int
    time: str | None
    complete: bool
    items: list[dict[str, Any]]
    notes: list[str]


async def fold_log(log: Log, fold: Fold, end: int, reporter: Reporter = QUIET) -> Verifier:
    verifier = Verifier()
    with reporter.progress("replaying", end) as advance:
        async for batch in log.read(1, end):
            for record in verifier.records(batch):
                fold.apply(record)
            advance(len(batch))
    report_foreign(verifier, reporter)
    return verifier


def report_foreign(verifier: Verifier, reporter: Reporter) -> None:
    if verifier.foreign:
        reporter.warn(
            f"skipped {verifier.foreign} foreign message(s), the first at {verifier.first_foreign}: "
            "someone else published them on the log, and they are not records"
        )


def time_of(tip: Tip) -> str | None:
    return tip.time if tip.seq else None


async def replay(log: Log, at: When = None, reporter: Reporter = QUIET) -> Replayed:
    fold = Fold((view() for view in BUILTIN.values()), reporting=False)
    verifier = await fold_log(log, fold, (await resolve(log, at)).seq, reporter)
    tip = verifier.tip
    return Replayed(
        tip.seq, time_of(tip), tip.head, fold.digest(), fold.versions(), tip.seq - verifier.foreign
    )


async def get(
    log: Log, view: str | Projection, key: str | None = None, at: When = None, reporter: Reporter = QUIET
) -> Listing:
    projection = Catalog().new(view) if isinstance(view, str) else view
    fold = Fold([projection], reporting=False)
    moment = await resolve(log, at)
    tip = (await fold_log(log, fold, moment.seq, reporter)).tip
    coverage, end = await log.coverage(), await log.tip()
    notes = doubts(coverage, projection.kinds, moment, end)
    if at is None and log.live and coverage.stale(end.time, now()):
        reporter.warn(f"the log of {log.cluster} is stale: its bridge has written nothing since {end.time}")
    items = fold.items(projection.name) if key is None else [_item(projection, key, moment, notes)]
    return Listing(log.cluster, tip.seq, time_of(tip), not notes, items, notes)


def doubts(coverage: Coverage, kinds: Iterable[str], moment: Moment, end: Tip) -> list[str]:
    """Why a view of these kinds may not be the whole truth at this moment."""
    if not moment.seq or moment.time is None:
        return ["the recording had not begun"]
    notes = [gap.describe() for gap in coverage.gaps(set(kinds)) if gap.covers(moment.seq, moment.time)]
    if coverage.stale(end.time, moment.time):
        notes.append(f"the bridge has written nothing since {end.time}")
    return notes


def _item(projection: Projection, key: str, moment: Moment, notes: list[str]) -> Item:
    item = projection.view(key)
    if item is None:
        doubt = f" The log is incomplete there: {notes[0]}." if notes else ""
        raise NotFound(
            f"{projection.name} has no {key} at record {moment.seq}.{suggest(key, projection.keys())}{doubt}"
        )
    return {"key": key, **item}
