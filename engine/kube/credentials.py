"""From a kubeconfig's user to the headers and the TLS context of a request."""

import asyncio
import math
import os
import ssl
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec
from msgspec import Struct

from ...events.errors import BadInput
from .kubeconfig import Access, Cluster, Plugin, User
from .oidc import id_token

# The kubelet replaces a pod's token minutes before it expires.
TOKEN_FILE_SECONDS = 60.0
PLUGIN_SECONDS = 60.0


@dataclass
class Credentials:
    """`expires` is the Unix time after which they should be loaded again."""

    headers: list[tuple[str, str]] = field(repr=False)
    tls: ssl.SSLContext
    expires: float


class _Issued(Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _PluginOutput(Struct):
    status: _Issued


async def load_credentials(access: Access) -> Credentials:
    cluster = access.cluster
    # Like kubectl, never send a secret in the clear.
    user = access.user if cluster.server.startswith("https:") else User()
    token, certificate, key, expires = await _secrets(user, cluster)
    return Credentials(_headers(token, user), _tls(cluster, certificate, key), expires)


async def load_token(access: Access) -> tuple[str, float]:
    """The bearer token, which is empty if the user logs in otherwise, and when to load it again."""
    token, _, _, expires = await _secrets(access.user, access.cluster)
    return token, expires


async def _secrets(user: User, cluster: Cluster) -> tuple[str, bytes, bytes, float]:
    token, expires = user.token, math.inf
    certificate = user.client_certificate_data or _contents(user.client_certificate)
    key = user.client_key_data or _contents(user.client_key)
    if user.token_file:
        token, expires = _contents(user.token_file).decode("latin-1"), time.time() + TOKEN_FILE_SECONDS
        if not token.strip():
            raise BadInput(f"the token file {user.token_file} is empty")
    elif user.exec and not (token or certificate):
        issued = await _run_plugin(user.exec, cluster)
        token = issued.token or ""
        certificate = (issued.client_certificate_data or "").encode()
        key = (issued.client_key_data or "").encode()
        if issued.expiration_timestamp:
            expires = issued.expiration_timestamp.timestamp()
    elif user.auth_provider:
        token = await id_token(user.auth_provider)
    return token.strip(), certificate, key, expires


def _contents(path: str) -> bytes:
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        raise BadInput(f"cannot read the Kubernetes credentials in {path}: {error.strerror}") from None


def _authority(cluster: Cluster) -> bytes:
    return cluster.certificate_authority_data or _contents(cluster.certificate_authority)


def _headers(token: str, user: User) -> list[tuple[str, str]]:
    basic = user.username and "Basic " + b64encode(f"{user.username}:{user.password}".encode()).decode()
    headers = [
        ("Authorization", f"Bearer {token}" if token else basic),
        ("Impersonate-User", user.as_user),
        ("Impersonate-Uid", user.as_uid),
        *(("Impersonate-Group", group) for group in user.as_groups or ()),
    ]
    if not all(value.isprintable() for _, value in headers):
        raise BadInput("the Kubernetes token or user name holds a line break or a control character")
    return [(name, value) for name, value in headers if value]


def _tls(cluster: Cluster, certificate: bytes, key: bytes) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cadata=_authority(cluster).decode("ascii", "ignore") or None)
    except ssl.SSLError:
        raise BadInput("the cluster's certificate authority is no PEM certificate") from None
    # Python 3.13's strict mode refuses the authorities of many older clusters, which kubectl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if cluster.insecure_skip_tls_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate or key:
        with NamedTemporaryFile() as pair:  # OpenSSL takes these only from a file.
            pair.write(certificate + b"\n" + key)
            pair.flush()
            try:
                context.load_cert_chain(pair.name, password="")
            except ssl.SSLError:
                raise BadInput("the Kubernetes client certificate and key are no matching PEM pair") from None
    return context


def _plugin_request(plugin: Plugin, cluster: Cluster) -> str:
    spec: dict[str, Any] = {"interactive": False}
    if plugin.provide_cluster_info:
        extensions = {entry.get("name"): entry.get("extension") for entry in cluster.extensions or ()}
        shown = msgspec.structs.replace(
            cluster, certificate_authority="", certificate_authority_data=_authority(cluster), extensions=None
        )
        config = extensions.get("client.authentication.k8s.io/exec")
        spec["cluster"] = msgspec.to_builtins(shown) | {"config": config}
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    return msgspec.json.encode(request).decode()


async def _run_plugin(plugin: Plugin, cluster: Cluster) -> _Issued:
    """The plugin keeps our stderr, as under kubectl: that is where it says how to log in."""
    name = f"the credential plugin {plugin.command}"
    env = os.environ | {variable.name: variable.value for variable in plugin.env or () if variable.name}
    env["KUBERNETES_EXEC_INFO"] = _plugin_request(plugin, cluster)
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command, *plugin.args or (), env=env, stdin=DEVNULL, stdout=PIPE
        )
    except OSError as error:
        raise BadInput(f"cannot run {name}: {error.strerror}. {plugin.install_hint}".strip()) from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), PLUGIN_SECONDS)
    except TimeoutError:
        raise BadInput(f"{name} did not finish in {PLUGIN_SECONDS:g} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise BadInput(f"{name} failed with status {process.returncode}")
    try:
        issued = msgspec.json.decode(output, type=_PluginOutput).status
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadInput(f"{name} printed no ExecCredential: {error}") from None
    if not (issued.token or issued.client_certificate_data):
        raise BadInput(f"{name} gave neither a token nor a certificate")
    return issued
