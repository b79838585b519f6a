"""The Workloads that wait in one ClusterQueue."""

from heapq import heappop, heappush

from .cache import Workload

_Entry = tuple[int, float, int, Workload]


class Line:
    """Like Workloads are parked together, as Kueue refuses them alike. So a long line costs no more than a short one.

    `first` has begun to preempt, and stays in front until it is admitted or parked.
    """

    def __init__(self) -> None:
        self.first: Workload | None = None
        self._entries: dict[Workload, _Entry] = {}
        self._active: dict[object, list[_Entry]] = {}
        self._parked: dict[object, list[_Entry]] = {}

    def add(self, workload: Workload) -> None:
        likeness = _likeness(workload)
        entry = self._entries[workload] = -workload.priority, workload.timestamp, workload.number, workload
        heappush(self._active.setdefault(likeness, self._parked.pop(likeness, [])), entry)

    def remove(self, workload: Workload) -> None:
        """Its entry stays in its heap until it comes to the top."""
        self.first = None if self.first is workload else self.first
        if self._entries.pop(workload, None):
            holder = self._active if (likeness := _likeness(workload)) in self._active else self._parked
            heap = holder[likeness]
            while heap and self._entries.get(heap[0][-1]) is not heap[0]:
                heappop(heap)
            if not heap:
                del holder[likeness]

    def head(self) -> Workload | None:
        return self.first or (min(heap[0] for heap in self._active.values())[-1] if self._active else None)

    def park(self, workload: Workload) -> None:
        self.first = None
        if heap := self._active.pop(likeness := _likeness(workload), None):
            self._parked[likeness] = heap

    def unpark(self) -> None:
        self._active |= self._parked
        self._parked = {}

    def waiting(self) -> list[Workload]:
        return [entry[-1] for entry in sorted(self._entries.values())]


def _likeness(workload: Workload) -> object:
    return workload.priority, id(workload.arrival.pod_sets), workload.arrival.needs
