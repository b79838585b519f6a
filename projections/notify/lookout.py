"""A fold that tells what is due as log time passes."""

from collections.abc import Collection
from itertools import chain

from msgspec import structs

from ...events.record import COVERAGE_RECORDS, AnyRecord
from ...events.times import EPOCH, SECOND, shifted
from ..audit.check.writer import FindingRow
from ..change import Change
from ..ledger.ledger import Ledger
from ..recording.coverage import STALE_SECONDS, Coverage
from ..rules.findings import Position
from ..tables.fold import TableFold
from .endings import Endings
from .findings import Findings
from .notice import SETTLING_SECONDS, Tell
from .waits import Waits


class Lookout(TableFold):
    """It is silent until `begin`, and the archive's snapshots can bring it there.

    It keeps nothing of its own across a restart: begun again at `resume`, it tells all that it had yet to, and may
    repeat what it had told, with the same IDs.
    """

    def __init__(self) -> None:
        super().__init__([FindingRow])
        self._has_begun = False

    def begin(self, at: Position, coverage: Coverage, lengths: Collection[float], tell: Tell) -> None:
        """The fold stands `at` a record. `coverage` may be of a later one, and `lengths` are as for `Waits`."""
        self.at, self._coverage, ledger = at, _rewound(coverage, at.seq), Ledger.of(self)
        self._waits = Waits(ledger, self._coverage, lengths, tell)
        self._endings = Endings(ledger, tell)
        self._findings = Findings(self, self._coverage, tell)
        ledger.tell(self._waits)
        ledger.tell(self._endings)
        self._calm = EPOCH  # After a silence, a bridge needs until then to tell what has happened.
        self._idled, self._has_begun = EPOCH, True

    @property
    def resume(self) -> int:
        firsts = (self._endings.first_unsettled, self._findings.first_unsettled)
        return min((first - 1 for first in firsts if first), default=self.at.seq)

    @property
    def has_unsettled_endings(self) -> bool:
        return self._endings.first_unsettled is not None

    def apply(self, record: AnyRecord) -> list[tuple[str, Change]]:
        if not self._has_begun:
            changes = super().apply(record)
            self.output.rows.clear()
            return changes
        if record.time[:SECOND] != self.at.time[:SECOND]:
            self._pass(record.time)
        self._endings.listed = record.listed
        changes = super().apply(record)
        if record.type in COVERAGE_RECORDS:
            self._coverage.apply(record)
        self._findings.see(record)
        self.at = Position(record.seq, record.time)
        return changes

    def idle(self, seconds: float, is_fresh: bool) -> None:
        """No record has come for so long. The last one `is_fresh` if it told of the time at which it came.

        A state outlasts the last record only while someone would have told of its end: a bridge that is not overdue,
        or a producer of fresh events. What a recording ends with settles all the same.
        """
        last = self.at.time
        if self._coverage.bridged:
            time = known = shifted(last, min(seconds, STALE_SECONDS))
        elif is_fresh and not self._findings.ends_in_listing:
            time = known = shifted(last, seconds)
        else:
            time, known = shifted(last, min(seconds, 2 * SETTLING_SECONDS)), last
        self._ring(time, known)
        if time >= self._calm:
            self._findings.idle(Position(self.at.seq, known), time, is_final=known == self._idled)
        self._idled = known

    def present(self) -> list[str]:
        """For someone who begins to listen: waits are told again, and these IDs are of findings that are not new."""
        self._findings.inspect(self.at, self.at.time)
        self._waits.again()
        return list(self._findings.ids())

    def ids(self) -> set[str]:
        """Those of all that it may yet tell again. It looks at every job."""
        return set(chain(self._waits.ids(), self._endings.ids(), self._findings.ids()))

    def _pass(self, time: str) -> None:
        if self._coverage.stale(self.at.time, time):
            self._calm = shifted(time, SETTLING_SECONDS)
        self._ring(time, time)
        if time >= self._calm:
            self._findings.pass_by(Position(self.at.seq, time))

    def _ring(self, time: str, known: str) -> None:
        self._endings.ring(time)
        self._waits.judge(time)
        if time >= self._calm:
            self._waits.ring(time, known)


def _rewound(coverage: Coverage, seq: int) -> Coverage:
    gaps = [gap for gap in coverage.gaps() if gap.seq <= seq]
    closed = [gap for gap in gaps if gap.end_seq and gap.end_seq <= seq]
    lasting = [
        structs.replace(gap, until=None, end_seq=None) for gap in gaps if not gap.end_seq or gap.end_seq > seq
    ]
    return Coverage(closed, lasting, coverage.bridged)
