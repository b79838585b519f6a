"""Takes other teams' names out of an answer of any shape."""

import re
from collections.abc import Mapping
from functools import cache, reduce
from typing import Any

from .tenant import About, Tenant

# In the place of a view: the keys are those of groups, such as `queue, namespace/job`.
GROUPS = "(groups)"
# Likewise, where the query has made one group of all that is not the tenant's.
OWN_GROUPS = "(own groups)"
# Their values are the names of what is shared, or words of Kubernetes or of schedlog.
_NO_NAMES = re.compile(
    "api_?[vV]ersion|blocker|cluster|cluster_queue|cursor|group|kind|machine|model|next|node|op|outcome|phase|rule|"
    "state|tone|type|verdict|view|what"
).fullmatch
# Their keys are chosen by users, and mean nothing here.
_MAPS = ("labels", "annotations", "matchLabels")
# Whatever job they name is hidden unless it is known to be the tenant's.
_REFERENCES = ("by", "job")
# Not so `label:namespace`, which holds a label's value.
_HOLDS_A_NAMESPACE = re.compile("[^:]*[nN]amespace").fullmatch
# `kubeflow/trainer` may be an image as well as another team's job.
_IMAGES = ("image", "imageID")
_IS_KEY = re.compile(r"[a-z0-9][a-z0-9-]*/[^/\s]+").fullmatch
# What remains of another team's job where it is a party to an answer.
_ANONYMOUS = frozenset(["time", "since", "until", "records", "queue", "resources", "remark"])
# A Node lists the images and the volumes of all its pods.
_OF_PODS = ("images", "volumesAttached", "volumesInUse")
_SUGGESTION = re.compile(r" (?:Did you mean (.+?)\?|There are: (.+?)\.(?= |$))")


class Censor:
    """`tenants` has the viewer as a tenant of each cluster that the answer is about, or None if it sees all."""

    def __init__(self, tenants: Mapping[str, Tenant | None]) -> None:
        self._tenants = tenants
        self._all = [tenant for tenant in tenants.values() if tenant]

    def text(self, text: str) -> str:
        return reduce(lambda masked, tenant: tenant.sentence(masked), self._all, text)

    def error(self, message: str) -> str:
        """A suggestion of another team's name is left out whole, as even a hidden one tells that it is near."""

        def own_only(match: re.Match[str]) -> str:
            offered = re.split(" or |, ", match[1] or match[2])
            own = [name for name in offered if not any(each.is_foreign_name(name) for each in self._all)]
            if not own:
                return ""
            return f" Did you mean {' or '.join(own)}?" if match[1] else f" There are: {', '.join(own)}."

        return self.text(_SUGGESTION.sub(own_only, message))

    def shows(self, item: Any, view: str) -> bool:
        """Whether an item of a view, or a record, may be shown at all."""
        if "prev" in item and "key" not in item:
            return all(tenant.sees_record(item) for tenant in self._all)
        return all(_sees(tenant, item, view) for tenant in self._all)

    def value(self, value: Any, view: str = "") -> Any:
        """`value` is decoded JSON, and `view` that of its items, unless they name their own."""
        if isinstance(value, list):
            return [self.value(each, view) for each in value]
        if isinstance(value, dict) and (cluster := _string(value, "cluster")) in self._tenants:
            tenant = self._tenants[cluster]
            return _Walk(tenant).start(value, "", view) if tenant else value
        if isinstance(value, dict) and len(self._tenants) > 1:
            return {
                name: self.value(inner, view) if name == "items" else self._by_all(inner, name, view)
                for name, inner in value.items()
            }
        return self._by_all(value, "", view)

    def _by_all(self, value: Any, name: str, view: str) -> Any:
        return reduce(lambda masked, each: _Walk(each).start(masked, name, view), self._all, value)


def _string(fields: dict[str, Any], name: str) -> str:
    return value if isinstance(value := fields.get(name), str) else ""


def _view_of(item: dict[str, Any], view: str) -> str:
    return view if view in (GROUPS, OWN_GROUPS) else _string(item, "view") or view


