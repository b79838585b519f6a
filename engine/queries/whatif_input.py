"""What a what-if is asked with, and all that can be refused without a log."""

from collections.abc import Iterable
from typing import Any

from ...events.errors import BadInput
from ...projections.audit.sweep import Span
from ...projections.schedulers import SCHEDULERS
from ...projections.simulator import Change
from ..log.moments import When, parse_when
from ..runtime.progress import Reporter
from .manifests import Given, given_manifests

MOST_SEEDS = 100
MODELS = {each: simulator for each in SCHEDULERS if (simulator := each.simulator())}


def change_of(apply: Given, edits: str | Iterable[str], reporter: Reporter) -> Change:
    """A manifest loses its status and most of its metadata, since it may have to fit into a URL."""
    manifests: dict[str, tuple[str, dict[str, Any]]] = {}
    for place, whole in given_manifests(apply, reporter):
        try:
            _check(Change([whole]))
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
        meta = {name: whole["metadata"][name] for name in ("namespace", "name") if name in whole["metadata"]}
        manifest = {name: value for name, value in whole.items() if name != "status"} | {"metadata": meta}
        name = f"{manifest['kind']} {'/'.join(map(str, meta.values()))}"
        if name in manifests and manifests[name][1] != manifest:
            reporter.warn(f"{place}: {name} is also at {manifests[name][0]}: only the last counts")
        manifests[name] = place, manifest
    return Change(
        [manifest for _, manifest in manifests.values()], [edits] if isinstance(edits, str) else list(edits)
    )


def check_question(change: Change, since: When, until: When, seeds: int | None, sweep: str | None) -> None:
    if seeds is not None and not 2 <= seeds <= MOST_SEEDS:
        raise BadInput(f"a range takes from 2 to {MOST_SEEDS} seeds")
    for when in (since, until):
        if when is not None:
            parse_when(when)
    if sweep is not None:
        Span.parse(sweep)
    _check(change)


def _check(change: Change) -> None:
    """Only the log tells whose model it will be, so a change passes if any takes it."""
    refusals = []
    for model in MODELS.values():
        try:
            return model.check(change)
        except BadInput as refusal:
            refusals.append(refusal)
    raise refusals[0]
