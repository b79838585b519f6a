"""What `check` finds, as it comes up."""

from collections.abc import Iterable

from ...events.record import GAP as GAP_RECORD
from ...events.record import AnyRecord
from ...events.times import EPOCH, seconds_between
from ..audit.check.inspection import Inspection, Window
from ..audit.check.writer import FindingRow, FindingsWriter
from ..blockers.verdict import NEVER_FITS
from ..builtin import BUILTIN, KINDS
from ..recording.coverage import Coverage
from ..rules.findings import GAP, IMPOSSIBLE, MALFORMED, Finding, Position
from ..tables.fold import TableFold
from .notice import FINDING, SETTLING_SECONDS, Due, Notice, Subject, Tell, id_of, subject_of

# An inspection looks at every job, so the more there are, the longer it is put off.
_EVERY_SECONDS, _JOBS_PER_SECOND = 15, 200
_MOST_ROWS = 1000
# A finding that a gap hides for a while is the same one afterwards.
_REMEMBERED_SECONDS = 86400
_LONGEST_TEXT = 1000


class Findings:
    """A finding that lasts is told at each inspection, with the same ID."""

    def __init__(self, fold: TableFold, coverage: Coverage, tell: Tell) -> None:
        self._fold, self._coverage, self._tell = fold, coverage, tell
        self._writer = fold.writer(FindingsWriter)
        self._context = context = self._writer.context
        # `Waits` tells of those jobs, and this rule would judge them all anew.
        context.rules = [r for r in context.rules if {check.rule for check in r.checks} != {NEVER_FITS}]
        self._rows: list[FindingRow] = []
        self._gap: Position | None = None  # The first of the gaps that it has yet to tell.
        self._inspected = Position(0, EPOCH)
        self._lasting: dict[str, str] = {}  # When each was last found.

    @property
    def first_unsettled(self) -> int | None:
        firsts = [row.first for row in self._rows[:1]] + ([self._gap.seq] if self._gap else [])
        return min(firsts, default=None)

    @property
    def ends_in_listing(self) -> bool:
        return self._writer.state.listings.is_last

    def see(self, record: AnyRecord) -> None:
        if self._fold.output.rows:
            self._rows += [row for row in self._fold.take()[FindingRow.table] if isinstance(row, FindingRow)]
        if record.type == GAP_RECORD and record.kind in KINDS:
            self._gap = self._gap or Position(record.seq, record.time)

    def pass_by(self, at: Position) -> None:
        """Amid the log, each inspection is paid for by as many records as there are jobs."""
        is_paid = at.seq - self._inspected.seq >= len(self._context.ledger.jobs.table.jobs)
        if is_paid and (self._is_due(at.time) or len(self._rows) >= _MOST_ROWS):
            self.inspect(at, at.time)

    def idle(self, at: Position, time: str, is_final: bool) -> None:
        """At the log's end, which `is_final` if no more time will pass without a record."""
        is_owed = (is_final and at != self._inspected) or (self._gap and self._has_settled(self._gap, time))
        if is_owed or self._is_due(at.time):
            self.inspect(at, time)

    def inspect(self, at: Position, time: str) -> None:
        """Conditions are known to hold until `at`, and gaps have settled by `time`."""
        start = Position(0, self._context.ledger.units.first_time or EPOCH)
        inspection = Inspection(self._writer, Window(0, start, at), SETTLING_SECONDS)
        findings = inspection.results(self._rows, self._coverage, None).findings
        self._rows, self._inspected = [], at
        by_id: dict[str, list[Finding]] = {}
        for finding in findings:
            if finding.rule not in (GAP, NEVER_FITS):
                by_id.setdefault(_id(finding), []).append(finding)
        for same in by_id.values():
            self._tell(self._due(same[0], "; ".join(each.message for each in same), at.seq))
        if self._gap and self._has_settled(self._gap, time):
            self._tell_gaps([each for each in findings if each.rule == GAP and each.seq >= self._gap.seq], at)
            self._gap = None
        self._forget(at.time)

    def ids(self) -> Iterable[str]:
        """Those of all that it may yet tell again."""
        return self._lasting

    def _is_due(self, time: str) -> bool:
        jobs = len(self._context.ledger.jobs.table.jobs)
        return seconds_between(self._inspected.time, time) >= _EVERY_SECONDS + jobs / _JOBS_PER_SECOND

    def _has_settled(self, gap: Position, time: str) -> bool:
        return seconds_between(gap.time, time) >= SETTLING_SECONDS

    def _tell_gaps(self, gaps: list[Finding], at: Position) -> None:
        """One outage leaves a gap in every kind."""
        if gaps:
            more = f", and there are {len(gaps) - 1} more gaps" * (len(gaps) > 1)
            self._tell(self._due(gaps[0], gaps[0].message + more, at.seq))

    def _forget(self, time: str) -> None:
        def is_recent(other: str | None) -> bool:
            return seconds_between(other or time, time) < _REMEMBERED_SECONDS

        self._lasting = {each: found for each, found in self._lasting.items() if is_recent(found)}
        self._coverage.closed = [gap for gap in self._coverage.closed if is_recent(gap.until)]

    def _due(self, finding: Finding, message: str, seq: int) -> Due:
        notice = Notice(
            id=_id(finding),
            event=FINDING,
            key=finding.key,
            seq=seq,
            time=finding.time or EPOCH,
            rule=finding.rule,
            view=finding.view,
            message=message[:_LONGEST_TEXT],
            hint=finding.hint[:_LONGEST_TEXT],
        )
        if finding.rule in (GAP, IMPOSSIBLE, MALFORMED):
            return Due(notice, self._subject(finding), finding.seq)
        self._lasting[notice.id] = self._inspected.time
        return Due(notice, self._subject(finding))

    def _subject(self, finding: Finding) -> Subject:
        view, key, ledger = finding.view, finding.key, self._context.ledger
        if finding.rule == GAP:
            return Subject()
        subject, uid = Subject(key.rpartition("/")[0]), ""
        if view in BUILTIN and (summary := self._context.summary(view, key)):
            declared, item = BUILTIN[view], {"key": key, **summary}
            queues = frozenset(filter(None, declared.queues_of(item)))
            subject = Subject(declared.namespace_of(item) or "", queues)
            uid = self._fold.lives.uid(declared.own_kind, key) or ""
        job = ledger.jobs.of(f"{view}/{key}") or ledger.jobs.of(uid)
        if job is None and view not in BUILTIN and (pod := ledger.pods.by_key.get(key)):
            job = ledger.pods.job_of(pod)
        if job is None:
            return subject
        own = subject_of(job, ledger)
        return Subject(subject.namespace or own.namespace, subject.queues | own.queues, own.labels)


def _id(finding: Finding) -> str:
    return id_of(FINDING, finding.rule, finding.view, finding.key, finding.seq, finding.time)
