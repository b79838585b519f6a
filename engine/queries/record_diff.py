"""A stored record, its fields that show a claim, and what it changed since the previous one about the same thing."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, Struct, field

from ...events.decode import decode
from ...events.errors import BadInput, suggest
from ...events.record import APP_RECORDS, OBJECT_EVENTS, AnyRecord, ObjectRecord
from ...projections.blockers.verdict import BLOCKERS, TEARDOWN
from ...projections.endings.ending import OUTCOMES, PREEMPTED
from ...projections.fold import Fold
from ...projections.proof import HOLDER, PREEMPTOR, Shown, most_telling, proof_in
from ...projections.recording.inventory import Inventory
from ...projections.schedulers import proofs_of
from ..log.base import Log
from ..replay.checkpoints import seek
from ..tables.index import mentioned
from .preemptions import Preempted, preemptions_at
from .records import record_at

_BLOCK = 4096
_CLAIMS = (HOLDER, PREEMPTOR, *BLOCKERS, *OUTCOMES)
_ENVELOPE = ("v", "seq", "prev", "prev_record", "time")


class Difference(Struct):
    """A side on which the field is absent is left out."""

    path: str
    from_: Any = field(default=UNSET, name="from")
    to: Any = UNSET


class RecordDiff(Struct):
    """If the record `shows` the claim, `proof` has the fields that do; otherwise, the most telling."""

    record: dict[str, Any]
    previous: dict[str, Any] | None
    changes: list[Difference]
    proof: list[Shown] = []
    shows: bool = False
    preemptions: list[Preempted] = []


async def record_diff(log: Log, seq: int, claim: str = "") -> RecordDiff:
    if claim and claim not in _CLAIMS:
        advice = suggest(claim, _CLAIMS) or " Use holder, a blocker or an outcome."
        raise BadInput(f"there is no claim {claim[:60]!r}.{advice}")
    record = await record_at(log, seq)
    new, previous = msgspec.json.decode(record.stored), await _previous(log, record)
    old = msgspec.json.decode(previous.stored) if previous else None
    proofs = proofs_of(record)
    proof = proof_in(new, claim, proofs)
    # Only these are worth the opening of the tables.
    may_preempt = claim in (PREEMPTED, TEARDOWN) or (not claim and proof_in(new, PREEMPTED, proofs))
    return RecordDiff(
        record=new,
        previous=old,
        changes=changes_between(old, new) if old else [],
        proof=proof or most_telling(new, proofs),
        shows=bool(proof),
        preemptions=await preemptions_at(log, seq) if may_preempt else [],
    )


def changes_between(old: dict[str, Any], new: dict[str, Any]) -> list[Difference]:
    return list(_differences("", _content(old), _content(new)))


async def _previous(log: Log, record: AnyRecord) -> AnyRecord | None:
    if record.seq <= (await log.cut()).seq:
        return None
    if record.type in APP_RECORDS and record.app:
        return await _last_about(log, record.app, record.seq - 1)
    if not isinstance(record, ObjectRecord):
        return None
    inventory = Inventory()
    await seek(log, Fold([inventory]), record.seq - 1)
    known = inventory.objects.get(record.kind, {}).get(record.key)
    return await record_at(log, known.seq) if known and known.uid == record.object.metadata.uid else None


async def _last_about(log: Log, app: str, end: int) -> AnyRecord | None:
    """The inventory has no sequences for applications, so this reads backwards where the index points."""
    found = await mentioned(log, [app], end, events=False)
    for first, last in sorted([*found.spans, *((seq, seq) for seq in found.seqs)], reverse=True):
        for top in range(last, first - 1, -_BLOCK):
            block = log.numbered(max(first, top - _BLOCK + 1), top)
            for seq, data in reversed([each async for each in block if b'"APP_' in each[1]]):
                if (record := decode(data, seq)) and record.app == app:
                    return record
    return None


def _content(stored: dict[str, Any]) -> Any:
    if stored["type"] in OBJECT_EVENTS:
        return stored.get("object", {})
    return {name: value for name, value in stored.items() if name not in _ENVELOPE}


def _differences(path: str, old: Any, new: Any) -> Iterator[Difference]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            inner = f"{path}.{name}" if path else name
            yield from _differences(inner, old.get(name, UNSET), new.get(name, UNSET))
    elif isinstance(old, list) and isinstance(new, list):
        before, after = _paired(old, new)
        for name in before | after:
            yield from _differences(f"{path}[{name}]", before.get(name, UNSET), after.get(name, UNSET))
    elif old != new:
        yield Difference(path, old, new)


def _paired(*lists: list[Any]) -> list[dict[Any, Any]]:
    """Conditions go by type and containers by name, since their order means nothing; the rest by position."""
    for by in ("type", "name"):
        named = [
            {entry[by]: entry for entry in each if isinstance(entry, dict) and isinstance(entry.get(by), str)}
            for each in lists
        ]
        if list(map(len, named)) == list(map(len, lists)):
            return named
    return [dict(enumerate(each)) for each in lists]
