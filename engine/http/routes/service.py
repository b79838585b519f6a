"""Routes about the server as a whole."""

import asyncio
from dataclasses import replace
from typing import Annotated

from litestar import Response, get
from litestar.params import QueryParameter
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ....events.errors import SchedlogError
from ...queries.filters import split_names
from ...queries.status import Head, Status, head_of, or_error, status
from ..metrics import Scrape
from .common import TheSite, TheViewer, problems


@get("/api/v1/clusters", responses=problems())
async def list_clusters(
    site: TheSite,
    viewer: TheViewer,
    cluster: Annotated[list[str] | None, QueryParameter(description="Only these.")] = None,
) -> list[Status]:
    """Each cluster's log, with its size, head, gaps and damage."""

    async def one(name: str) -> Status:
        return await status(await site.logs.open(name))

    names = split_names(cluster) if cluster else viewer.clusters(await site.logs.names())
    for name in names if cluster else ():
        await site.logs.open(replace(site.target, cluster=name).cluster)
    return [await or_error(name, one(name)) for name in names]


@get("/api/v1/heads", responses=problems())
async def list_heads(site: TheSite, viewer: TheViewer) -> list[Head]:
    """Each cluster's last record, at a small part of the cost of its status. One that cannot be read has none."""

    async def one(name: str) -> Head:
        try:
            return await head_of(await site.logs.open(name))
        except SchedlogError:
            return Head(name, 0, None)

    return await asyncio.gather(*map(one, viewer.clusters(await site.logs.names())))


@get("/healthz")
async def healthz() -> str:
    """Answers while the process is alive."""
    return "ok\n"


@get("/readyz", media_type="text/plain")
async def readyz(site: TheSite) -> Response[str]:
    """503 while NATS is away, or the rest of the process is not ready."""
    ready = site.logs.reachable and site.ready()
    return Response("ok\n") if ready else Response("not ready\n", status_code=503)


@get("/metrics", media_type="text/plain")
async def metrics(site: TheSite, viewer: TheViewer) -> Response[bytes]:
    """Metrics in Prometheus's text format."""
    scrape = Scrape(site)
    await scrape.gather(viewer)
    return Response(
        generate_latest() + generate_latest(scrape), headers={"Content-Type": CONTENT_TYPE_LATEST}
    )


ROUTES = [list_clusters, list_heads, healthz, readyz, metrics]
