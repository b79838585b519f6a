"""The reports, each of one cluster or of several."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from litestar import Response, get
from litestar.di import NamedDependency
from litestar.params import FromPath, FromQuery, QueryParameter, SkipValidation

from ....events.errors import BadInput, NotFound, suggest
from ...jetstream.target import Target
from ...log.base import Log
from ...log.fleet import logs_of
from ...queries.capacity import Capacity, capacity, capacity_csv
from ...queries.filters import Limits, split_names
from ...queries.jobs import JobQuery, Jobs, jobs, jobs_csv
from ...queries.label_keys import LabelKeys, label_keys
from ...queries.prices import Prices, read_prices
from ...queries.sql import SECONDS, Rows, rows_csv, sql
from ...queries.table_files import write_tables
from ...queries.usage import Usage, usage, usage_csv
from ...runtime.progress import Reporter
from ...tables.views import TABLES
from ..site import Site
from ..warnings import warn
from .common import At, Opened, TheSite, TheViewer, json_response, problems
from .relaying import run_with_warnings

PARQUET = "application/vnd.apache.parquet"
_AnyOf = Annotated[list[str] | None, QueryParameter(description="Any of these.")]
_Form = Annotated[str, QueryParameter(name="format", pattern="^(json|csv)$")]
_Timezone = Annotated[str, QueryParameter(description="Where days begin, as in Europe/Berlin.")]
_Question = Callable[..., Awaitable[Any]]  # Of the logs and a `reporter`.


@dataclass
class Fleet:
    """The clusters that a request asks. `target` is that of the first."""

    site: Site
    target: Target
    names: list[str]
    limits: Limits

    async def answer(
        self, question: _Question, form: str = "json", as_csv: Callable[[Any], str] | None = None
    ) -> Response[Any]:
        args = (self.names, question, as_csv if form == "csv" else None)
        response: Response[Any] = json_response(
            await run_with_warnings(self.site, _answer, self.target, *args)
        )
        response.media_type = "text/csv" if form == "csv" else response.media_type
        return response


Asked = NamedDependency[SkipValidation[Fleet]]


async def one_cluster(site: TheSite, viewer: TheViewer, opened: Opened) -> Fleet:
    names = [opened.target.cluster]
    return Fleet(site, opened.target, names, viewer.limits(names))


async def several_clusters(
    site: TheSite,
    viewer: TheViewer,
    cluster: Annotated[
        list[str] | None, QueryParameter(description="These clusters; all if none is given.")
    ] = None,
) -> Fleet:
    names = list(split_names(cluster)) if cluster else viewer.clusters(await site.logs.names())
    if not names:
        raise NotFound("there is no cluster")
    for name in names:
        await site.logs.open(replace(site.target, cluster=name).cluster)
    return Fleet(site, replace(site.target, cluster=names[0]), names, viewer.limits(names))


async def _answer(
    log: Log, names: list[str], question: _Question, as_csv: Callable[[Any], str] | None, reporter: Reporter
) -> object:
    result = await question(await logs_of(log, names), reporter=reporter)
    return as_csv(result).encode() if as_csv else result


@get("/jobs", responses=problems())
async def get_jobs(
    asked: Asked,
    namespace: _AnyOf = None,
    selector: Annotated[list[str] | None, QueryParameter(description="Labels, as in team=nlp.")] = None,
    queue: _AnyOf = None,
    states: Annotated[list[str] | None, QueryParameter(name="state", description="Any of these.")] = None,
    blocker: _AnyOf = None,
    outcome: _AnyOf = None,
    waited_for: _AnyOf = None,
    ended_by: _AnyOf = None,
    lost_to: _AnyOf = None,
    model: _AnyOf = None,
    size: _AnyOf = None,
    since: At = None,
    until: At = None,
    sort: Annotated[str | None, QueryParameter(description="wait, age, gpus or gpu-seconds.")] = None,
    limit: FromQuery[int | None] = None,
    form: _Form = "json",
) -> Response[Jobs]:
    """The jobs of every kind that exist at `until`; with `since`, every life in that window."""
    query = JobQuery(
        namespace=namespace,
        selector=selector,
        queue=queue,
        state=states,
        blocker=blocker,
        outcome=outcome,
        waited_for=waited_for,
        ended_by=ended_by,
        lost_to=lost_to,
        model=model,
        size=size,
        since=since or None,
        until=until or None,
        sort=sort or None,
        limit=limit,
    )
    return await asked.answer(partial(jobs, query=query, limits=asked.limits), form, jobs_csv)


@get("/usage", responses=problems())
async def get_usage(
    asked: Asked,
    by: Annotated[list[str] | None, QueryParameter(description="Such as queue, label:team or month.")] = None,
    namespace: _AnyOf = None,
    since: At = None,
    until: At = None,
    timezone: _Timezone = "UTC",
    price: Annotated[list[str] | None, QueryParameter(description="For an hour, as in cpu=0.03.")] = None,
    model_price: Annotated[list[str] | None, QueryParameter(description="As in NVIDIA-L4=0.7.")] = None,
    currency: Annotated[str | None, QueryParameter(description="That of the prices.")] = None,
    form: _Form = "json",
) -> Response[Usage]:
    """Requested resources times time on a node."""
    given = {"resources": _pairs(price), "models": _pairs(model_price), "currency": currency}
    if currency and not (price or model_price):
        warn("currency has no effect without a price")
    question = partial(
        usage,
        by=by or "queue",
        since=since or None,
        until=until or None,
        namespace=namespace,
        timezone=timezone,
        limits=asked.limits,
        prices=read_prices(given) if price or model_price else None,
    )
    return await asked.answer(question, form, usage_csv)


def _pairs(prices: list[str] | None) -> dict[str, str]:
    if not all("=" in each for each in prices or ()):
        raise BadInput("a price is written NAME=NUMBER, as in nvidia.com/gpu=2.5")
    return dict(each.rpartition("=")[::2] for each in prices or ())


@get("/prices", responses=problems())
async def get_prices(site: TheSite, opened: Opened) -> Prices:
    """Those of `--prices`, for whoever wants to pass them to /usage."""
    return site.prices


@get("/labels", responses=problems())
async def get_labels(asked: Asked, since: At = None, until: At = None) -> Response[LabelKeys]:
    """The keys of the labels that the window's jobs or their namespaces have."""
    return await asked.answer(
        partial(label_keys, since=since or None, until=until or None, limits=asked.limits)
    )


