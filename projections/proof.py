"""Which fields of a record show a claim: a holder, a blocker or an outcome. Each scheduler declares its own."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from ..events.record import OBJECT_EVENTS

# Besides blockers and outcomes: that a job holds what another lacks, and that a UID is a preemptor's.
HOLDER, PREEMPTOR = "holder", "preemptor"
# In the place of a kind: every kind of object.
ANY_KIND = "*"
CONDITION = "type status reason message"
_MOST_TELLING = 8

Path = list[str | int]


class Proof(NamedTuple):
    """A field that `shows` some claims, and helps to read the proof of those that it stands `beside`.

    `path` leads into a record's object, or after `^` into the record. Its steps have spaces between them. Each is a
    pattern for a field's name; `*` for every member; `**` for any depth; or `NAME=PATTERN&…` for the members of a list
    that have such fields. Text must contain the pattern `value`. Of an object, `only` these fields are wanted.
    Claims and fields have spaces between them too.
    """

    label: str
    path: str
    shows: str = ""
    beside: str = ""
    value: str = ""
    only: str = ""
    # Without a claim, it is left out.
    minor: bool = False


# By kind, or by the type of a record that has no object. The most telling come first.
Proofs = Mapping[str, Sequence[Proof]]


class Shown(Struct):
    """Places in a record, from its top. It holds no values, so it tells nothing that is taken out of the record."""

    label: str
    paths: list[Path]
    only: list[str]


def condition(label: str, which: str, shows: str = "", beside: str = "") -> Proof:
    """The conditions of these types that are true."""
    return Proof(label, f"status conditions status=True&type={which}", shows, beside, only=CONDITION)


def proof_in(record: dict[str, Any], claim: str, proofs: Sequence[Proof]) -> list[Shown]:
    """The fields that show the claim, and then those beside it. Nothing, if none shows it."""
    showing = [each for each in proofs if claim in each.shows.split()]
    beside = [each for each in proofs if claim in each.beside.split()]
    return _found(record, showing) and _found(record, [*showing, *beside])


def most_telling(record: dict[str, Any], proofs: Sequence[Proof]) -> list[Shown]:
    return _found(record, (each for each in proofs if not each.minor))[:_MOST_TELLING]


def _found(record: dict[str, Any], proofs: Iterable[Proof]) -> list[Shown]:
    """A place is shown once, under the first label that has it."""
    found: dict[str, Shown] = {}
    seen: set[tuple[str | int, ...]] = set()
    for proof in proofs:
        steps = proof.path.split()
        if record["type"] in OBJECT_EVENTS:
            steps = steps[1:] if steps[0] == "^" else ["object", *steps]
        for path, value in _places(record, steps, []):
            if tuple(path) not in seen and _is_wanted(proof, value):
                seen.add(tuple(path))
                found.setdefault(proof.label, Shown(proof.label, [], proof.only.split())).paths.append(path)
    return list(found.values())


def _is_wanted(proof: Proof, value: Any) -> bool:
    if proof.only:
        return isinstance(value, dict) and not value.keys().isdisjoint(proof.only.split())
    return value not in (None, "", [], {}) and bool(re.search(proof.value, str(value)))


def _places(value: Any, steps: list[str], path: Path) -> Iterator[tuple[Path, Any]]:
    if not steps:
        yield path, value
        return
    step, rest = steps[0], steps[1:]
    if step == "**":
        yield from _places(value, rest, path)
    members = (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
    )
    for name, member in members:
        if step == "**":
            yield from _places(member, steps, [*path, name])
        elif _takes(step, name, member):
            yield from _places(member, rest, [*path, name])


def _takes(step: str, name: str | int, member: Any) -> bool:
    if "=" not in step:
        return step == "*" or bool(re.fullmatch(step, str(name)))
    tests = (each.split("=") for each in step.split("&"))
    return isinstance(member, dict) and all(re.fullmatch(want, str(member.get(at, ""))) for at, want in tests)
