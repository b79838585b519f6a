"""The webhooks and their rules, from the command's options and the operator's file.

A webhook's URL is a secret, so no error quotes one, nor any text that may be one.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType
from yarl import URL

from ...events.errors import BadInput, suggest
from ...projections.notify.notice import EVENTS, KILLS, WAITED
from ...projections.notify.rules import Rule, Term
from ..log.moments import parse_duration
from ..queries.filters import split_names
from ..queries.labels import label_terms
from ..runtime.progress import QUIET
from ..runtime.yaml_data import load_yaml

JSON, SLACK = "json", "slack"
DEFAULT = "default"
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_MOST_BYTES = 2**20
_LONGEST_WAIT = 366 * 86400
_EXAMPLE = "`rules: [{namespace: nlp, webhook_env: NLP_WEBHOOK}]`"
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?").fullmatch
_QUEUE = re.compile(r"[\w.:#/@-]+").fullmatch
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}").fullmatch
_ADDRESS = re.compile(r"[\w.+-]*(?:://|\.[a-z]{2,}/services/)[^\s'`]+")
_Names = str | list[str] | UnsetType


@dataclass
class Webhook:
    """`name` stands for it in logs, metrics and stored state."""

    name: str
    url: str = field(repr=False)
    format: str
    rules: list[Rule]


class _Entry(Struct, forbid_unknown_fields=True):
    """None has the type None: a choice that a template left empty must not choose everything."""

    namespace: _Names = UNSET
    selector: str | dict[str, str] | UnsetType = UNSET
    queue: _Names = UNSET
    events: _Names = UNSET
    waited: str | UnsetType = UNSET
    webhook: str | UnsetType = UNSET
    webhook_env: str | UnsetType = UNSET
    format: Literal["json", "slack"] | UnsetType = UNSET


class _File(Struct, forbid_unknown_fields=True):
    rules: list[Any] | None = None


def webhooks_of(
    url: str | None,
    format: str | None,
    rules: Path | None,
    waited: str,
    warn: Callable[[str], None] = QUIET.warn,
) -> list[Webhook]:
    """Without rules, all goes to `url`. Rules that share a URL share a webhook, which gets no fact twice."""
    url, seconds = _url(url, "--webhook") if url else "", _length(waited)
    entries = _read(rules) if rules else []
    if not (url or entries):
        raise BadInput("there is nowhere to post: set SCHEDLOG_WEBHOOK, or give --webhook or --rules")
    if rules and not entries:
        warn(f"{rules} has no rules, so all is posted to --webhook")
    by_url: dict[str, Webhook] = {}
    stated: dict[str, str] = {}
    for number, given in enumerate(entries or [{}], 1):
        try:
            entry = msgspec.convert(given, _Entry)
            name, own = _destination(entry, url)
            usual = format if own == url and format else _format_of(own, format)
            hook = by_url.setdefault(own, Webhook(DEFAULT if own == url else name, own, usual, []))
            if entry.format and stated.setdefault(own, entry.format) != entry.format:
                raise BadInput("an earlier rule gives its webhook another format")
            hook.format = stated.get(own, usual)
            hook.rules.append(rule := _rule(entry, seconds))
        except (BadInput, msgspec.ValidationError) as error:
            raise BadInput(f"rule {number} in {rules}: {_without_addresses(error)}") from None
        if entry.waited is not UNSET and WAITED not in rule.events:
            warn(f"rule {number} in {rules}: its waited has no effect, as its events lack {WAITED}")
    return list(by_url.values())


def page_address(text: str) -> str:
    page = URL(_url(text, "--page-url"))
    if page.user or page.password or page.query_string or page.fragment:
        raise BadInput("--page-url goes into every message: give it with no login, ? or #")
    return str(page).rstrip("/")


def _format_of(url: str, otherwise: str | None) -> str:
    return SLACK if URL(url).host in _SLACK_HOSTS else otherwise or JSON


def _url(text: str, where: str) -> str:
    text = text.strip().removeprefix("\ufeff")  # A Secret that was made from a file ends in a newline.
    try:
        url = URL(text)
        is_valid = url.scheme in ("http", "https") and url.host and url.port and text.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid or " " in text:
        raise BadInput(f"{where} is no URL: it needs https:// or http:// and a host, and no spaces")
    return text


def _length(text: str) -> float:
    seconds = parse_duration(text.strip())
    if not 0 < seconds <= _LONGEST_WAIT:
        raise BadInput(f"{text} is no length of a wait: it must be over 0, and at most 366d")
    return seconds


def _destination(entry: _Entry, default: str) -> tuple[str, str]:
    """Its name and its URL."""
    if entry.webhook is not UNSET:
        if entry.webhook_env is not UNSET:
            raise BadInput("it has both webhook and webhook_env: keep one")
        url = _url(entry.webhook, "its webhook")
        return f"url-{sha256(url.encode()).hexdigest()[:8]}", url
    if (name := entry.webhook_env) is not UNSET:
        if not _VARIABLE(name) or name == DEFAULT:
            raise BadInput("its webhook_env must be the name of a variable, such as NLP_WEBHOOK")
        if not os.environ.get(name):
            raise BadInput(f"the variable {name} is not set")
        return name, _url(os.environ[name], f"the variable {name}")
    if not default:
        raise BadInput("it has no webhook or webhook_env, and --webhook is not given")
    return DEFAULT, default


def _rule(entry: _Entry, waited: float) -> Rule:
    namespaces, events = _names(entry.namespace, "namespace"), _names(entry.events, "events")
    queues = _names(entry.queue, "queue")
    for what, names, is_name in (("namespace", namespaces, _NAMESPACE), ("queue", queues, _QUEUE)):
        for name in sorted(names):
            if not is_name(name):
                raise BadInput(f"{name[:80]!r} is no name of a {what}: list each, as there are no patterns")
    known = (*EVENTS, *KILLS)
    for name in sorted(events.difference(known)):
        raise BadInput(
            f"there is no event {name[:60]!r}.{suggest(name, known) or ' Use ' + ', '.join(known)}"
        )
    return Rule(
        waited=waited if entry.waited is UNSET else _length(entry.waited),
        namespaces=namespaces,
        queues=queues,
        selector=_terms(entry.selector),
        events=events or frozenset(EVENTS),
    )


def _names(given: _Names, what: str) -> frozenset[str]:
    if given is UNSET:
        return frozenset()
    names = frozenset(split_names(given))
    if not names or "" in names:
        raise BadInput(f"its {what} is empty: leave it out to mean all")
    return names


def _terms(given: str | dict[str, str] | UnsetType) -> list[Term]:
    if given is UNSET:
        return []
    terms = label_terms([given] if isinstance(given, str) else map("=".join, given.items()))
    if not terms:
        raise BadInput("its selector is empty: leave it out to mean all")
    return terms


def _read(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read the rules in {_without_addresses(path)}: {error.strerror}") from None
    if len(data) > _MOST_BYTES:
        raise BadInput(f"{path} is over 1 MiB, so it is no list of rules")
    try:
        return msgspec.convert(load_yaml(data) or {}, _File).rules or []
    except (ValueError, RecursionError) as error:
        cause = _without_addresses(error)
        # YAML's own words quote the line.
        if mark := getattr(error.args[0], "problem_mark", None):
            tab = ", as it has a tab" if "\\t" in str(error.args[0].problem) else ""
            cause = f"line {mark.line + 1} is not valid YAML{tab}"
        raise BadInput(f"the rules in {path} cannot be read: {cause}. Write them as in {_EXAMPLE}") from None


def _without_addresses(text: object) -> str:
    return _ADDRESS.sub("URL", " ".join(str(text).split()))[:300]
