"""The curve of wait against one queue's GPU quota: its points, and what they tell."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from ...events.errors import BadInput
from ...events.times import format_duration
from .whatif import Figures

MOST_POINTS = 25
_USUAL_POINTS, _BELOW = 7, 2
_NUMBER = r"\s*([0-9]{1,7})\s*"
_SWEEP = re.compile(rf"([^:=*]+)((?::[^:=]+){{0,2}})(?:={_NUMBER}\.\.{_NUMBER}(?::{_NUMBER})?)?").fullmatch


class Point(Struct, kw_only=True):
    """`queue` is None if it had no job. `within_noise`: both ranges meet those at the present quota."""

    gpus: float
    queue: Figures | None
    total: Figures
    within_noise: bool
    beyond_nodes: bool


class Sweep(Struct, kw_only=True):
    """`quota` is the left side of each point's edit. `present` is its amount at the window's end, after any change."""

    queue: str
    quota: str
    present: float
    points: list[Point]


class Span(NamedTuple):
    """What was asked for. Without `amounts`, they lie around the present one."""

    queue: str
    quota: str
    amounts: list[int]

    @classmethod
    def parse(cls, text: str) -> "Span":
        if not (found := _SWEEP(text.strip())):
            raise BadInput(
                f"{text[:80]!r} is no sweep: write QUEUE, QUEUE:FLAVOR:gpus or QUEUE:gpus=FROM..TO:STEP, "
                "of one queue and in whole GPUs"
            )
        queue, setting, *numbers = found.groups()
        queue, amounts = queue.strip(), []
        if numbers[0]:
            first, last = int(numbers[0]), int(numbers[1])
            step = int(numbers[2]) if numbers[2] else math.ceil((last - first) / (_USUAL_POINTS - 1))
            if first >= last or not step:
                raise BadInput(f"the sweep {text[:80]} must go upwards, in steps of at least 1")
            if (count := math.ceil((last - first) / step) + 1) > MOST_POINTS:
                raise BadInput(f"a sweep has up to {MOST_POINTS} points, not {count:,}: take larger steps")
            amounts = [*range(first, last, step), last]
        return cls(queue, queue + (setting or ":gpus"), amounts)

    def around(self, present: float, largest: float) -> list[float]:
        """A step is a power of two, up to a quarter of the present quota, or for none, of the `largest` queue's."""
        if self.amounts:
            return list(map(float, self.amounts))
        step = 2 ** int(math.log2(max((present or largest) / 4, 1)))
        first = present - min(_BELOW, present // step) * step
        return [first + step * index for index in range(_USUAL_POINTS)]


def amount(gpus: float) -> str:
    return f"{gpus:.3f}".rstrip("0").removesuffix(".")


def sweep_cautions(sweep: Sweep, present: Figures) -> Iterator[str]:
    """`present` are the figures of all jobs at the present quota."""
    if all(each.within_noise for each in sweep.points):
        yield "The sweep is within the noise: runs under the same settings differ by as much."
    if lost := [
        each for each in sweep.points if round(each.total.never_admitted - present.never_admitted) > 0
    ]:
        yield (
            f"With a quota of {', '.join(amount(each.gpus) for each in lost)}, some jobs would never be admitted, "
            "and their waits count only up to the window's end."
        )


def sweep_outcome(sweep: Sweep) -> str:
    first, last = sweep.points[0], sweep.points[-1]

    def course(start: Figures, end: Figures) -> str:
        return f"from {format_duration(start.mean_wait)} to {format_duration(end.mean_wait)}"

    own = f"{course(first.queue, last.queue)} there, and " if first.queue and last.queue else ""
    return (
        f"From {amount(first.gpus)} to {amount(last.gpus)} GPUs in {sweep.queue}, which has "
        f"{amount(sweep.present)}, the mean wait would go {own}{course(first.total, last.total)} in all."
    )
