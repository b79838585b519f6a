"""What is a tenant's own, and what stands in for the names that are not."""

import hmac
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from ...events import kinds
from ...events.objects.meta import UID
from ...events.record import APP_RECORDS, OBJECT_EVENTS
from ...projections.audit.check.writer import LOG
from ...projections.blockers.verdict import BLOCKERS
from ...projections.builtin import BUILTIN, SHARED_VIEWS
from ...projections.endings.ending import OUTCOMES
from ...projections.rules.findings import RULES
from ...projections.schedulers import SCHEDULERS
from ...projections.view import OTHER_TEAM
from .directory import SHARED, Directory

ANOTHERS_JOB, HIDDEN = "another team's job", "(hidden)"
# A job of this name must not make schedlog's own words vanish from the answers of others.
_VOCABULARY = frozenset(
    {
        *BLOCKERS,
        *OUTCOMES,
        *RULES,
        *BUILTIN,
        "all-jobs",
        "cpu",
        "memory",
        "ephemeral-storage",
        "true",
        "false",
    }
    | {"waiting", "pending", "ready", "running", "ended", "failed"}
    | {name for each in SCHEDULERS for name in each.config_maps}
)
_IS_AMOUNT = re.compile(r"[0-9.]+[a-z]?").fullmatch
_LONGEST_NAME = 253
_SHARED_KINDS = {name for each in SCHEDULERS for name, kind in each.kinds.items() if kind.cluster_wide}
_NAMESPACE_VIEWS = {name for name, view in BUILTIN.items() if view.namespace_of({"key": name}) == name}

_NAME = r"\w(?:[\w.-]*\w)?"
_NOUNS = "pod|job|workload|podgroup|group|task|application|app|namespace|by|in|image"
# Names with slashes between them, or one alone, and the word that tells that a name follows.
_MENTION = re.compile(
    rf"(?:\b(?P<noun>{_NOUNS})s?:? ['\"<\[]?(?!(?:{_NOUNS})s?:? ))?(?P<path>{_NAME}(?:/{_NAME})*)",
    re.IGNORECASE,
)
_IS_LABEL = re.compile(r"[a-z0-9][a-z0-9-]*").fullmatch
# Only the messages about an eviction have the UID of an object of another namespace.
_ABOUT_AN_EVICTION = re.compile("preempt|reclaim|evict", re.IGNORECASE).search
# Not so "preemption: 0/3 nodes are available", with which kube-scheduler ends each refusal.
_TELLS_OF_AN_EVICTION = re.compile("preempt(?!ion)|reclaim|evict", re.IGNORECASE).search


class About(Enum):
    """What a text belongs to, and so which of its words may be another team's names."""

    # A name without a namespace is one of the tenant's namespace, unless it is an application's or an evictor's.
    OWN = auto()
    # A plain word such as `main` is taken for no name.
    UNKNOWN = auto()
    # It was written by others, so any word may be a name.
    SHARED = auto()


