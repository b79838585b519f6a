"""The queues under the timeline's cursor."""

from litestar import Response, get

from ...queries.readings import Readings, readings
from .common import At, Opened, TheSite, problems
from .page import seek


@get("/readings", responses=problems())
async def get_readings(site: TheSite, opened: Opened, at: At = None) -> Response[Readings]:
    """Each queue's use, quota and number of waiting jobs at a moment."""
    return await seek(site, readings, opened.target, at or None)


ROUTES = [get_readings]
