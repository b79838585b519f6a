"""The flavors that a Workload would get, and whether it fits in them as things are."""

from typing import NamedTuple

from ..quotas import Tree
from .cache import ANY, NEVER, TRY_NEXT, Cache, Claim, Queue, Workload, charge
from .preemption import victims

# From worst to best. With NO_VICTIMS it is entitled to the room, but its policies let it take nobody's.
NO_FIT, NO_VICTIMS, PREEMPT, FIT = range(4)


class Assignment(NamedTuple):
    """`borrows` is the height of the cohort that the claim reaches. It lacks room in the trees that are `short`."""

    mode: int
    borrows: int
    claim: Claim
    short: list[Tree]
    victims: list[Workload]


REFUSED = Assignment(NO_FIT, 0, {}, [], [])


def assign(cache: Cache, workload: Workload, queue: Queue) -> Assignment:
    groups = cache.options(workload.arrival, queue)
    if groups is None:
        return REFUSED
    if len(groups) == 1:
        return _best(workload, queue, groups[0], {})
    claim: Claim = {}
    short: dict[Tree, None] = {}
    borrows = 0
    for flavors in groups:
        if (part := _best(workload, queue, flavors, claim)).mode == NO_FIT:
            return REFUSED
        claim, short, borrows = (
            claim | part.claim,
            short | dict.fromkeys(part.short),
            max(borrows, part.borrows),
        )
    found = victims(workload, queue, claim, short) if short else []
    return Assignment(PREEMPT if found else NO_VICTIMS if short else FIT, borrows, claim, list(short), found)


def _best(workload: Workload, queue: Queue, flavors: list[Claim], earlier: Claim) -> Assignment:
    """Flavors are tried in turn, until the queue's policy is content. `earlier` pod sets count with this one."""
    policy, tried = queue.policies.flavor_fungibility, []
    for claim in flavors:
        found = _in_flavor(
            workload,
            queue,
            {tree: n + earlier.get(tree, 0) for tree, n in claim.items()} if earlier else claim,
        )
        will_do = found.mode == FIT or (found.mode == PREEMPT and policy.when_can_preempt != TRY_NEXT)
        if will_do and not (found.borrows and policy.when_can_borrow == TRY_NEXT):
            return found
        tried.append(found)

    def rank(each: Assignment) -> tuple[int, ...]:
        """To take back from other queues is better than to preempt its own."""
        ease = each.mode, all(victim.queue is not queue for victim in each.victims)
        if policy.preference == "PreemptionOverBorrowing":
            return min(each.mode, PREEMPT), -each.borrows, *ease
        return *ease, -each.borrows

    return max(tried, key=rank)


def _in_flavor(workload: Workload, queue: Queue, claim: Claim) -> Assignment:
    name, short = queue.name, []
    may_borrow = queue.policies.preemption.borrow_within_cohort.policy != NEVER
    for tree, amount in claim.items():
        if lack := tree.shortage(name, amount, False):
            is_entitled = (
                amount <= tree.sums(name)[0]
                or may_borrow
                or tree.steps_to_fit(name, amount) < len(queue.cohorts)
            )
            if not is_entitled or amount > lack[1]:
                return REFUSED
            short.append(tree)
    found = victims(workload, queue, claim, short) if short else []
    if short and not found and queue.policies.preemption.reclaim_within_cohort == ANY:
        return Assignment(NO_VICTIMS, 0, claim, short, found)  # It takes no part in its cycle.
    for each in found:
        charge(each.queue or queue, each.claim, -1)
    steps = max(tree.steps_to_fit(name, amount) for tree, amount in claim.items())
    borrows = queue.heights[min(steps, len(queue.cohorts))]
    for each in found:
        charge(each.queue or queue, each.claim)
    return Assignment(PREEMPT if found else NO_VICTIMS if short else FIT, borrows, claim, short, found)
