"""Jobs that have waited too long, or can never fit. Each has timers, so no record looks at the others."""

from collections.abc import Collection, Iterator
from heapq import heapify, heappop, heappush
from itertools import count

from msgspec import Struct

from ...events.kinds import NODE, POD
from ...events.times import seconds_between, shifted
from ..blockers.judge import Judge
from ..blockers.verdict import NEVER_FITS, SUSPENDED
from ..blockers.watch import Classes, Watch
from ..ledger.facts import WAITING, Listener
from ..ledger.job import Job
from ..ledger.ledger import Ledger
from ..recording.coverage import Coverage
from .notice import SETTLING_SECONDS, WAITED, Due, Notice, Tell, id_of, subject_of

# Nothing that the cluster does would start such a job, so its wait counts anew once it is freed.
_HELD = (SUSPENDED, NEVER_FITS)
_SPARE_TIMERS = 1000


class _Wait(Struct, eq=False):
    """A job's time in one state, which it entered at `since`. It is replaced when the job is held or freed."""

    job: Job
    since: str
    start: str
    blocker: str
    seen: str


# When, a number that breaks ties, whose, and the length of wait that it stands for; None for never-fits.
_Timer = tuple[str, int, _Wait, float | None]


def _id(event: str, job: Job) -> str:
    return id_of(event, job.name.key, job.name.uid, job.since)


class Waits(Listener):
    """`lengths` are the seconds after which some rule calls a wait too long."""

    def __init__(self, ledger: Ledger, coverage: Coverage, lengths: Collection[float], tell: Tell) -> None:
        self._ledger, self._coverage, self._lengths, self._tell = ledger, coverage, sorted(lengths), tell
        self._watch = Watch(Judge(ledger), Classes())
        self._waits: dict[Job, _Wait] = {}
        self._timers: list[_Timer] = []
        self._numbers = count()

    def job_changed(self, job: Job) -> None:
        self._watch.changed(job)

    def job_gone(self, job: Job) -> None:
        self._watch.went(job)
        self._waits.pop(job, None)

    job_merged = job_gone

    def judge(self, time: str) -> None:
        """The ledger stands as it is until `time`."""
        for job, blocker in self._watch.blockers(time):
            self._follow(job, blocker)
        self._watch.forget()
        if len(self._timers) > 2 * (len(self._lengths) + 1) * len(self._waits) + _SPARE_TIMERS:
            self._timers = [timer for timer in self._timers if self._is_current(timer[2])]
            heapify(self._timers)

    def ring(self, time: str, known: str) -> None:
        """Tells what has settled by `time`. A wait is known to have lasted only until `known`."""
        later: list[_Timer] = []
        while self._timers and self._timers[0][0] <= time:
            _, number, wait, length = heappop(self._timers)
            if not self._is_current(wait):
                continue
            if self._is_unwatched(wait.job, (POD,) if length is not None else (POD, NODE)):
                later.append((shifted(time, SETTLING_SECONDS), number, wait, length))
            elif length is not None and (due := shifted(self._start(wait), length)) > known:
                later.append((due, number, wait, length))
            else:
                self._tell(self._due(wait, NEVER_FITS if length is None else WAITED, known))
        for timer in later:
            heappush(self._timers, timer)

    def again(self) -> None:
        """What holds now is told once more, for someone who has just begun to listen."""
        self._timers = []
        for wait in self._waits.values():
            self._set_timers(wait)

    def ids(self) -> Iterator[str]:
        """Those of all that it may yet tell again."""
        return (_id(event, job) for job in self._waits for event in (WAITED, NEVER_FITS))

    def _follow(self, job: Job, blocker: str | None) -> None:
        old, time = self._waits.pop(job, None), self._ledger.time
        if blocker is None:
            return
        start = job.created if job.found and not job.started and not job.endings else job.since
        if old and old.since == job.since:
            if blocker == old.blocker or (blocker not in _HELD and old.blocker not in _HELD):
                old.blocker, self._waits[job] = blocker, old
                return
            start = old.start if old.blocker not in _HELD or _is_brief(old, time) else time
        wait = self._waits[job] = _Wait(job, job.since, start, blocker, time)
        self._set_timers(wait)

    def _set_timers(self, wait: _Wait) -> None:
        if wait.blocker == NEVER_FITS:
            heappush(self._timers, (shifted(wait.seen, SETTLING_SECONDS), next(self._numbers), wait, None))
        if wait.job.state == WAITING and wait.blocker != SUSPENDED:
            settled = shifted(wait.since, SETTLING_SECONDS) if wait.start < wait.since else ""
            for length in self._lengths:
                due = max(shifted(wait.start, length), settled)
                heappush(self._timers, (due, next(self._numbers), wait, length))

    def _start(self, wait: _Wait) -> str:
        """A job that a listing showed may have run before that. Its parts and pods tell since when they wait."""
        if wait.start < wait.since:
            job, units = wait.job, self._ledger.units.states
            starts = [own.start for member in job.members if member in units and (own := units[member].wait)]
            starts += [pod.made or pod.seen for _, pod in self._ledger.pods.of_job(job) if not pod.node]
            wait.start = min(max(wait.start, min(starts, default=wait.since)), wait.since)
        return wait.start

    def _is_current(self, wait: _Wait) -> bool:
        return self._waits.get(wait.job) is wait

    def _is_unwatched(self, job: Job, kinds: tuple[str, ...]) -> bool:
        return any(gap.kind in kinds and gap.namespace in ("", job.namespace) for gap in self._coverage.open)

    def _due(self, wait: _Wait, event: str, known: str) -> Due:
        job = wait.job
        notice = Notice(
            id=_id(event, job),
            event=event,
            key=job.name.key,
            seq=self._ledger.seq,
            time=self._start(wait),
            kind=job.name.kind,
            uid=job.name.uid,
            queue=self._ledger.queue_of_job(job),
            blocker=wait.blocker,
            seconds=seconds_between(wait.start, known),
        )
        return Due(notice, subject_of(job, self._ledger))


def _is_brief(wait: _Wait, time: str) -> bool:
    """While nodes are being listed, any job can seem too large for a moment."""
    return wait.blocker == NEVER_FITS and seconds_between(wait.seen, time) < SETTLING_SECONDS
