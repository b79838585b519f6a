"""One run of the model: a queue of events in time, with scheduling cycles after each."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any

from ...simulator import Dice
from .arrivals import PREEMPTED, Arrival
from .cache import Cache, Claim, Queue, Version, Workload, admit, release
from .cycle import Entry, decide
from .guesses import Guesses
from .lines import Line

# From a time on, an object has this version, or is gone.
Edit = tuple[float, tuple[str, str], Version | None]
# Even the same jobs end a little apart in two runs of a real cluster, and all that follows may then differ.
_JITTER_SECONDS = 0.5
# Kueue's rules allow jobs to preempt each other in a loop, which the model ends after so many turns.
_MOST_TURNS = 10


class Tracked(Workload):
    """What has become of it so far. Its wait counts up to `horizon`, and an event is void once its `epoch` is past."""

    __slots__ = (
        "epoch",
        "holds",
        "horizon",
        "is_over",
        "line",
        "preemptions",
        "progress",
        "run",
        "waited",
        "waits_since",
    )

    def __init__(self, arrival: Arrival, number: int, horizon: float) -> None:
        super().__init__(arrival, number)
        self.horizon, self.waited = horizon, 0.0
        self.waits_since: float | None = None
        self.progress = 0.0  # The seconds that it has kept of a run that resumes.
        self.epoch = self.run = self.preemptions = 0
        self.holds = 1  # It stays out of its queue while it has any, and has one until Kueue has seen it.
        self.line: Line | None = None
        self.is_over = False

    def stop_waiting(self, time: float) -> None:
        if self.waits_since is not None:
            self.waited += max(min(time, self.horizon) - self.waits_since, 0)
        self.waits_since = None


class World:
    """It starts from the state recorded at `since`. Waits count beyond `until` only for a job that had ended."""

    def __init__(
        self,
        arrivals: Sequence[Arrival],
        edits: Sequence[Edit],
        since: float,
        until: float,
        guesses: Guesses,
        dice: Dice,
    ) -> None:
        self.now, self._until, self._guesses, self._dice = since, until, guesses, dice
        self._events: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._ids = count()
        self._versions = {name: version for time, name, version in edits if time <= since and version}
        self.cache = Cache(self._versions)
        self.lines: defaultdict[str, Line] = defaultdict(Line)
        self._stirred: dict[Queue, None] = {}
        self._known: dict[Workload, Entry] = {}
        self._requeues: set[str] = set()
        self._present: dict[Tracked, None] = {}
        self._turns = Counter[Tracked]()  # The preemptions of each since any job last ended.
        for time, name, version in edits:
            if time > since:
                self._at(time, self._edit, name, version)
        self.workloads = [
            Tracked(each, number, math.inf if each.ended <= until else until)
            for number, each in enumerate(arrivals)
        ]
        self._unfinished = sum(each.ended <= until for each in arrivals)
        for each in self.workloads:
            if each.arrival.created <= since:
                self._arrive(each)
            else:
                self._at(each.arrival.created, self._arrive, each)

    def play(self) -> None:
        events = self._events
        self._schedule()
        while events and (self._unfinished or events[0][0] <= self._until):
            self.now, _, happen, args = heappop(events)
            happen(*args)
            if self._stirred and not (events and events[0][0] == self.now):
                self._schedule()

    def _at(self, time: float, happen: Callable[..., None], *args: object) -> None:
        if time < math.inf:
            heappush(self._events, (max(time, self.now), next(self._ids), happen, args))

    def _arrive(self, workload: Tracked) -> None:
        arrival, now = workload.arrival, self.now
        self._present[workload], workload.waits_since = None, now
        self._at(arrival.withdrawn, self._end, workload)
        spell = arrival.spell_at(now)
        if spell and (queue := self.cache.queues.get(spell.quota()[0])):
            self._reserve(workload, queue, self.cache.claim_of(*spell.quota()), spell.reserved)
            if spell.evicted <= now and spell.reason == PREEMPTED:
                self._evict(workload, spell.released)
            elif self.cache.is_drained(arrival, queue):
                self._evict(workload)
        for start, end in arrival.holds:
            if start <= now:
                self._hold(workload, end)
            else:
                self._at(start, self._hold, workload, end)
        if arrival.created < now:
            self._let_go(workload)
        else:
            self._at(now + self._guesses.admission(self._dice), self._let_go, workload)

    def _hold(self, workload: Tracked, until: float) -> None:
        workload.holds += 1
        self._leave_line(workload)
        self._evict(workload)
        self._at(until, self._let_go, workload)

    def _let_go(self, workload: Tracked) -> None:
        workload.holds -= 1
        self._join_line(workload)

    def _join_line(self, workload: Tracked) -> None:
        if not (workload.holds or workload.queue or workload.is_over) and (
            queue := self.cache.queue_of(workload.arrival)
        ):
            workload.line = self.lines[queue.name]
            workload.line.add(workload)
            self._stirred[queue] = None

    def _leave_line(self, workload: Tracked) -> None:
        if workload.line:
            workload.line.remove(workload)
            if queue := self.cache.queue_of(workload.arrival):
                self._stirred[queue] = None
        workload.line = None

    def _schedule(self) -> None:
        """Cycles, until every head is parked, blocks a strict queue, or waits for its victims."""
        queues = list(
            {each: None for queue in self._stirred for each in (queue, *queue.peers) if not each.closed}
        )
        lines, moved = self.lines, True
        while moved and (heads := [(head, queue) for queue in queues if (head := lines[queue.name].head())]):
            admitted, preempting, refused = decide(self.cache, heads, self._known)
            moved = bool(admitted)
            for workload, queue, assignment in preempting:
                lines[queue.name].first = None if queue.strict else workload
                for victim in assignment.victims:
                    assert isinstance(victim, Tracked)
                    self._preempt(victim)
            for workload, queue, assignment in admitted:
                assert isinstance(workload, Tracked)
                self._leave_line(workload)
                self._reserve(workload, queue, assignment.claim, self.now)
            for workload, queue, _ in refused:
                if not queue.strict:
                    lines[queue.name].park(workload)
                    moved = True
        self._stirred = {}

    def _reserve(self, workload: Tracked, queue: Queue, claim: Claim, since: float) -> None:
        admit(workload, queue, claim)
        self._known.clear()
        workload.reserved, run = since, workload.arrival.runs[workload.run]
        length = (
            self._guesses.length(workload.arrival, run.longer_than, self._dice)
            if run.length is None
            else run.length - workload.progress
        )
        if since == self.now:
            length += min(_JITTER_SECONDS, length / 10) * (2 * self._dice.random() - 1)
        if since + run.checks <= self.now:
            workload.stop_waiting(self.now)
        elif run.checks < length:
            self._at(since + run.checks, self._checked, workload, workload.epoch)
        self._at(since + length, self._ran_out, workload, workload.epoch)

    def _checked(self, workload: Tracked, epoch: int) -> None:
        if epoch == workload.epoch:
            workload.stop_waiting(self.now)

    def _ran_out(self, workload: Tracked, epoch: int) -> None:
        runs = workload.arrival.runs
        if epoch != workload.epoch:
            return
        if workload.run + 1 == len(runs):
            self._end(workload)
            return
        run, workload.run = runs[workload.run], workload.run + 1
        workload.timestamp = self.now if run.goes_last else workload.timestamp
        self._stopped(workload, epoch, run.pause)

    def _preempt(self, victim: Tracked) -> None:
        """One that is caught in a loop stays out of its queue until a job ends."""
        if not victim.evicted:
            victim.preemptions += self.now <= victim.horizon
            self._turns[victim] += 1
            victim.holds += self._turns[victim] == _MOST_TURNS
            self._evict(victim)

    def _evict(self, workload: Tracked, stops: float | None = None) -> None:
        """It holds its quota until its pods have stopped."""
        if workload.queue and not workload.evicted:
            workload.evicted, workload.epoch = True, workload.epoch + 1
            self._known.clear()
            if (run := workload.arrival.runs[workload.run]).resumes:
                workload.progress += max(self.now - workload.reserved - run.checks, 0)
            stops = stops or self.now + self._guesses.release(self._dice)
            self._at(stops, self._stopped, workload, workload.epoch, 0)

    def _stopped(self, workload: Tracked, epoch: int, pause: float) -> None:
        if epoch != workload.epoch:
            return
        self._release(workload)
        if workload.waits_since is None:
            workload.waits_since = self.now
        if pause:
            self._hold(workload, self.now + pause)
        self._join_line(workload)

    def _end(self, workload: Tracked) -> None:
        if workload.is_over:
            return
        workload.is_over = True
        workload.stop_waiting(self.now)
        self._leave_line(workload)
        self._release(workload)
        self._unfinished -= workload.horizon == math.inf
        del self._present[workload]
        for each, turns in self._turns.items():
            if turns == _MOST_TURNS:
                self._let_go(each)
        self._turns.clear()

    def _release(self, workload: Tracked) -> None:
        workload.epoch += 1
        if queue := workload.queue:
            release(workload)
            self._known.clear()
            self._stirred[queue] = None
            if queue.top not in self._requeues:
                self._requeues.add(queue.top)
                self._at(self.now + self._guesses.requeue, self._requeue, queue.top, queue.name)

    def _requeue(self, top: str, name: str) -> None:
        self._requeues.remove(top)
        if queue := self.cache.queues.get(name):
            self._stirred[queue] = None
            for each in (queue, *queue.peers):
                self.lines[each.name].unpark()

    def _edit(self, name: tuple[str, str], version: Version | None) -> None:
        """Builds the cache anew, once for all the edits of a moment. What is admitted keeps its quota."""
        self._versions.pop(name, None)
        self._versions |= {name: version} if version else {}
        if self._events and self._events[0][0] == self.now and self._events[0][2] == self._edit:
            return
        old, self.cache, self.lines = self.cache, Cache(self._versions), defaultdict(Line)
        self._stirred, self._known = {}, {}
        for workload in self._present:
            held, usage, workload.line = workload.queue, old.usage_of(workload.claim), None
            if held and (queue := self.cache.queues.get(held.name)):
                admit(workload, queue, self.cache.claim_of(queue.name, usage))
                if self.cache.is_drained(workload.arrival, queue):
                    self._evict(workload)
            elif held:  # Its queue is gone, and it runs on outside all quotas.
                workload.claim = {}
            self._join_line(workload)
