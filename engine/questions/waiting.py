"""Waiting for a state. It folds the log itself, so no rebuild or expiry of the feed can hide a brief one."""

from contextlib import aclosing

from ...events.errors import BadInput, NotFound, suggest
from ...projections.change import Item
from ...projections.fold import Fold
from ...projections.view import Projection, View
from ..log.base import Log
from ..queries.filters import Filter, Matcher
from ..replay.follower import Follower


async def wait_for_state(log: Log, projection: Projection, key: str, states: list[str], present: int) -> Item:
    """The item at the first record, from `present` on, that leaves it in one of the states."""
    check_states(projection, states)
    wanted = Matcher(Filter(state=states), projection.name)
    # A summary costs the same however many pods the item has.
    look = projection.summary if isinstance(projection, View) else projection.view

    def reached() -> Item | None:
        item = look(key)
        if item is None or not wanted.accepts({"key": key, **item}):
            return None
        return {"key": key, **(projection.view(key) or {})}

    follower = await Follower.at(log, Fold([projection], reporting=False), present)
    if found := reached():
        return found
    async with aclosing(follower.follow()) as batches:
        async for steps in batches:
            for _ in steps:
                if found := reached():
                    return found
    raise NotFound(f"{key} is not {' or '.join(states)} in {projection.name} where the file ends")


def check_states(projection: Projection | None, states: list[str]) -> None:
    """A mistyped state would be awaited for ever."""
    if not states:
        raise BadInput("name at least one state to wait for")
    if not isinstance(projection, View):
        return
    if not projection.lifecycles:
        raise BadInput(f"the items of {projection.name} have no state to wait for")
    known = next(iter(projection.lifecycles.values())).states
    for state in states:
        if state.lower() not in map(str.lower, known):
            raise BadInput(f"{projection.name} has no state named {state[:80]}.{suggest(state, known)}")
