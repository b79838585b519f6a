"""The `why` command."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ...events.times import format_duration
from ...projections.builtin import WAITING_VIEWS
from ..jetstream.target import Target
from .asking import AllNamespaces, Namespace, Scope, questions_of
from .commands import Format, Output, Until, command
from .output import emit, say, say_wrapped, short_time

if TYPE_CHECKING:
    from ...projections.audit.why.answer import Preemption, Waited
    from ...projections.audit.why.explanation import Blocked, Ended, LimitEdit
    from ..queries.why import Why

_SHOWN, _NOTES = 6, 3
_NOTABLE_SECONDS = 5  # For a time in which nothing blocked.
_NAME = "[KIND/][NAMESPACE/]NAME of a job, of one of its parts or of one of its pods."


@command("why", question=True)
async def why_(
    target: Target,
    view: Annotated[str, typer.Argument(metavar="NAME", help=_NAME)],
    key: Annotated[
        str | None,
        typer.Argument(
            help=f"With a key, NAME is a view: one of {', '.join(WAITING_VIEWS)}.", show_default=False
        ),
    ] = None,
    until: Until = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TABLE,
) -> None:
    """Tell what a job waits or waited for, who holds that, and what ended it."""
    scope = Scope(target, namespace, all_namespaces)
    async with questions_of(target, scope) as questions:
        answer = await scope.ask(partial(questions.why, until=until), view, key)
    emit(answer, output, lambda: print_why(answer))


def _say(text: str, lead: str = "", indent: int | None = None) -> None:
    say_wrapped(" ".join(text.split()), lead, indent)


def _listed(label: str, lines: list[str], count: int = 0) -> None:
    more = [f"and {count - _SHOWN:,} more: see -o json"] if count > _SHOWN else []
    for index, line in enumerate([*lines[:_SHOWN], *more]):
        _say(line, f"    {'' if index else label:<9}")


def print_why(answer: "Why") -> None:
    _say(answer.summary)
    for note in answer.notes[:_NOTES]:
        _say(f"UNCERTAIN: {note}")
    if len(answer.notes) > _NOTES:  # An outage is a gap in each kind.
        _say(f"UNCERTAIN: and {len(answer.notes) - _NOTES} more such notes: see -o json")
    if answer.unmodelled:
        _say(f"Not worked out, and it may limit the job too: {', '.join(answer.unmodelled)}.")
    if answer.no_start:
        _say(f"No estimate of its start: {answer.no_start}.")
    lost = {each.time[:19]: each for each in answer.preemptions}
    parts = [
        (each.time, 0, partial(_print_ending, each, lost.get(each.time[:19]))) for each in answer.endings
    ]
    parts += [(each.time, 1, partial(_print_edit, each)) for each in answer.edits]
    told = (
        b for b in answer.blockers if b.blocker != "scheduling" or b.seconds >= _NOTABLE_SECONDS or not b.to
    )
    parts += [(each.from_, 2, partial(_print_blocked, each)) for each in told]
    # These are of the name's earlier lives, or of an item that has no job.
    begins = min((each.from_ for each in answer.blockers), default=answer.until)
    earlier = (each for each in answer.waits if not answer.blockers or (each.to or answer.until) < begins)
    parts += [(each.from_, 3, partial(_print_wait, each)) for each in earlier]
    if parts:
        say()
    for *_, show in sorted(parts, key=lambda part: part[:2]):
        show()
    if lives := answer.other_lives:
        named = (f"a {each.kind} of {short_time(each.created)} ({each.state})" for each in lives[-3:])
        say()
        _say(
            f"The name has had {len(lives)} other {'life' if len(lives) == 1 else 'lives'}: {', '.join(named)}."
        )


def _line(time: str, text: str) -> None:
    _say(text, f"{short_time(time)}  ", 4)


def _print_blocked(span: "Blocked") -> None:
    from ...projections.audit.why.prose import cite, holder_words, quote

    length = format_duration(span.seconds) + ("" if span.to else " so far")
    _line(span.from_, f"{span.blocker} for {length}: {span.detail} ({cite(span.records)})")
    _listed(
        "held by",
        [
            f"{holder_words(each)}{f' for {format_duration(each.seconds)}' if each.seconds else ''} (record {each.seq})"
            for each in span.holders
        ],
        span.holder_count,
    )
    said = (each for each in span.said if each.message not in span.detail)
    _listed("said", [f"{quote(each.message)} (record {each.seq})" for each in said][:1])


def _print_ending(ending: "Ended", preemption: "Preemption | None") -> None:
    from ...projections.audit.why.prose import cite, pods_words, quote

    by = f"{', most likely' if ending.inferred else ''} for {ending.by}" if ending.by else ""
    detail = f": {ending.detail}" if ending.detail else ""
    _line(ending.time, f"{ending.outcome}{by}{detail} ({cite(ending.records)})")
    _listed("pods", [pods_words(ending)] if ending.pod_count else [])
    _listed("said", [quote(ending.said)] if ending.said else [])
    lost = preemption.lost.items() if preemption else ()
    hours = [f"{seconds / 3600:.3g} {name} hours" for name, seconds in lost if name != "memory"]
    _listed("lost", [", ".join(hours)] if hours else [])


def _print_edit(edit: "LimitEdit") -> None:
    from ...projections.audit.why.prose import edit_clause

    _line(edit.time, edit_clause(edit))


def _print_wait(wait: "Waited") -> None:
    from ...projections.audit.why.prose import quote
    from ...projections.audit.why.reasons import most_telling_first

    ending = f"then {wait.outcome}" if wait.to else "and still does"
    _line(wait.from_, f"waited {format_duration(wait.seconds)}, {ending} (record {wait.seq})")
    _listed("held by", [f"{each.key} (record {each.seq})" for each in wait.holders], wait.holder_count)
    reasons = (each for each in most_telling_first(wait.reasons, wait.shortage) if not each.noise)
    _listed("said", [f"{quote(each.message)} (record {each.seq})" for each in reasons][:2])
