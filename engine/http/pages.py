"""A view at one moment, encoded once and cut into pages."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator, Iterable
from time import monotonic
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from ...events.chain import Tip
from ...events.errors import BadInput, NotFound
from ...events.times import normal_time
from ...projections.fold import Fold
from ...projections.recording.coverage import Coverage
from ...projections.view import Projection, needed_kinds
from ..log.base import Log
from ..log.moments import Moment
from ..queries.filters import Filter, Matcher, is_visible
from ..replay.catalog import Catalog
from ..replay.folding import incompleteness_notes, time_of
from ..replay.follower import Follower

_TURN_SECONDS = 0.005

T = TypeVar("T")


class Query(NamedTuple):
    view: str
    filter: Filter = Filter()
    key: str | None = None
    own: frozenset[str] | None = None


class Table(Struct):
    """All that a query matches. `time` is that of the moment's record."""

    moment: Moment
    time: str | None
    notes: list[str]
    keys: list[str]
    items: list[Raw]
    warnings: list[str] = msgspec.field(default_factory=list)


async def in_turns(things: Iterable[T]) -> AsyncIterator[T]:
    """Yields the things, and lets the event loop run now and then."""
    began = monotonic()
    for thing in things:
        yield thing
        if monotonic() - began > _TURN_SECONDS:
            await asyncio.sleep(0)
            began = monotonic()


async def tabulate(
    projection: Projection, query: Query, moment: Moment, tip: Tip, coverage: Coverage, end: Tip
) -> Table:
    table = Table(
        moment, time_of(tip), incompleteness_notes(coverage, needed_kinds(projection), moment, end), [], []
    )
    matcher = Matcher(query.filter, query.view)
    async for key in in_turns(sorted(projection.keys()) if query.key is None else [query.key]):
        found = projection.view(key)
        item = {"key": key, **(found or {})}
        if found is not None and is_visible(query.view, item, query.own) and matcher.accepts(item):
            table.keys.append(key)
            table.items.append(Raw(msgspec.json.encode(item)))
    if query.key is not None and not table.keys:
        caveat = f" The log is incomplete there: {table.notes[0]}." if table.notes else ""
        raise NotFound(f"{query.view} has no {query.key} at record {moment.seq}.{caveat}")
    table.warnings = matcher.warnings()
    return table


async def replay_table(log: Log, projections: tuple[str, ...], query: Query, moment: Moment) -> Table:
    """Runs in a worker."""
    if moment.seq > await log.last_seq():
        raise BadInput(f"the log of {log.cluster} has no record {moment.seq}")
    projection = Catalog(projections).new(query.view)
    tip = (await Follower.at(log, Fold([projection], reporting=False), moment.seq)).tip
    return await tabulate(projection, query, moment, tip, await log.coverage(moment.time), await log.tip())


def page_token(moment: Moment, key: str) -> str:
    return urlsafe_b64encode(msgspec.json.encode((moment.seq, moment.time, key))).decode().rstrip("=")


def parse_page_token(token: str) -> tuple[Moment, str]:
    try:
        seq, time, key = msgspec.json.decode(
            urlsafe_b64decode(token + "=="), type=tuple[Annotated[int, Meta(ge=0)], str, str]
        )
        return Moment(seq, normal_time(time)), key
    except (ValueError, msgspec.DecodeError):
        raise BadInput("`after` must be the `next` of the page before") from None