@dataclass(frozen=True)
class Tenant:
    """Someone who may see `namespaces`. Stand-ins cannot be traced to their names without `secret`."""

    directory: Directory
    namespaces: frozenset[str]
    secret: bytes = b""

    def sees(self, view: str, key: str) -> bool:
        """Whether an item is its own or everybody's. What cannot be placed is neither."""
        if view in SHARED_VIEWS or view == LOG:
            return True
        if view in _NAMESPACE_VIEWS:
            return key in self.namespaces
        return key.split("/")[-2] in self.namespaces if "/" in key else self._owns_app(key)

    def about(self, view: str, key: str) -> About:
        if view in SHARED_VIEWS and "/" not in key:
            return About.SHARED
        is_own = view not in (*SHARED_VIEWS, LOG) and self.sees(view, key)
        return About.OWN if is_own else About.UNKNOWN

    def sees_record(self, record: dict[str, Any]) -> bool:
        if record["type"] in APP_RECORDS:
            return self._owns_app(record.get("app", ""))
        if record["type"] not in OBJECT_EVENTS:
            return record.get("namespace", SHARED) in (SHARED, *self.namespaces)
        kind, meta = record.get("kind"), record["object"].get("metadata", {})
        namespace = meta.get("name" if kind == kinds.NAMESPACE else "namespace")
        return namespace in self.namespaces if namespace else kind in _SHARED_KINDS

    def stand_in(self, name: str) -> str:
        """Each name has its own, so that lists keep their lengths and changes can be applied to them."""
        return f"{OTHER_TEAM}/{hmac.digest(self.secret, name.encode(errors='replace'), 'sha256')[:6].hex()}"

    def value(self, text: str, about: About) -> str:
        """A field's text."""
        if " " in text or not (whole := _MENTION.fullmatch(text)):
            return self.sentence(text, about)
        if "/" not in text:
            if (about is About.OWN or _IS_AMOUNT(text)) and text not in self.directory.apps:
                return text
            return self.stand_in(text) if self._is_foreign(text, about is About.SHARED) else text
        return self.stand_in(text) if self._is_foreign_path(whole["path"], "") else text

    def sentence(self, text: str, about: About = About.UNKNOWN) -> str:
        is_about_an_eviction = _ABOUT_AN_EVICTION(text)
        is_own, names_an_evictor = about is About.OWN, _TELLS_OF_AN_EVICTION(text)

        def may_be_foreign(name: str, noun: str, start: int) -> bool:
            """In a text about its own. An application named `last` takes no word out of "for the last 5m"."""
            if name in self.directory.apps:
                return bool(noun or not name.isalpha() or text.endswith(" for ", 0, start))
            return bool(names_an_evictor) or (
                noun in ("in", "namespace") and name in self.directory.namespaces
            )

        def mask(match: re.Match[str]) -> str:
            path, noun = match["path"], (match["noun"] or "").lower()
            if noun == "image":
                return match[0]
            lead = match[0].removesuffix(path)
            if "/" in path:
                is_a_file = is_own and text.endswith("/", 0, match.start("path"))
                if is_a_file or not self._is_foreign_path(path, noun):
                    return match[0]
                return lead + (ANOTHERS_JOB if noun in ("", "by") else HIDDEN)
            if UID.fullmatch(path):
                return lead + HIDDEN if is_about_an_eviction else match[0]
            if is_own and not may_be_foreign(path, noun, match.start("path")):
                return match[0]
            return lead + HIDDEN if self._is_foreign_after(noun, path) else match[0]

        return _MENTION.sub(mask, text)

    def is_foreign_name(self, name: str) -> bool:
        return self._is_foreign_path(name, "job") if "/" in name else self._is_foreign_after("job", name)

    def knows_as_shared(self, name: str) -> bool:
        return name in self.namespaces or SHARED in self.directory.owners.get(name, ())

    def _owns_app(self, app: str) -> bool:
        """All of its namespaces count, since anyone can put another's application ID on a pod."""
        owners = self.directory.apps.get(app)
        return bool(owners and owners <= self.namespaces)

    def _is_foreign(self, name: str, even_plain: bool) -> bool:
        app, owners = self.directory.apps.get(name), self.directory.owners.get(name)
        if app is None and (owners is None or (not even_plain and (name.isalpha() or _IS_AMOUNT(name)))):
            return False
        everyone = {*(app or ()), *(owners or ())}
        return name not in _VOCABULARY and SHARED not in everyone and everyone.isdisjoint(self.namespaces)

    def _is_foreign_after(self, noun: str, name: str) -> bool:
        if noun in ("in", "by"):  # Only a namespace or an application follows these.
            return self._is_foreign(name, noun == "in" and name in self.directory.namespaces)
        # A pod is named after its job.
        name = name if name in self.directory.apps else name[:_LONGEST_NAME]
        while noun and "-" in name and name not in self.directory.owners and name not in self.directory.apps:
            name = name.rpartition("-")[0]
        return self._is_foreign(name, bool(noun))

    def _is_foreign_path(self, path: str, noun: str) -> bool:
        """As in `ns/name` and `kind/ns/name`, but not in `nvidia.com/gpu`, `batch/Job` or `cohort/queue`."""
        *ahead, last = path.split("/")
        owners = self.directory.owners
        if "." in ahead[0] or not self.namespaces.isdisjoint(ahead):
            return False
        if all(SHARED in owners.get(each, ()) for each in (*ahead, last)):
            return ahead[-1] in owners[last]
        if last[0].isupper():
            return ahead[-1] in owners.get(last, ()) or last in self.directory.apps
        # A namespace that is not recorded is known only by the word ahead of it.
        is_named = noun not in ("", "in") and bool(_IS_LABEL(ahead[-1])) and not ahead[-1].isdigit()
        return is_named or not self.directory.namespaces.isdisjoint(ahead)
