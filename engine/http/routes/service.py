"""Routes about the server as a whole."""

from litestar import Response, get
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...queries.status import Status, or_error, status
from ..metrics import Scrape
from .common import TheSite, TheViewer, problems


@get("/api/v1/clusters", responses=problems())
async def list_clusters(site: TheSite, viewer: TheViewer) -> list[Status]:
    """Each cluster's log, with its size, head, gaps and damage."""

    async def one(name: str) -> Status:
        return await status(await site.logs.open(name))

    return [await or_error(name, one(name)) for name in viewer.clusters(await site.logs.names())]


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


ROUTES = [list_clusters, healthz, readyz, metrics]
