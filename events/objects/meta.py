"""What every Kubernetes object has."""

import re
from functools import lru_cache
from typing import Annotated

import msgspec
from msgspec import Struct, field

Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Slim(Struct, rename="camel", gc=False):
    """Every field has a default, so an absent one reads as empty, as it does in Go."""


class Owner(Slim):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Meta(Slim):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[Owner, ...] = ()


class Condition(Slim):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class KubeObject(Slim):
    metadata: Meta = field(default_factory=Meta)


def key_beside(meta: Meta, name: str) -> str:
    """The key of `name` in this object's namespace."""
    return _key(meta.namespace, name)


@lru_cache(maxsize=4096)  # The pods of a job then share one string.
def _key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name
