"""How long jobs, workloads and applications waited before they ran, as histograms."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

import msgspec

from ...events.record import Record
from ...events.times import seconds_between
from ...projections.builtin import BUILTIN
from ...projections.change import Change, Item
from ...projections.fold import Fold
from ...projections.kueue.states import ADMITTED, EVICTING, INADMISSIBLE, PENDING, RESERVED

BOUNDS = (1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86400, 3 * 86400)
# The states of an item that waits. None is that of one which its controller has not seen yet.
WAITING: dict[str, tuple[str | None, ...]] = {
    "jobs": (None, "Pending", "Restarting"),
    "podgroups": (None, "Pending", "Inqueue"),
    "workloads": (PENDING, INADMISSIBLE, RESERVED, EVICTING),
    "apps": ("New", "Accepted", "Resuming"),
}
RUNNING = {"jobs": ("Running",), "workloads": (ADMITTED,), "apps": ("Starting", "Running")}


class Waits:
    """A projection with one item, under its view's name: `counts` by bucket, and the sum in `seconds`."""

    def __init__(self, view: str) -> None:
        self._view = BUILTIN[view]()
        self.name, self.version, self.kinds = f"waits.{view}", self._view.version, self._view.kinds
        self._since: dict[str, str] = {}
        self._counts = [0] * (len(BOUNDS) + 1)
        self._seconds = 0.0

    def apply(self, record: Record[Any]) -> Iterable[Change]:
        for change in self._view.apply(record):
            if change.op == "delete":
                self._since.pop(change.key, None)
            elif change.op == "add" and change.item:
                self._enter(change.key, change.item[next(iter(self._view.lifecycles))], record.time)
            elif change.op == "transition" and change.machine is None:
                self._enter(change.key, change.to, record.time)
        return ()

    def _enter(self, key: str, state: str | None, time: str) -> None:
        if state in WAITING[self._view.name]:
            self._since.setdefault(key, time)
        elif (since := self._since.pop(key, None)) and state in RUNNING[self._view.name]:
            seconds = seconds_between(since, time)
            self._counts[bisect_left(BOUNDS, seconds)] += 1
            self._seconds += seconds

    def keys(self) -> list[str]:
        return [self._view.name]

    def view(self, key: str) -> Item | None:
        return {"counts": list(self._counts), "seconds": self._seconds} if key == self._view.name else None

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode((self._view.snapshot(), self._since, self._counts, self._seconds))

    def restore(self, snapshot: bytes) -> None:
        inner, self._since, self._counts, self._seconds = msgspec.msgpack.decode(snapshot)
        self._view.restore(inner)


def waits_fold() -> Fold:
    return Fold(map(Waits, RUNNING), reporting=False)
