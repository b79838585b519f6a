"""What a bridge records."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...events import kinds
from ...events.errors import BadInput, suggest
from ...events.redact import Redactor

CLUSTER_WIDE = frozenset({kinds.NODE, kinds.QUEUE, kinds.CLUSTER_QUEUE, kinds.FLAVOR})
DEFAULT_KINDS = (
    *(kinds.POD, kinds.NODE, kinds.QUOTA, kinds.EVENT, kinds.BATCH_JOB),
    *(kinds.JOB, kinds.PODGROUP, kinds.QUEUE, kinds.COMMAND),
    *(kinds.WORKLOAD, kinds.LOCAL_QUEUE, kinds.CLUSTER_QUEUE, kinds.FLAVOR),
    kinds.APPLICATION,
)
_REFUSED = re.compile(r"(?:core/)?(?:v1/)?(?:secrets?|configmaps?|cm)", re.IGNORECASE).fullmatch
_KIND = re.compile(r"(?:[a-z0-9][a-z0-9.-]*/)?[A-Z][A-Za-z0-9]*").fullmatch
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?").fullmatch


@dataclass(frozen=True)
class Plan:
    kinds: tuple[str, ...] = DEFAULT_KINDS
    namespaces: tuple[str, ...] = ()
    redactor: Redactor = field(default_factory=Redactor)
    kubeconfig: Path | None = None
    context: str | None = None
    yunikorn: str | None = field(default=None, repr=False)
    write_app_status: bool = False


def _split(options: Iterable[str]) -> list[str]:
    return [name for option in options for name in map(str.strip, option.split(",")) if name]


def _default_kind(typed: str) -> str | None:
    """A default kind by its full name or, where that is unambiguous, by the kind alone."""
    wanted = typed.lower()
    found = [kind for kind in DEFAULT_KINDS if wanted in (kind.lower(), kind.lower() + "s")] or [
        kind
        for kind in DEFAULT_KINDS
        if kind.lower().endswith((f"/{wanted}", f"/{wanted.removesuffix('s')}"))
    ]
    if len(found) > 1:
        raise BadInput(f"{typed} is ambiguous: say {' or '.join(found)}")
    return found[0] if found else None


def choose_kinds(added: Iterable[str], left_out: Iterable[str]) -> tuple[str, ...]:
    chosen = dict.fromkeys(DEFAULT_KINDS)
    for typed in _split(added):
        if _REFUSED(typed):
            raise BadInput(
                f"{typed} is refused: Secrets and ConfigMaps hold credentials, and the log is immutable"
            )
        kind = _default_kind(typed) or re.sub(r"^(core|v1)/", "", typed)
        if not _KIND(kind):
            raise BadInput(
                f"{typed[:80]!r} is not a kind: write group/Kind, as in apps/Deployment or Namespace"
            )
        chosen[kind] = None
    for typed in _split(left_out):
        known = _default_kind(typed)
        if known is None:
            raise BadInput(f"{typed} is not recorded anyway.{suggest(typed, DEFAULT_KINDS)}")
        chosen.pop(known, None)
    if not chosen:
        raise BadInput("every kind is left out, so there is nothing to record")
    return tuple(chosen)


def choose_namespaces(typed: Iterable[str]) -> tuple[str, ...]:
    names = sorted(set(_split(typed)))
    for name in names:
        if not _NAMESPACE(name):
            raise BadInput(f"{name[:80]!r} is not the name of a namespace")
    return tuple(names)
