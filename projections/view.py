"""The projection protocol, and the base that turns a built-in view's fold into changes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import Any, ClassVar, Protocol

from ..events.record import ObjectRecord
from .change import Change, Item
from .columns import Column
from .lifecycle import IMPOSSIBLE, WAITING, Lifecycle

# In the place of a namespace that the one who asks may not see.
OTHER_TEAM = "(other)"
TOTAL = "(total)"  # The key of a report's last row.


class State(Protocol):
    """A deterministic fold: no clock, no I/O, no randomness, no dependence on the order of a set."""

    @property
    def name(self) -> str:
        """A view's name is lower-case letters, digits and hyphens. Any other state's starts with a dot."""

    @property
    def version(self) -> int:
        """Raise it whenever the same log would give other items, changes or snapshots."""

    @property
    def kinds(self) -> Collection[str]:
        """The kinds whose records `apply` is given."""

    def apply(self, record: Any, /) -> Iterable[Change] | None:
        """`record` is a Record of one of its `kinds`. It has an object unless it is of YuniKorn's feed."""

    def snapshot(self) -> bytes: ...

    def restore(self, snapshot: bytes, /) -> None: ...


class Projection(State, Protocol):
    """A state that shows items: a view."""

    def apply(self, record: Any) -> Iterable[Change]: ...

    def keys(self) -> Iterable[str]: ...

    def view(self, key: str) -> Item | None: ...

    def restore(self, snapshot: bytes) -> None: ...


