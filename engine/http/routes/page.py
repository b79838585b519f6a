"""What the page asks for, beyond the views and the audits."""

from typing import Annotated, Any

from litestar import Response, get
from litestar.params import FromPath, FromQuery, QueryParameter

from ...log.moments import resolve
from ...queries.record_diff import RecordDiff, record_diff
from ...queries.sheets import Sheet, sheet
from ...queries.summary import MOST_ITEMS, Paging
from ...queries.timeline import Timeline, timeline
from ..site import Site
from .common import At, Opened, Own, TheSite, json_response, problems


async def seek(site: Site, function: Any, *args: Any) -> Response[Any]:
    return json_response(await site.workers.run(function, *args))


@get("/timeline", responses=problems())
async def get_timeline(
    site: TheSite, opened: Opened, since: At = None, until: At = None
) -> Response[Timeline]:
    """A lane for each job, and each queue's use, quota and backlog, over a window."""
    end = await resolve(opened.log, until or None)
    cursor = await opened.cursor(opened.lane(None), end.seq)
    return json_response(await site.workers.run(timeline, opened.target, since or None, end, cursor))


@get("/moment", responses=problems())
async def get_moment(
    site: TheSite,
    opened: Opened,
    own: Own,
    at: At = None,
    view: Annotated[str | None, QueryParameter(description="The view whose items are wanted.")] = None,
    search: Annotated[str, QueryParameter(description="Words, all of which are in an item's key.")] = "",
    offset: FromQuery[int] = 0,
    limit: FromQuery[int] = MOST_ITEMS,
    choose: Annotated[bool, QueryParameter(description="Without `view`, take the first of jobs.")] = False,
) -> Response[Sheet]:
    """The size of every built-in view at a moment, and a page of the items of one, with their table."""
    paging = Paging(search, offset, limit, choose)
    return await seek(site, sheet, opened.target, view or None, at or None, own, paging)


@get("/records/{seq:int}", responses=problems())
async def get_record(
    site: TheSite,
    opened: Opened,
    seq: FromPath[int],
    claim: Annotated[str, QueryParameter(description="`holder`, `preemptor`, a blocker or an outcome.")] = "",
) -> Response[RecordDiff]:
    """A stored record, its fields that show a claim, and how it differs from the previous one about its object."""
    return json_response(await site.workers.run(record_diff, opened.target, seq, claim))


ROUTES = [get_timeline, get_moment, get_record]
