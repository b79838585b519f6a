"""The settings of a world: the recorded ones, with a user's manifests and edits."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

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
_POLICIES = {
    "preemption": {"off": NEVER, "never": NEVER},
    "strategy": {each.lower(): each for each in _STRATEGIES},
}
_WORDS = {
    "queueingStrategy": _STRATEGIES,
    "stopPolicy": ("None", "Hold", "HoldAndDrain"),
    "withinClusterQueue": (NEVER, LOWER, LOWER_OR_NEWER),
    "reclaimWithinCohort": (NEVER, LOWER, ANY),
    "policy": (NEVER, LOWER),
    "whenCanBorrow": ("MayStopSearch", "Borrow", "TryNextFlavor"),
    "whenCanPreempt": ("MayStopSearch", "Preempt", "TryNextFlavor"),
    "preference": ("BorrowingOverPreemption", "PreemptionOverBorrowing"),
}
_AMOUNTS = ("nominalQuota", "borrowingLimit", "lendingLimit")
_FIELDS = {
    kinds.CLUSTER_QUEUE: (
        "admissionChecks admissionChecksStrategy admissionScope cohort cohortName concurrentAdmissionPolicy "
        "fairSharing flavorFungibility namespaceSelector preemption queueingStrategy resourceGroups stopPolicy"
    ),
    kinds.COHORT: "fairSharing parent parentName resourceGroups",
}
# The fields of what a ClusterQueue's and a Cohort's spec hold, by the field that holds each.
_INNER_FIELDS = {
    "preemption": "borrowWithinCohort reclaimWithinCohort withinClusterQueue",
    "borrowWithinCohort": "maxPriorityThreshold policy",
    "flavorFungibility": "preference whenCanBorrow whenCanPreempt",
    "resourceGroups": "coveredResources flavors",
    "flavors": "name resources",
    "resources": " ".join(("name", *_AMOUNTS)),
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
        _only(name, manifest, "apiVersion kind metadata spec status", "")
        specs[name] = _checked(name, without_nulls(manifest.get("spec") or {}))
    return specs


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_nulls(inner) for name, inner in value.items() if inner is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def _checked(name: Name, spec: Any) -> Spec:
    try:
        version_of(spec)
    except msgspec.ValidationError as error:
        raise BadInput(f"{title(name)} is not valid: {error}") from None
    if name[0] in _FIELDS:
        _only(name, spec, _FIELDS[name[0]], "spec.")
    for path, value in leaves(spec).items():
        last = path.rpartition(".")[2].rpartition(" ")[2]
        if value not in _WORDS.get(last, (value,)):
            raise BadInput(f"{title(name)} has {path} {value[:80]!r}: use {', '.join(_WORDS[last])}")
        if last in _AMOUNTS and _amount(value, f"{title(name)} has {path}") < 0:
            raise BadInput(f"{title(name)} has a negative {path}")
    if flaw := next(_flaws(name, spec), None):
        raise BadInput(f"Kueue would refuse {title(name)}: {flaw}")
    checked: Spec = spec
    return checked


def _flaws(name: Name, spec: Spec) -> Iterator[str]:
    """Settings that do not go together. The model would pass over one of them."""
    for group in spec.get("resourceGroups", ()):
        covered = group.get("coveredResources")
        for flavor in group.get("flavors", ()):
            named = [each.get("name") for each in flavor.get("resources", ()) if "nominalQuota" in each]
            if not flavor.get("name"):
                yield "a flavor has no name"
            elif not isinstance(covered, list) or sorted(map(str, covered)) != sorted(map(str, named)):
                yield f"flavor {flavor['name'][:80]} needs a nominalQuota for each of coveredResources, and no other"
    has_parent = any(map(spec.get, ("cohort", "cohortName", "parent", "parentName")))
    for _, quota in _quotas(spec):
        lent = _amount(str(quota.get("lendingLimit", 0)), f"{title(name)} has the limit")
        if not has_parent and quota.keys() & {"borrowingLimit", "lendingLimit"}:
            yield "a borrowingLimit or a lendingLimit needs a cohort above it"
        elif name[0] == kinds.CLUSTER_QUEUE and lent > _nominal(name, quota):
            yield "a lendingLimit is over its nominalQuota"
    policy = version_of(spec).policies.preemption
    if policy.borrow_within_cohort.policy != NEVER and policy.reclaim_within_cohort == NEVER:
        yield "borrowWithinCohort needs a reclaimWithinCohort other than Never"


def _only(name: Name, fields: dict[str, Any], known: str, path: str) -> None:
    """A misspelt field would be passed over, and the answer be to another question."""
    for field, value in fields.items():
        if field not in known.split():
            advice = suggest(str(field), known.split())
            raise BadInput(f"{title(name)} has no field {path}{str(field)[:80]}.{advice}")
        for inner in value if isinstance(value, list) else [value]:
            if field in _INNER_FIELDS and isinstance(inner, dict):
                _only(name, inner, _INNER_FIELDS[field], f"{path}{field}.")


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


def flavors_of(spec: Spec) -> list[str]:
    """In the order in which they are tried."""
    return list(dict.fromkeys(flavor for flavor, _ in _quotas(spec)))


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
            _nominal(name, each) / 1000
        )
        for flavor, each in found
    }


def edit_of(text: str) -> "_Edit":
    """Raises BadInput for what no settings could make right."""
    refusal = BadInput(f"{text[:80]!r} is no change: {_FORM}")
    if not (found := _EDIT(text.strip())):
        raise refusal
    queue, flavor, setting, value = (each.strip() for each in found.groups(""))
    if setting in _POLICIES:
        if flavor or value.lower() not in _POLICIES[setting]:
            raise refusal
    else:
        _amount(value, f"{text[:80]!r} has")
    return _Edit(text.strip()[:80], queue, flavor, setting, value)


class _Edit(NamedTuple):
    text: str
    queue: str
    flavor: str
    setting: str
    value: str

    def quotas_in(self, spec: Spec) -> dict[tuple[str, str], dict[str, Any]]:
        """Those that it could mean, by flavor and resource."""
        any_gpu = self.setting.lower() in ("gpu", "gpus")
        return {
            (flavor, resource): each
            for flavor, each in _quotas(spec)
            if self.flavor in ("", flavor)
            and ((resource := each.get("name", "")) == self.setting or (any_gpu and gpus_in_one(resource)))
        }

    def amount_for(self, name: Name, quota: dict[str, Any]) -> int:
        amount = _amount(self.value, "the change has")
        return amount + _nominal(name, quota) * (self.value[0] in "+-")


class Edits:
    """They are made on each version of their queues, so `+16` stays on top of what was edited meanwhile.

    An edit must suit the last of the window's `versions` that has its quota. One without it stays as it is, which
    the `remarks` tell, and one with less than is taken away is left with none. `*` is each queue that has the quota.
    """

    def __init__(self, change: Change, versions: Sequence[tuple[Name, Spec]]) -> None:
        self._edits = defaultdict[Name, list[tuple[_Edit, tuple[str, str] | None]]](list)
        self._versions = defaultdict[Name, list[Spec]](list)
        self.remarks: list[str] = []
        for name, spec in versions:
            self._versions[name].append(spec)
        for edit in map(edit_of, change.edits):
            names = self._named(edit)
            if edit.setting not in _POLICIES and edit.queue == "*":
                names = [name for name in names if any(map(edit.quotas_in, self._versions[name]))]
                if not names:
                    raise BadInput(f"{edit.text} changes nothing: no ClusterQueue has such a quota")
            for name in names:
                meant = None if edit.setting in _POLICIES else self._meant(name, edit)
                self._edits[name].append((edit, meant))

    def _named(self, edit: _Edit) -> list[Name]:
        """Only a quota can be a Cohort's."""
        queues = [name for name in self._versions if name[0] == kinds.CLUSTER_QUEUE]
        if named := [name for name in queues if edit.queue in (name[1], "*")]:
            return named
        if edit.setting not in _POLICIES and (kinds.COHORT, edit.queue) in self._versions:
            return [(kinds.COHORT, edit.queue)]
        advice = suggest(edit.queue, [name[1] for name in queues])
        raise BadInput(f"the window has no ClusterQueue {edit.queue[:80]}.{advice}")

    def _meant(self, name: Name, edit: _Edit) -> tuple[str, str]:
        specs = self._versions[name]
        having = [spec for spec in specs if edit.quotas_in(spec)]
        last = self.made_on(name, (having or specs)[-1])
        if len(found := edit.quotas_in(last)) != 1:
            known = found or [(flavor, each.get("name", "")) for flavor, each in _quotas(last)]
            choices = ", ".join(f"{edit.queue}:{flavor}:{resource}" for flavor, resource in known)
            raise BadInput(
                f"{title(name)} has {'several quotas' if found else 'no quota'} for {edit.setting[:80]}"
                + (f" in flavor {edit.flavor[:80]}: " if edit.flavor else ": ")
                + (f"name one of {choices}" if choices else "apply a manifest that gives it one")
            )
        [(meant, quota)] = found.items()
        if edit.amount_for(name, quota) < 0:
            raise BadInput(
                f"{edit.text} would leave {title(name)} less than nothing: it has {quota.get('nominalQuota')}"
            )
        if any(_chosen(edit, meant, spec) is None for spec in specs):
            self.remarks.append(
                f"{title(name)} has no such quota for a part of the window, and {edit.text} leaves that part as it is"
            )
        return meant

    def made_on(self, name: Name, spec: Spec) -> Spec:
        for edit, meant in self._edits.get(name, ()):
            spec = deepcopy(spec)
            if edit.setting == "preemption":
                spec.pop("preemption", None)
            elif edit.setting == "strategy":
                spec["queueingStrategy"] = _POLICIES["strategy"][edit.value.lower()]
            elif quota := _chosen(edit, meant, spec):
                amount = max(edit.amount_for(name, quota), 0)
                quota["nominalQuota"] = format_quantity(amount, quota["name"])
                # Kueue takes no queue that lends more than it has.
                if _amount(str(quota.get("lendingLimit", 0)), f"{title(name)} has the limit") > amount:
                    quota["lendingLimit"] = quota["nominalQuota"]
        return spec


def _chosen(edit: _Edit, meant: tuple[str, str] | None, spec: Spec) -> dict[str, Any] | None:
    """A version's only such quota, whatever its flavor was called then, or else the one that is `meant`."""
    found = edit.quotas_in(spec)
    return next((quota for key, quota in found.items() if key == meant or len(found) == 1), None)


def _nominal(name: Name, quota: dict[str, Any]) -> int:
    return _amount(str(quota.get("nominalQuota", 0)), f"{title(name)} has the quota")
