"""An answer in words that can be pasted to the job's owner. It begins with now."""

from collections import Counter
from collections.abc import Collection, Iterator

from ....events.times import format_duration, seconds_between
from ...blockers import verdict as blockers
from ...blockers.words import bare, by_interest, counted, listed, quantity
from ...endings import ending as outcomes
from ...ledger.facts import ENDED, RUNNING, WAITING
from ...starts import Start
from .explanation import Blocked, Ended, Explanation, Holder, LimitEdit

_NAMED = 4
_LONGEST_QUOTE = 250
_BECAUSE = {
    blockers.SUSPENDED: "it was suspended",
    blockers.INCOMPLETE: "its gang lacked pods",
    blockers.QUEUE_CLOSED: "its queue was missing or closed",
    blockers.NEVER_FITS: "it was too large to fit at all",
    blockers.CONSTRAINTS: "no node would take it",
    blockers.NAMESPACE_QUOTA: "its namespace's quota was taken",
    blockers.BACKOFF: "it sat out a delay after a failure or an eviction",
    blockers.TEARDOWN: "pods that had to go first were still stopping",
    blockers.QUOTA: "its queue's quota was taken",
    blockers.BEHIND: "another job was in front of it",
    blockers.ADMISSION_CHECK: "an admission check was pending",
    blockers.VOLUME: "a volume claim was not bound",
    blockers.CAPACITY: "the nodes that it could use had too little free",
    blockers.FRAGMENTATION: "what was free was in pieces too small for it",
    blockers.STARTUP: "a container could not start",
}
_OUTCOMES = {
    outcomes.SUCCEEDED: "succeeded",
    outcomes.FAILED: "failed",
    outcomes.OOM: "ran out of memory",
    outcomes.PREEMPTED: "was preempted",
    outcomes.DRAINED: "was drained",
    outcomes.NODE_FAILURE: "lost a node",
    outcomes.NODE_PRESSURE: "was evicted by the kubelet",
    outcomes.TIMEOUT: "timed out",
    outcomes.STOPPED: "was stopped",
    outcomes.DELETED: "was deleted",
    outcomes.REJECTED: "was rejected",
    outcomes.UNKNOWN: "stopped",
}
_SUFFERED = (outcomes.PREEMPTED, outcomes.DRAINED, outcomes.NODE_FAILURE, outcomes.NODE_PRESSURE)


def summary(
    key: str,
    told: Explanation,
    until: str,
    at_least: bool,
    own: Collection[str] | None = None,
    start: Start | None = None,
) -> str:
    """Jobs outside the `own` namespaces are counted where they would be listed."""
    name = told.job.key if told.job else key
    now = told.blockers[-1] if told.blocker and told.blockers else None
    last = told.endings[-1] if told.endings else None
    if now:
        sentences = [*_blocked(name, told, now, until, at_least, own)]
    elif told.state == ENDED:
        sentences = [
            f"{name} ended{_at(last.time)}: {_ending(last)}" if last else f"{name} ended{_at(told.since)}"
        ]
    elif told.state == RUNNING and told.since:
        sentences = [f"{name} has been running for {format_duration(seconds_between(told.since, until))}"]
    elif told.state == RUNNING:
        sentences = [f"{name} is running"]
    else:
        sentences = [f"{name} is waiting, and the log has no object of it to tell why"]
    sentences += [_start(start)] if start else []
    sentences += _past(told, now, own)
    earlier = told.endings[:-1] if told.state == ENDED else told.endings
    # Of a job that has ended, only what others did to it is worth a sentence more.
    for each in [each for each in earlier if each.outcome in _SUFFERED or told.state != ENDED][-1:]:
        sentences.append(f"At {moment(each.time)} {_ending(each)}")
    sentences += [f"At {moment(edit.time)} {edit_clause(edit)}" for edit in told.edits[-2:]]
    if victims := dict.fromkeys(victim.key for victim in told.preempted):
        sentences.append(f"It preempted {_jobs(victims, own)}")
    return " ".join(each if each.endswith(('."', "?")) else f"{each}." for each in sentences)


