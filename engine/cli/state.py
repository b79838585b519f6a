"""Commands that rebuild the schedulers' state."""

from typing import Annotated

import msgspec
import typer

from ...projections.builtin import BUILTIN
from ..jetstream.target import Target
from .asking import AllNamespaces, Scope, questions_of
from .commands import At, Format, Output, ViewName, command
from .listings import print_listing
from .output import TERMINAL, emit, print_fields


@command("get", own_views=True, question=True)
async def get_(
    target: Target,
    view: ViewName,
    key: Annotated[
        str | None, typer.Argument(help="One item: namespace/name, a name or an application ID.")
    ] = None,
    at: At = None,
    namespace: Annotated[
        list[str] | None, typer.Option("--namespace", "-n", help="Only in these namespaces.", metavar="A,B")
    ] = None,
    all_namespaces: AllNamespaces = False,
    queue: Annotated[
        list[str] | None, typer.Option(help="Only in these queues or cluster queues.", metavar="A,B")
    ] = None,
    state: Annotated[
        list[str] | None, typer.Option(help="Only in these states or phases.", metavar="A,B")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show a view, as it is now or as it was."""
    from ..queries.filters import Filter, select

    scope = Scope(target, namespace, all_namespaces)
    async with questions_of(target, scope) as questions:
        listing = await questions.get(view, key and scope.key(view, key), at)
    advice = "" if listing.items else getattr(BUILTIN.get(view), "when_empty", "")
    if advice and output != Format.TABLE:
        TERMINAL.warn(advice)
    wanted = Filter(scope.typed if key else scope.of_view(view), queue or None, state or None)
    listing.items = select(wanted, view, listing.items, TERMINAL.warn)
    emit(listing, output, lambda: print_listing(view, listing, detailed=key is not None, advice=advice))
    if not (listing.items or key or advice) and scope.of_view(view):
        scope.explain()


@command("replay")
async def replay_(target: Target, at: At = None, output: Output = Format.TABLE) -> None:
    """Verify and fold every record from the start, and print a digest of the views."""
    from ..log.opening import open_log
    from ..replay.folding import replay

    async with open_log(target, TERMINAL) as log:
        done = await replay(log, at, TERMINAL)
    fields = {
        name: value
        for name, value in msgspec.structs.asdict(done).items()
        if not isinstance(value, dict | list)
    }
    emit(done, output, lambda: print_fields(fields))
    if done.wrong_snapshots:
        TERMINAL.warn(
            f"{len(done.wrong_snapshots)} snapshot(s) disagree with the log, the first at record "
            f"{done.wrong_snapshots[0]}: answers may be wrong until you run `schedlog archive --rebuild`"
        )
        raise typer.Exit(1)
