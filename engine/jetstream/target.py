"""Which log a command works on, and how to reach it."""

import math
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...events.errors import BadInput

_CLUSTER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}").fullmatch
_FOR_NATS = re.compile("nats.*|data_dir").fullmatch
DEFAULT_CLUSTER = "default"

# Gives a token for `server`, and the Unix time at which it should be asked again.
Login = Callable[[], Awaitable[tuple[str, float]]]


def fixed_login(token: str | None) -> Login | None:
    async def login() -> tuple[str, float]:
        return token or "", math.inf

    return login if token else None


@dataclass(frozen=True)
class Target:
    """Where a log is: in `file`, behind a `server`, on NATS at `nats`, or else on the embedded NATS in `data_dir`."""

    nats: str | None = field(default=None, repr=False)
    data_dir: Path | None = None
    cluster: str = DEFAULT_CLUSTER
    file: str | None = None
    projections: tuple[str, ...] = ()  # Users' own, each as `module:Class`.
    nats_user: str | None = None
    nats_password: str | None = field(default=None, repr=False)
    nats_creds: Path | None = None
    nats_ca: Path | None = None
    nats_cert: Path | None = None
    nats_key: Path | None = None
    cluster_given: bool = False  # Whether the user chose `cluster`, which may be the default's name too.
    earlier_files: tuple[str, ...] = ()  # Read with `file` as one log.
    earlier_clusters: tuple[str, ...] = ()  # A report is of these and `cluster` together.
    all_clusters: bool = False
    server: str | None = field(default=None, repr=False)
    server_ca: Path | bytes | None = None
    login: Login | None = None
    default_namespace: str | None = None  # That of kubectl's context.

    @property
    def files(self) -> tuple[str, ...]:
        return () if self.file is None else (*self.earlier_files, self.file)

    @property
    def names_cluster(self) -> bool:
        """If not, a reader may take the only cluster in place of `default`."""
        return self.cluster_given or self.cluster != DEFAULT_CLUSTER

    @property
    def clusters(self) -> tuple[str, ...] | Literal["*"] | None:
        """Those that a report is of, unless it is of one."""
        if self.all_clusters:
            return "*"
        return (*self.earlier_clusters, self.cluster) if self.earlier_clusters else None

    def unused(self) -> dict[str, str]:
        """Each field that has a value but no effect, with the field that overrules it."""
        given = [name for name, value in vars(self).items() if value]
        if self.file is not None:
            return {name: "file" for name in given if _FOR_NATS(name) or name.startswith("server")}
        if self.server is not None:
            return {name: "server" for name in given if _FOR_NATS(name) or name == "projections"}
        return {"data_dir": "nats"} if self.nats and self.data_dir else {}

    def __post_init__(self) -> None:
        if not _CLUSTER(self.cluster):
            raise BadInput(
                f"{self.cluster[:80]!r} cannot name a cluster: use up to 63 letters, digits, - and _, "
                "starting with a letter or a digit"
            )
