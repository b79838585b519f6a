"""The application, and the options that commands share."""

import inspect
import os
from collections.abc import Callable, Coroutine
from dataclasses import fields
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from ...projections.builtin import BUILTIN
from ..jetstream.target import DEFAULT_CLUSTER, Target
from ..runtime.signals import run_to_the_end
from . import completing
from .ignored import Checked, no_effect, source_of
from .place import choose_place, refuse_server

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

_WHERE = "Which log"
_LOGIN = "Logging in to NATS"
_MOMENT = "A sequence number, an RFC 3339 time, '2026-03-01 03:12' (local) or 90m (ago)."


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


class TableFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"
    CSV = "csv"


def option(name: str, text: str, *aliases: str, **more: Any) -> Any:
    """An option with its SCHEDLOG_* variable."""
    variable = "SCHEDLOG_" + name.removeprefix("--").replace("-", "_").upper()
    return typer.Option(name, *aliases, help=text, envvar=variable, show_envvar=False, **more)


Output = Annotated[Format, option("--output", "How to print the result.", "-o")]
TableOutput = Annotated[TableFormat, option("--output", "How to print the result.", "-o")]
At = Annotated[str | None, option("--at", _MOMENT, metavar="MOMENT")]
Since = Annotated[str | None, option("--since", _MOMENT, metavar="MOMENT")]
Until = Annotated[str | None, option("--until", _MOMENT, metavar="MOMENT")]
Namespaces = Annotated[
    list[str] | None, typer.Option("--namespace", "-n", help="Only in these namespaces.", metavar="A,B")
]
Timezone = Annotated[
    str, option("--timezone", "Where days begin, as in Europe/Berlin.", "--tz", metavar="ZONE")
]
ViewName = Annotated[
    str, typer.Argument(metavar="VIEW", help=f"One of {', '.join(BUILTIN)}.", autocompletion=completing.views)
]
Redact = Annotated[
    list[str] | None, option("--redact", "Also redact this field, as in spec.x.*.y.", metavar="PATH")
]
KeepEnv = Annotated[list[str] | None, option("--keep-env", "Keep this variable's value.", metavar="NAME")]
Minimal = Annotated[
    bool, option("--minimal", "Keep no commands, no arguments, and only the annotations that schedlog reads.")
]
Replicas = Annotated[int, option("--replicas", "Copies of a new log on a NATS cluster.", min=1, max=5)]


def _where(kind: Any, name: str, text: str, metavar: str, *aliases: str) -> Any:
    return Annotated[kind, option(name, text, *aliases, metavar=metavar, rich_help_panel=_WHERE)]


def _login(kind: Any, name: str, text: str, metavar: str) -> Any:
    return Annotated[kind | None, option(name, text, metavar=metavar, rich_help_panel=_LOGIN)]


_TARGET_OPTIONS = {
    "cluster": _where(
        str, "--cluster", "Whose log it is. Questions find the only cluster without it.", "NAME"
    ),
    "nats": _where(str | None, "--nats", "An existing NATS server, in place of the embedded one.", "URL"),
    "data_dir": _where(Path | None, "--data-dir", "Where the embedded server stores.", "DIR"),
    "file": _where(
        list[str] | None,
        "--file",
        "Answer from saved files, folders or an export, with no server.",
        "FILE",
        "-f",
    ),
    "projections": Annotated[
        list[str], option("--projection", "Add a projection of your own.", metavar="MODULE:CLASS")
    ],
    "nats_user": _login(str, "--nats-user", "The user's name.", "NAME"),
    "nats_password": _login(str, "--nats-password", "Safer in SCHEDLOG_NATS_PASSWORD.", "TEXT"),
    "nats_creds": _login(Path, "--nats-creds", "A credentials file, with a JWT and a seed.", "FILE"),
    "nats_ca": _login(Path, "--nats-ca", "The authority that signed the server's certificate.", "FILE"),
    "nats_cert": _login(Path, "--nats-cert", "A client certificate.", "FILE"),
    "nats_key": _login(Path, "--nats-key", "The client certificate's key.", "FILE"),
}
_FLEET_OPTIONS = {
    "cluster": _where(list[str] | None, "--cluster", "Whose log it is. Repeat it to ask several.", "NAME"),
    "all_clusters": Annotated[bool, option("--all-clusters", "Ask every cluster.", rich_help_panel=_WHERE)],
}
# They have no variables: those of `bridge` must not send a question elsewhere.
_CONTEXT = "A context of kubectl, for its server and namespace."
Context = Annotated[
    str | None,
    typer.Option(help=_CONTEXT, metavar="NAME", rich_help_panel=_WHERE, autocompletion=completing.contexts),
]
Kubeconfig = Annotated[
    Path | None, typer.Option(help="As for kubectl.", metavar="FILE", rich_help_panel=_WHERE)
]
_SERVER_OPTIONS = {
    "server": _where(
        str | None, "--server", "Ask `schedlog serve`, with the token in SCHEDLOG_TOKEN.", "URL"
    ),
    "server_ca": _where(Path | None, "--server-ca", "The authority that signed its certificate.", "FILE"),
    "context": Context,
    "kubeconfig": Kubeconfig,
}
_NO_SERVER = {"server": Annotated[str | None, option("--server", "", hidden=True)]}

