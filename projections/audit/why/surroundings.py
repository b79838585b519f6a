"""What a job asked for, and the limits and rivals around it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Any

from msgspec import field

from ....events.objects.core import PodSpec
from ....events.objects.meta import Slim
from ....events.quantity import Quantity, parse_quantity
from ....events.record import ObjectRecord
from ....events.requests import effective_request
from ...builtin import BUILTIN, SCHEDULER_OF, WAITING_VIEWS
from ...ledger.details import WithDemands, detail
from ...ledger.facts import Unit, Wait, key_of, view_of
from ...ledger.ledger import Ledger
from .answer import MOST_LISTED, Amounts, Party, amounts
from .subject import Subject, owner_of


class _Counted(Slim):
    resources: dict[str, Quantity] = field(default_factory=dict)


class _CountedStatus(Slim):
    resource_requests: tuple[_Counted, ...] = ()


class _WithCounted(Slim):
    status: _CountedStatus = field(default_factory=_CountedStatus)


def pod_request(spec: PodSpec) -> dict[str, int]:
    try:
        return effective_request(spec)
    except ValueError:
        return {}


def declared_request(record: ObjectRecord[Any]) -> Counter[str]:
    """The sum over an object's tasks or pod sets, or else its minimum."""
    # A scheduler may say what it counts, which includes claimed devices and its transformations.
    if counted := detail(record, _WithCounted).status.resource_requests:
        return _total(each.resources for each in counted)
    spec = detail(record, WithDemands).spec
    total = _total([{name: amount for name, amount in spec.min_resources.items() if _is_resource(name)}])
    for task in (*spec.tasks, *spec.pod_sets):
        pods = task.replicas or task.count
        total.update({name: amount * pods for name, amount in pod_request(task.template.spec).items()})
    return total


def _is_resource(name: str) -> bool:
    return name != "pods" and not name.startswith(("count/", "limits.", "requests."))


def _total(parts: Iterable[Mapping[str, Any]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in parts:
        for name, quantity in part.items():
            with suppress(ValueError):
                total[name] += parse_quantity(quantity or 0)
    return total


class Rivals:
    """Who else waited as one wait began, and the limits then. Of one that is already over, nothing is known."""

    def __init__(self, wait: Wait, ledger: Ledger, subject: Subject) -> None:
        self._wait, self._subject = wait, subject
        self.queue, self.limit, self._capacity = "", Counter[str](), Counter[str]()
        states = [] if wait.end else ledger.units.states.values()
        rivals = _rival_views(wait.unit)
        waiting = [s.wait for s in states if s.wait and s.wait.seq < wait.seq] if rivals else []
        # By queue, since its own may not be known yet. A unit and its part have one key, and are one rival.
        lines: dict[str, dict[str, Wait]] = {}
        for other in sorted(waiting, key=attrgetter("start", "seq")):
            view, _, key = other.unit.partition("/")
            # A part is not queued until there is the unit that would hold its quota.
            if view in rivals and key != key_of(wait.unit) and owner_of(other.unit) in ledger.units.states:
                lines.setdefault(ledger.queue_of(other.unit), {})[key] = other
        self._ahead = {
            queue: ([*islice(line.values(), MOST_LISTED)], len(line))
            for queue, line in lines.items()
            if queue
        }
        subject.remember(*(other.unit for first, _ in self._ahead.values() for other in first))

    def note_limits(self, queue: str, ledger: Ledger) -> None:
        """As they were when first known: raising a limit is often what ends a wait."""
        self.queue = self.queue or queue
        if self._wait.unit and not self.limit:
            limits = ledger.limits[SCHEDULER_OF[view_of(self._wait.unit)].name]
            self.limit.update(limits.stated(self.queue))
        for node in () if self._capacity else ledger.cluster.nodes.values():
            self._capacity.update(node.allocatable)

    def capacity_of(self, request: Amounts) -> Amounts:
        return amounts({name: amount for name, amount in self._capacity.items() if name in request})

    def ahead(self) -> tuple[list[Party], int]:
        """Those that have waited longest, and the number of all."""
        first, count = self._ahead.get(self.queue, ([], 0))
        return [self._subject.party(other.unit, other.seq) for other in first], count


def _rival_views(own: Unit) -> set[str]:
    """Its own view, and its scheduler's others that are no part of one."""
    views = (view for view in WAITING_VIEWS if own and SCHEDULER_OF[view] is SCHEDULER_OF[view_of(own)])
    return {view for view in views if view == view_of(own) or not BUILTIN[view].part_of}
