"""Putting the HTTP server together."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from functools import cache
from importlib.metadata import version
from typing import Any

from litestar import Litestar, get
from litestar.datastructures import State
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme

from ..catalog import Catalog
from ..target import Target
from .errors import error_response
from .guard import Guard
from .listening import answer_on, bind
from .logs import open_logs
from .routes import ROUTES
from .site import Site

__all__ = ["serve"]

# How many workers may be busy with the cursors of pages.
_SCRUBBERS = 2


async def serve(
    target: Target, listen: str, token: str | None, ready: Callable[[], bool] = lambda: True
) -> None:
    """Serves every cluster on the target's server, or its one file, until cancelled."""
    catalog = Catalog(target.projections)
    listener, host = bind(listen, token)
    with listener:
        async with open_logs(target) as logs, aclosing(Site(target, logs, catalog, ready)) as site:
            await answer_on(listener, Guard(_application(site), host, token))


def _application(site: Site) -> Litestar:
    return Litestar(
        [*ROUTES, _openapi],
        state=State({"site": site, "scrubbers": asyncio.Semaphore(_SCRUBBERS)}, deep_copy=False),
        exception_handlers={Exception: error_response, 500: error_response},
        logging_config=None,
        openapi_config=None,
        debug=False,
    )


@get("/openapi.json")
async def _openapi() -> dict[str, Any]:
    return _description()


@cache
def _description() -> dict[str, Any]:
    """From an application that is never served, as Litestar would add pages that load from a CDN."""
    config = OpenAPIConfig(
        title="schedlog",
        version=version("schedlog"),
        use_handler_docstrings=True,
        components=Components(security_schemes={"token": SecurityScheme(type="http", scheme="bearer")}),
        security=[{}, {"token": []}],
    )
    return Litestar(ROUTES, openapi_config=config, logging_config=None).openapi_schema.to_schema()
