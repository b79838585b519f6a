"""What a recorded Workload would do under any settings. Times are seconds since 1970."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import msgspec
from msgspec import Struct, field

from ...ledger.shapes import Pairs, pairs
from ..demands import REQUEUED_LAST
from .tables import ADMITTED, EVICTED, FINISHED, HELD, HOLDING, WITHDRAWN, WorkloadRow

PREEMPTED = "Preempted"
# The model brings these evictions about by itself. Any other is the job's own, and happens again.
_MODELLED = (PREEMPTED, "ClusterQueueStopped", "LocalQueueStopped")
_BY_A_PERSON = "Deactivated"
# A job that ran so many times longer without finishing than it then took to finish has kept its progress.
_RESUMED = 1.25
Usage = dict[str, dict[str, int]]  # By flavor and resource.


class Spell(Struct, gc=False):
    """A time for which it held quota. What has not come is infinite."""

    given: str
    reserved: float
    admitted: float = math.inf
    evicted: float = math.inf
    released: float = math.inf
    reason: str | None = None

    def quota(self) -> tuple[str, Usage]:
        return _quota(self.given)


class Run(Struct, frozen=True, gc=False):
    """It holds quota for `length`, is admitted after `checks`, and if it has to run again sits out a `pause`.

    A length of None is not known, but is over `longer_than`. With `goes_last`, it loses its place in the queue.
    One that `resumes` goes on from where it was evicted.
    """

    length: float | None
    checks: float = 0
    pause: float = 0
    goes_last: bool = False
    longer_than: float = 0
    resumes: bool = False


class Arrival(Struct, kw_only=True, gc=False):
    """Its owner kept it from running in its `holds`, and deleted it at `withdrawn`. `spells` are as recorded."""

    key: str
    job: str
    local_queue: str
    priority: int
    pod_sets: tuple[tuple[Pairs, str], ...]
    needs: tuple[str, ...] = ()
    created: float
    ended: float = math.inf
    withdrawn: float = math.inf
    runs: list[Run]
    holds: list[tuple[float, float]] = field(default_factory=list)
    spells: list[Spell] = field(default_factory=list)

    def spell_at(self, time: float) -> Spell | None:
        return next((each for each in self.spells if each.reserved < time < each.released), None)

    def waited(self, since: float, until: float) -> float:
        start, end = max(self.created, since), min(self.ended, until)
        admitted = (min(each.released, end) - max(each.admitted, start) for each in self.spells)
        return max(end - start - sum(each for each in admitted if each > 0), 0)

    def preempted(self, since: float, until: float) -> int:
        return sum(each.reason == PREEMPTED and since <= each.evicted <= until for each in self.spells)


@lru_cache(maxsize=4096)
def _quota(given: str) -> tuple[str, Usage]:
    return msgspec.json.decode(given, type=tuple[str, Usage])


@lru_cache(maxsize=4096)
def _pod_sets(text: str) -> tuple[tuple[Pairs, str], ...]:
    found = msgspec.json.decode(text, type=list[tuple[dict[str, int], str]])
    return tuple((pairs(request), rules) for request, rules in found)


def arrival_of(row: WorkloadRow, since: float, last: float) -> Arrival:
    """It has only the runs that were still to end at `since`. `last` is where the log ends."""
    times = [each / 10**6 for each in row.times]
    spells = list(_spells(row, times))
    held = {
        start: end
        for (start, end), stage in zip(pairwise([*times, math.inf]), row.stages, strict=True)
        if stage == HELD
    }
    runs = []
    for spell in spells:
        if spell.reason is None or spell.reason in _MODELLED:
            continue
        pause = held.pop(spell.released, spell.released) - spell.released if spell.released < math.inf else 0
        if spell.reason == _BY_A_PERSON:
            held[spell.evicted] = spell.released + pause
        elif since < spell.released < math.inf:
            length = spell.released - spell.reserved
            runs.append(Run(length, _checks(spell, length), pause, spell.reason in REQUEUED_LAST))
        else:
            held[spell.released] = spell.released + pause
    return Arrival(
        key=row.key,
        job=row.job,
        local_queue=row.local_queue,
        priority=row.priority,
        pod_sets=_pod_sets(row.pod_sets),
        needs=tuple(row.needs),
        created=times[0],
        ended=times[-1] if row.ended else math.inf,
        withdrawn=times[-1] if row.stages[-1] == WITHDRAWN else math.inf,
        runs=[*runs, _last_run(row, spells, since, last)],
        holds=[(start, end) for start, end in sorted(held.items()) if since < end and start < end],
        spells=spells,
    )


def _spells(row: WorkloadRow, times: list[float]) -> Iterator[Spell]:
    """An admission's write can arrive after the eviction that follows it, and undo it for a moment."""
    spell = None
    for stage, text, time in zip(row.stages, row.details, times, strict=True):
        if stage in HOLDING:
            spell = spell or Spell(text, time)
            if stage == ADMITTED:
                spell.admitted, spell.evicted, spell.reason = min(spell.admitted, time), math.inf, None
            elif stage == EVICTED:
                spell.evicted, spell.reason = time, text
        elif spell:
            spell.released = time
            yield spell
            spell = None
    if spell:
        yield spell


def _checks(spell: Spell, length: float) -> float:
    return min(spell.admitted - spell.reserved, length)


def _last_run(row: WorkloadRow, spells: list[Spell], since: float, last: float) -> Run:
    lengths = [min(each.released, last) - each.reserved for each in spells]
    if row.stages[-1] == FINISHED:
        cut = [each for each in spells[:-1] if each.reason in (*_MODELLED, _BY_A_PERSON)]
        resumes = any(each.evicted - each.admitted > _RESUMED * lengths[-1] for each in cut)
        earlier = sum(
            max(each.evicted - each.admitted, 0) for each in cut if resumes and since < each.released
        )
        return Run(earlier + lengths[-1], _checks(spells[-1], lengths[-1]), resumes=resumes)
    checks = spells[-1].admitted - spells[-1].reserved if spells and spells[-1].reason is None else 0
    if row.stages[-1] == WITHDRAWN and row.stages[-2] in HOLDING:  # It ran for as long as its owner let it.
        return Run(math.inf, checks)
    return Run(None, checks, longer_than=max(lengths, default=0))
