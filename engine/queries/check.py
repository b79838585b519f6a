"""`check`: what is wrong at a moment."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

from ...events.errors import BadInput, suggest
from ...events.times import EPOCH
from ...projections.audit.check.inspection import Inspection, Results, Window
from ...projections.audit.check.writer import FindingRow, FindingsWriter
from ...projections.builtin import VIEW_KINDS
from ...projections.fold import Fold
from ...projections.ledger.ledger import Ledger
from ...projections.recording.coverage import Coverage
from ...projections.rules.findings import RULES, Finding, Position, Unjudged, some
from ...projections.schedulers import new_ledger
from ..log.base import Log
from ..log.moments import Moment, When, parse_when, resolve
from ..replay.checkpoints import sought
from ..replay.folding import incompleteness_notes, report_cut, time_of
from ..runtime.progress import QUIET, Reporter
from ..tables.reading import open_tables
from .scan import listing_notes, window_notes

MOST_OF_A_RULE = 5000
_LISTING = (
    "no grace can pass in a listing, so the objects' own times decide, and what it omits counts as missing"
)


class Report(Struct):
    """The findings at one moment. When it is not `complete`, `notes` say what could not be checked.

    `omitted` counts, by rule, the findings that are older than its newest MOST_OF_A_RULE.
    """

    cluster: str
    seq: int
    time: str | None
    findings: list[Finding]
    complete: bool
    notes: list[str]
    unjudged: list[Unjudged] = field(default_factory=list)
    omitted: dict[str, int] = field(default_factory=dict)


async def check(
    log: Log,
    at: When = None,
    grace: float = 30,
    disable: Iterable[str] = (),
    since: When = None,
    reporter: Reporter = QUIET,
) -> Report:
    """`grace` is in seconds of log time. Raises BadInput for an unknown rule or a window that runs backwards."""
    disabled = set(disable)
    if unknown := sorted(disabled.difference(RULES)):
        raise BadInput(f"there is no rule {unknown[0][:60]!r}.{suggest(unknown[0], RULES)}")
    if not grace >= 0:
        raise BadInput(f"the grace is {grace}: it must be 0 seconds or more")
    moment, end = await resolve(log, at), await log.tip()
    after, start = await _start(log, since, moment)
    coverage = await log.coverage(start.time if start.seq else None)
    cut = await log.cut()
    if after <= cut.seq:
        report_cut(cut, reporter)
        after = cut.seq
    findings: list[Finding] = []
    unjudged, omitted, is_listing = [], {}, False
    if moment.seq:
        window = Window(after, start, Position(moment.seq, min(moment.time or EPOCH, end.time)), cut.seq)
        (found, withheld, is_listing), unread = await _inspect(log, window, coverage, grace, reporter)
        findings, older = _newest([finding for finding in found if finding.rule not in disabled])
        omitted = {rule: count for rule, count in sorted((unread + older).items()) if rule not in disabled}
        unjudged = [each for each in withheld if each.rule not in disabled]
    if since is None:
        notes = incompleteness_notes(coverage, VIEW_KINDS, moment, end)
        notes += await listing_notes(log, moment.time, moment.time)
    else:
        notes = await window_notes(log, VIEW_KINDS, start.time if start.seq else None, moment.time)
    notes += [_LISTING] * is_listing + _notes(unjudged)
    notes += [
        f"{count:,} older finding(s) of {rule} are left out: ask about an earlier moment to see them"
        for rule, count in omitted.items()
    ]
    return Report(
        cluster=log.cluster,
        seq=moment.seq,
        time=time_of(await log.tip(moment.seq)),
        findings=findings,
        complete=not notes,
        notes=notes,
        unjudged=unjudged,
        omitted=omitted,
    )


async def _inspect(
    log: Log, window: Window, coverage: Coverage, grace: float, reporter: Reporter
) -> tuple[Results, Counter[str]]:
    """Also counts, by rule, the stored findings that were too old to be read."""
    end, within = Moment(window.end.seq, window.end.time), f"WHERE last > {window.after}"
    newest = "row_number() OVER (PARTITION BY rule ORDER BY first DESC, view DESC, key DESC, message DESC)"
    async with open_tables(log, [FindingRow], end, window.after, reporter) as tables:
        rows = await tables.read(FindingRow, f"{within} QUALIFY {newest} <= {MOST_OF_A_RULE}")
        counts = dict(await tables.rows(f"SELECT rule, count(*) FROM findings {within} GROUP BY rule"))
    inspection = Inspection(tables.fold.writer(FindingsWriter), window, grace)
    earlier = None
    if inspection.looks_back:
        seq = max(await log.seq_at(inspection.grace_start), window.after)
        earlier = Ledger.of(tables.fold) if seq >= end.seq else await _ledger_at(log, seq)
    results = inspection.results(rows, coverage, earlier)
    return results, Counter(counts) - Counter(row.rule for row in rows)


async def _ledger_at(log: Log, seq: int) -> Ledger:
    return Ledger.of((await sought(log, Fold([new_ledger()], reporting=False), seq)).fold)


def _newest(findings: list[Finding]) -> tuple[list[Finding], Counter[str]]:
    """Each rule has a limit of its own, so that a flood of one hides no other. Also counts the rest."""
    kept, counts = [], Counter[str]()
    for finding in reversed(findings):
        counts[finding.rule] += 1
        if counts[finding.rule] <= MOST_OF_A_RULE:
            kept.append(finding)
    return kept[::-1], counts - Counter(finding.rule for finding in kept)


def _notes(unjudged: list[Unjudged]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for each in unjudged:
        keys = f" ({some(each.keys, whole=True)})" if each.keys else ""
        by_reason.setdefault(each.reason, []).append(f"{each.rule} on {each.subject}{keys}")
    return [f"{reason}. Not judged: {'; '.join(checks)}" for reason, checks in by_reason.items()]


async def _start(log: Log, since: When, end: Moment) -> tuple[int, Position]:
    """The last record ahead of the window, and where the window begins."""
    point = 0 if since is None else parse_when(since)
    if point == 0:
        return 0, Position(0, await log.first_time() or EPOCH)
    if isinstance(point, int):
        after, start = point - 1, await resolve(log, point)
    else:
        after, start = await log.seq_at(point, inclusive=False), Moment(0, point)
    if after > end.seq or start.seq > end.seq or (start.time or EPOCH) > (end.time or EPOCH):
        raise BadInput(f"--since {point} is after the moment to check, {end.time or 'the start of the log'}")
    return after, Position(max(start.seq or after, 1), start.time or await log.first_time() or EPOCH)
