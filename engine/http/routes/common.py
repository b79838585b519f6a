"""The parameters and responses that routes share."""

from typing import Annotated, Any, cast

from litestar import Response
from litestar.datastructures import State
from litestar.di import NamedDependency
from litestar.openapi import ResponseSpec
from litestar.params import FromPath, QueryParameter, SkipValidation
from litestar.types import Scope

from ..errors import Problem
from ..gate import VIEWER
from ..site import ServedCluster, Site
from ..viewers import Viewer

TheSite = NamedDependency[Site]
TheViewer = NamedDependency[SkipValidation[Viewer]]
Own = NamedDependency[frozenset[str] | None]
Opened = NamedDependency[ServedCluster]
At = Annotated[str | None, QueryParameter(description="A sequence number, an RFC 3339 time, or 90m (ago).")]

_MEANINGS = {
    400: "A parameter is wrong.",
    403: "The token's owner may not see that.",
    404: "There is no such cluster, view or key.",
    410: "The cursor is expired or of another generation: list again.",
    503: "NATS is away, the server is overloaded, or the log or a projection is broken.",
}


def problems(*more: int) -> dict[int, ResponseSpec]:
    """A route's errors, for the OpenAPI document."""
    return {
        status: ResponseSpec(Problem, description=_MEANINGS[status], generate_examples=False)
        for status in (400, 403, 404, 503, *more)
    }


def json_response(data: bytes) -> Response[Any]:
    """A response of JSON that is encoded already, such as a worker's."""
    return Response(data, media_type="application/json")


async def the_site(state: State) -> Site:
    site: Site = state.site
    return site


async def the_viewer(scope: Scope) -> Viewer:
    viewer: Viewer = cast(Any, scope)[VIEWER]
    return viewer


async def own_namespaces(viewer: TheViewer, cluster: FromPath[str]) -> frozenset[str] | None:
    """None for one who sees all. The gate hides others' names in any case: this makes counts and limits right."""
    return viewer.namespaces(cluster)


async def open_cluster(site: TheSite, cluster: FromPath[str]) -> ServedCluster:
    return await site.cluster(cluster)
