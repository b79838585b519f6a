"""A what-if as CSV: a line for each queue and kind of figures, and for each point of a sweep."""

from ...projections.audit.whatif import Figures
from ...projections.view import TOTAL
from .spreadsheet import to_csv
from .whatif import WhatIf

_FIGURES = ("jobs", "mean_wait", "p50_wait", "p90_wait", "preemptions", "never_admitted")


def whatif_csv(result: WhatIf) -> str:
    lines: list[list[object]] = [["queue", "figures", "gpus", *_FIGURES, "mean_wait_low", "mean_wait_high"]]

    def add(queue: str, kind: str, gpus: float | None, figures: Figures) -> None:
        extremes = figures.range.get("mean_wait", (None, None))
        lines.append([queue, kind, gpus, *(getattr(figures, name) for name in _FIGURES), *extremes])

    for each in (*result.queues, result.total):
        for kind in ("recorded", "replayed", "predicted"):
            add(each.key, kind, None, getattr(each, kind))
    if result.sweep:
        for point in result.sweep.points:
            if point.queue:
                add(result.sweep.queue, "sweep", point.gpus, point.queue)
            add(TOTAL, "sweep", point.gpus, point.total)
    return to_csv(lines)
