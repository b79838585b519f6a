"""One scheduling cycle: the head of each ClusterQueue, against one snapshot."""

from collections.abc import Iterable
from typing import NamedTuple

from .assignment import FIT, NO_VICTIMS, PREEMPT, Assignment, assign
from .cache import ANY, Cache, Claim, Queue, Workload, charge


class Entry(NamedTuple):
    workload: Workload
    queue: Queue
    assignment: Assignment


class Decisions(NamedTuple):
    """A head that is in none of them lost to an earlier one, and is tried again at once."""

    admitted: list[Entry]
    preempting: list[Entry]
    refused: list[Entry]


def decide(cache: Cache, heads: Iterable[tuple[Workload, Queue]], known: dict[Workload, Entry]) -> Decisions:
    """It leaves the cache as it was. `known` keeps the heads' entries: empty it whenever the cache changes."""
    entries = [
        known.get(head) or known.setdefault(head, Entry(head, queue, assign(cache, head, queue)))
        for head, queue in heads
    ]
    decisions = Decisions([], [], [each for each in entries if each.assignment.mode < PREEMPT])
    contenders = [each for each in entries if each.assignment.mode >= NO_VICTIMS]
    contenders.sort(
        key=lambda each: (each.assignment.borrows, -each.workload.priority, each.workload.timestamp)
    )
    taken: list[tuple[Queue, Claim]] = []
    doomed: dict[Workload, None] = {}
    for entry in contenders:
        _, queue, (mode, _, claim, _, victims) = entry
        if mode == NO_VICTIMS:
            if queue.policies.preemption.reclaim_within_cohort == ANY:
                continue
            claim = _kept_for(entry)
        elif any(each in doomed for each in victims) or (
            taken and not _fits(queue, claim, [*doomed, *victims])
        ):
            continue
        else:
            (decisions.admitted if mode == FIT else decisions.preempting).append(entry)
            doomed |= dict.fromkeys(victims)
        if entry is not contenders[-1]:
            charge(queue, claim)
            taken.append((queue, claim))
    for queue, claim in taken:
        charge(queue, claim, -1)
    return decisions


def _kept_for(entry: Entry) -> Claim:
    """A head that could not take back what others borrowed now keeps them from it for this cycle."""
    kept, name = {}, entry.queue.name
    for tree, amount in entry.assignment.claim.items():
        quota, used = tree.quota(name), tree.sums(name)[2]
        if entry.assignment.borrows and quota.borrowing is None:
            kept[tree] = amount
        else:
            limit = quota.nominal + (quota.borrowing or 0) * bool(entry.assignment.borrows)
            kept[tree] = max(min(amount, limit - used), 0)
    return kept


def _fits(queue: Queue, claim: Claim, without: list[Workload]) -> bool:
    for each in without:
        charge(each.queue or queue, each.claim, -1)
    fits = not any(tree.shortage(queue.name, amount, False) for tree, amount in claim.items())
    for each in without:
        charge(each.queue or queue, each.claim)
    return fits