class View(ABC):
    """An item is a `summary`, whose cost is constant, and `members`, lists that grow with the job.

    A fold calls `touch` before it alters a summary, and `join` or `leave` when it alters a member list.
    The changes are worked out from those calls, so a record never pays for the size of its item.

    Records come through `Lives`, so a key has one object at a time, and an old object is DELETED before
    its successor is seen. A DELETED record's object may hold nothing but its name and UID.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    kinds: ClassVar[tuple[str, ...]]
    # Those of its kinds that a cluster may do without. A gap in one counts only if the view `relies_on` it.
    optional_kinds: ClassVar[tuple[str, ...]] = ()
    # The kind of the object that an item stands for. Without one, an item's life lasts as long as the item.
    own_kind: ClassVar[str] = ""
    # Whether the Events on that object's owners are a part of the item's history.
    stands_for_owners: ClassVar[bool] = False
    # The summary fields, at any depth, that people set. The rest follow from pods and jobs.
    settings: ClassVar[tuple[str, ...]] = ("queue", "priority")
    # The summary fields that hold a state, the main one first, each with the machine that judges it.
    lifecycles: ClassVar[dict[str, Lifecycle]] = {}
    # What the page calls one item, and the table's columns. Without any, every field is a column.
    noun: ClassVar[str] = "Item"
    columns: ClassVar[Sequence[Column]] = ()
    # Where to look instead, for a view that is easily taken for more than it is.
    when_empty: ClassVar[str] = ""
    # The filters that can match an item. A view with a lifecycle has `state` besides.
    filters: ClassVar[Sequence[str]] = ("namespace", "queue")
    # Whether its items are queues, which `--queue` then matches by their own names.
    lists_queues: ClassVar[bool] = False
    # Another view whose item of the same key holds this one's pods in the ledger, and counts in the metrics.
    part_of: ClassVar[str] = ""
    # Whether an item can depend on more than each object's last record, which is all that an anchor keeps.
    remembers: ClassVar[bool] = False

    @classmethod
    def can_wait(cls) -> bool:
        """Such a view has lanes on the timeline, and metrics."""
        return any(WAITING in lifecycle.tones.values() for lifecycle in [*cls.lifecycles.values()][:1])

    @classmethod
    def state_of(cls, item: Item) -> str | None:
        return item.get(next(iter(cls.lifecycles), "state")) or item.get("phase")

    @classmethod
    def namespace_of(cls, item: Item) -> str | None:
        namespace: str | None = item.get("namespace", item["key"].rpartition("/")[0])
        return namespace

    @classmethod
    def is_shared(cls) -> bool:
        """Whether its items belong to no namespace, as nodes and most queues do."""
        return "namespace" not in cls.filters

    @classmethod
    def queues_of(cls, item: Item) -> list[str | None]:
        own = item["key"].rpartition("/")[2] if cls.lists_queues else None
        return [own, item.get("queue"), item.get("cluster_queue")]

    @classmethod
    def queue_label(cls, key: str, summary: Item) -> str | None:
        """The item's queue, by a name that no other queue of its scheduler has."""
        return summary.get("queue")

    @classmethod
    def quotas_of(cls, summary: Item) -> list[Item] | None:
        """A queue's quantities by resource, whose sum the timeline draws. None if the view's items have none."""
        return None

    def __init__(self) -> None:
        # A replay that wants only the final state turns this off and calls `fold` directly.
        self.reporting = True
        self._before: dict[str, Item | None] = {}
        self._moves: dict[str, dict[tuple[str, ...], int]] = {}
        self._notes: list[Change] = []
        # The summaries behind the last changes, for a reader of those changes. They are not to be altered.
        self.latest: dict[str, Item | None] = {}

    @abstractmethod
    def fold(self, record: ObjectRecord[Any]) -> None:
        """Only a view whose `kinds` name YuniKorn's feed is given records that have no object."""

    @abstractmethod
    def keys(self) -> Iterable[str]: ...

    @abstractmethod
    def summary(self, key: str) -> Item | None:
        """The item's constant-size fields, as fresh values; None when there is no such item."""

    def relies_on(self, kind: str) -> bool:
        """Whether the objects seen so far show that the cluster uses this optional kind."""
        return False

    def members(self, key: str) -> Item:
        """The item's sorted lists of names."""
        return {}

    @abstractmethod
    def snapshot(self) -> bytes: ...

    @abstractmethod
    def restore(self, snapshot: bytes) -> None:
        """Called on a new instance."""

    def view(self, key: str) -> Item | None:
        summary = self.summary(key)
        return None if summary is None else {"key": key, **summary, **self.members(key)}

    def touch(self, key: str) -> None:
        if self.reporting and key not in self._before:
            self._before[key] = self.summary(key)

    def join(self, key: str, *path: str) -> None:
        """A name enters a list of a touched item: `join(key, "pods", task, name)`."""
        if self.reporting:
            moves = self._moves.setdefault(key, {})
            moves[path] = moves.get(path, 0) + 1

    def leave(self, key: str, *path: str) -> None:
        if self.reporting:
            moves = self._moves.setdefault(key, {})
            moves[path] = moves.get(path, 0) - 1

    def note(self, change: Change) -> None:
        if self.reporting:
            self._notes.append(change)

    def finding(self, key: str, rule: str, message: str) -> None:
        self.note(Change("finding", key, rule=rule, message=message))

    def apply(self, record: Any) -> Sequence[Change]:
        self.fold(record)
        if not (self._before or self._notes):
            return ()
        changes: list[Change] = []
        latest = self.latest = {}
        for key, before in self._before.items():
            after = latest[key] = self.summary(key)
            if after is None:
                if before is not None:
                    changes.append(Change("delete", key))
                continue
            if before is None:
                changes.append(Change("add", key, item=self.view(key)))
            elif update := self._update(key, before, after):
                changes.append(update)
            changes += self._transitions(key, before or {}, after)
        changes += self._notes
        self._before, self._moves, self._notes = {}, {}, []
        return changes

    def _update(self, key: str, before: Item, after: Item) -> Change | None:
        fields = {name: value for name, value in after.items() if before[name] != value}
        added: Item = {}
        removed: Item = {}
        for (*outer, last, name), net in sorted(self._moves.get(key, {}).items()):
            if net:
                holder = added if net > 0 else removed
                for step in outer:
                    holder = holder.setdefault(step, {})
                holder.setdefault(last, []).append(name)
        if not (fields or added or removed):
            return None
        return Change("update", key, fields=fields or None, added=added or None, removed=removed or None)

    def _transitions(self, key: str, before: Item, after: Item) -> Iterable[Change]:
        for position, (field, lifecycle) in enumerate(self.lifecycles.items()):
            old, new = before.get(field) or None, after[field]
            if new and new != old:
                verdict = lifecycle.judge(old, new)
                machine = field if position else None
                yield Change("transition", key, from_=old, to=new, verdict=verdict, machine=machine)
                if verdict == IMPOSSIBLE:
                    message = f"the {lifecycle.name} lifecycle has no way from {old or 'its start'} to {new}"
                    yield Change("finding", key, rule="impossible-transition", message=message)


def needed_kinds(projection: Projection) -> list[str]:
    """The kinds in whose gaps something may be missing from the projection as it stands."""
    if not isinstance(projection, View):
        return list(projection.kinds)
    return [k for k in projection.kinds if k not in projection.optional_kinds or projection.relies_on(k)]
