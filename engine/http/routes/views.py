"""Views, now or at a moment."""

from bisect import bisect_right
from typing import Annotated, Any

import msgspec
from litestar import Response, get
from litestar.params import FromPath, QueryParameter

from ...log.moments import Moment, now, resolve
from ...queries.filters import Filter
from ...replay.folding import Listing, time_of
from ..pages import Query, Table, page_token, parse_page_token, replay_table, tabulate
from ..site import ServedCluster, Site
from ..warnings import warn
from .common import At, Opened, Own, TheSite, json_response, problems


class Page(Listing):
    """`next` is the `after` of the next page, and `cursor` is where to follow the changes from."""

    next: str | None
    cursor: str | None


@get("/views", responses=problems())
async def view_names(opened: Opened) -> list[str]:
    """The names of the views."""
    return opened.catalog.names


@get("/views/{view:str}", responses=problems())
async def list_view(
    site: TheSite,
    opened: Opened,
    own: Own,
    view: FromPath[str],
    at: At = None,
    namespace: Annotated[list[str] | None, QueryParameter(description="Any of these namespaces.")] = None,
    queue: Annotated[list[str] | None, QueryParameter(description="Any of these queues.")] = None,
    phase: Annotated[
        list[str] | None, QueryParameter(name="state", description="Any of these states.")
    ] = None,
    limit: Annotated[int | None, QueryParameter(ge=1, description="The most items on a page.")] = None,
    after: Annotated[str | None, QueryParameter(description="The `next` of the page before.")] = None,
) -> Response[Page]:
    """A view's items, sorted by key. All pages show the moment of the first."""
    query = Query(
        view, Filter(*([*filter(None, names or ())] or None for names in (namespace, queue, phase))), own=own
    )
    if at and after:
        warn("at has no effect beside after: every page shows the moment of the first")
    return await _page(site, opened, query, at, limit, after)


@get("/views/{view:str}/{key:path}", responses=problems())
async def get_item(
    site: TheSite, opened: Opened, view: FromPath[str], key: FromPath[str], at: At = None
) -> Response[Page]:
    """A listing that holds one item."""
    return await _page(site, opened, Query(view, key=key.removeprefix("/")), at)


async def _page(
    site: Site,
    cluster: ServedCluster,
    query: Query,
    at: str | None,
    limit: int | None = None,
    after: str | None = None,
) -> Response[Page]:
    lane = cluster.lane(query.view)
    start = 0
    if after:
        moment, key = parse_page_token(after)
        table = cluster.tables.entries.get((query, moment)) or await _past(site, cluster, query, moment)
        start = bisect_right(table.keys, key)
    elif at:
        table = await _past(site, cluster, query, await resolve(cluster.log, at))
    else:
        async with cluster.live(lane).current() as live:
            tip, projection = live.tip, live.fold.projections[query.view]
            moment = Moment(tip.seq, time_of(tip))
            table = await tabulate(projection, query, moment, tip, await live.coverage(), tip)
            if cluster.log.live and (await live.coverage()).stale(tip.time, now()):
                name = cluster.log.cluster
                warn(f"the log of {name} is stale: its bridge has written nothing since {tip.time}")
    for warning in table.warnings:
        warn(warning)
    end, following = start + (limit or len(table.keys)), None
    if end < len(table.keys):
        cluster.tables.keep((query, table.moment), table)
        following = page_token(table.moment, table.keys[end - 1])
    items: list[Any] = table.items[start:end]
    page = Page(
        cluster=cluster.log.cluster,
        seq=table.moment.seq,
        time=table.time,
        complete=not table.notes,
        items=items,
        notes=table.notes,
        next=following,
        cursor=await cluster.cursor(lane, table.moment.seq),
    )
    return json_response(msgspec.json.encode(page))


async def _past(site: Site, cluster: ServedCluster, query: Query, moment: Moment) -> Table:
    data = await site.workers.run(replay_table, cluster.target, cluster.target.projections, query, moment)
    return msgspec.json.decode(data, type=Table)


ROUTES = [view_names, list_view, get_item]
