"""`whatif --submit`."""

from typing import TYPE_CHECKING

import typer

from ...events.errors import BadInput
from ...projections.blockers.words import counted, figure, listed, quantities
from ..jetstream.target import Target
from .asking import questions_of
from .commands import TableFormat
from .ignored import no_effect
from .output import TERMINAL, at_record, emit_table, print_table, say, say_wrapped

if TYPE_CHECKING:
    from ...projections.simulator import Change
    from ...projections.submissions import Party, Prospect
    from ..queries.dry_run import DryRun

_MOST_HOLDERS = 10


async def run_dry(
    target: Target,
    paths: list[str],
    namespace: str | None,
    change: "Change",
    until: str | None,
    output: TableFormat,
) -> None:
    from ..queries.dry_run import dry_run_csv, jobs_of

    for name in ("sweep", "since", "seeds"):
        no_effect(name, "with --submit")
    jobs = jobs_of(paths, namespace or target.default_namespace or "default", TERMINAL)
    if other := namespace and next((job for job in jobs if job.namespace != namespace), None):
        raise BadInput(f"{other.key} states its own namespace, which is not that of -n {namespace}")
    async with questions_of(target) as questions:
        result = await questions.dry_run(jobs, change, until)
    emit_table(result, output, lambda: print_dry_run(result), dry_run_csv, result.notes)
    if any(each.blocker for each in result.items):
        raise typer.Exit(1)


def print_dry_run(result: "DryRun") -> None:
    in_turn = ", each job after the earlier ones" * (len(result.items) > 1)
    say(f"A dry run {at_record(result.seq, result.time)}{in_turn}")
    for change in result.changes:
        say_wrapped(change, "Changed: ")
    for each in result.items:
        say()
        _print_prospect(each)
    say()
    say_wrapped(
        "Admission is not placement: its pods must still find nodes. "
        f"The model leaves out {listed(result.unmodelled, len(result.unmodelled))}."
    )
    for assumption in result.assumptions:
        say_wrapped(assumption, "Assumed: ")


def _print_prospect(each: "Prospect") -> None:
    gpus = f"{figure(each.gpus * 1000)} GPU{'s' * (each.gpus != 1)}, " * bool(each.gpus)
    job = f"{each.job} ({gpus}priority {each.priority})"
    if each.blocker:
        say_wrapped(f"{job} would wait. Blocker: {each.blocker}.")
        say_wrapped(f"{each.reason[:1].upper()}{each.reason[1:]}.", "  ")
        if each.advice:
            say_wrapped(f"{each.advice}.", "  To fix: ")
        _print_parties("IN FRONT" if each.blocker == "behind" else "HOLDER", each.holders[:_MOST_HOLDERS])
        if more := len(each.holders[_MOST_HOLDERS:]):
            say(f"and {more:,} more: -o json has all")
        return
    when = f"after preempting {counted(len(each.victims), 'job')}" if each.victims else "at once"
    flavors = list(dict.fromkeys(flavor for names in each.flavors.values() for flavor in names))
    where = f" in flavor{'s' * (len(flavors) > 1)} {listed(flavors, len(flavors))}" * bool(flavors)
    quota = "borrowing from its cohort" if each.borrows else "within its own quota"
    say_wrapped(f"{job} would be admitted {when}.")
    say_wrapped(f"ClusterQueue {each.queue} takes it{where}, {quota}.", "  ")
    _print_parties("VICTIM", each.victims)


def _print_parties(title: str, parties: "list[Party]") -> None:
    def held(party: "Party") -> str:
        if party.gpus:
            return f"{figure(party.gpus * 1000)} GPU{'s' * (party.gpus != 1)}"
        return quantities({name: round(amount * 1000) for name, amount in party.resources.items()})

    if parties:
        say()
        rows = ([each.key, each.queue, str(each.priority), held(each)] for each in parties)
        print_table([title, "QUEUE", "PRIORITY", "HOLDS"], rows, whole=1)
