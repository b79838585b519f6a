"""Putting the HTTP server together."""

from collections.abc import Callable
from contextlib import aclosing
from ssl import SSLContext

from litestar import Litestar
from litestar.datastructures import State
from litestar.middleware import DefineMiddleware

from ..jetstream.target import Target
from ..queries.prices import Prices
from ..replay.catalog import Catalog
from ..replay.logs import open_logs
from .access import AccessControl
from .counting import counted
from .errors import error_response
from .gate import Gate
from .listening import answer_on, bind
from .openapi import get_openapi
from .routes import ROUTES
from .site import Site
from .viewers import Judges, KubeAuth, open_judges
from .warnings import with_warnings

__all__ = ["serve"]


async def serve(
    target: Target,
    listen: str,
    token: str | None,
    ready: Callable[[], bool] = lambda: True,
    *,
    auth: KubeAuth | None = None,
    tls: SSLContext | None = None,
    prices: Prices | None = None,
) -> None:
    """Serves every cluster on the target's server, or its files as one, until cancelled."""
    catalog = Catalog(target.projections)
    listener, host = bind(listen, bool(token or auth))
    with listener:
        async with (
            open_logs(target) as logs,
            aclosing(Site(target, logs, catalog, ready, prices or Prices())) as site,
            open_judges(auth, site, token) as judges,
        ):
            await answer_on(
                listener, counted(AccessControl(_application(site, judges), host, token, bool(judges))), tls
            )


def _application(site: Site, judges: Judges | None) -> Litestar:
    return Litestar(
        [*ROUTES, get_openapi],
        middleware=[DefineMiddleware(Gate, judges=judges), with_warnings],
        state=State({"site": site}, deep_copy=False),
        exception_handlers={Exception: error_response, 500: error_response},
        logging_config=None,
        openapi_config=None,
        debug=False,
    )
