"""Finds the cluster and the user by kubectl's rules.

kubernetes-asyncio's loader is not used for this: with several files it takes the last current-context
where kubectl takes the first, its errors quote secrets, and importing it takes seconds.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field
from yarl import URL

from ...events.errors import BadInput, suggest

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_BASE64 = ("certificate-authority-data", "client-certificate-data", "client-key-data")


class Cluster(Struct, rename="kebab", omit_defaults=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[dict[str, Any]] | None = None


class Variable(Struct):
    name: str = ""
    value: str = ""


class Plugin(Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str = ""
    provide_cluster_info: bool = False


class User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    exec: Plugin | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] | None = None


class Context(Struct):
    """`name` and `file`, which defines it, are filled in on reading."""

    cluster: str = ""
    user: str = ""
    namespace: str = ""
    extensions: list[dict[str, Any]] | None = None
    name: str = ""
    file: str = ""


class _Entry(Struct):
    name: str = ""
    cluster: Cluster = field(default_factory=Cluster)
    user: User | None = None
    context: Context = field(default_factory=Context)


class _File(Struct, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


class Access(NamedTuple):
    """`context` is None inside a pod."""

    context: str | None
    cluster: Cluster
    user: User


class _Merged:
    def __init__(self, kubeconfig: Path | None) -> None:
        if kubeconfig:
            self.paths = [kubeconfig]
        else:
            listed = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")
            self.paths = [Path(path) for path in listed.split(os.pathsep) if os.path.exists(path)]
        # The first file to define something wins, so it is applied last.
        files = [_read(path) for path in reversed(self.paths)]
        self.contexts = {entry.name: entry.context for file in files for entry in file.contexts or ()}
        self.clusters = {entry.name: entry.cluster for file in files for entry in file.clusters or ()}
        self.users = {entry.name: entry.user or User() for file in files for entry in file.users or ()}
        self._current = next((file.current_context for file in reversed(files) if file.current_context), None)

    def context(self, name: str | None) -> Context | None:
        if not (name := name or self._current):
            return None
        if name not in self.contexts:
            where = ", ".join(map(str, self.paths)) or "any kubeconfig: none was found"
            raise BadInput(f"there is no context {name!r} in {where}.{suggest(name, self.contexts)}")
        return self.contexts[name]


def context_names(kubeconfig: Path | None) -> list[str]:
    return sorted(_Merged(kubeconfig).contexts)


def find_context(kubeconfig: Path | None, name: str | None) -> Context | None:
    """The one of this name, or else the current one if there is any."""
    return _Merged(kubeconfig).context(name)


def find_access(kubeconfig: Path | None, context: str | None) -> Access:
    merged = _Merged(kubeconfig)
    if (chosen := merged.context(context)) is None:
        if merged.contexts or kubeconfig:
            raise BadInput(f"the kubeconfig has no current context: name one.{suggest('', merged.contexts)}")
        return _in_cluster()
    name, clusters, users = chosen.name, merged.clusters, merged.users
    if chosen.cluster not in clusters:
        raise BadInput(f"context {name!r} names the cluster {chosen.cluster!r}, which is not defined")
    if chosen.user and chosen.user not in users:
        raise BadInput(f"context {name!r} names the user {chosen.user!r}, which is not defined")
    return Access(name, _checked(clusters[chosen.cluster]), users.get(chosen.user, User()))


def _read(path: Path) -> _File:
    try:
        file = msgspec.convert(_as_go_reads(msgspec.yaml.decode(path.read_bytes())), _File | None) or _File()
    except OSError as error:
        raise BadInput(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise BadInput(f"{path} is no kubeconfig: {error}") from None
    except (ValueError, msgspec.DecodeError, RecursionError):
        # The parser's message quotes the line, which may hold a secret.
        raise BadInput(f"{path} is no kubeconfig: it is not valid YAML") from None

    def beside(name: str) -> str:
        return name and str(path.absolute().parent / name)

    for entry in file.contexts or ():
        entry.context.name, entry.context.file = entry.name, str(path.absolute())
    for entry in file.clusters or ():
        entry.cluster.certificate_authority = beside(entry.cluster.certificate_authority)
    for user in (entry.user for entry in file.users or () if entry.user):
        user.token_file = beside(user.token_file)
        user.client_certificate, user.client_key = beside(user.client_certificate), beside(user.client_key)
        if user.exec and os.sep in user.exec.command:
            user.exec.command = beside(user.exec.command)
    return file


def _as_go_reads(value: Any, key: str = "") -> Any:
    """A null field is an absent one, a null in a list is an empty value, and base64 may be wrapped."""
    if isinstance(value, dict) and key != "extension":  # That one goes to a plugin as it is.
        return {name: _as_go_reads(inner, name) for name, inner in value.items() if inner is not None}
    if isinstance(value, list):
        empty: object = "" if key in ("args", "as-groups") else {}
        return [empty if inner is None else _as_go_reads(inner) for inner in value]
    if isinstance(value, str) and key in _BASE64:
        return "".join(value.split())
    return value


def _checked(cluster: Cluster) -> Cluster:
    try:
        url = URL(cluster.server if "://" in cluster.server else f"https://{cluster.server}")
        proxy = URL(cluster.proxy_url)
    except ValueError:
        url = proxy = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInput("the kubeconfig's cluster has no valid address: use server: https://HOST:PORT")
    if cluster.proxy_url and proxy.scheme not in ("http", "https"):
        raise BadInput("the kubeconfig's proxy-url must start with http:// or https://")
    cluster.server = str(url.with_user(None)).rstrip("/")
    return cluster


def _in_cluster() -> Access:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port):
        raise BadInput(
            "no Kubernetes credentials: there is no kubeconfig (--kubeconfig, KUBECONFIG or ~/.kube/config), "
            "and this is not a pod"
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    return Access(None, _checked(cluster), User(token_file=str(SERVICE_ACCOUNT / "token")))
