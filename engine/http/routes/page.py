"""What the page asks for, beyond the views and the audits."""

from typing import Annotated, Any

from litestar import Response, get
from litestar.params import FromPath, QueryParameter

from ...log.moments import resolve
from ...queries.record_diff import RecordDiff, record_diff
from ...queries.sheets import Sheet, sheet
from ...queries.timeline import Timeline, timeline
from ..site import Site
from .common import At, Opened, Own, TheSite, json_response, problems

_LINGER_SECONDS = 2


async def seek(site: Site, function: Any, *args: Any) -> Response[Any]:
    """A dragged cursor abandons most of its requests, and ending their workers would lose the warm states."""
    return json_response(await site.workers.run(function, *args, linger=_LINGER_SECONDS))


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
) -> Response[Sheet]:
    """The size of every built-in view at a moment, and the first items of one, with their table."""
    return await seek(site, sheet, opened.target, view or None, at or None, own)


@get("/records/{seq:int}", responses=problems())
async def get_record(site: TheSite, opened: Opened, seq: FromPath[int]) -> Response[RecordDiff]:
    """A stored record, and how it differs from the previous one about the same object."""
    return json_response(await site.workers.run(record_diff, opened.target, seq))


ROUTES = [get_timeline, get_moment, get_record]
