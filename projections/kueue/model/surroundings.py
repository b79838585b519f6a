"""What a new job's admission depends on beside the queues: its priority class, and its namespace's labels."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import field

from ....events import kinds
from ....events.errors import BadInput, suggest
from ....events.objects.meta import Int32, Slim
from ....events.record import ObjectRecord
from ...blockers.constraints import allows
from ...ledger.details import detail
from ...ledger.shapes import Requirement, Rules, Term
from ...submissions import Submission

KINDS = (kinds.WORKLOAD_PRIORITY_CLASS, kinds.PRIORITY_CLASS, kinds.NAMESPACE)
_NAME = "kubernetes.io/metadata.name"


class _Class(Slim):
    value: Int32 = 0
    global_default: bool = False


class _Selector(Slim):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()


class Surroundings:
    def __init__(self, records: Iterable[ObjectRecord[Any]]) -> None:
        self._classes: dict[str, dict[str, _Class]] = {kind: {} for kind in KINDS}
        self._labels: dict[str, dict[str, str]] = {}
        for record in records:
            if record.kind == kinds.NAMESPACE:
                self._labels[record.key] = record.object.metadata.labels
            else:
                self._classes[record.kind][record.key] = detail(record, _Class)

    def priority_of(self, job: Submission) -> int:
        """Of several classes that are the default, Kubernetes takes the lowest."""
        if job.priority is not None:
            return job.priority
        kind = kinds.WORKLOAD_PRIORITY_CLASS if job.workload_priority_class else kinds.PRIORITY_CLASS
        name, known = job.workload_priority_class or job.priority_class, self._classes[kind]
        if not name:
            return min((each.value for each in known.values() if each.global_default), default=0)
        if name not in known:
            raise BadInput(
                f"the priority of {job.key} is not known: the log has no {kind.rpartition('/')[2]} {name[:253]} "
                f"at that moment, and Kueue queues no job whose class is missing.{suggest(name, known)}"
            )
        return known[name].value

    def selects(self, selector: object, namespace: str) -> bool | None:
        """None if that takes labels which are not recorded. A queue without a selector takes no namespace."""
        if selector is None:
            return False
        try:
            found = msgspec.convert(selector, _Selector)
        except msgspec.ValidationError as error:
            raise BadInput(f"a namespaceSelector is not valid: {error}") from None
        keys = {*found.match_labels, *(each.key for each in found.match_expressions)}
        known = keys if namespace in self._labels else {_NAME}
        rules = Rules(found.match_labels, (Term(found.match_expressions),))
        if not allows(rules, self._labels.get(namespace, {}) | {_NAME: namespace}, known):
            return False
        return keys <= known or None
