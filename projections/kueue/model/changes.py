"""The settings of a world: the recorded ones, with a user's manifests and edits."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import msgspec

from ....events import kinds
from ....events.errors import BadInput, suggest
from ....events.quantity import format_quantity, parse_quantity
from ...ledger.devices import gpus_in_one
from ...simulator import Change
from ..settings import KINDS
from .cache import ANY, LOWER, LOWER_OR_NEWER, NEVER, version_of

Name = tuple[str, str]  # The kind and the key.
Spec = dict[str, Any]
_EDIT = re.compile(r"(?P<queue>[^:=]+):(?:(?P<flavor>[^:=]+):)?(?P<setting>[^:=]+)=(?P<value>.+)").fullmatch
_FORM = "write QUEUE:gpus=+16, QUEUE:FLAVOR:RESOURCE=32, QUEUE:preemption=off or QUEUE:strategy=StrictFIFO"
_STRATEGIES = ("BestEffortFIFO", "StrictFIFO")
_WORDS = {
    "queueingStrategy": _STRATEGIES,
    "stopPolicy": ("None", "Hold", "HoldAndDrain"),
    "withinClusterQueue": (NEVER, LOWER, LOWER_OR_NEWER),
    "reclaimWithinCohort": (NEVER, LOWER, ANY),
    "policy": (NEVER, LOWER),
    "whenCanBorrow": ("MayStopSearch", "Borrow", "TryNextFlavor"),
    "whenCanPreempt": ("MayStopSearch", "Preempt", "TryNextFlavor"),
}
_AMOUNTS = ("nominalQuota", "borrowingLimit", "lendingLimit")
_FIELDS = {
    kinds.CLUSTER_QUEUE: (
        "admissionChecks admissionChecksStrategy admissionScope cohort cohortName concurrentAdmissionPolicy "
        "fairSharing flavorFungibility namespaceSelector preemption queueingStrategy resourceGroups stopPolicy"
    ),
    kinds.COHORT: "fairSharing parent parentName resourceGroups",
}


def title(name: Name) -> str:
    return f"{name[0].rpartition('/')[2]} {name[1]}"


def applied(manifests: Sequence[dict[str, Any]]) -> dict[Name, Spec]:
    """Their specs. As kubectl would, it refuses what Kueue would not take."""
    specs = {}
    for manifest in manifests:
        kind, meta = (
            kinds.kind_of(str(manifest.get("apiVersion")), str(manifest.get("kind"))),
            manifest.get("metadata"),
        )
        if kind not in KINDS:
            raise BadInput(
                f"{kind[:80]} cannot be applied: give ClusterQueues, Cohorts, LocalQueues or ResourceFlavors"
            )
        if not (isinstance(meta, dict) and isinstance(key := meta.get("name"), str)):
            raise BadInput(f"a {kind} has no metadata.name")
        name = kind, f"{meta.get('namespace') or 'default'}/{key}" if kind == kinds.LOCAL_QUEUE else key
        specs[name] = _checked(name, _without_nulls(manifest.get("spec") or {}))
    return specs


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(inner) for name, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _checked(name: Name, spec: Any) -> Spec:
    try:
        version_of(spec)
    except msgspec.ValidationError as error:
        raise BadInput(f"{title(name)} is not valid: {error}") from None
    known = _FIELDS.get(name[0], " ".join(spec)).split()
    for field in sorted(spec.keys() - known):
        raise BadInput(f"{title(name)} has no field spec.{field[:80]}.{suggest(field, known)}")
    for path, value in leaves(spec).items():
        last = path.rpartition(".")[2].rpartition(" ")[2]
        if value not in _WORDS.get(last, (value,)):
            raise BadInput(f"{title(name)} has {path} {value[:80]!r}: use {', '.join(_WORDS[last])}")
        if last in _AMOUNTS and _amount(value, f"{title(name)} has {path}") < 0:
            raise BadInput(f"{title(name)} has a negative {path}")
    for _, quota in _quotas(spec):
        if unknown := sorted(quota.keys() - {"name", *_AMOUNTS}):
            raise BadInput(
                f"{title(name)} has no field {unknown[0][:80]} in a quota.{suggest(unknown[0], _AMOUNTS)}"
            )
    checked: Spec = spec
    return checked


def _amount(text: str, whose: str) -> int:
    try:
        return parse_quantity(text)
    except ValueError:
        raise BadInput(f"{whose} {text[:80]!r}, which is no amount") from None


def _quotas(spec: Spec) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each flavor's name, with the entry of each of its resources."""
    for group in spec.get("resourceGroups", ()):
        for flavor in group.get("flavors", ()):
            yield from ((flavor.get("name", ""), each) for each in flavor.get("resources", ()))


