"""Leading an auditor through the stretch of a log that it needs, and saying what that stretch lacks."""

from collections.abc import Callable, Collection, Iterable
from contextlib import aclosing, suppress

from ...events.core_events import as_core
from ...events.record import ObjectRecord
from ...events.times import EPOCH
from ...projections.audit.auditor import Auditor
from ...projections.builtin import BUILTIN
from ...projections.fold import Fold
from ...projections.recording.coverage import Gap
from ...projections.schedulers import new_ledger
from ...projections.view import State
from ..errors import Lost
from ..log.base import Log
from ..replay.catalog import Catalog
from ..replay.checkpoints import sought
from ..replay.follower import Follower
from ..runtime.progress import QUIET, Reporter
from ..tables.index import spans_of

_MOST_NOTES = 20


async def _attach(
    log: Log, auditor: Auditor, new: Callable[[str], State], seq: int, reporter: Reporter
) -> Follower:
    projections = [new(view) for view in auditor.views]
    ledger = new_ledger()
    fold = Fold([*projections, ledger] if auditor.wants_ledger else projections, reporting=False)
    is_built_in = all(view in BUILTIN for view in auditor.views)  # Another view may have no snapshots.
    follower = await (sought if is_built_in else Follower.at)(log, fold, seq, reporter)
    fold.report(auditor.wants_changes)
    ledger.tell(auditor)
    auditor.attach(fold)
    return follower


async def scan(
    log: Log,
    auditor: Auditor,
    after: int,
    end: int,
    reporter: Reporter = QUIET,
    catalog: Catalog | None = None,
) -> None:
    """Attaches the auditor to the state at `after`, and shows it every record from there up to `end`."""
    await follow_spans(log, auditor, [(after + 1, end)], end, reporter, (catalog or Catalog()).new)


async def investigate(
    log: Log,
    auditor: Auditor,
    keys: str | Collection[str],
    end: int,
    reporter: Reporter = QUIET,
    catalog: Catalog | None = None,
) -> None:
    """Shows the auditor the records about the keys and those around them, and jumps the rest unless it is `busy`."""
    catalog = catalog or Catalog()
    indexed = all(view in BUILTIN for view in auditor.views)
    spans = await spans_of(log, keys, end) if indexed else [(1, end)]
    await follow_spans(log, auditor, spans, end, reporter, catalog.new)


async def follow_spans(
    log: Log,
    auditor: Auditor,
    spans: list[tuple[int, int]],
    end: int,
    reporter: Reporter,
    new: Callable[[str], State] | None = None,
) -> None:
    """Shows the auditor these ranges of records. Without any, it is attached to the state at `end`."""
    seen, spans, new = -1, spans or [(end + 1, end)], new or Catalog().new
    for index, (first, last) in enumerate(spans):
        if first > seen + 1:
            follower = await _attach(log, auditor, new, first - 1, reporter)
        limit = spans[index + 1][0] - 1 if index + 1 < len(spans) else end
        seen = follower.tip.seq
        with reporter.progress("reading", last - seen) as advance:
            async with aclosing(follower.follow(limit)) as batches:
                async for steps in batches:
                    for record, changes in steps:
                        auditor.see(as_core(record), changes)
                    advance(follower.tip.seq - seen)
                    seen = follower.tip.seq
                    if seen >= last and not auditor.busy:
                        break


async def window_notes(
    log: Log, kinds: Collection[str] | None, since: str | None, until: str | None
) -> list[str]:
    """What is uncertain about the time from `since` (None: the log's start) to `until`, for these kinds."""
    first, end = await log.first_time(), await log.tip()
    if first is None or until is None or until < first:
        return ["the recording had not begun"]
    notes = []
    if (await log.cut()).seq and (since is None or since <= first):
        notes.append(
            f"records up to {first} are no longer kept: of that time, only what was still alive is known"
        )
    elif since is not None and since < first:
        notes.append(f"the recording began at {first}: nothing before that is known")
    coverage = await log.coverage(since)
    notes += await listing_notes(log, since, until)
    notes += gap_notes(coverage.gaps(kinds), since or first, until)
    if coverage.stale(end.time, until):
        notes.append(f"the bridge has written nothing since {end.time}")
    return (
        notes
        if len(notes) <= _MOST_NOTES
        else [*notes[:_MOST_NOTES], f"and {len(notes) - _MOST_NOTES} more gaps"]
    )


def gap_notes(gaps: Iterable[Gap], since: str, until: str) -> list[str]:
    # The wait for a first listing hides nothing: what it lists was there all along.
    return [
        f"{gap.describe()}; what happened in it is missing{'' if gap.lost else ' or timed late'}"
        for gap in gaps
        if (not gap.initial or gap.until is None or gap.until > until) and gap.overlaps(since, until)
    ]


async def listing_notes(log: Log, since: str | None, until: str | None) -> list[str]:
    """What is uncertain if this time ends with a saved listing, or begins the log with one."""
    if until is None or (await log.present_coverage()).bridged:
        return []
    cut, tip = (await log.cut()).seq, await log.tip()
    with suppress(Lost):
        end = tip.seq if until >= tip.time else await log.seq_at(until)
        for seq in (end, cut + 1) if end > cut else ():
            record = await log.record_before(seq, seq - 1)
            if (
                isinstance(record, ObjectRecord)
                and record.listed
                and (seq == end or (since or "") <= record.time)
            ):
                stated = "no time" if record.time == EPOCH else f"no time after {record.time}"
                return [
                    f"a saved listing is one moment of unknown date, and its objects state {stated}: "
                    "durations are lower bounds, and what ended before it may be missing"
                ]
    return []
