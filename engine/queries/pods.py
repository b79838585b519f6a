"""The pods of a job, or of an item of a view, at a moment."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile

from msgspec import Struct

from ...events import kinds
from ...events.decode import decode
from ...events.errors import NotFound
from ...events.record import ObjectRecord
from ...projections.audit.lookup import JOB, Found
from ...projections.builtin import BUILTIN, WAITING_VIEWS
from ...projections.fold import Fold
from ...projections.ledger.ledger import Ledger
from ...projections.recording.inventory import Inventory
from ...projections.schedulers import SCHEDULERS, new_ledger
from ..log.base import Log
from ..log.moments import When, resolve
from ..replay.checkpoints import seek
from ..replay.folding import incompleteness_notes
from ..tables.reading import open_tables
from .lookup import LOOKUP, find_lives, life_at

# A framework's name for a role comes first, since a scheduler may know only one role, or only a hash.
_ROLES = [
    "training.kubeflow.org/replica-type",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "ray.io/group",
    "spark-role",
    *(name for scheduler in SCHEDULERS for name in scheduler.role_labels),
]
_is_hash = re.compile("[0-9a-f]{8}").fullmatch


class PodRow(Struct):
    name: str
    phase: str
    node: str | None
    terminating: bool


class LanePods(Struct):
    """`tasks` has the pods by role, as they were at `time`. When it is not `complete`, `notes` say why."""

    seq: int
    tasks: dict[str, list[PodRow]]
    time: str | None
    complete: bool
    notes: list[str]


async def pods(
    log: Log, view: str, key: str, at: When = None, life: When = None, own: Collection[str] | None = None
) -> LanePods:
    """For the view JOB, `key` is any name of a job, and stands for the life that it had at `life`, or else `at`."""
    if view not in (*WAITING_VIEWS, JOB):
        raise NotFound(f"only these views have pods: {', '.join([*WAITING_VIEWS, JOB])}")
    ledger, inventory, moment = new_ledger(), Inventory(), await resolve(log, at)
    tip = await seek(log, Fold([ledger, inventory], reporting=False), moment.seq)
    if view == JOB:
        keys = _of_job(ledger, await _life(log, key, life or at, own), tip.seq)
    else:
        keys = _of_unit(ledger, f"{BUILTIN[view].part_of or view}/{key}")
    known = inventory.objects.get(kinds.POD, {})
    tasks = defaultdict[str, list[PodRow]](list)
    async for seq, data in log.each_stored(known[pod].seq for pod in keys if pod in known):
        if isinstance(record := decode(data, seq), ObjectRecord):
            pod, meta = record.object, record.object.metadata
            marks = meta.labels | meta.annotations
            role = next((marks[name] for name in _ROLES if marks.get(name)), "pods")
            phase, leaving = pod.status.phase or "Pending", meta.deletion_timestamp is not None
            tasks[role].append(PodRow(meta.name, phase, pod.spec.node_name or None, leaving))
    notes = incompleteness_notes(await log.coverage(moment.time), [kinds.POD], moment, await log.tip())
    return LanePods(tip.seq, _readable(tasks), moment.time, not notes, notes)


async def _life(log: Log, name: str, when: When, own: Collection[str] | None) -> Found:
    end = await resolve(log, None)
    async with open_tables(log, LOOKUP, end) as tables:
        latest, lives = await find_lives(tables, name, end.seq, own)
    return latest if when is None else (await life_at(log, name, lives, when)) or lives[0]


def _of_job(ledger: Ledger, found: Found, seq: int) -> set[str]:
    """Until its owner shows, a part is a job of its own."""
    if seq < found.seq or (found.gone is not None and seq >= found.gone):
        return set()
    return {
        key for job in filter(None, map(ledger.jobs.of, found.roots)) for key, _ in ledger.pods.of_job(job)
    }


def _of_unit(ledger: Ledger, unit: str) -> set[str]:
    # Pods that an earlier Job of this name has left behind are not this one's.
    standing, job = ledger.units.states.get(unit), ledger.jobs.of(unit)
    own = {key for key, pod in ledger.pods.of(unit) if not standing or pod.life in ("", standing.uid)}
    # Those of a PodGroup that a Volcano Job owns count as the Job's, and are only linked to the group.
    members = ledger.pods.of_job(job) if job and not own else ()
    return own | {key for key, pod in members if any(each.link == unit for each in pod.memberships)}


def _readable(tasks: dict[str, list[PodRow]]) -> dict[str, list[PodRow]]:
    """Kueue names the roles of a pod group by hashes. Such a role is called by what its pods' names share."""
    named: dict[str, list[PodRow]] = {}
    for role, rows in sorted(tasks.items(), key=lambda pair: min(row.name for row in pair[1])):
        name = role
        if _is_hash(role):
            name = stem = _stem(rows) or "pods"
            count = 1
            while name in named or name in tasks:
                name = f"{stem} ({(count := count + 1)})"
        # Shorter names first, so that worker-2 precedes worker-10.
        named[name] = sorted(rows, key=lambda row: (len(row.name), row.name))
    return dict(sorted(named.items()))


def _stem(rows: list[PodRow]) -> str:
    """The words that their names begin with, less a number."""
    places = zip(*(row.name.split("-") for row in rows), strict=False)
    shared = "-".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, places))
    return re.sub(r"-\d+$", "", shared)
