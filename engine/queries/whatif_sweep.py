"""Plays the points of a sweep."""

from collections.abc import Awaitable, Callable

from ...events.errors import BadInput
from ...projections.audit.sweep import Point, Span, Sweep, amount, sweep_cautions
from ...projections.audit.whatif import Figures, ranges_meet
from ...projections.simulator import Change, Simulator
from ...projections.view import TOTAL

Play = Callable[[Change], Awaitable[dict[str, Figures]]]


class Sweeper:
    """Each point is an edit on top of `change`. The present quota is always played, as the measure of the noise."""

    def __init__(self, simulator: Simulator, change: Change, span: Span) -> None:
        self._simulator, self._change, self._queue = simulator, change, span.queue
        # A quota has several spellings. The one that is meant is the one that an edit moves.
        before, after = simulator.gpu_quotas(change), simulator.gpu_quotas(self._with(f"{span.quota}=+1"))
        if not (moved := [key for key in before if before[key] != after[key]]):
            raise BadInput(
                f"{span.quota[:80]} is no queue's GPU quota at the window's end, so it cannot be swept"
            )
        self._quota, self._present = moved[0], before[moved[0]]
        self._amounts = span.around(self._present, max(before.values()))
        self.changes = {
            gpus: self._with(f"{self._quota}={amount(gpus)}") for gpus in (*self._amounts, self._present)
        }

    def _with(self, edit: str) -> Change:
        return Change(self._change.manifests, [*self._change.edits, edit])

    async def sweep(self, play: Play, room: float) -> tuple[Sweep, list[str]]:
        """With its cautions. The nodes have `room` for so much quota in all."""
        played = {gpus: await play(change) for gpus, change in self.changes.items()}
        present = played[self._present]
        keys = present.keys() & {self._queue, TOTAL}
        points = [
            Point(
                gpus=gpus,
                queue=played[gpus].get(self._queue),
                total=played[gpus][TOTAL],
                within_noise=all(ranges_meet(played[gpus][key], present[key]) for key in keys),
                beyond_nodes=self._simulator.all_gpus(self.changes[gpus]) > room,
            )
            for gpus in self._amounts
        ]
        sweep = Sweep(queue=self._queue, quota=self._quota, present=self._present, points=points)
        return sweep, list(sweep_cautions(sweep, present[TOTAL]))
