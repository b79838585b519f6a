"""Values that a shell can complete. None of them takes a login or a request."""

from contextlib import suppress
from pathlib import Path

import typer

from ...events.errors import BadInput
from ...projections.builtin import BUILTIN


def views() -> list[str]:
    return [*BUILTIN, "all-jobs"]


def contexts(ctx: typer.Context) -> list[str]:
    from ..kube.kubeconfig import context_names

    given = ctx.params.get("kubeconfig")
    with suppress(BadInput):
        return context_names(Path(given) if given else None)
    return []
