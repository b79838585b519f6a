"""Choosing among a view's items."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from ...projections.builtin import BUILTIN
from ...projections.change import Item
from ...projections.view import View
from ..tables.database import any_of, literal

# As SQL, that of a row's `key`.
NAMESPACE = "regexp_extract(key, '(.*)/', 1)"
Names = str | Iterable[str] | None
# A tenant's namespaces, in each cluster in which it does not see all.
Limits = Mapping[str, Collection[str]]


def split_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """The names in the texts. Each text is a name, or several with commas between them."""
    texts = [given] if isinstance(given, str) else given
    names = (filter(None, map(str.strip, text.split(","))) if text else [""] for text in texts)
    return tuple(dict.fromkeys(name for some in names for name in some))


def states_of(view: str) -> tuple[str, ...]:
    """The states of a built-in view's main lifecycle."""
    return next((lifecycle.states for lifecycle in BUILTIN[view].lifecycles.values()), ())


def is_visible(view: str, item: Item, own: Collection[str] | None) -> bool:
    """Whether an item is in one of a tenant's `own` namespaces, or in none. None stands for all."""
    declared = BUILTIN.get(view, View)
    return own is None or declared.is_shared() or declared.namespace_of(item) in own


def own_jobs(own: Collection[str] | None) -> str:
    """As SQL, whether a `key` is in one of a tenant's namespaces."""
    return "true" if own is None else f"{NAMESPACE} {any_of(own)}"


def visible_rows(limits: Limits, namespace: str = "namespace") -> str:
    """As SQL, for a row that has a `cluster`."""
    terms = [
        f"(cluster != {literal(cluster)} OR {namespace} {any_of(own)})" for cluster, own in limits.items()
    ]
    return f"coalesce({' AND '.join(terms) or 'true'}, false)"


@dataclass(frozen=True)
class Filter:
    """Which items are wanted. Each field matches any of its names.

    `queue` matches an item's queue or cluster queue, and `state` its state or phase, in any case.
    """

    namespace: Names = None
    queue: Names = None
    state: Names = None

    def __post_init__(self) -> None:
        for field, given in list(vars(self).items()):
            if given is not None:
                object.__setattr__(self, field, split_names(given))

    def accepts(self, view: str, item: Item) -> bool:
        return Matcher(self, view).accepts(item)


class Matcher:
    """A filter on its way through one view. Afterwards it can tell which of its parts could match nothing."""

    def __init__(self, filter: Filter, view: str) -> None:
        self._view, self._declared = view, BUILTIN.get(view, View)
        self._asked = {field: tuple(names) for field, names in vars(filter).items() if names is not None}
        self._wanted = {
            field: {name.lower() if field == "state" else name for name in names}
            for field, names in self._asked.items()
        }
        self._seen: dict[str, set[str]] = {field: set() for field in self._asked}
        self._empty = True

    def accepts(self, item: Item) -> bool:
        self._empty, accepted = False, True
        for field, wanted in self._wanted.items():
            values = self._values(field, item)
            self._seen[field].update(values)
            accepted &= not wanted.isdisjoint(values)
        return accepted

    def _values(self, field: str, item: Item) -> list[str]:
        view = self._declared
        if field == "state":
            return [str(view.state_of(item) or "").lower()]
        found = [view.namespace_of(item)] if field == "namespace" else view.queues_of(item)
        return [value for value in found if isinstance(value, str)]

    def warnings(self) -> list[str]:
        view, found = self._view, []
        for field, names in self._asked.items():
            if not names:
                found.append(f"the {field} filter names no {field}, so it matches nothing")
            elif self._lacks(field):
                usable = [other for other in vars(Filter()) if view in BUILTIN and not self._lacks(other)]
                advice = f": filter by {' or '.join(usable)}" if usable else ""
                found.append(f"the {field} filter cannot apply, as {view} have no {field}{advice}")
            elif field == "state" and view in BUILTIN and (states := states_of(view)):
                # A newer scheduler may report a state that the lifecycle lacks.
                known = self._seen[field].union(map(str.lower, states))
                if unknown := [repr(name[:80]) for name in names if name.lower() not in known]:
                    found.append(f"{view} have no state {' or '.join(unknown)}: use {', '.join(states)}")
        return found

    def _lacks(self, field: str) -> bool:
        """Whether the view has no such field. Of a user's own view, only its items can tell."""
        if self._view not in BUILTIN:
            return not self._empty and not any(self._seen[field])
        return field not in self._declared.filters and not (field == "state" and states_of(self._view))


def select(filter: Filter, view: str, items: Iterable[Item], warn: Callable[[str], None]) -> list[Item]:
    matcher = Matcher(filter, view)
    chosen = [item for item in items if matcher.accepts(item)]
    for warning in matcher.warnings():
        warn(warning)
    return chosen
