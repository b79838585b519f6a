"""Label selectors, as kubectl takes them."""

import re
from collections.abc import Iterable

from ...events.errors import BadInput
from ..tables.database import any_of, literal

_TERMS = re.compile(r"(?:[^,(]|\([^)]*\)?)+").findall
_TERM = re.compile(
    r"(?P<absent>!)?\s*(?P<key>[\w./-]+)"
    r"(?(absent)|(?:\s*(?P<equals>==?|!=)\s*(?P<value>[\w.-]*)|\s+(?P<among>in|notin)\s*\((?P<values>[^)]*)\))?)"
).fullmatch


def label_conditions(selectors: Iterable[str], labels: str = "labels") -> list[str]:
    """SQL for each term, on the map `labels`."""
    conditions = []
    for key, values, negated in label_terms(selectors):
        test = "IS NOT NULL" if values is None else any_of(values)
        conditions.append(f"{'NOT ' * negated}coalesce({labels}[{literal(key)}] {test}, false)")
    return conditions


def label_terms(selectors: Iterable[str]) -> list[tuple[str, set[str] | None, bool]]:
    """Each term's label, the values that it may have or None for any, and whether it is negated."""
    return [_term(text.strip()) for each in selectors for text in _TERMS(each)]


def _term(text: str) -> tuple[str, set[str] | None, bool]:
    term = _TERM(text)
    if term is None:
        raise BadInput(
            f"{text[:80]!r} is not a label selector: use team=nlp, team!=nlp, team or 'team in (a,b)'"
        )
    values = term["value"] if term["equals"] else term["values"]
    negated = bool(term["absent"]) or term["equals"] == "!=" or term["among"] == "notin"
    return term["key"], None if values is None else set(map(str.strip, values.split(","))), negated
