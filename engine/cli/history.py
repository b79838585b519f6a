"""The `history` and `diff` commands."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import replace

from ...events.errors import BadInput
from ...events.times import format_duration
from ...projections.builtin import BUILTIN
from ..jetstream.target import Target
from .asking import AllNamespaces, Namespace, Scope, questions_of
from .commands import Format, Output, Since, Until, ViewName, command
from .listings import print_items
from .output import cell, emit, print_table, say, say_wrapped, short_time

if TYPE_CHECKING:
    from ...projections.audit.history.life import Entry, Life
    from ..queries.diff import Diff
    from ..queries.history import History

_UID_ASIDE = re.compile(r" \(UID: [^)]*\)")
_MOST_LINES, _MOST_TALLIES = 4, 3


@command("history", own_views=True, question=True)
async def history_(
    target: Target,
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME | VIEW",
            help=f"[KIND/][NAMESPACE/]NAME of a job, a part of it or a pod. Or one of {', '.join(BUILTIN)}.",
        ),
    ],
    key: Annotated[
        str | None, typer.Argument(help="After a view: namespace/name, a name or an application ID.")
    ] = None,
    until: Until = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TABLE,
) -> None:
    """Tell every life of a name: its states, edits, restarts, endings, Commands and Events."""
    if key is None and name in BUILTIN:
        raise BadInput(f"{name} is a view: name one of its items after it, or give a job as NAMESPACE/NAME")
    scope = Scope(target, namespace, all_namespaces)
    async with questions_of(target, scope) as questions:
        found = await scope.ask(partial(questions.history, until=until), name, key)
    emit(found, output, lambda: _print_history(found))


@command("diff", own_views=True, question=True)
async def diff_(
    target: Target, view: ViewName, since: Since = None, until: Until = None, output: Output = Format.TABLE
) -> None:
    """Show what was added, removed and changed between two moments, and what came and went."""
    async with questions_of(target) as questions:
        found = await questions.diff(view, since, until)
    emit(found, output, lambda: _print_diff(found))


def _print_heading(heading: str, notes: list[str]) -> None:
    say_wrapped(cell(heading), indent=2)
    for note in notes:
        say_wrapped(cell(f"INCOMPLETE: {note}"), indent=2)


def _print_history(found: "History") -> None:
    where = "in" if found.lives[0].job else f"in {found.view} of"
    _print_heading(f"{found.key} {where} {found.cluster}", found.notes)
    for number, life in enumerate(found.lives, 1):
        say()
        ended = f"to {short_time(life.ended.time)}" if life.ended else "onwards"
        restarts = f", {life.restarts} restart{'s' * (life.restarts > 1)}" if life.restarts else ""
        job = cell(f"{life.job.kind} {life.job.key}, ") if life.job else ""
        say_wrapped(
            f"Life {number} of {len(found.lives)}: {job}{short_time(life.began.time)} {ended}{restarts}"
        )
        if life.seconds:
            spent = (f"{state} {format_duration(seconds)}" for state, seconds in life.seconds.items())
            say_wrapped(", ".join(spent), indent=2)
        _print_timeline(life)


def _print_timeline(life: "Life") -> None:
    width, day = max(len(str(life.timeline[-1].seq)), len("SEQ")), life.began.time[:10]
    say(f"{'SEQ':>{width}}  {'UTC':<8}  {'WHAT':<10}  DETAIL")
    for entry in _folded(life.timeline):
        if entry.time[:10] != day:
            say(day := entry.time[:10])
        lead = f"{entry.seq:>{width}}  {entry.time[11:19]}  {entry.what:<10}  "
        say_wrapped(cell(_detail(entry)), lead, most_lines=_MOST_LINES)


def _folded(timeline: list["Entry"]) -> Iterator["Entry"]:
    """A long run of changes that are no edits, such as of a queue's counts, is shown by its net effect."""
    from ...projections.audit.history.life import FieldChange, changes_text

    for is_tally, group in groupby(timeline, lambda entry: entry.what == "changed" and not entry.reason):
        run = list(group)
        if not is_tally or len(run) <= _MOST_TALLIES:
            yield from run
            continue
        net: dict[str, FieldChange] = {}
        for change in (change for entry in run for change in entry.changes or ()):
            net[change.path] = replace(net.get(change.path, change), to=change.to)
        said = changes_text([change for change in net.values() if change.from_ != change.to])
        yield replace(
            run[0], count=len(run), message=f"up to record {run[-1].seq}, in all: {said or 'nothing'}"
        )


def _detail(entry: "Entry") -> str:
    subject = entry.about
    if entry.pods and entry.what != "ending":
        subject = entry.pods[0] + (" and others" if len(entry.pods) > 1 else "")
    editor = f"by {entry.by}" if entry.by and entry.what == "changed" else None
    label = " ".join(filter(None, (subject, editor, entry.reason if entry.what == "event" else None)))
    times = f"{entry.count}x " if entry.count > 1 else ""
    return times + (f"{label}: " if label else "") + _UID_ASIDE.sub("", entry.message)


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} {_brief(inner)}" for name, inner in value.items()) + "}"
    return "[" + ", ".join(map(_brief, value)) + "]" if isinstance(value, list) else cell(value)


def _print_diff(found: "Diff") -> None:
    since, until = (
        f"record {end.seq} ({short_time(end.time)})" if end.time else "the start"
        for end in (found.since, found.until)
    )
    _print_heading(f"{found.view} of {found.cluster} from {since} to {until}", found.notes)
    if not (found.added or found.removed or found.changed or found.transient):
        say("No changes.")
    for title, items in (("Added", found.added), ("Removed", found.removed)):
        if items:
            _print_title(title, len(items))
            print_items(found.view, items)
    if found.changed:
        _print_title("Changed", len(found.changed))
        rows = (
            (changed.key, *row)
            for changed in found.changed
            for name, ends in changed.fields.items()
            for row in _leaves(name, ends["from"], ends["to"])
        )
        print_table(("NAME", "FIELD", "CHANGE"), rows)
    if found.transient:
        _print_title("Came and went", found.transient_count)
        visits = (
            (each.key, each.state, *(f"{short_time(at.time)} ({at.seq})" for at in (each.began, each.ended)))
            for each in found.transient
            if each.ended
        )
        print_table(("NAME", "LAST STATE", "CAME (SEQ)", "WENT (SEQ)"), visits)


def _print_title(title: str, count: int) -> None:
    say()
    say(f"{title}: {count}")


def _leaves(path: str, old: Any, new: Any) -> Iterator[tuple[str, str]]:
    """The parts of a field that differ; for a list, the names that joined and left."""
    if old == new:
        return
    if all(isinstance(end, dict | None) for end in (old, new)):
        old, new = old or {}, new or {}
        for name in old | new:
            yield from _leaves(f"{path}.{name}", old.get(name), new.get(name))
    elif all(isinstance(end, list | None) for end in (old, new)):
        was, now = ({_brief(name) for name in end or ()} for end in (old, new))
        moves = (("+", sorted(now - was)), ("-", sorted(was - now)))
        yield path, "; ".join(f"{sign}{len(names)}: {', '.join(names)}" for sign, names in moves if names)
    else:
        yield path, f"{_brief(old)} -> {_brief(new)}"