def leaves(spec: Spec) -> dict[str, str]:
    """Its values by their paths, with a quota under its resource and flavor."""

    def below(value: Any, path: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from below(inner, f"{path}.{name}".lstrip("."))
        else:
            yield path, value if isinstance(value, str) else msgspec.json.encode(value).decode()

    found = dict(below({name: value for name, value in spec.items() if name != "resourceGroups"}, ""))
    for flavor, quota in _quotas(spec):
        found |= {
            f"{flavor} {quota.get('name')} {name}": str(quota[name]) for name in _AMOUNTS if name in quota
        }
    return found


def gpu_quotas(name: Name, spec: Spec) -> dict[str, float]:
    """By the left side of the edit that sets each."""
    found = [(flavor, each) for flavor, each in _quotas(spec) if gpus_in_one(each.get("name", ""))]
    names = [each["name"] for _, each in found]
    return {
        f"{name[1]}:{f'{flavor}:' * (len(found) > 1)}{each['name'] if len(set(names)) > 1 else 'gpus'}": (
            _amount(str(each.get("nominalQuota", 0)), f"{title(name)} has the quota") / 1000
        )
        for flavor, each in found
    }


class Edits:
    """They are made on each version of their queues, so `+16` stays on top of what was edited meanwhile."""

    def __init__(self, change: Change, names: Sequence[Name]) -> None:
        self._edits: list[tuple[set[Name], re.Match[str]]] = []
        for text in change.edits:
            if not (edit := _EDIT(text.strip())):
                raise BadInput(f"{text[:80]!r} is no change: {_FORM}")
            queues = [name for name in names if name[0] == kinds.CLUSTER_QUEUE]
            cohorts = [name for name in names if name[0] == kinds.COHORT]
            for among in (queues, cohorts):
                if named := {name for name in among if edit["queue"] in (name[1], "*")}:
                    break
            else:
                known = [name[1] for name in queues]
                raise BadInput(
                    f"the window has no ClusterQueue {edit['queue'][:80]}.{suggest(edit['queue'], known)}"
                )
            self._edits.append((named, edit))

    def made_on(self, name: Name, spec: Spec) -> Spec:
        for named, edit in self._edits:
            if name in named:
                spec = _edited(name, deepcopy(spec), edit)
        return spec


def _edited(name: Name, spec: Spec, edit: re.Match[str]) -> Spec:
    setting, value = edit["setting"].strip(), edit["value"].strip()
    if setting == "preemption" and value.lower() in ("off", "never"):
        return {field: inner for field, inner in spec.items() if field != "preemption"}
    if setting == "strategy" and (
        word := next((each for each in _STRATEGIES if each.lower() == value.lower()), None)
    ):
        return spec | {"queueingStrategy": word}
    if setting in ("preemption", "strategy"):
        raise BadInput(f"{edit[0][:80]!r} is no change: {_FORM}")
    found = [
        (flavor, each)
        for flavor, each in _quotas(spec)
        if edit["flavor"] in (None, flavor)
        and (
            each.get("name") == setting or (setting in ("gpu", "gpus") and gpus_in_one(each.get("name", "")))
        )
    ]
    if len(found) != 1:
        choices = ", ".join(
            f"{name[1]}:{flavor}:{each.get('name')}" for flavor, each in found or _quotas(spec)
        )
        raise BadInput(
            f"{title(name)} has {'several quotas' if found else 'no quota'} for {setting[:80]}: name one of {choices}"
        )
    [(_, quota)] = found
    amount = _amount(value.removeprefix("+"), "the change has")
    if value[0] in "+-":
        amount += _amount(str(quota.get("nominalQuota", 0)), f"{title(name)} has the quota")
    if amount < 0:
        raise BadInput(
            f"{edit[0][:80]} would leave {title(name)} less than nothing: it has {quota.get('nominalQuota')}"
        )
    quota["nominalQuota"] = format_quantity(amount, quota["name"])
    return spec
