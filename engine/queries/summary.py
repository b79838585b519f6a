"""What the page shows under its cursor: the views, and the pods of one lane."""

from typing import Any

from msgspec import Struct

from ...events import kinds
from ...events.decode import decode
from ...events.errors import NotFound, suggest
from ...events.record import ObjectRecord
from ...projections.audit.timeline_tones import LANE_VIEWS
from ...projections.builtin import BUILTIN
from ...projections.fold import Fold
from ...projections.recording.inventory import Inventory
from ...projections.schedulers import SCHEDULERS, new_ledger
from ...projections.view import View, needed_kinds
from ..log.base import Log
from ..log.moments import When, resolve
from ..replay.checkpoints import seek
from ..replay.folding import incompleteness_notes, time_of
from .filters import is_visible

MOST_ITEMS = 500
MOST_NAMES = 50
_ROLES = [name for scheduler in SCHEDULERS for name in scheduler.role_labels]


class MomentSummary(Struct):
    """`counts` has every built-in view, and `items` the first of `view`."""

    cluster: str
    seq: int
    time: str | None
    counts: dict[str, int]
    view: str | None
    items: list[dict[str, Any]]
    complete: bool
    notes: list[str]


class PodRow(Struct):
    name: str
    phase: str
    node: str | None
    terminating: bool


class LanePods(Struct):
    seq: int
    tasks: dict[str, list[PodRow]]


async def summarize(
    log: Log, view: str | None, at: When = None, own: frozenset[str] | None = None
) -> MomentSummary:
    if view is not None and view not in BUILTIN:
        raise NotFound(f"there is no built-in view named {view[:80]}.{suggest(view[:80], BUILTIN)}")
    views = {name: new() for name, new in BUILTIN.items()}
    moment = await resolve(log, at)
    tip = await seek(log, Fold(views.values(), reporting=False), moment.seq)
    keys = {name: _keys(each, own) for name, each in views.items()}
    items = [_brief(views[view].view(key) or {}) for key in sorted(keys[view])[:MOST_ITEMS]] if view else []
    read = [kind for name, each in views.items() if view in (None, name) for kind in needed_kinds(each)]
    notes = incompleteness_notes(await log.coverage(moment.time), read, moment, await log.tip())
    counts = {name: len(found) for name, found in keys.items()}
    return MomentSummary(
        cluster=log.cluster,
        seq=tip.seq,
        time=time_of(tip),
        counts=counts,
        view=view,
        items=items,
        complete=not notes,
        notes=notes,
    )


def _keys(view: View, own: frozenset[str] | None) -> list[str]:
    keys = list(view.keys())
    if own is None:
        return keys
    return [key for key in keys if is_visible(view.name, {"key": key, **(view.summary(key) or {})}, own)]


def _brief(item: dict[str, Any]) -> dict[str, Any]:
    sizes = {name: size for name, value in item.items() if (size := _names(value)) > MOST_NAMES}
    kept = {name: value for name, value in item.items() if name not in sizes}
    return kept | {"sizes": sizes} if sizes else kept


def _names(value: object) -> int:
    if isinstance(value, dict):
        return sum(map(_names, value.values()))
    return len(value) if isinstance(value, list) else 0


async def pods(log: Log, view: str, key: str, at: When = None) -> LanePods:
    if view not in LANE_VIEWS:
        raise NotFound(f"only these views have pods: {', '.join(LANE_VIEWS)}")
    ledger, inventory = new_ledger(), Inventory()
    tip = await seek(log, Fold([ledger, inventory], reporting=False), (await resolve(log, at)).seq)
    holdings, known = ledger.pods, inventory.objects.get(kinds.POD, {})
    unit = f"{BUILTIN[view].part_of or view}/{key}"
    # Pods that an earlier Job of this name has left behind are not this one's.
    standing = ledger.units.states.get(unit)
    own = [pod for pod, holder in holdings.of(unit) if not standing or holder.life in ("", standing.uid)]
    tasks: dict[str, list[PodRow]] = {}
    async for seq, data in log.each_stored(known[pod].seq for pod in own if pod in known):
        if isinstance(record := decode(data, seq), ObjectRecord):
            pod, meta = record.object, record.object.metadata
            marks = meta.labels | meta.annotations
            role = next((marks[name] for name in _ROLES if marks.get(name)), "pods")
            phase, leaving = pod.status.phase or "Pending", meta.deletion_timestamp is not None
            tasks.setdefault(role, []).append(PodRow(meta.name, phase, pod.spec.node_name or None, leaving))
    # Shorter names first, so that worker-2 precedes worker-10.
    return LanePods(
        tip.seq, {r: sorted(tasks[r], key=lambda p: (len(p.name), p.name)) for r in sorted(tasks)}
    )
