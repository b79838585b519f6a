"""What a run of the model draws from the log: the controllers' delays, and the length of jobs that never finished."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from ...simulator import Dice
from .arrivals import Arrival

# An admission that comes within so many seconds of an arrival or a release is taken to follow from it.
_NEAR = 5.0
# Kueue's own, for a log that does not show them.
_ADMISSION, _REQUEUE, _RELEASE = 0.05, 1.0, 0.5
_FEWEST = 5


class Guesses:
    def __init__(self, arrivals: Sequence[Arrival]) -> None:
        spells = [spell for each in arrivals for spell in each.spells]
        releases = sorted(spell.released for spell in spells if spell.released < math.inf)
        evictions = sorted(spell.evicted for spell in spells if spell.evicted < math.inf)
        prompt, requeued = [], []
        self._lengths: defaultdict[str, list[float]] = defaultdict(list)
        for each in arrivals:
            first = each.spells[0].reserved if each.spells else math.inf
            # No release lies between them, so it had room at once.
            if first - each.created < _NEAR and bisect_left(releases, each.created) == bisect_left(
                releases, first
            ):
                prompt.append(first - each.created)
            elif each.created + _NEAR < first < math.inf and not _before(evictions, first):
                near = _before(releases, first)  # Of several, any may have started the batch.
                requeued += [first - time for time in near if len(near) == 1]
            if (length := each.runs[-1].length) is not None and length < math.inf:
                for group in (each.local_queue, ""):
                    self._lengths[group].append(length)
        for lengths in self._lengths.values():
            lengths.sort()
        self._admissions = prompt if len(prompt) >= _FEWEST else [_ADMISSION]
        self._releases = [s.released - s.evicted for s in spells if s.evicted <= s.released < math.inf] or [
            _RELEASE
        ]
        admission = median(self._admissions)
        # Parked Workloads return in batches. A queue that parks none shows no such delay, though Kueue has it.
        self.requeue = max(median(requeued) - admission, 0) if len(requeued) >= _FEWEST else _REQUEUE
        self.medians = {"admission": admission, "requeue": self.requeue, "release": median(self._releases)}

    def admission(self, dice: Dice) -> float:
        """From a job's arrival until Kueue looks at it."""
        return _drawn(self._admissions, 0, dice)

    def release(self, dice: Dice) -> float:
        """From an eviction until its quota is free."""
        return _drawn(self._releases, 0, dice)

    def length(self, arrival: Arrival, longer_than: float, dice: Dice) -> float:
        """That of a finished job of its queue, or else of any. If none ran for so long, it runs for ever."""
        for lengths in (self._lengths[arrival.local_queue], self._lengths[""]):
            if (first := bisect_right(lengths, longer_than)) < len(lengths):
                return _drawn(lengths, first, dice)
        return math.inf


def _before(times: list[float], moment: float) -> list[float]:
    return times[bisect_left(times, moment - _NEAR) : bisect_right(times, moment)]


def _drawn(values: list[float], first: int, dice: Dice) -> float:
    return values[first + int(dice.random() * (len(values) - first))]
