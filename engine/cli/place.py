"""Whether a question goes to a server, to which, and with what token."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from ...events.errors import BadInput
from ..jetstream.target import fixed_login
from .ignored import is_plugin, no_effect, source_of, warn

_LOCAL = ("file", "nats", "data_dir")


def _typed(*names: str) -> bool:
    return any(source_of(name) == "COMMANDLINE" for name in names)


def refuse_server(command: str, options: dict[str, Any]) -> None:
    """For a command that needs the log itself."""
    server = options.pop("server", None)
    if _typed("server"):
        raise BadInput(
            f"{command} cannot work through a server, as it needs the log itself: run it with --nats, "
            "or where the server runs"
        )
    if (server is not None or is_plugin()) and not any(map(options.get, _LOCAL)):
        which = "a context's server" if server is None else "SCHEDLOG_SERVER"
        warn(f"{command} cannot work through {which}, so it uses the store on this machine")


def choose_place(options: dict[str, Any]) -> None:
    """Leaves the Target's fields in `options`. What was typed comes first, then the context, then variables."""
    kubeconfig, context = options.pop("kubeconfig"), options.pop("context")
    if _typed("server") and not _typed("file"):
        options["file"] = None
    elif _typed(*_LOCAL) and not _typed("server"):
        options["server"] = None
    options["login"] = fixed_login(os.environ.get("SCHEDLOG_TOKEN"))
    if is_plugin() or kubeconfig or context:
        _follow_context(options, kubeconfig, context)
    if options["server"] is None and not options["file"]:
        no_effect("server_ca", "without --server")


def _follow_context(options: dict[str, Any], kubeconfig: Path | None, name: str | None) -> None:
    from ..kube.kubeconfig import find_context
    from ..kube.named_server import named_server

    context = find_context(kubeconfig, name)
    options["default_namespace"] = (context and context.namespace) or "default"
    if _typed(*_LOCAL) and not _typed("server"):
        return
    if context is None or (named := named_server(context)) is None:
        if options["server"] is None and not any(map(options.get, _LOCAL)):
            lack = (
                f"context {context.name!r} names no schedlog server"
                if context
                else "there is no current context"
            )
            raise BadInput(
                f"{lack}: name one with `kubectl schedlog set-server https://HOST`, or give --server"
            )
        return
    if _typed("server"):
        if not _same(options["server"], named.server):
            return
    else:
        if options["server"] and not _same(options["server"], named.server):
            options["login"] = None  # It goes with the variable's server, as does its authority.
            options["server_ca"] = options["server_ca"] if _typed("server_ca") else None
        options["server"], options["file"] = named.server, None
    authority = named.certificate_authority_data or (
        named.certificate_authority and Path(named.certificate_authority)
    )
    if authority and not _typed("server_ca"):
        options["server_ca"] = authority
    if named.cluster and not _typed("cluster", "all_clusters"):
        options |= {
            "cluster": named.cluster,
            "cluster_given": True,
            "earlier_clusters": (),
            "all_clusters": False,
        }
    options["login"] = options["login"] or partial(_context_token, kubeconfig, context.name)


def _same(one: str, other: str) -> bool:
    return one.rstrip("/") == other.rstrip("/")


async def _context_token(kubeconfig: Path | None, context: str) -> tuple[str, float]:
    from ..kube.credentials import load_token
    from ..kube.kubeconfig import find_access

    access = find_access(kubeconfig, context)
    token, expires = await load_token(access)
    if not token:
        raise BadInput(
            f"context {context!r} has no token, and a client certificate or a password cannot be passed on. "
            "Set SCHEDLOG_TOKEN to a token that the server accepts, such as that of `kubectl create token "
            "SERVICE_ACCOUNT`, or use a context that logs in with OIDC or a credential plugin"
        )
    if access.user.as_user:
        warn(f"the answer is for the token's owner: the server does not impersonate {access.user.as_user}")
    return token, expires