def _sees(tenant: Tenant, item: dict[str, Any], view: str) -> bool:
    if namespace := _string(item, "namespace"):
        return namespace in tenant.namespaces or namespace.startswith("(")
    view = _view_of(item, view)
    key = item.get("key")
    return view in ("", GROUPS, OWN_GROUPS) or not isinstance(key, str) or tenant.sees(view, key)


class _Walk:
    """It goes down an answer, and keeps track of what each text is `about`. A tenant's own `spec` has no names."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._text = cache(self._masked)

    def start(self, value: Any, name: str, view: str) -> Any:
        return self.visit(value, name, view, About.OWN if view == OWN_GROUPS else About.UNKNOWN)

    def visit(self, value: Any, name: str, view: str, about: About) -> Any:
        if isinstance(value, str):
            return self._text(value, name, about)
        if isinstance(value, dict):
            if name in _MAPS:
                if name == "annotations" and about is About.OWN:
                    about = About.UNKNOWN  # A scheduler may name an evictor there, apart from its namespace.
                return {self._name(k, about): self._entry(k, each, about) for k, each in value.items()}
            return self._object(value, view, about)
        if not isinstance(value, list):
            return value
        masked = [self.visit(each, name, view, about) for each in value]
        # Members are sorted by name, and their places would tell of the hidden ones. A row's cells are no members.
        are_members = name != "rows" and masked != value and all(type(each) is str for each in value)
        return sorted(masked) if are_members and value == sorted(value) else masked

    def _name(self, name: str, about: About) -> str:
        """That of a field is a plain word, whoever wrote it."""
        return self._text(name, "", About.UNKNOWN if about is About.SHARED else about)

    def _entry(self, key: str, value: Any, about: About) -> Any:
        return self.visit(value, key if key.endswith("-namespace") else "", "", about)

    def _masked(self, text: str, name: str, about: About) -> str:
        tenant = self._tenant
        if _NO_NAMES(name) or (name in _IMAGES and about is not About.SHARED):
            return text
        if (name in _REFERENCES and _IS_KEY(text)) or _HOLDS_A_NAMESPACE(name):
            is_own = not text or text.partition("/")[0] in tenant.namespaces or text.startswith("(")
            return text if is_own else tenant.stand_in(text)
        return tenant.value(text, about)

    def _object(self, fields: dict[str, Any], view: str, about: About) -> dict[str, Any]:
        view = _view_of(fields, view)
        if "metadata" in fields:
            return self._kube_object(fields)
        if not _sees(self._tenant, fields, view):
            return self._anonymous(fields)
        if isinstance(key := fields.get("key"), str) and (view or about is About.OWN):
            # Within an item, a `key` may be that of a taint.
            view, about = "", about if view == OWN_GROUPS else self._tenant.about(view, key)
        return {
            self._name(name, about): self.visit(inner, name, view, about) for name, inner in fields.items()
        }

    def _kube_object(self, fields: dict[str, Any]) -> dict[str, Any]:
        meta = fields["metadata"] if isinstance(fields["metadata"], dict) else {}
        namespace = _string(meta, "name" if fields.get("kind") == "Namespace" else "namespace")
        is_own = namespace in self._tenant.namespaces
        if not is_own and isinstance(status := fields.get("status"), dict):
            fields = fields | {
                "status": {name: each for name, each in status.items() if name not in _OF_PODS}
            }
        about = About.OWN if is_own else About.SHARED
        return {
            name: inner if is_own and name == "spec" else self.visit(inner, name, "", about)
            for name, inner in fields.items()
        }

    def _anonymous(self, fields: dict[str, Any]) -> dict[str, Any]:
        """It keeps its shape, so that a program can read it as any other."""

        def blank(name: str, value: Any) -> Any:
            if name in _ANONYMOUS or _NO_NAMES(name) or not isinstance(value, str | list | dict):
                return self.visit(value, name, "", About.UNKNOWN)
            if name in ("key", "name", "namespace") and value and isinstance(value, str):
                return self._tenant.stand_in(value)
            return type(value)()

        return {name: blank(name, value) for name, value in fields.items()}
