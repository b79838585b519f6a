"""Commands that rebuild the schedulers' state."""

from typing import Annotated

import msgspec
import typer

from ..filters import Filter
from ..target import Target
from .commands import At, Format, Output, ViewName, command
from .output import TERMINAL, emit, print_fields
from .tables import print_listing


@command("get")
async def get_(
    target: Target,
    view: ViewName,
    key: Annotated[
        str | None, typer.Argument(help="One item: namespace/name, a name or an application ID.")
    ] = None,
    at: At = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Only in this namespace.")
    ] = None,
    queue: Annotated[str | None, typer.Option(help="Only in this queue or cluster queue.")] = None,
    state: Annotated[str | None, typer.Option(help="Only in this state or phase.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show a view, as it is now or as it was."""
    from ..catalog import Catalog
    from ..opening import open_log
    from ..replay import get

    projection = Catalog(target.projections).new(view)
    async with open_log(target, TERMINAL) as log:
        listing = await get(log, projection, key, at, TERMINAL)
    wanted = Filter(namespace, queue, state)
    listing.items = [item for item in listing.items if wanted.accepts(view, item)]
    emit(listing, output, lambda: print_listing(view, listing, detailed=key is not None))


@command("replay")
async def replay_(target: Target, at: At = None, output: Output = Format.TABLE) -> None:
    """Verify and fold every record from the start, and print a digest of the views."""
    from ..opening import open_log
    from ..replay import replay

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
