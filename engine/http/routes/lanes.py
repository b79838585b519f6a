"""Finding jobs: by the words of a name, or by a window of time."""

from typing import Annotated

from litestar import Response, get
from litestar.params import FromQuery, QueryParameter

from ...queries.lanes import DEFAULT_LANES, LaneQuery, Lanes, lanes
from ...queries.search import DEFAULT_ITEMS, Matches, search
from .common import At, Opened, Own, TheSite, problems
from .page import seek

_Words = QueryParameter(description="Words, all of which are in one name of the job, of a part or of a pod.")


@get("/lanes", responses=problems(410))
async def get_lanes(
    site: TheSite,
    opened: Opened,
    own: Own,
    since: At = None,
    until: At = None,
    words: Annotated[str, QueryParameter(name="search", description=_Words.description)] = "",
    queue: Annotated[str, QueryParameter(description="One that the job has been in.")] = "",
    ever: Annotated[str, QueryParameter(name="state", description="A state, a blocker or an outcome.")] = "",
    limit: FromQuery[int] = DEFAULT_LANES,
    changed_after: Annotated[int | None, QueryParameter(description="The seq of an earlier answer.")] = None,
) -> Response[Lanes]:
    """Each life of a job that meets a window, whole; and each queue's use, quota and backlog in the window."""
    query = LaneQuery(
        since=since or None,
        until=until or None,
        search=words,
        queue=queue,
        state=ever.lower(),
        limit=limit,
        own=own,
    )
    return await seek(site, lanes, opened.target, query, changed_after)


@get("/search", responses=problems())
async def get_search(
    site: TheSite,
    opened: Opened,
    own: Own,
    q: Annotated[str, _Words] = "",
    limit: FromQuery[int] = DEFAULT_ITEMS,
) -> Response[Matches]:
    """The jobs of all history by name, best first."""
    return await seek(site, search, opened.target, q, limit, own)


ROUTES = [get_lanes, get_search]
