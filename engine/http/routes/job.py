"""One job, as its page shows it."""

from typing import Annotated

from litestar import Response, get
from litestar.params import FromPath, QueryParameter

from ...queries.job import WholeLife, whole_life
from ...queries.pods import LanePods, pods
from .common import At, Opened, Own, TheSite, json_response, problems
from .page import seek
from .relaying import run_with_warnings

Life = Annotated[
    str | None,
    QueryParameter(description="A record or a time, at which the name stood for the job that is meant."),
]


@get("/job/{key:path}", responses=problems())
async def get_job(
    site: TheSite, opened: Opened, own: Own, key: FromPath[str], life: Life = None
) -> Response[WholeLife]:
    """One whole life of a job, by any of its names: why, its lane, and when its holders held what it lacked."""
    args = (key.removeprefix("/"), life or None, own)
    return json_response(await run_with_warnings(site, whole_life, opened.target, *args))


@get("/pods/{view:str}/{key:path}", responses=problems())
async def get_pods(
    site: TheSite,
    opened: Opened,
    own: Own,
    view: FromPath[str],
    key: FromPath[str],
    at: At = None,
    life: Life = None,
) -> Response[LanePods]:
    """The pods of an item at a moment, by role. For the view `job`, the key is any name of any job."""
    return await seek(site, pods, opened.target, view, key.removeprefix("/"), at or None, life or None, own)


ROUTES = [get_job, get_pods]
