"""Commands that publish the projections, and that follow them."""

from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated

import typer

from ..jetstream.target import Target
from .archiving import Keep, KeepTables
from .asking import questions_of
from .commands import Format, Output, Replicas, command, option
from .creating import create_log
from .door import Door
from .groups import option_group
from .ignored import no_effect
from .output import print_each, while_read
from .recording import Context, Kubeconfig, Listen, plan_from, serving

if TYPE_CHECKING:
    from ..bridge.plan import Plan
    from ..feed.entries import FeedChange, FeedEntry

FeedBytes = Annotated[
    int | None,
    option("--feed-bytes", "How much of each feed to keep; 256 MiB at first.", min=2**20, metavar="N"),
]
FromStart = Annotated[
    bool, option("--feed-from-start", "Begin a new generation with all the kept log, not with a snapshot.")
]
_HEADER, _WIDTHS = ("CURSOR", "TIME", "VIEW", "KEY", "CHANGE"), (22, 9, 13, 24)


@command("project", without=("file",), own_views=True)
async def project_(
    target: Target,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Start a new generation; cursors expire.")
    ] = False,
    feed_bytes: FeedBytes = None,
    from_start: FromStart = False,
    listen: Listen = None,
) -> None:
    """Keep the change feed and the KV views current. A second projector stands by."""

    async def work() -> None:
        from ..feed.board import Superseded
        from ..feed.projector import logger, project
        from ..jetstream.connection import connect
        from ..log.stream import StreamLog
        from ..replay.catalog import Catalog
        from ..runtime.health import health_server

        catalog = Catalog(target.projections)
        async with connect(target) as client, health_server(listen, lambda: client.is_connected):
            try:
                log = await StreamLog.await_open(client, target.cluster)
                await project(log, catalog, rebuild, feed_bytes, from_start)
            except Superseded as error:
                if error.for_good:
                    raise
                logger.warning("standing down", extra={"cause": str(error)})

    await serving(work())


@command("serve", own_views=True)
@option_group("door", Door)
async def serve_(target: Target, door: Door, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Serve the page, the HTTP API and metrics."""
    if not door.auth:
        for name in ("kubeconfig", "context"):
            no_effect(name, "without --auth kubernetes")
    await serving(door.server(target, kubeconfig, context)())


@command("run", without=("file",), own_views=True)
@option_group("plan", plan_from)
@option_group("door", Door)
async def run_(
    target: Target,
    plan: "Plan",
    door: Door,
    replicas: Replicas = 1,
    feed_bytes: FeedBytes = None,
    from_start: FromStart = False,
    keep: Keep = None,
    keep_tables: KeepTables = None,
) -> None:
    """Run the bridge, the projector, the archiver and the server in one process."""

    async def work() -> None:
        from ..archiver.routine import keep_archiving
        from ..bridge.bridge import Bridge
        from ..feed.projector import keep_projecting
        from ..jetstream.connection import connect
        from ..kube.api import connect_kube
        from ..log.moments import parse_duration
        from ..replay.catalog import Catalog
        from ..runtime.tasks import until_one_ends

        catalog, serve = Catalog(target.projections), door.server(target, plan.kubeconfig, plan.context)
        ages = [None if age is None else parse_duration(age) for age in (keep, keep_tables)]
        async with connect_kube(plan.kubeconfig, plan.context) as api, connect(target) as client:
            log = await create_log(client, target.cluster, replicas)
            bridge = Bridge(log, api, plan)
            await until_one_ends(
                bridge.run(),
                keep_projecting(log, catalog, feed_bytes, from_start),
                keep_archiving(log, target, *ages),
                serve(bridge.ready),
            )

    await serving(work())


@command("watch", own_views=True, question=True)
async def watch_(
    target: Target,
    view: Annotated[str | None, typer.Argument(help="One view; all built-in ones if not given.")] = None,
    after: Annotated[
        str | None,
        typer.Option("--after", metavar="CURSOR", help="Start after this change; 0 is the oldest kept."),
    ] = None,
    follow: Annotated[
        bool, typer.Option(help="Wait for more. Without --after, only new changes are shown.")
    ] = True,
    output: Output = Format.TABLE,
) -> None:
    """Print the change feed."""
    from ..runtime.signals import until_signalled

    async def work() -> None:
        async with (
            questions_of(target) as questions,
            aclosing(questions.watch(view, after, follow)) as entries,
        ):
            await print_each(entries, output, lambda entry: entry.data, _row, _HEADER, _WIDTHS)

    with while_read():
        await until_signalled(work())


def _row(entry: "FeedEntry") -> tuple[object, ...]:
    change = entry.decode()
    return change.cursor, change.time[11:19] + "Z", change.view, change.key, _gist(change)


def _gist(change: "FeedChange") -> str:
    if change.op == "transition":
        verdict = None if change.verdict == "direct" else f"({change.verdict})"
        return " ".join(filter(None, (change.machine, change.from_, ">", change.to, verdict)))
    if change.op == "update":
        return "update " + ", ".join((change.fields or {}) | (change.added or {}) | (change.removed or {}))
    return f"{change.op} {change.action or change.rule or ''}"
