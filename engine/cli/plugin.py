"""`kubectl schedlog`: the same commands, with the server, the token and the namespace of kubectl's context."""

import os
import shlex
from contextlib import redirect_stdout, suppress
from io import StringIO
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from ...events.errors import BadInput
from .commands import Context, Kubeconfig, app, plain_command
from .ignored import PLUGIN, no_effect
from .output import say

_WITH_A_VALUE = ("-n", "--namespace", "--context", "--kubeconfig", "--cluster", "--server", "-o", "--output")
# To kubectl, these say whether the shell should offer files.
_FILES, _NO_FILES = ":0", ":4"


def run(words: list[str]) -> None:
    """It has no options for completion, as their script would take the place of kubectl's own."""
    own = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    own.registered_commands, own.registered_callback = app.registered_commands, app.registered_callback
    own(_command_first(words), prog_name=PLUGIN)


def _command_first(words: list[str]) -> list[str]:
    """kubectl takes its options ahead of the command too."""
    for index, word in enumerate(words):
        if not word.startswith("-") and not (index and words[index - 1] in _WITH_A_VALUE):
            return [word, *words[:index], *words[index + 1 :]]
    return words


def print_completions(words: list[str]) -> None:
    """The last word is the unfinished one. The completions are those that bash would get."""
    line = ["schedlog", *_command_first(words[:-1]), *(words[-1:] or [""])]
    if all(word.startswith("-") or ahead in _WITH_A_VALUE for ahead, word in pairwise(line[:-1])):
        # No command is typed yet. Any question can complete the value of kubectl's options.
        line[1:-1] = ["why", line[-2]] if line[-2] in _WITH_A_VALUE else []
    os.environ.update(
        _SCHEDLOG_COMPLETE="complete_bash", COMP_WORDS=shlex.join(line), COMP_CWORD=str(len(line) - 1)
    )
    with redirect_stdout(StringIO()) as printed, suppress(SystemExit):
        app(prog_name="schedlog")
    found = list(filter(None, printed.getvalue().splitlines()))
    print(*found, _NO_FILES if found else _FILES, sep="\n")


@plain_command("set-server")
def set_server(
    url: Annotated[
        str | None, typer.Argument(metavar="URL", help="As in https://schedlog.example.com.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(help="Which of the server's logs is this context's.", metavar="NAME")
    ] = None,
    server_ca: Annotated[
        Path | None, typer.Option(help="The authority that signed the server's certificate.", metavar="FILE")
    ] = None,
    unset: Annotated[bool, typer.Option("--unset", help="Name no server any more.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Name the server that `kubectl schedlog` asks in a context, and trust it with that context's token."""
    from ..jetstream.target import Target
    from ..kube.kubeconfig import find_context
    from ..kube.named_server import NamedServer, name_server
    from ..questions.address import read_authority, require_private, server_url, trusting

    if (url is None) != unset:
        raise BadInput("give the server's URL, or --unset")
    if (chosen := find_context(kubeconfig, context)) is None:
        raise BadInput(
            "there is no current context: choose one with `kubectl config use-context`, or --context"
        )
    if url is None:
        for name in ("cluster", "server_ca"):
            no_effect(name, "with --unset")
        name_server(chosen, None)
        return say(f"Context {chosen.name} names no schedlog server.")
    require_private(address := server_url(url))
    named = NamedServer(str(address).rstrip("/"), "" if cluster is None else Target(cluster=cluster).cluster)
    if server_ca:
        trusting(pem := read_authority(server_ca))
        named.certificate_authority_data = pem.encode()
    name_server(chosen, named)
    return say(f"Context {chosen.name} in {chosen.file} now asks {named.server}, and sends it your token.")
