"""What every builder can do: metadata, any other field, and saved events."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from typing import Any, Self
from uuid import NAMESPACE_URL, uuid5

from ..kinds import kind_of
from ..quantity import Quantity
from ..record import ADDED, DELETED, MODIFIED
from ..times import normal_time

Json = dict[str, Any]
Amounts = Mapping[str, Quantity]
Time = str | datetime


def default_uid(api_version: str, kind: str, namespace: str, name: str) -> str:
    return str(uuid5(NAMESPACE_URL, f"{kind_of(api_version, kind)}/{namespace}/{name}"))


def quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: str(amount) for resource, amount in amounts.items()}


def timestamp(time: Time) -> str:
    """As the API server writes it: UTC, in whole seconds."""
    return normal_time(str(time))[:19] + "Z"


def saved_event(type_: str, time: Time | None, **fields: Any) -> Json:
    stated = {} if time is None else {"time": time if isinstance(time, str) else normal_time(str(time))}
    return {**stated, "type": type_, **fields}


class Builder:
    """An object of any kind. Setters change the builder and return it; what it hands out is a copy."""

    def __init__(self, api_version: str, kind: str, name: str, namespace: str = "") -> None:
        self._object: Json = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}
        if namespace:
            self.namespace(namespace)

    def obj(self) -> Json:
        """The plain object. Unless `uid` was called, its UID follows from its kind, namespace and name."""
        built = deepcopy(self._object)
        meta = built["metadata"]
        uid = default_uid(built["apiVersion"], built["kind"], meta.get("namespace", ""), meta["name"])
        meta.setdefault("uid", uid)
        return built

    def clone(self) -> Self:
        return deepcopy(self)

    def added(self, time: Time | None = None) -> Json:
        return saved_event(ADDED, time, object=self.obj())

    def modified(self, time: Time | None = None) -> Json:
        return saved_event(MODIFIED, time, object=self.obj())

    def deleted(self, time: Time | None = None) -> Json:
        return saved_event(DELETED, time, object=self.obj())

    def set(self, *path: str | int, value: Any) -> Self:
        """Sets any field, making the maps on the way. A number in the path is an index into a list."""
        self._holder(path[:-1])[path[-1]] = deepcopy(value)
        return self

    def unset(self, *path: str | int) -> Self:
        with suppress(LookupError):
            del self._holder(path[:-1])[path[-1]]
        return self

    def append(self, *path: str | int, value: Any) -> Self:
        self._holder(path[:-1]).setdefault(path[-1], []).append(deepcopy(value))
        return self

    def _holder(self, path: tuple[str | int, ...]) -> Any:
        holder: Any = self._object
        for step in path:
            holder = holder[step] if isinstance(step, int) else holder.setdefault(step, {})
        return holder

    def _put(self, *path: str | int, by: str, value: Json) -> Self:
        """Replaces the list's entry that has the same `by` field, or else appends."""
        for index, entry in enumerate(self._holder(path[:-1]).get(path[-1], ())):
            if entry.get(by) == value[by]:
                return self.set(*path, index, value=value)
        return self.append(*path, value=value)

    def name(self, name: str) -> Self:
        return self.set("metadata", "name", value=name)

    def namespace(self, namespace: str) -> Self:
        return self.set("metadata", "namespace", value=namespace)

    def uid(self, uid: str) -> Self:
        return self.set("metadata", "uid", value=uid)

    def label(self, key: str, value: str) -> Self:
        return self.set("metadata", "labels", key, value=value)

    def annotation(self, key: str, value: str) -> Self:
        return self.set("metadata", "annotations", key, value=value)

    def finalizer(self, finalizer: str) -> Self:
        return self.append("metadata", "finalizers", value=finalizer)

    def owner_reference(
        self, name: str, api_version: str, kind: str, uid: str | None = None, controller: bool = True
    ) -> Self:
        """Appends an owner, whose UID is its name unless one is given."""
        owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": name if uid is None else uid}
        return self.append("metadata", "ownerReferences", value=owner | {"controller": controller})

    def owned_by(self, owner: "Builder", controller: bool = True) -> Self:
        return self.owner_reference(controller=controller, **reference(owner))

    def creation_timestamp(self, time: Time) -> Self:
        return self.set("metadata", "creationTimestamp", value=timestamp(time))

    def deletion_timestamp(self, time: Time) -> Self:
        return self.set("metadata", "deletionTimestamp", value=timestamp(time))

    def delete(self, time: Time) -> Self:
        """Marks the object as being deleted. `deleted` is the event of its going."""
        return self.deletion_timestamp(time)

    def status_conditions(self, *conditions: Json) -> Self:
        return self.set("status", "conditions", value=list(conditions))

    def condition(
        self, type_: str, status: bool = True, reason: str = "", message: str = "", time: Time | None = None
    ) -> Self:
        """Sets the condition of this type, and keeps the others."""
        condition = {"type": type_, "status": str(status), "reason": reason, "message": message}
        if time is not None:
            condition["lastTransitionTime"] = timestamp(time)
        return self._put("status", "conditions", by="type", value=condition)


def reference(target: Builder) -> dict[str, str]:
    built = target.obj()
    meta = built["metadata"]
    return {
        "api_version": built["apiVersion"],
        "kind": built["kind"],
        "name": meta["name"],
        "uid": meta["uid"],
    }
