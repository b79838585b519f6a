"""The one place that decides what a cluster's token is shown. Every route passes it, and is closed unless listed."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs

from litestar.types import ASGIApp, Receive, Send

from ...events.errors import NotFound, suggest
from ...projections.all_jobs import AllJobs
from ...projections.audit.lookup import JOB
from ...projections.builtin import BUILTIN, SHARED_VIEWS
from ..errors import Forbidden
from ..queries.filters import split_names
from ..tenancy.censor import GROUPS, OWN_GROUPS
from ..tenancy.tenant import Tenant
from .access import KUBE_TOKEN
from .censoring import CensoredResponse
from .viewers import Judges, Viewer
from .warnings import parameters_of

VIEWER = "schedlog.viewer"
_MOST_NAMED = 100


@dataclass(frozen=True)
class Opening:
    """Of an answer's `fields`, a tenant is sent only what it may see. Elsewhere, others' names are hidden.

    A request for one record is refused if that is another's. A route that is `for_all` is only for those who
    see all of a cluster. `view` is that of the keys, if the request names none.
    """

    fields: tuple[str, ...] = ()
    view: str = ""
    for_all: bool = False


# By the name of the handler.
OPENINGS = {
    "list_clusters": Opening(),
    "list_heads": Opening(),
    "view_names": Opening(),
    "list_view": Opening(("items",)),
    "get_item": Opening(("items",)),
    "follow_changes": Opening(),
    "follow_head": Opening(),
    "get_history": Opening(),
    "get_why": Opening(),
    "get_diff": Opening(("added", "removed", "changed", "transient")),
    "get_check": Opening(("findings",)),
    "get_jobs": Opening(view=JOB),
    "get_usage": Opening(view=OWN_GROUPS),
    "get_prices": Opening(),
    "get_labels": Opening(),
    "get_capacity": Opening(view=GROUPS),
    "get_whatif": Opening(view=GROUPS),
    "get_whatif_submit": Opening(view=JOB),
    "get_whatif_quotas": Opening(),
    "get_timeline": Opening(("lanes",)),
    "get_lanes": Opening(("lanes",), view=JOB),
    "get_search": Opening(("items",), view=JOB),
    "get_moment": Opening(),
    "get_readings": Opening(),
    "get_job": Opening(view=JOB),
    "get_pods": Opening(),
    "get_record": Opening(("record",)),
    "list_records": Opening(("items",)),
    "get_openapi": Opening(),
    "get_sql": Opening(for_all=True),
    "metrics": Opening(for_all=True),
}


@dataclass
class _Request:
    """What a request names, by the parameters that all routes have in common."""

    clusters: list[str] | None
    view: str
    key: str
    has_seq: bool
    namespaces: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, scope: Any) -> "_Request":
        path, given = scope["path_params"], parse_qs(scope["query_string"].decode("latin-1"), True)
        query = {
            name: given[name] for name in parameters_of(scope["route_handler"], tuple(path)) if name in given
        }
        view, key = (str(path.get(name) or query.get(name, [""])[-1]) for name in ("view", "key"))
        named = [path["cluster"]] if "cluster" in path else list(split_names(query.get("cluster", ())))
        request = cls(named or None, view, key.removeprefix("/"), "seq" in path or "seq" in query)
        request.namespaces.update(split_names(query.get("namespace", ())))
        if "/" in request.key and view not in SHARED_VIEWS:
            request.namespaces.add(request.key.split("/")[-2])
        request.namespaces.discard("")
        return request


@dataclass
class Gate:
    """A middleware of every route. The handlers find the Viewer in the scope."""

    app: ASGIApp
    judges: Judges | None

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        token, judges = scope[KUBE_TOKEN], self.judges
        if token is None or judges is None:
            scope[VIEWER] = Viewer()
            await self.app(scope, receive, send)
            return
        request, opening = _Request.of(scope), OPENINGS.get(scope["route_handler"].handler_name)
        if len(request.namespaces) > _MOST_NAMED:
            raise Forbidden(f"a request may name up to {_MOST_NAMED} namespaces")

        async def judge() -> Viewer:
            return await judges.viewer(token, request.clusters, request.namespaces)

        viewer = scope[VIEWER] = _admitted(await judge(), request, opening, "cluster" in scope["path_params"])
        tenants = viewer.tenants or {}
        opening = opening or Opening()
        view = opening.view or request.view
        response = CensoredResponse(send, tenants, view, opening.fields, request.has_seq, judge)
        await self.app(scope, receive, response.send)


def _admitted(viewer: Viewer, request: _Request, opening: Opening | None, is_of_one: bool) -> Viewer:
    """The viewer, with only the clusters that the route may tell it of."""
    tenants = dict(viewer.tenants or {})
    if opening is None or opening.for_all:
        whole = {name: None for name, tenant in tenants.items() if tenant is None}
        if not whole or (request.clusters and whole != tenants) or not (opening or is_of_one):
            raise Forbidden("this is only for those who may list pods in all namespaces")
        return Viewer(whole)
    limited = [tenant for tenant in tenants.values() if tenant]
    if limited and len(limited) == len(tenants):
        _check(request, limited)
    return viewer


def _check(request: _Request, tenants: Collection[Tenant]) -> None:
    """A refusal neither quotes a name nor depends on whether it exists."""
    view, key = request.view, request.key
    if view and view not in (*BUILTIN, AllJobs.name, JOB):
        raise Forbidden(f"a tenant can ask only about these views: {', '.join([*BUILTIN, AllJobs.name])}")
    if not request.namespaces <= {name for tenant in tenants for name in tenant.namespaces}:
        raise Forbidden("you may not list pods in that namespace, so its jobs are not shown to you")
    for tenant in tenants if key and "/" not in key else ():
        if not (tenant.sees(view, key) or (not view and tenant.knows_as_shared(key))):
            own = (app for app in tenant.directory.apps if tenant.sees(JOB, app))
            advice = suggest(key, own) or " Write a job's name as NAMESPACE/NAME."
            raise NotFound(f"nothing of yours has that name.{advice}")