def _start(start: Start) -> str:
    late = ", and too many were never seen to start to tell the latest" * (start.latest is None)
    return (
        f"Expect it to start {start.span()}: that is the 80% range of {start.samples:,} waits that had lasted as "
        f"long, among {start.like}{late}. Of {start.tested:,} past ranges for {start.tested_on}, "
        f"{start.hit_rate:.0%} held"
    )


def moment(time: str) -> str:
    return f"{time[:10]} {time[11:19]} UTC"


def cite(records: list[int]) -> str:
    return f"record{'s' * (len(records) > 1)} {', '.join(map(str, records))}"


def quote(message: str) -> str:
    text = " ".join(message.split())
    return f'"{text[:_LONGEST_QUOTE]}{"…" * (len(text) > _LONGEST_QUOTE)}"'


def _ending(ending: Ended) -> str:
    """What happened, as a clause."""
    told = f"it {_OUTCOMES[ending.outcome]}"
    if ending.by:
        told += f"{', most likely' if ending.inferred else ''} for {ending.by}"
        told += f", as {ending.detail}" if ending.detail and not ending.detail.startswith("it was") else ""
    elif ending.detail:
        told = ending.detail
    if ending.outcome == outcomes.UNKNOWN and "cannot tell" not in told:
        told += ", and the log cannot tell why"
    return f"{told} ({ending.outcome}; {cite(ending.records[:3])})"


def _ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"


def holder_words(holder: Holder) -> str:
    held = [quantity(name, 1000 * holder.resources[name]) for name in by_interest(holder.resources)[:1]]
    aside = ", ".join(filter(None, (*held, holder.remark)))
    return f"{holder.key} ({aside})" if aside else holder.key


def edit_clause(edit: LimitEdit) -> str:
    name, old, new = edit.resource, edit.old, edit.new
    limit = f"the {edit.limit or 'limit'} of {edit.of}"
    if edit.limit and " in " in edit.limit:
        limit = f"the {edit.limit.replace(' in ', f' of {edit.of} in ', 1)}"
    if old is None or new is None:
        change = f"set to {quantity(name, 1000 * new)}" if new is not None else "removed"
    else:
        change = f"{'cut' if new < old else 'raised'} from {bare(name, 1000 * old)} to {quantity(name, 1000 * new)}"
    return f"{limit} was {change}{f' by {edit.by}' * bool(edit.by)} (record {edit.seq})"


def _is_foreign(key: str, own: Collection[str] | None) -> bool:
    return own is not None and key.rpartition("/")[0] not in own


def _others(count: int) -> str:
    return "a job of another team" if count == 1 else f"{count:,} jobs of other teams"


def _jobs(keys: Collection[str], own: Collection[str] | None, unlisted: int = 0) -> str:
    mine = [key for key in keys if not _is_foreign(key, own)]
    if len(mine) == len(keys):
        return listed(mine, _NAMED, unlisted=unlisted)
    named = mine[: _NAMED - 1]
    more = len(mine) - len(named) + unlisted
    return listed([*named, _others(len(keys) - len(mine)), *[f"{more:,} more"] * bool(more)], _NAMED + 1)


def _held_by(holders: list[Holder], own: Collection[str] | None, unlisted: int) -> Iterator[str]:
    foreign = [each for each in holders if _is_foreign(each.key, own)]
    if mine := [each for each in holders if not _is_foreign(each.key, own)]:
        names = listed(map(holder_words, mine), _NAMED, unlisted=0 if foreign else unlisted)
        yield f"What it needs is held{' in part' * bool(foreign)} by {names}"
    if foreign:
        resource = next(iter(by_interest({name for each in foreign for name in each.resources})), "")
        held = sum(each.resources.get(resource, 0) for each in foreign)
        amount = quantity(resource, 1000 * held) if resource else "what it needs"
        told = f"{_others(len(foreign)).capitalize()} hold{'s' * (len(foreign) == 1)} {amount}"
        yield told + f", and {counted(unlisted, 'smaller job')} the rest" * bool(unlisted)


def _at(time: str | None) -> str:
    return f" at {moment(time)}" if time else ""


