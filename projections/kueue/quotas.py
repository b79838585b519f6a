"""Kueue's quota arithmetic: what a ClusterQueue can get, by its own quota and its tree of cohorts."""

from collections.abc import Callable, Mapping

from msgspec import Struct, field

from ...events.objects.kueue import ResourceGroup
from ..rollup import lineage
from .claims import read_amount

COHORT = "cohort "


class Quota(Struct, array_like=True, gc=False):
    nominal: int = 0
    borrowing: int | None = None
    lending: int | None = None


class Holder(Struct, kw_only=True):
    """A ClusterQueue, or a cohort, whose name starts with COHORT. `quotas` are by resource and flavor."""

    parent: str = ""
    quotas: dict[str, dict[str, Quota]] = field(default_factory=dict)
    seq: int = 0


class Users(Struct):
    accounts: frozenset[str]
    borrowers: list[str]


_NO_HOLDER, _NO_QUOTA = Holder(), Quota()
_ENDLESS = 2**200


def account(queue: str, flavor: str) -> str:
    return f"kueue {queue} {flavor}"


def quotas_of(groups: tuple[ResourceGroup, ...]) -> dict[str, dict[str, Quota]]:
    quotas: dict[str, dict[str, Quota]] = {}
    for flavor in (flavor for group in groups for flavor in group.flavors):
        for each in flavor.resources:
            stated = (each.borrowing_limit, each.lending_limit)
            limits = (None if limit is None else read_amount(limit, each.name, []) for limit in stated)
            nominal = read_amount(each.nominal_quota, each.name, [])
            quotas.setdefault(each.name, {})[flavor.name] = Quota(nominal, *limits)
    return quotas


def top_of(holders: Mapping[str, Holder], name: str) -> str:
    return lineage(name, lambda each: holders.get(each, _NO_HOLDER).parent)[-1]


def children_of(holders: Mapping[str, Holder]) -> dict[str, list[str]]:
    """Cohorts that form a ring have none, as Kueue admits nothing there."""
    children: dict[str, list[str]] = {}
    for name, holder in sorted(holders.items()):
        if holder.parent and not holders.get(top_of(holders, name), _NO_HOLDER).parent:
            children.setdefault(holder.parent, []).append(name)
    return children


class Tree:
    """One resource in one flavor. `used` gives what a ClusterQueue has reserved of it."""

    def __init__(
        self,
        holders: Mapping[str, Holder],
        children: Mapping[str, list[str]],
        resource: str,
        flavor: str,
        used: Callable[[str], int],
    ) -> None:
        self._holders, self._children, self._used = holders, children, used
        self._resource, self._flavor = resource, flavor
        self._sums: dict[str, tuple[int, int, int]] = {}
        self._paths: dict[str, list[str]] = {}
        self._steps: dict[str, tuple[list[tuple[str, int | None, int]], int]] = {}
        self._users: dict[tuple[str, tuple[str, ...]], Users] = {}

    def quota(self, name: str) -> Quota:
        return self._holders.get(name, _NO_HOLDER).quotas.get(self._resource, {}).get(self._flavor, _NO_QUOTA)

    def path(self, name: str) -> list[str]:
        if name not in self._paths:
            self._paths[name] = lineage(name, lambda each: self._holders.get(each, _NO_HOLDER).parent)
        return self._paths[name]

    def sums(self, name: str) -> tuple[int, int, int]:
        """Its quota with what its children lend it, the part of that which it does not lend, and its use."""
        if name in self._sums:
            return self._sums[name]
        unknown = [name]
        for each in unknown:
            unknown += (child for child in self._children.get(each, ()) if child not in self._sums)
        for each in reversed(unknown):
            quota = self.quota(each)
            total, used = quota.nominal, 0 if each.startswith(COHORT) else self._used(each)
            for child in self._children.get(each, ()):
                child_total, kept, child_used = self._sums[child]
                total, used = total + child_total - kept, used + max(child_used - kept, 0)
            self._sums[each] = total, 0 if quota.lending is None else max(total - quota.lending, 0), used
        return self._sums[name]

    def add(self, name: str, amount: int) -> None:
        """Changes a ClusterQueue's use from what `used` gives."""
        path, sums = self.path(name), self._sums
        if path[-1] not in sums or name not in sums:
            for level in path:
                self.sums(level)
        for level in path:
            total, kept, used = sums[level]
            sums[level] = total, kept, used + amount
            if kept:
                amount = max(used + amount - kept, 0) - max(used - kept, 0)

    def borrows(self, name: str, asked: int) -> bool:
        """Whether it would be over its own quota with so much more."""
        total, _, used = self._sums.get(name) or self.sums(name)
        return used + asked > total

    def steps_to_fit(self, name: str, asked: int) -> int:
        """How far up its path the first level is that has the quota for so much more. Past the top if none has."""
        for step, level in enumerate(path := self.path(name)):
            total, kept, used = self.sums(level)
            if used + asked <= total:
                return step
            if kept > used:
                asked -= kept - used
        return len(path)

    def shortage(self, name: str, asked: int, idle: bool) -> tuple[str, int, int] | None:
        """The nearest level that is short, what the queue could have if all were idle, and what it can now."""
        unused, left, short = 0, _ENDLESS, None
        steps, most = self._steps.get(name) or self._find_steps(name)
        for level, cap, kept in steps:
            used = 0 if idle else self._sums[level][2]
            if cap is not None and unused + cap - used < left:
                left = unused + cap - used
                short = short or (level if asked > left else None)
            if kept > used:
                unused += kept - used
        return (short, most, left) if short else None

    def _find_steps(self, name: str) -> tuple[list[tuple[str, int | None, int]], int]:
        """The levels that limit it or keep quota, each with its cap and what it keeps; and the most it can get."""
        path, steps, own, most = self.path(name), [], 0, _ENDLESS
        for level in path:
            total, kept, _ = self.sums(level)
            borrowing = 0 if level == path[-1] else self.quota(level).borrowing
            cap = None if borrowing is None else total + borrowing
            most, own = most if cap is None else min(most, own + cap), own + kept
            steps += [(level, cap, kept)] if kept or cap is not None else []
        return self._steps.setdefault(name, (steps, most))

    def users(self, level: str, own: str) -> Users:
        """The ClusterQueues whose use counts at this level. One that neither lends nor borrows is outside."""
        inside = tuple(filter(self._is_outside, self.path(own)))
        if (level, inside) not in self._users:
            levels = [level]
            for each in levels:
                levels += (c for c in self._children.get(each, ()) if c in inside or not self._is_outside(c))
            queues = [each for each in levels if not each.startswith(COHORT)]
            self._users[level, inside] = Users(
                frozenset(account(each, self._flavor) for each in queues),
                [each for each in queues if self.sums(each)[2] > self.quota(each).nominal],
            )
        return self._users[level, inside]

    def _is_outside(self, name: str) -> bool:
        total, kept, used = self.sums(name)
        return bool(kept and kept == total and used <= kept)
