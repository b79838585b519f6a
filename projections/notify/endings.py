"""Jobs that were preempted or killed, once their endings have settled."""

from collections import OrderedDict
from collections.abc import Iterator

from ...events.times import seconds_between
from ..endings.ending import PREEMPTED, Ending
from ..ledger.facts import Listener
from ..ledger.job import Job
from ..ledger.ledger import Ledger
from ..rules.findings import Position
from .notice import KILLED, KILLS, SETTLING_SECONDS, Due, Notice, Tell, id_of, subject_of

_TOLD = (PREEMPTED, *KILLS)
# A log opens with a listing, which is over within this time. The endings that it shows are of before the log.
_OPENING_SECONDS = 300


def _id(job: Job, seq: int) -> str:
    return id_of("ending", job.name.key, job.name.uid, seq)


class Endings(Listener):
    """An ending is told again whenever it was amended, with the same ID. Set `listed` ahead of each record."""

    def __init__(self, ledger: Ledger, tell: Tell) -> None:
        self._ledger, self._tell = ledger, tell
        self._unsettled = OrderedDict[Ending, tuple[Job, Position]]()
        self._history = 0  # Endings up to this record are of the opening listing.
        self.listed = False

    @property
    def first_unsettled(self) -> int | None:
        """The record that showed the oldest ending that it has yet to tell."""
        return next((heard.seq for _, heard in self._unsettled.values()), None)

    def ended(self, job: Job, ending: Ending) -> None:
        ledger, first = self._ledger, self._ledger.units.first_time
        if (
            self.listed
            and ending.seq == ledger.seq
            and seconds_between(first, ledger.time) < _OPENING_SECONDS
        ):
            self._history = ledger.seq if job.found or ledger.time == first else self._history
        if known := self._unsettled.get(ending):
            self._unsettled[ending] = job, known[1]
        elif ending.outcome in _TOLD and ending.seq > self._history:
            self._unsettled[ending] = job, Position(ledger.seq, ledger.time)

    ending_changed = ended

    def ring(self, time: str) -> None:
        while self._unsettled:
            ending, (job, heard) = next(iter(self._unsettled.items()))
            if seconds_between(heard.time, time) < SETTLING_SECONDS:
                return
            del self._unsettled[ending]
            if ending.outcome in _TOLD and not ending.withdrawn:
                self._tell(self._due(job, ending))

    def ids(self) -> Iterator[str]:
        """Those of all that can still be amended."""
        table = self._ledger.jobs.table
        for jobs in (table.jobs, table.gone, self._ledger.endings.book.retired):
            for job in jobs.values():
                yield from (_id(job, seq) for each in job.endings for seq in (each.seq, *each.absorbed))

    def _due(self, job: Job, ending: Ending) -> Due:
        notice = Notice(
            id=_id(job, ending.seq),
            event=PREEMPTED if ending.outcome == PREEMPTED else KILLED,
            key=job.name.key,
            seq=self._ledger.seq,
            time=ending.time,
            kind=job.name.kind,
            uid=job.name.uid,
            queue=self._ledger.queue_of_job(job),
            outcome=ending.outcome,
            by=ending.by.key if ending.by else "",
            inferred=ending.inferred,
            node=ending.node,
        )
        # A scheduler may refuse, or take, a job's pods in several goes.
        twins = [
            each.seq
            for each in job.endings
            if (each.outcome, each.by) == (ending.outcome, ending.by)
            and abs(seconds_between(each.time, ending.time)) < SETTLING_SECONDS
        ]
        same = tuple(_id(job, seq) for seq in (*ending.absorbed, *twins))
        return Due(notice, subject_of(job, self._ledger), ending.seq, same)
