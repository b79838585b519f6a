"""What the commands that ask questions share: who answers, and names as kubectl's users type them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from ...events import kinds
from ...events.errors import BadInput, NotFound
from ...projections.builtin import BUILTIN
from ..errors import Refused
from ..jetstream.target import Target
from .ignored import no_effect
from .output import TERMINAL

if TYPE_CHECKING:
    from ..questions.base import Questions

T = TypeVar("T")
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="That of a name that has none.", metavar="NAME")
]
AllNamespaces = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="Do not keep to the namespace of kubectl's context.")
]


@asynccontextmanager
async def questions_of(target: Target, scope: "Scope | None" = None) -> AsyncIterator["Questions"]:
    from ..questions.opening import open_questions

    try:
        async with open_questions(target, TERMINAL) as questions:
            yield questions
    except Refused as error:
        if scope and scope.is_implied:
            raise Refused(
                f"{error}. Without -n or -A, the namespace is the context's: {scope.only}"
            ) from None
        raise


class Scope:
    """The namespaces that were typed, or else the context's. `names` is None for all."""

    def __init__(self, target: Target, typed: list[str] | str | None, everywhere: bool) -> None:
        from ..queries.filters import split_names

        if everywhere and typed:
            no_effect("namespace", "with --all-namespaces")
        self.typed = split_names(typed) if typed and not everywhere else None
        default = target.default_namespace
        self.names = (default,) if self.typed is None and default and not everywhere else self.typed

    @property
    def only(self) -> str | None:
        return self.names[0] if self.names and len(self.names) == 1 else None

    @property
    def is_implied(self) -> bool:
        return self.names != self.typed

    def explain(self) -> None:
        """For an answer that could be taken for that of the whole cluster."""
        if self.is_implied:
            TERMINAL.warn(
                f"this is of the namespace {self.only} alone: choose another with -n, or all with -A"
            )

    def of_view(self, view: str) -> tuple[str, ...] | None:
        """The context's namespace does not narrow what belongs to none."""
        return self.names if view == "all-jobs" or _is_namespaced(view) else self.typed

    def key(self, view: str, key: str) -> str:
        """An application's ID is a whole key."""
        is_bare = "/" not in key and _is_namespaced(view) and kinds.APP_FEED not in BUILTIN[view].kinds
        return f"{self.only}/{key}" if self.only and is_bare else key

    async def ask(self, question: Callable[[str, str | None], Awaitable[T]], view: str, key: str | None) -> T:
        """Asks about a job's name, or about a view and a key."""
        from ...projections.audit.lookup import JOB

        if self.names is not None and self.only is None:
            raise BadInput("a name is in one namespace: give only one with -n")
        if key is None:
            return await self._ask_by_name(lambda name: question(name, None), view)
        if view == JOB:
            return await self._ask_by_name(lambda name: question(view, name), key)
        whole = self.key(view, key)
        if not whole.startswith(f"{self.only}/"):
            no_effect("namespace", f"on {whole[:320]} of {view[:80]}")
        return await question(view, whole)

    async def _ask_by_name(self, question: Callable[[str], Awaitable[T]], name: str) -> T:
        """`a/b` may be NAMESPACE/NAME or KIND/NAME. Only the log can tell, since any kind can own pods."""
        namespace, (*ahead, last) = self.only, name.split("/")
        if namespace is None or ahead[-1:] == [namespace] or not all((*ahead, last)):
            return await question(name)
        if not ahead:
            return await question(f"{namespace}/{name}")
        readings = [name] if ahead[1:] else [name, f"{ahead[0]}/{namespace}/{last}"]
        found, failures = {}, []
        for reading in readings:
            try:
                found[reading] = await question(reading)
            except (NotFound, Refused) as error:
                failures.append(error)
        if len(found) > 1:
            raise BadInput(
                f"{name} is ambiguous, as {ahead[0]} is a kind and a namespace: write {readings[1]}, "
                f"or add -n {ahead[0]}"
            )
        if name in found:
            no_effect("namespace", "on a name that has its own")
        if not found:
            raise failures[-1 if looks_like_kind(ahead[0]) else 0]
        return found.popitem()[1]


def _is_namespaced(view: str) -> bool:
    return view in BUILTIN and view != "namespaces" and "namespace" in BUILTIN[view].filters


def kinds_named(word: str) -> set[str]:
    """The known kinds that kubectl would take the word for."""
    from ...projections.audit.lookup import is_kind

    known = (kind for name, kind in vars(kinds).items() if name.isupper() and isinstance(kind, str))
    return {kind for kind in known if is_kind(word.lower(), kind)}


def looks_like_kind(word: str) -> bool:
    return "." in word or word.lower().endswith("job") or bool(kinds_named(word))
