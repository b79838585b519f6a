"""The figures of a what-if, and how far they can be trusted."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct, field

from ...events.times import format_duration
from ..blockers.words import counted, listed
from ..simulator import Fate
from ..view import TOTAL

# The model misses the record if it is further from it than its own runs are apart, and than both of these.
_MISS_SHARE, _MISS_SECONDS = 0.25, 2.0
_RANGED = ("mean_wait", "p50_wait", "p90_wait", "preemptions", "never_admitted")


class Figures(Struct, omit_defaults=True):
    """Waits are seconds without admission. Of a model they are the means of its runs, and `range` has the extremes."""

    jobs: int
    mean_wait: float
    p50_wait: float
    p90_wait: float
    preemptions: int | float
    never_admitted: int | float = 0
    range: dict[str, tuple[float, float]] = field(default_factory=dict)


class Comparison(Struct):
    """`replayed` is the model under the recorded settings. `within_noise`: its range meets that of `predicted`."""

    key: str
    recorded: Figures
    replayed: Figures
    predicted: Figures
    misses: bool
    within_noise: bool


def figures_of(fates: Sequence[Fate]) -> dict[str, Figures]:
    """By queue, and of all under TOTAL. A percentile is a wait that happened."""
    groups = defaultdict[str, list[Fate]](list)
    for fate in fates:
        groups[fate.queue].append(fate)
    found = {}
    for key, group in (*sorted(groups.items()), (TOTAL, fates)):
        waits = sorted(each.wait for each in group)
        p50, p90 = (round(waits[math.ceil(share * len(waits)) - 1], 3) for share in (0.5, 0.9))
        counts = sum(each.preemptions for each in group), sum(each.stuck for each in group)
        found[key] = Figures(len(waits), round(fmean(waits), 3), p50, p90, *counts)
    return found


def averaged(runs: Sequence[dict[str, Figures]]) -> dict[str, Figures]:
    found = {}
    for key, first in runs[0].items():
        values = {name: [getattr(run[key], name) for run in runs] for name in _RANGED}
        means = {name: round(fmean(each), 3) for name, each in values.items()}
        extremes = {name: (min(each), max(each)) for name, each in values.items()}
        found[key] = Figures(jobs=first.jobs, **means, range=extremes)
    return found


def ranges_meet(one: Figures, other: Figures) -> bool:
    (low, high), (least, most) = one.range["mean_wait"], other.range["mean_wait"]
    return low <= most and least <= high


def compare(
    recorded: dict[str, Figures], replayed: dict[str, Figures], predicted: dict[str, Figures]
) -> list[Comparison]:
    """The total comes last. A queue that hardly waits is not held to a share of its own wait."""
    found = []
    for key, real in recorded.items():
        low, high = replayed[key].range["mean_wait"]
        allowed = max(high - low, _MISS_SECONDS, _MISS_SHARE * max(real.mean_wait, recorded[TOTAL].mean_wait))
        misses = abs(replayed[key].mean_wait - real.mean_wait) > allowed
        found.append(
            Comparison(
                key, real, replayed[key], predicted[key], misses, ranges_meet(replayed[key], predicted[key])
            )
        )
    return found


def cautions(rows: list[Comparison], is_changed: bool) -> Iterator[str]:
    """What a reader must hear ahead of any figure."""
    *queues, total = rows
    if missed := [total] if total.misses else [each for each in queues if each.misses]:
        told = (
            f"{_wait(each.replayed)} against {_wait(each.recorded)}{f' in {each.key}' * (each is not total)}"
            for each in missed
        )
        whose = (
            "its prediction"
            if total.misses
            else f"its prediction for {'that queue' if len(missed) == 1 else 'those'}"
        )
        yield f"The model misses the record, so do not rely on {whose}: it replays a mean wait of {listed(told)}."
    if is_changed and all(each.within_noise for each in rows):
        yield "The change is within the noise: runs under the same settings differ by as much."
    if (lost := round(total.predicted.never_admitted - total.replayed.never_admitted)) > 0:
        yield f"{counted(lost, 'job')} would never be admitted, and their waits count only up to the window's end."


def outcome(rows: list[Comparison], is_changed: bool) -> str:
    *queues, total = rows
    jobs = counted(total.recorded.jobs, "job")
    if not is_changed:
        waited = f"{jobs} waited {_wait(total.recorded)} on average"
        return f"{waited}, and the model replays {_spread(total.replayed)}."
    told = f"The mean wait of {jobs} would go from {_spread(total.replayed)} to {_spread(total.predicted)}"
    moved = [each for each in queues if not each.within_noise]
    told += ", which is within the noise." if total.within_noise and moved else "."
    for word, sign in (("Shorter", -1), ("Longer", 1)):
        gains = {each.key: sign * (each.predicted.mean_wait - each.replayed.mean_wait) for each in moved}
        if names := sorted((key for key, gain in gains.items() if gain > 0), key=lambda key: -gains[key]):
            told += f" {word} in {listed(names)}."
    return f"{told} The record has {_wait(total.recorded)}."


def _wait(figures: Figures) -> str:
    return format_duration(figures.mean_wait)


def _spread(figures: Figures) -> str:
    low, high = map(format_duration, figures.range["mean_wait"])
    return _wait(figures) + f" ({low} to {high})" * (low != high)
