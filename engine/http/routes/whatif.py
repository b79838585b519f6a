"""The same jobs under other settings."""

from typing import Annotated, Any

import msgspec
from litestar import Response, get
from litestar.params import QueryParameter

from ....events.errors import BadInput
from ....projections.simulator import Change
from ....projections.submissions import Submission
from ...errors import Forbidden
from ...queries.dry_run import DryRun, dry_run
from ...queries.whatif import Quotas, WhatIf, quotas, whatif
from .common import At, Opened, Own, TheSite, json_response, problems
from .relaying import run_with_warnings


@get("/whatif", responses=problems())
async def get_whatif(
    site: TheSite,
    opened: Opened,
    own: Own,
    edits: Annotated[list[str] | None, QueryParameter(name="set", description="As in nlp:gpus=+16.")] = None,
    apply: Annotated[str | None, QueryParameter(description="A JSON list of manifests.")] = None,
    since: At = None,
    until: At = None,
    seeds: Annotated[int | None, QueryParameter(description="How many runs make a range.")] = None,
    sweep: Annotated[str | None, QueryParameter(description="As in nlp or nlp:gpus=8..64:8.")] = None,
) -> Response[WhatIf]:
    """Each queue's waits as recorded, as a model replays them, and as it predicts them after a change."""
    change = Change(_manifests(apply, own), edits or ())
    args = (change, since or None, until or None, seeds, sweep or None)
    return json_response(await run_with_warnings(site, whatif, opened.target, *args))


def _manifests(text: str | None, own: frozenset[str] | None) -> list[dict[str, Any]]:
    """A change to another team's LocalQueue would tell whether it exists, and what is submitted to it."""
    try:
        manifests = msgspec.json.decode(text or "[]", type=list[dict[str, Any]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"apply must be a JSON list of manifests: {error}") from None
    for manifest in manifests:
        if own is not None and "LocalQueue" in str(manifest.get("kind")):
            meta = manifest.get("metadata")
            if not (isinstance(meta, dict) and str(meta.get("namespace") or "default") in own):
                raise Forbidden("you may not list pods in that namespace, so you cannot try its LocalQueues")
    return manifests


@get("/whatif/quotas", responses=problems())
async def get_whatif_quotas(
    site: TheSite, opened: Opened, since: At = None, until: At = None
) -> Response[Quotas]:
    """Whether /whatif has a model for the window, and the queues' GPUs at its end. It plays nothing."""
    return json_response(await run_with_warnings(site, quotas, opened.target, since or None, until or None))


@get("/whatif/submit", responses=problems())
async def get_whatif_submit(
    site: TheSite,
    opened: Opened,
    own: Own,
    job: Annotated[
        list[str] | None, QueryParameter(description="JSON with its name, queue and pod_sets.")
    ] = None,
    namespace: Annotated[str, QueryParameter(description="That of a job that has none.")] = "default",
    edits: Annotated[list[str] | None, QueryParameter(name="set", description="As in nlp:gpus=+16.")] = None,
    apply: Annotated[str | None, QueryParameter(description="A JSON list of manifests.")] = None,
    until: At = None,
) -> Response[DryRun]:
    """Whether each job would be admitted, what would block it, and whom it would preempt. Nothing is submitted."""
    if not job:
        raise BadInput("give a job, as JSON with its name, queue and pod_sets")
    try:
        jobs = [msgspec.json.decode(text, type=Submission) for text in job]
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"a job is not valid: {error}") from None
    for each in jobs:
        each.namespace = each.namespace or namespace or "default"
        if own is not None and each.namespace not in own:
            raise Forbidden("you may not list pods in that namespace, so you cannot try a job in it")
    args = (jobs, Change(_manifests(apply, own), edits or ()), until or None)
    return json_response(await run_with_warnings(site, dry_run, opened.target, *args))


ROUTES = [get_whatif, get_whatif_submit, get_whatif_quotas]
