"""The command that records a live cluster."""

from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ..jetstream.target import Target
from .commands import KeepEnv, Minimal, Redact, Replicas, command, option
from .creating import create_log
from .groups import option_group

if TYPE_CHECKING:
    from ..bridge.plan import Plan

Kubeconfig = Annotated[Path | None, option("--kubeconfig", "As for kubectl.", metavar="FILE")]
Context = Annotated[str | None, option("--context", "As for kubectl.", metavar="NAME")]
Listen = Annotated[
    str | None, option("--listen", "Serve /healthz, /readyz and /metrics here.", metavar="HOST:PORT")
]


async def serving(work: Coroutine[Any, Any, None]) -> None:
    """Runs a service: it logs JSON lines, and ends on SIGTERM or SIGINT."""
    from ..runtime.logging import configure_logging
    from ..runtime.signals import until_signalled

    configure_logging()
    await until_signalled(work)


def plan_from(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    namespace: Annotated[
        list[str] | None, option("--namespace", "Record only these namespaces.", "-n", metavar="NAME")
    ] = None,
    kind: Annotated[
        list[str] | None, option("--kind", "Record this whole, as in apps/DaemonSet.", metavar="KIND")
    ] = None,
    without_kind: Annotated[
        list[str] | None, option("--without-kind", "Leave this out.", metavar="KIND")
    ] = None,
    yunikorn: Annotated[
        str | None, option("--yunikorn", "Follow YuniKorn's REST feed.", metavar="URL")
    ] = None,
    write_app_status: Annotated[
        bool, option("--write-app-status", "Write crd_state to each YuniKorn Application.")
    ] = False,
    redact: Redact = None,
    keep_env: KeepEnv = None,
    minimal: Minimal = False,
    config_map: Annotated[
        list[str] | None,
        option("--config-map", "Also record this ConfigMap of a scheduler.", metavar="[NAMESPACE/]NAME"),
    ] = None,
) -> "Plan":
    from ...events.redact import Redactor
    from ..bridge.plan import Plan, choose_config_maps, choose_kinds, choose_namespaces, name_kinds
    from ..bridge.yunikorn.feed import check_url

    if yunikorn:
        check_url(yunikorn)
    return Plan(
        kinds=choose_kinds(kind or (), without_kind or ()),
        named=name_kinds(kind or ()),
        namespaces=choose_namespaces(namespace or ()),
        config_maps=choose_config_maps(config_map or ()),
        redactor=Redactor(redact or (), keep_env or (), minimal),
        kubeconfig=kubeconfig,
        context=context,
        yunikorn=yunikorn,
        write_app_status=write_app_status,
    )


@command("bridge", without=("file",))
@option_group("plan", plan_from)
async def bridge_(target: Target, plan: "Plan", replicas: Replicas = 1, listen: Listen = None) -> None:
    """Record a live cluster. A second bridge on the same log stands by."""

    async def record() -> None:
        from ..bridge.bridge import Bridge
        from ..jetstream.connection import connect
        from ..kube.api import connect_kube
        from ..runtime.health import health_server

        async with connect_kube(plan.kubeconfig, plan.context) as api, connect(target) as client:
            bridge = Bridge(await create_log(client, target.cluster, replicas), api, plan)
            async with health_server(listen, bridge.ready):
                await bridge.run()

    await serving(record())
