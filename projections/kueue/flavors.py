"""Giving each pod set of a Workload a flavor, as Kueue does, and telling what is short when none will do."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from ..blockers.constraints import allows, untolerated
from ..blockers.limits import Limit
from ..blockers.verdict import CONSTRAINTS, Scope, Verdict
from ..blockers.words import by_interest, listed, quantity
from ..ledger.shapes import Pairs, rules_of
from .quotas import COHORT, Tree
from .settings import ClusterQueue, Settings, title

_RULED_OUT = re.compile(
    r"flavor (\S+) doesn't match node affinity|untolerated taint \{[^}]*\} in flavor ([\w.-]+)"
)
Trees = Callable[[str, str], Tree]  # By resource and flavor.


class Ask(Struct, frozen=True):
    """What one pod set needs of one resource group, and the flavors of that group which it can use."""

    request: Pairs
    flavors: tuple[str, ...]


def asks_of(request: Pairs, rules: str, name: str, settings: Settings, said: str) -> Iterator[Ask]:
    """Kueue's message rules a flavor out too, as it may not be recorded, and releases differ on absent labels."""
    own, quotas = rules_of(rules), settings.holders[name].quotas
    ruled_out = {found[1] or found[2] for found in _RULED_OUT.finditer(said)}

    def suits(name: str) -> bool:
        if name in ruled_out or (flavor := settings.flavors.get(name)) is None:
            return name not in ruled_out
        tolerations = own.tolerations + rules_of(flavor.rules).tolerations
        return not untolerated(flavor.taints, tolerations) and allows(own, flavor.labels, flavor.labels)

    for group in settings.queues[name].groups:
        if part := tuple(pair for pair in request if not quotas.get(pair[0], {}).keys().isdisjoint(group)):
            yield Ask(part, tuple(filter(suits, group)))


def refusal(asks: Sequence[Ask], name: str, settings: Settings, trees: Trees, idle: bool) -> Verdict | None:
    """With `idle`, as if no other Workload existed."""
    taken: dict[tuple[str, str], int] = {}
    for index, ask in enumerate(asks):
        if not ask.flavors:
            return _no_flavor(name, settings.queues[name])
        short: dict[str, dict[str, tuple[int, str, int, int]]] = {}
        for flavor in ask.flavors:
            asked = {resource: taken.get((resource, flavor), 0) + amount for resource, amount in ask.request}
            found = ((r, trees(r, flavor).shortage(name, asked[r], idle)) for r in by_interest(asked))
            short[flavor] = {resource: (asked[resource], *each) for resource, each in found if each}
            if not short[flavor]:
                taken |= {(resource, flavor): amount for resource, amount in asked.items()}
                break
        else:
            return _short(short, asks[index + 1 :], name, settings, trees, idle)
    return None


def _no_flavor(name: str, queue: ClusterQueue) -> Verdict:
    return Verdict(
        blocker=CONSTRAINTS,
        text=f"no flavor of ClusterQueue {name} suits its node selector, affinity and tolerations",
        advice="select the nodes of one of its flavors, or use another queue",
        records=(queue.seq,),
    )


def _short(
    short: dict[str, dict[str, tuple[int, str, int, int]]],
    later: Sequence[Ask],
    name: str,
    settings: Settings,
    trees: Trees,
    idle: bool,
) -> Verdict:
    """`short` has, by flavor and resource, what is asked, the level that lacks it, its most and what is left."""
    possible = {f: lacks for f, lacks in short.items() if all(each[0] <= each[2] for each in lacks.values())}
    short = possible or short
    flavor = max(short, key=lambda each: next(iter(short[each].values()))[2 if idle else 3])
    resource, (asked, level, most, left) = next(iter(short[flavor].items()))
    asked += sum(dict(ask.request).get(resource, 0) for ask in later if ask.flavors == (flavor,))
    tree = trees(resource, flavor)
    path, nominal = tree.path(name), tree.quota(name).nominal
    others = [each for each in short if each != flavor]
    remarks = [f"in flavor {flavor}"]
    if level != name and not idle:
        borrowers = [each for each in tree.users(level, name).borrowers if each != name]
        if borrowers:
            remarks.append(
                f"as {listed(borrowers)} {'has' if len(borrowers) == 1 else 'have'} borrowed from {level}"
            )
        else:
            remarks.append(f"with all that it can borrow in {level}")
    elif most > nominal:
        remarks.append(f"counting {quantity(resource, most - nominal)} that it may borrow")
    if others:
        remarks.append(f"and {listed(others)} {'is' if len(others) == 1 else 'are'} short too")
    deciding = level if level in settings.holders and level.startswith(COHORT) and not idle else name
    limit = Limit(
        whose=f"ClusterQueue {name}",
        resource=resource,
        amount=most,
        seq=settings.holders[deciding].seq,
        also=settings.holders[name].seq,
        set_by=tuple(map(title, path[: path.index(level) + 1])),
        remark=" " + ", ".join(remarks),
    )
    if idle:
        return limit.never_fits(asked)
    first, *rest = {
        trees(lacked, each).users(at, name).accounts
        for each, lacks in short.items()
        for lacked, (_, at, _, _) in lacks.items()
    }
    accounts = first.union(*rest) if rest else first
    return limit.taken(asked, left, Scope(accounts, frozenset().union(*short.values())))
