"""The built-in views as the page shows them: what each declares, and its table at a moment."""

from typing import Any

from msgspec import Struct, structs

from ...projections.builtin import BUILTIN, TITLES
from ...projections.columns import tabulate
from ..log.base import Log
from ..log.moments import When
from .summary import FIRST_PAGE, MomentSummary, Paging, summarize


class ViewInfo(Struct):
    """A view that `waits` has lanes and pods, and `why` answers for it. `tones` is by state."""

    name: str
    noun: str
    scheduler: str
    waits: bool
    tones: dict[str, str]


class Heading(Struct):
    """`is_state` marks the column of the view's main state."""

    title: str
    wide: bool
    is_state: bool


class Sheet(MomentSummary):
    """`rows` has the cells of each of the `items`, and `views` describes those that `counts` names."""

    columns: list[Heading]
    rows: list[list[Any]]
    views: list[ViewInfo]


def view_infos() -> list[ViewInfo]:
    return [
        ViewInfo(
            name=name,
            noun=view.noun,
            scheduler=TITLES[name],
            waits=view.can_wait(),
            tones=next((lifecycle.tones for lifecycle in view.lifecycles.values()), {}),
        )
        for name, view in BUILTIN.items()
    ]


async def sheet(
    log: Log,
    view: str | None,
    at: When = None,
    own: frozenset[str] | None = None,
    paging: Paging = FIRST_PAGE,
) -> Sheet:
    found = await summarize(log, view, at, own, paging)
    if (view := found.view) is None:
        return Sheet(**structs.asdict(found), columns=[], rows=[], views=view_infos())
    # A moment has only the length of a long list, which is all that a column shows of it.
    items = [item | {name: range(n) for name, n in item.get("sizes", {}).items()} for item in found.items]
    columns, rows = tabulate(BUILTIN[view].columns, items)
    state = next(iter(BUILTIN[view].lifecycles), None)
    headings = [Heading(column.title, column.wide, column.value == state) for column in columns]
    cells = [[len(cell) if isinstance(cell, range) else cell for cell in row] for row in rows]
    return Sheet(**structs.asdict(found), columns=headings, rows=cells, views=view_infos())