_PANELS = {
    "Ask": "demo jobs why history check get diff set-server",
    "Report": "usage capacity whatif sql tables",
    "Record and serve": "run bridge import project watch serve notify",
    "Look after the log": "status records verify replay export archive",
}
_PANEL_OF = {name: panel for panel, names in _PANELS.items() for name in names.split()}

Command = Callable[..., Coroutine[Any, Any, None]]


def _target(command: str, options: dict[str, Any]) -> Target:
    if source_of("file") == "ENVIRONMENT":  # It is one name, which the parser has split at its spaces.
        options["file"] = [os.environ["SCHEDLOG_FILE"]]
    if "all_clusters" in options:
        names = [name.strip() for given in options["cluster"] or () for name in given.split(",")]
        *earlier, options["cluster"] = dict.fromkeys(names or [DEFAULT_CLUSTER])
        options["earlier_clusters"] = tuple(earlier)
        if options["all_clusters"] and source_of("all_clusters") == "ENVIRONMENT":
            options["all_clusters"] = source_of("cluster") != "COMMANDLINE"
        if options["all_clusters"]:
            no_effect("cluster", "with --all-clusters")
    options["cluster_given"] = source_of("cluster") != "DEFAULT"
    if "server_ca" in options:
        choose_place(options)
    else:
        refuse_server(command, options)
    files = options.pop("file", None) or [None]
    target = Target(
        projections=tuple(options.pop("projections") or ()),
        file=files[-1],
        earlier_files=tuple(files[:-1]),
        **options,
    )
    for name, stronger in target.unused().items():
        causes = {"ENVIRONMENT": f"with SCHEDLOG_{stronger.upper()} set", "COMMANDLINE": f"with --{stronger}"}
        no_effect(name, causes.get(source_of(stronger), "with the context's server"))
    return target


def command(
    name: str,
    without: tuple[str, ...] = (),
    own_views: bool = False,
    fleet: bool = False,
    question: bool = False,
) -> Callable[[Command], Command]:
    """Registers an async function. Its first parameter, a Target, is made from the shared options.

    Unless the command says that it uses `own_views`, `--projection` gets a warning. One for a `fleet` takes several
    clusters, and a `question` can be put to a server.
    """
    options = (
        _TARGET_OPTIONS | (_FLEET_OPTIONS if fleet else {}) | (_SERVER_OPTIONS if question else _NO_SERVER)
    )
    defaults = {f.name: f.default for f in fields(Target)} | ({"cluster": None} if fleet else {})
    shared = [
        inspect.Parameter(
            each, inspect.Parameter.KEYWORD_ONLY, default=defaults.get(each), annotation=annotation
        )
        for each, annotation in options.items()
        if each not in without
    ]

    def register(function: Command) -> Command:
        def run(**options: Any) -> None:
            target = _target(name, {parameter.name: options.pop(parameter.name) for parameter in shared})
            if not own_views:
                no_effect("projections", f"on {name}, which uses no views of your own")
            run_to_the_end(function(target, **options))

        parameters = [*list(inspect.signature(function).parameters.values())[1:], *shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        run.__doc__ = function.__doc__
        plain_command(name)(run)
        return function

    return register


def plain_command(name: str) -> Callable[[Callable[..., None]], None]:
    """Registers a function as it is, in its place in the help."""

    def register(function: Callable[..., None]) -> None:
        app.command(name, cls=Checked, rich_help_panel=_PANEL_OF[name])(function)
        app.registered_commands.sort(key=lambda registered: list(_PANEL_OF).index(registered.name or ""))

    return register


def _print_version(asked: bool) -> None:
    if asked:
        print("schedlog", version("schedlog"))
        raise typer.Exit


@app.callback()
def _schedlog(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print it.")
    ] = False,
) -> None:
    """A flight recorder and time machine for Kubernetes batch schedulers. Start with `schedlog demo`."""
