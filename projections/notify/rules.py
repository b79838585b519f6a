"""Which notices go to one webhook."""

from collections.abc import Sequence

from msgspec import Struct, structs

from ..blockers.verdict import NEVER_FITS
from .notice import EVENTS, WAITED, Due, Notice, Subject

# A label, the values that it may have or None for any, and whether the test is negated.
Term = tuple[str, set[str] | None, bool]


class Rule(Struct, kw_only=True):
    """All its parts must hold, and an empty one always does. `events` can name outcomes too."""

    waited: float
    namespaces: frozenset[str] = frozenset()
    queues: frozenset[str] = frozenset()
    selector: Sequence[Term] = ()
    events: frozenset[str] = frozenset(EVENTS)

    def is_about(self, subject: Subject) -> bool:
        if self.namespaces and subject.namespace not in self.namespaces:
            return False
        if self.queues and self.queues.isdisjoint(subject.queues):
            return False
        labels = subject.labels
        return all(
            labels is not None and (key in labels and (values is None or labels[key] in values)) != negated
            for key, values, negated in self.selector
        )

    def wants(self, notice: Notice) -> bool:
        if notice.event == WAITED and notice.seconds < self.waited:
            return False
        return notice.event in self.events or notice.outcome in self.events


def choose(rules: Sequence[Rule], due: Due) -> Notice | None:
    """The notice as a webhook with these rules gets it, if it does."""
    notice, about = due.notice, [rule for rule in rules if rule.is_about(due.subject)]
    is_misfit = notice.event == WAITED and notice.blocker == NEVER_FITS
    if is_misfit and any(NEVER_FITS in rule.events for rule in about):
        return None
    wanting = [rule for rule in about if rule.wants(notice)]
    if not wanting:
        return None
    if not all(rule.namespaces for rule in wanting):
        return notice
    audience = frozenset(name for rule in wanting for name in rule.namespaces)
    if notice.by.rpartition("/")[0] in audience:
        return structs.replace(notice, audience=audience)
    return structs.replace(notice, audience=audience, by="", inferred=False)