@get("/capacity", responses=problems())
async def get_capacity(
    asked: Asked,
    by: Annotated[list[str] | None, QueryParameter(description="Such as model, node or day.")] = None,
    since: At = None,
    until: At = None,
    timezone: _Timezone = "UTC",
    form: _Form = "json",
) -> Response[Capacity]:
    """Where every GPU-hour went."""
    question = partial(
        capacity, by=by or "model", since=since or None, until=until or None, timezone=timezone
    )
    return await asked.answer(question, form, capacity_csv)


@get("/sql", responses=problems())
async def get_sql(
    asked: Asked,
    text: Annotated[str, QueryParameter(name="query", description="One SELECT in DuckDB's SQL.")] = "",
    until: At = None,
    timeout: Annotated[float, QueryParameter(description="For the query itself, in seconds.")] = SECONDS,
    form: _Form = "json",
) -> Response[Rows]:
    """A read-only query of the tables."""
    return await asked.answer(partial(sql, query=text, until=until or None, timeout=timeout), form, rows_csv)


async def _parquet(log: Log, table: str, until: str | None) -> bytes:
    with TemporaryDirectory() as folder:
        return Path((await write_tables(log, folder, until, tables=[table])).files[0].path).read_bytes()


@get("/tables/{table:str}", responses=problems(), media_type=PARQUET)
async def get_table(site: TheSite, opened: Opened, table: FromPath[str], until: At = None) -> Response[bytes]:
    """One table, as a Parquet file."""
    if (table := table.removesuffix(".parquet")) not in TABLES:
        raise NotFound(f"there is no table named {table[:80]}.{suggest(table[:80], TABLES)}")
    return Response(await site.workers.run(_parquet, opened.target, table, until or None), media_type=PARQUET)


OF_A_FLEET = [get_jobs, get_usage, get_capacity, get_sql]
ROUTES = [*OF_A_FLEET, get_prices, get_labels, get_table]
