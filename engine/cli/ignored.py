"""Warnings of options that have no effect. Only what was typed counts: a variable serves many commands."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from typer.core import TyperCommand

from ..runtime.logging import configure_logging
from ..runtime.progress import QUIET


class Ignored(NamedTuple):
    """The parameters in `options` have no effect on the `commands` while `holds` is true of the values."""

    commands: str
    options: str
    holds: Callable[[dict[str, Any]], object]
    why: str


_RULES = (
    Ignored(
        "serve",
        "cluster",
        lambda given: not (given["file"] or given["auth"]),
        "without --file: every cluster is served",
    ),
    Ignored("export records replay verify watch", "cluster", lambda given: given["file"], "with --file"),
    Ignored("records", "since until", lambda given: given["seq"] is not None, "with --seq"),
    Ignored("export", "output", lambda given: given["path"] == "-", "when the records go to standard output"),
    Ignored("watch", "follow", lambda given: given["file"] and given["follow"], "with --file"),
    Ignored("watch", "projections", lambda given: not given["view"], "unless its view is named"),
    Ignored("archive run", "keep_tables", lambda given: not given["keep"], "without --keep: all is kept"),
    Ignored("archive", "listen", lambda given: not given["follow"], "without --follow"),
    Ignored("archive", "rebuild output", lambda given: given["follow"], "with --follow"),
    Ignored(
        "check",
        "grace",
        lambda given: (
            {"drift", "stuck", "orphan", "backward-move", "never-fits"} <= set(given["disable"] or ())
        ),
        "when all the rules that have a grace are disabled",
    ),
)
PLUGIN = "kubectl schedlog"
_running: ContextVar["Checked"] = ContextVar("running")


class Checked(TyperCommand):
    """The class of every command. It keeps what was typed, where the parser keeps only the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._typed = Counter(parameter.name for parameter in self.make_parser(ctx).parse_args(list(args))[2])
        self._context = ctx
        _running.set(self)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        for message in self._repeats():
            self._warn(message)
        for rule in _RULES:
            if self.name in rule.commands.split() and rule.holds(ctx.params):
                for name in rule.options.split():
                    no_effect(name, rule.why)
        return super().invoke(ctx)

    def _repeats(self) -> Iterator[str]:
        """Warnings of repeated options. No value is quoted, since it may be a password."""
        for parameter in self.params:
            if (count := self._typed[parameter.name]) > 1 and not parameter.multiple:
                yield f"{_flag(parameter)} is given {count} times: only the last counts"

    def _warn(self, message: str) -> None:
        from .output import TERMINAL

        given = self._context.params
        if "listen" in given and given.get("follow", True):  # A service, whose stderr is JSON lines.
            configure_logging()
            QUIET.warn(message)
        else:
            TERMINAL.warn(message)


def _flag(parameter: Any) -> str:
    return str(max(parameter.opts, key=len))


def source_of(name: str) -> str:
    """Where a parameter of the running command has its value from: COMMANDLINE, ENVIRONMENT or DEFAULT."""
    source = _running.get()._context.get_parameter_source(name)
    return str(source.name) if source else "DEFAULT"


def is_plugin() -> bool:
    return bool(_running.get()._context.find_root().info_name == PLUGIN)


def warn(message: str) -> None:
    _running.get()._warn(message)


def no_effect(name: str, why: str) -> None:
    """Warns of a parameter of the running command, if it was typed."""
    command = _running.get()
    for parameter in command.params:
        if parameter.name == name and command._typed[name]:
            command._warn(f"{_flag(parameter)} has no effect {why}")
