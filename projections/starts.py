"""When a waiting job will start, by how long like jobs that had waited as long went on waiting."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from ..events.times import format_duration, shifted
from .blockers import verdict as blockers

# No history tells when a person will put these right.
NEEDS_A_PERSON = (
    blockers.SUSPENDED,
    blockers.INCOMPLETE,
    blockers.QUEUE_CLOSED,
    blockers.NEVER_FITS,
    blockers.CONSTRAINTS,
    blockers.VOLUME,
    blockers.STARTUP,
)
DAYS = 7
_MOST_WAITS = 4000  # Of a group.
# Of the waits that had lasted as long, and of the starts among them.
_LEAST_WAITS, _LEAST_STARTS = 30, 10
_TAIL = 0.1
_MOMENTS, _TRIALS_A_MOMENT = 48, 25
_LEAST_TRIALS, _LEAST_HIT_RATE = 30, 0.6
# Controllers that take longer than this with nothing in their way may be down.
_PROMPT_SECONDS = 60
# A queue and a size. None is any.
Group = tuple[str | None, str | None]


class Start(Struct, frozen=True):
    """An 80% range. It has no `latest` if over a tenth of like jobs were never seen to start.

    `seconds` has both ends, counted from the answer's moment. `samples` are the waits of the jobs `like` it that
    had lasted as long. Of the `tested` ranges that the jobs `tested_on` would have been given, `hit_rate` held.
    """

    earliest: str
    latest: str | None
    seconds: tuple[int, int | None]
    like: str
    samples: int
    hit_rate: float
    tested: int
    tested_on: str

    def span(self) -> str:
        low, high = (each and (f"{each}s" if each < 10 else format_duration(each)) for each in self.seconds)
        if high is None:
            return f"in {low} or later" if low else "any time"
        return f"within {high}" if not low else f"in {low}" if low == high else f"in {low} to {high}"


class Wait(NamedTuple):
    """In epoch seconds. Unless the job `started` as it `ended`, it was given up, or it is still open.

    `idle` is the longest that nothing blocked it.
    """

    queue: str
    size: str
    began: float
    ended: float
    started: bool
    idle: float = 0


class _Range(NamedTuple):
    low: int
    high: int | None
    samples: int
    group: Group


class _Curve:
    """The Kaplan-Meier estimate of the waits as they were known at `moment`."""

    def __init__(self, waits: Iterable[Wait], moment: float) -> None:
        # At a tie, a start comes first.
        known = sorted(
            (ended - began, not started) if ended <= moment else (moment - began, True)
            for _, _, began, ended, started, _ in waits
            if began < moment
        )
        self._lengths = [length for length, _ in known]
        self._starts: list[float] = []
        self._shares = [0.0]  # That have started: before the first start, and after each.
        for place, (length, is_censored) in enumerate(known):
            if not is_censored:
                self._starts.append(length)
                self._shares.append(1 - (1 - self._shares[-1]) * (1 - 1 / (len(known) - place)))

    def after(self, age: float, group: Group) -> _Range | None:
        samples = len(self._lengths) - bisect_right(self._lengths, age)
        passed = bisect_right(self._starts, age)
        if samples < _LEAST_WAITS or len(self._starts) - passed < _LEAST_STARTS:
            return None
        left = 1 - self._shares[passed]
        low, high = (bisect_left(self._shares, 1 - left * rest - 1e-12) - 1 for rest in (1 - _TAIL, _TAIL))
        if low == len(self._starts):
            return None
        latest = math.ceil(self._starts[high] - age) if high < len(self._starts) else None
        return _Range(math.floor(self._starts[low] - age), latest, samples, group)


class _Known:
    """What could be said at `moment` of the jobs that had waited at least `least` seconds."""

    def __init__(self, groups: dict[Group, list[Wait]], moment: float, least: float = 0) -> None:
        self._groups, self._moment, self._least = groups, moment, least
        self._curves: dict[Group, _Curve] = {}

    def range_of(self, queue: str, size: str, age: float) -> _Range | None:
        for group in _groups_of(queue, size):
            if group not in self._curves:
                waits = self._groups.get(group, [])
                longer = waits[bisect_right(waits, self._least, key=_length) :]
                self._curves[group] = _Curve(longer, self._moment)
            if found := self._curves[group].after(age, group):
                return found
        return None


class Forecast:
    """The ranges at `now`, which is the `time` of the log in epoch seconds. Open `waits` end then."""

    def __init__(self, waits: Iterable[Wait], now: float, time: str) -> None:
        self._now, self._time = now, time
        self._groups = defaultdict[Group, list[Wait]](list)
        for wait in sorted(waits, key=lambda wait: (-wait.began, wait)):
            for group in _groups_of(wait.queue, wait.size):
                if len(self._groups[group]) < _MOST_WAITS:
                    self._groups[group].append(wait)
        for members in self._groups.values():
            members.sort(key=_length)
        self._known = _Known(self._groups, now)
        self._idles = sorted(wait.idle for wait in self._groups[None, None] if wait.started)

    def start(self, queue: str, size: str, age: float, idle: float | None = None) -> Start | str:
        """Or else why there is none. The job has waited `age` seconds, the last `idle` with nothing in its way."""
        if idle is not None and idle < age and idle <= _PROMPT_SECONDS:
            return "nothing blocks it any more, so other jobs' waits do not tell"
        if (found := self._known.range_of(queue, size, age)) is None:
            return f"too few jobs of the last {DAYS} days waited as long and then started"
        idled = len(self._idles) - bisect_left(self._idles, idle or 0)
        if idle and idle > _PROMPT_SECONDS and idled < _LEAST_STARTS:
            return "jobs seldom wait so long with nothing in their way: its scheduler may be down"
        scope = queue if self._trials.get(queue, (0, 0))[1] >= _LEAST_TRIALS else None
        hits, tested = self._trials.get(scope, (0, 0))
        if tested < _LEAST_TRIALS:
            return f"the last {DAYS} days have too few waits to test a range on"
        tested_on = _named((scope, None))
        if hits < _LEAST_HIT_RATE * tested:
            return f"only {hits} of {tested} past ranges held for {tested_on}"
        return Start(
            earliest=shifted(self._time, found.low),
            latest=None if found.high is None else shifted(self._time, found.high),
            seconds=(found.low, found.high),
            like=_named(found.group),
            samples=found.samples,
            hit_rate=round(hits / tested, 3),
            tested=tested,
            tested_on=tested_on,
        )

    @cached_property
    def _trials(self) -> dict[str | None, tuple[int, int]]:
        """The hits and the trials of the back-test: by queue, and under None those of all."""
        results = defaultdict[str | None, list[bool]](list)
        for queue, held in self._back_test():
            results[queue].append(held)
            results[None].append(held)
        return {queue: (sum(each), len(each)) for queue, each in results.items()}

    def _back_test(self) -> Iterator[tuple[str, bool]]:
        """Asks at evenly spaced moments about the jobs that were waiting, with what was known then."""
        waits = {*(wait for (_, size), members in self._groups.items() if size for wait in members)}
        first = min(wait.began for wait in waits)
        moments = [first + (self._now - first) * (n + 1) / (_MOMENTS + 1) for n in range(_MOMENTS)]
        waiting: list[list[Wait]] = [[] for _ in moments]
        for wait in sorted(waits):
            for place in range(bisect_right(moments, wait.began), bisect_left(moments, wait.ended)):
                waiting[place].append(wait)
        for moment, each in zip(moments, waiting, strict=True):
            asked = each[:: math.ceil(len(each) / _TRIALS_A_MOMENT) or 1]
            known = _Known(self._groups, moment, min((moment - wait.began for wait in asked), default=0))
            for wait in asked:
                found = known.range_of(wait.queue, wait.size, moment - wait.began)
                if found and (held := _held(found, wait, moment, self._now)) is not None:
                    yield wait.queue, held


def _held(found: _Range, wait: Wait, moment: float, now: float) -> bool | None:
    """None if the log cannot tell. A range that is not yet over is left out, or only early starts would count."""
    last, more = found.low if found.high is None else found.high, wait.ended - moment
    if moment + last >= now:
        return None
    if wait.started:
        return found.low <= more and (found.high is None or more <= found.high)
    return False if found.high is not None and more > found.high else None


def _length(wait: Wait) -> float:
    return wait.ended - wait.began


def _groups_of(queue: str, size: str) -> tuple[Group, ...]:
    """The narrowest first."""
    return (queue, size), (queue, None), (None, None)


def _named(group: Group) -> str:
    queue, size = group
    if queue is None:
        return "all jobs"
    gpus = "" if size is None else f" of {size} GPU{'s' * (size != '1')}"
    return f"jobs{gpus} in queue {queue}" if queue else f"jobs{gpus} in no queue"
