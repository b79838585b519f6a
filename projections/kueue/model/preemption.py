"""Whom a Workload would preempt, by Kueue's classic rules."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..quotas import Tree
from .cache import ANY, LOWER_OR_NEWER, NEVER, Claim, Queue, Workload, charge

# Why a Workload may be taken, in the order in which they are: its queue borrows what the preemptor's part of the tree
# is owed; it borrows, and the policy allows it; it is of the same queue.
_RECLAIMED, _BORROWING, _OWN = range(3)


class _Candidate(NamedTuple):
    """They sort in the order of their eviction. `below` is its queue and its cohorts, up to the preemptor's."""

    running: bool
    ground: int
    priority: int
    youth: float
    number: int
    workload: Workload
    queue: Queue
    below: list[str]


def victims(workload: Workload, queue: Queue, claim: Claim, short: Collection[Tree]) -> list[Workload]:
    """The fewest whose end lets it have its `claim`, which lacks room in the `short` trees. Empty if none do."""
    may_borrow = queue.policies.preemption.borrow_within_cohort.policy != NEVER
    # Unless it may borrow or is under its own quota, it can take from others only what it is owed.
    takes_any = may_borrow or not any(tree.borrows(queue.name, 1) for tree in short)
    candidates = sorted(_candidates(workload, queue, claim, short, takes_any))
    if not candidates:
        return []
    grounds = {each.ground for each in candidates}
    if grounds == {_OWN} or not takes_any:
        attempts = [True]
    else:
        attempts = [True, False] if may_borrow or _RECLAIMED in grounds else [False, True]
    for borrowing in attempts:
        if found := _fewest(workload, queue, claim, short, candidates, borrowing):
            return found
    return []


def _is_lesser(other: Workload, preemptor: Workload, policy: str) -> bool:
    if policy == LOWER_OR_NEWER and other.priority == preemptor.priority:
        return int(preemptor.timestamp) < int(other.timestamp)  # Kueue has them to the second.
    return other.priority < preemptor.priority


def _all_borrow(levels: list[str], short: Collection[Tree]) -> bool:
    for level in levels:
        for tree in short:
            if tree.borrows(level, 0):
                break
        else:
            return False
    return True


def _owed(queue: Queue, claim: Claim) -> int:
    """The lowest step of its path that has the quota for all of the claim at once. Else the top."""
    left = dict(claim)
    for step, level in enumerate([queue.name, *queue.cohorts][:-1]):
        if not any(tree.borrows(level, amount) for tree, amount in left.items()):
            return step
        for tree, amount in left.items():
            _, kept, used = tree.sums(level)
            left[tree] = max(amount - max(kept - used, 0), 0)
    return len(queue.cohorts)


def _candidates(
    workload: Workload, queue: Queue, claim: Claim, short: Collection[Tree], takes_any: bool
) -> Iterator[_Candidate]:
    def among(other: Queue, policy: str, ground: int, below: list[str]) -> Iterator[_Candidate]:
        for each in other.admitted:
            if (policy == ANY or _is_lesser(each, workload, policy)) and not each.claim.keys().isdisjoint(
                short
            ):
                yield _Candidate(
                    not each.evicted, ground, each.priority, -each.reserved, each.number, each, other, below
                )

    policy = queue.policies.preemption
    if policy.within_cluster_queue != NEVER:
        yield from among(queue, policy.within_cluster_queue, _OWN, [])
    if policy.reclaim_within_cohort == NEVER:
        return
    owed = _owed(queue, claim)
    if not takes_any and owed >= len(queue.cohorts):
        return
    for peer in queue.peers:
        # Kueue leaves a stopped or inactive queue out of its cycles, so that keeps what it has borrowed.
        if peer.closed or not _all_borrow([peer.name], short):
            continue
        shared = next(step for step, cohort in enumerate(peer.cohorts) if cohort in queue.cohorts)
        if _all_borrow(peer.cohorts[:shared], short):
            ground = _RECLAIMED if owed <= queue.cohorts.index(peer.cohorts[shared]) else _BORROWING
            yield from among(peer, policy.reclaim_within_cohort, ground, [peer.name, *peer.cohorts[:shared]])


def _fewest(
    workload: Workload,
    queue: Queue,
    claim: Claim,
    short: Collection[Tree],
    candidates: list[_Candidate],
    borrowing: bool,
) -> list[Workload]:
    """Takes them away until it fits, and then gives back whichever it can do without. The trees end as they were."""
    rule, name = queue.policies.preemption.borrow_within_cohort, queue.name
    # While it borrows, it may take only those of another queue that are under this priority.
    ceiling = workload.priority if rule.policy != NEVER else -(2**32)
    if rule.max_priority_threshold is not None:
        ceiling = min(ceiling, rule.max_priority_threshold + 1)
    # A tree in which it has room already, and in which it may borrow, need not be touched.
    asked = {tree: amount for tree, amount in claim.items() if tree in short or not borrowing}

    def fits() -> bool:
        return not any(
            (not borrowing and tree.borrows(name, amount)) or tree.shortage(name, amount, False)
            for tree, amount in asked.items()
        )

    def move(candidate: _Candidate, sign: int) -> None:
        charge(
            candidate.queue, {tree: n for tree, n in candidate.workload.claim.items() if tree in asked}, sign
        )

    taken, is_enough = [], False
    for each in candidates:
        if (borrowing and each.ground == _BORROWING and each.priority >= ceiling) or not _all_borrow(
            each.below, short
        ):
            continue
        move(each, -1)
        taken.append(each)
        if is_enough := fits():
            break
    needed = taken[-1:] if is_enough else taken
    for each in reversed(taken[:-1]) if is_enough else ():
        move(each, 1)
        if not fits():
            move(each, -1)
            needed.append(each)
    for each in needed:
        move(each, 1)
    return [each.workload for each in needed] if is_enough else []
