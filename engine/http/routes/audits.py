"""The audits. Each replays, so each runs in a worker."""

from functools import partial
from typing import Annotated

from litestar import Response, get
from litestar.params import FromPath, FromQuery, QueryParameter

from ....projections.audit.lookup import JOB
from ...log.base import Log
from ...log.moments import parse_duration
from ...queries.check import Report, check
from ...queries.diff import Diff, diff
from ...queries.history import History, history
from ...queries.why import Why, why
from ...replay.catalog import Catalog
from ...runtime.progress import Reporter
from .common import At, Opened, Own, TheSite, json_response, problems
from .relaying import run_with_warnings


async def _history(
    log: Log,
    specs: tuple[str, ...],
    view: str,
    key: str,
    until: str | None,
    own: frozenset[str] | None,
    reporter: Reporter,
) -> History:
    return await history(log, view, key, until, Catalog(specs), reporter, own)


async def _diff(
    log: Log, specs: tuple[str, ...], view: str, since: str | None, until: str | None, reporter: Reporter
) -> Diff:
    return await diff(log, view, since, until, Catalog(specs), reporter)


@get("/history/{view:str}/{key:path}", responses=problems())
async def get_history(
    site: TheSite, opened: Opened, own: Own, view: FromPath[str], key: FromPath[str], until: At = None
) -> Response[History]:
    """Every life of a name, with its timeline. For the view `job`, the key is any name of any job."""
    opened.lane(None if view == JOB else view)
    args = (opened.target.projections, view, key.removeprefix("/"), until or None, own)
    return json_response(await run_with_warnings(site, _history, opened.target, *args))


@get("/why/{view:str}/{key:path}", responses=problems())
async def get_why(
    site: TheSite, opened: Opened, own: Own, view: FromPath[str], key: FromPath[str], until: At = None
) -> Response[Why]:
    """What it waits or waited for, and what ended it. For the view `job`, the key is any name of any job."""
    opened.lane(None if view == JOB else view)
    return json_response(
        await run_with_warnings(
            site, partial(why, namespaces=own), opened.target, view, key.removeprefix("/"), until or None
        )
    )


@get("/diff/{view:str}", responses=problems())
async def get_diff(
    site: TheSite, opened: Opened, view: FromPath[str], since: At = None, until: At = None
) -> Response[Diff]:
    """What changed in a view between two moments."""
    opened.lane(view)
    args = (opened.target.projections, view, since or None, until or None)
    return json_response(await run_with_warnings(site, _diff, opened.target, *args))


@get("/check", responses=problems())
async def get_check(
    site: TheSite,
    opened: Opened,
    at: At = None,
    since: At = None,
    grace: FromQuery[str] = "30s",
    disable: Annotated[list[str] | None, QueryParameter(description="Rules to turn off.")] = None,
) -> Response[Report]:
    """What is wrong. Findings are an answer, so the status is 200 with or without them."""
    args = (at or None, parse_duration(grace), disable or (), since or None)
    return json_response(await run_with_warnings(site, check, opened.target, *args))


ROUTES = [get_history, get_why, get_diff, get_check]
