"""The routes. A new one is closed to tenants until `gate.OPENINGS` has it.

A handler may ask for `site: TheSite` and `viewer: TheViewer`, and under a cluster's path for `opened: Opened` and
`own: Own`.
"""

from litestar import Router
from litestar.di import Provide

from ....events.errors import SchedlogError
from . import audits, bulk, changes, head, job, lanes, page, readings, reports, service, static, views, whatif
from .common import open_cluster, own_namespaces, the_site, the_viewer
from .relaying import error_with_kind

_CLUSTER = Router(
    "/api/v1/clusters/{cluster:str}",
    route_handlers=[
        *views.ROUTES,
        *changes.ROUTES,
        *head.ROUTES,
        *audits.ROUTES,
        *reports.ROUTES,
        *page.ROUTES,
        *readings.ROUTES,
        *lanes.ROUTES,
        *job.ROUTES,
        *bulk.ROUTES,
        *whatif.ROUTES,
    ],
    dependencies={
        "opened": Provide(open_cluster),
        "own": Provide(own_namespaces),
        "asked": Provide(reports.one_cluster),
    },
)
_FLEET = Router(
    "/api/v1/fleet",
    route_handlers=reports.OF_A_FLEET,
    dependencies={"asked": Provide(reports.several_clusters)},
)
ROUTES = [
    Router(
        "/",
        route_handlers=[_CLUSTER, _FLEET, *service.ROUTES, *static.ROUTES],
        dependencies={"site": Provide(the_site), "viewer": Provide(the_viewer)},
        exception_handlers={SchedlogError: error_with_kind},
    )
]
