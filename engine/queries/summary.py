"""What the page shows under its cursor: the views."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from ...events.errors import BadInput, NotFound, suggest
from ...projections.builtin import BUILTIN, WAITING_VIEWS
from ...projections.fold import Fold
from ...projections.view import View, needed_kinds
from ..log.base import Log
from ..log.moments import When, resolve
from ..replay.checkpoints import seek
from ..replay.folding import incompleteness_notes, time_of
from .filters import is_visible

MOST_ITEMS = 500
MOST_NAMES = 50


@dataclass(frozen=True)
class Paging:
    """Which items are wanted, of those whose key has all the words of `search`. To `choose` needs no view's name."""

    search: str = ""
    offset: int = 0
    limit: int = MOST_ITEMS
    choose: bool = False


FIRST_PAGE = Paging()


class MomentSummary(Struct):
    """`counts` has every built-in view, and `items` a page of the `matched` items of `view`."""

    cluster: str
    seq: int
    time: str | None
    counts: dict[str, int]
    view: str | None
    items: list[dict[str, Any]]
    matched: int
    complete: bool
    notes: list[str]


async def summarize(
    log: Log,
    view: str | None,
    at: When = None,
    own: frozenset[str] | None = None,
    paging: Paging = FIRST_PAGE,
) -> MomentSummary:
    if paging.offset < 0 or not 1 <= paging.limit <= MOST_ITEMS:
        raise BadInput(f"the offset is 0 or more, and the limit is a number of items, from 1 to {MOST_ITEMS}")
    if view is not None and view not in BUILTIN:
        raise NotFound(f"there is no built-in view named {view[:80]}.{suggest(view[:80], BUILTIN)}")
    views = {name: new() for name, new in BUILTIN.items()}
    moment = await resolve(log, at)
    tip = await seek(log, Fold(views.values(), reporting=False), moment.seq)
    keys = {name: _keys(each, own) for name, each in views.items()}
    counts = {name: len(found) for name, found in keys.items()}
    view = view or (_most_telling(counts) if paging.choose else None)
    words = paging.search.lower().split()
    matched = sorted(key for key in keys.get(view or "", ()) if all(word in key.lower() for word in words))
    page = matched[paging.offset : paging.offset + paging.limit]
    items = [_brief(views[view].view(key) or {}) for key in page] if view else []
    read = [kind for name, each in views.items() if view in (None, name) for kind in needed_kinds(each)]
    notes = incompleteness_notes(await log.coverage(moment.time), read, moment, await log.tip())
    return MomentSummary(
        cluster=log.cluster,
        seq=tip.seq,
        time=time_of(tip),
        counts=counts,
        view=view,
        items=items,
        matched=len(matched),
        complete=not notes,
        notes=notes,
    )


def _most_telling(counts: dict[str, int]) -> str:
    """A view of jobs that has any, best one of objects; or else the last view, which is of the cluster itself."""
    filled = [name for name in WAITING_VIEWS if counts[name]]
    return min(filled, key=lambda name: not BUILTIN[name].own_kind, default=list(BUILTIN)[-1])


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
