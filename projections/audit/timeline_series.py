"""Step series: each point's value holds until the next point."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby

_BUCKETS = 300

Step = tuple[float, int]


def millis(time: str) -> float:
    return round(datetime.fromisoformat(time).timestamp() * 1000, 3)


def stacked(spans: Iterable[tuple[float, float | None, int]], start: float) -> list[Step]:
    """The sum, from `start` on, of amounts that each last from one time until another or for good."""
    deltas = Counter({start: 0})
    for since, until, amount in spans:
        deltas[max(since, start)] += amount
        if until is not None:
            deltas[max(until, start)] -= amount
    steps, level = [], 0
    for time, delta in sorted(deltas.items()):
        level += delta
        if delta or time == start:
            steps.append((time, level))
    return steps


def thinned(steps: list[Step], start: float, end: float) -> list[Step]:
    """Of each slice of a crowded window, its peak and the level that it ends on."""
    if len(steps) <= 2 * _BUCKETS:
        return steps
    kept = steps[:1]
    for _, found in groupby(steps[1:], lambda step: int((step[0] - start) * _BUCKETS / (end - start))):
        bucket = list(found)
        kept += dict.fromkeys([max(bucket, key=lambda step: step[1]), bucket[-1]])
    return kept