def _blocked(
    name: str, told: Explanation, now: Blocked, until: str, at_least: bool, own: Collection[str] | None
) -> Iterator[str]:
    start = now.from_
    for earlier in reversed(told.blockers):
        start = earlier.from_ if earlier.to == start else start
    if told.state == WAITING and told.since and told.endings:  # It may have run short of pods before that.
        start = max(start, told.since)
    lasted = "at least " * at_least + format_duration(seconds_between(start, until))
    if told.state == RUNNING:
        lead = f"{name} is running, but has been short of pods for {lasted}"
    else:
        lead = f"{name} has been waiting for {lasted}, since {moment(start)}"
    yield f"{lead}: {' '.join(now.detail.split())} ({now.blocker}; {cite(now.records)})"
    if now.seconds >= 1 and any(each.to == now.from_ and each.blocker in _BECAUSE for each in told.blockers):
        yield f"It has been so for the last {format_duration(now.seconds)}"
    named = [
        holder for holder in told.holders if holder.key not in now.detail or _is_foreign(holder.key, own)
    ]
    unlisted = told.holder_count - len(told.holders)
    if named and now.blocker == blockers.BEHIND:
        keys = _jobs([each.key for each in named], own, unlisted)
        yield f"In front of it {'is' if len(named) == 1 else 'are'} {keys}"
    elif named:
        yield from _held_by(named, own, unlisted)
    if (
        told.position
        and told.position.of > 1
        and now.blocker in (blockers.QUOTA, blockers.BEHIND, blockers.CAPACITY)
    ):
        yield f"It is {_ordinal(told.position.place)} of the {told.position.of:,} jobs that wait in its queue"
    if now.advice:
        yield f"What would help: {now.advice}"
    for said in now.said[:1]:
        if not said.agrees and said.message not in now.detail and now.blocker in _BECAUSE:
            yield f"The scheduler's last word was otherwise (record {said.seq}): {quote(said.message)}"
        elif now.blocker in (blockers.STARTUP, blockers.ADMISSION_CHECK) and said.message not in now.detail:
            yield f"Record {said.seq} says {quote(said.message)}"


def _past(told: Explanation, now: Blocked | None, own: Collection[str] | None) -> Iterator[str]:
    """The blocker that took longest, unless that is the present one."""
    lasted = Counter[str]()
    for each in told.blockers:
        lasted[each.blocker] += round(each.seconds * 1000)
    main = max(lasted, key=lambda name: (name in _BECAUSE, lasted[name]), default=None)
    if main is None or (now and (main == now.blocker or main not in _BECAUSE)):
        return
    total = format_duration(lasted.total() / 1000)
    if main not in _BECAUSE:
        cause = "the log cannot tell why" if blockers.UNKNOWN in lasted else "nothing stood in its way"
        is_refused = any(each.outcome == outcomes.REJECTED for each in told.endings)
        yield f"It waited {total}" if is_refused else f"It waited {total}, and {cause}"
        return
    spans = sorted((each for each in told.blockers if each.blocker == main), key=lambda each: -each.seconds)
    holders = dict.fromkeys(holder.key for each in spans for holder in each.holders)
    part = format_duration(lasted[main] / 1000)
    if now:
        text = f"Before that it waited {part} because"
    else:
        text = (
            f"It waited {total} because"
            if part == total
            else f"It waited {total} in all, {part} of it because"
        )
    text += f" {_BECAUSE[main]} ({cite(spans[0].records)})"
    names = _jobs(holders, own)
    if any(each.holder_count > len(each.holders) for each in spans):
        most = max(len(holders), *(each.holder_count for each in spans))
        named = [key for key in holders if not _is_foreign(key, own)][: _NAMED - 1]
        rest = f"{'at least ' * (len(spans) > 1)}{most - len(named):,}"
        names = f"{', '.join(named)} and {rest} more" if named else f"{rest} jobs"
    if holders and main in (blockers.BEHIND, blockers.TEARDOWN):
        text += f": {names}"
    elif holders:
        text += f"; {'the holder was' if len(holders) == 1 else 'the holders were'} {names}"
    yield text


def pods_words(ending: Ended) -> str:
    names = [key.rpartition("/")[2] for key in ending.pods]
    return listed(names) if len(names) == ending.pod_count else counted(ending.pod_count, "pod")
