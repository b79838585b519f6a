"""A message in words, with its links, and as plain JSON."""

from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from ...events.times import format_duration
from ...projections.blockers.verdict import NEVER_FITS
from ...projections.endings import ending
from ...projections.notify.notice import EVENTS, FINDING, KILLED, WAITED, Notice
from .outbox import Message

_KILLS = {
    ending.OOM: "ran out of memory",
    ending.NODE_FAILURE: "lost a node",
    ending.NODE_PRESSURE: "was evicted by the kubelet",
    ending.DRAINED: "was drained",
    ending.TIMEOUT: "timed out",
    ending.REJECTED: "was rejected",
}
_COUNTED = {
    NEVER_FITS: ("job can never fit", "jobs can never fit"),
    WAITED: ("long wait", "long waits"),
    ending.PREEMPTED: ("job preempted", "jobs preempted"),
    KILLED: ("job killed", "jobs killed"),
    FINDING: ("new finding", "new findings"),
}


class Site(NamedTuple):
    """A cluster, and the address of the page that shows it."""

    cluster: str
    page: str

    def link(self, *notices: Notice) -> str:
        fields = {"cluster": self.cluster}
        if all(notice.event == FINDING for notice in notices):
            fields["tab"] = "findings"
        elif len(notices) == 1:
            # The name may be another job's by the time that someone follows the link.
            fields |= {"select": f"job/{notices[0].key}", "life": notices[0].time}
        return f"{self.page}/#{urlencode(fields, safe='/:', quote_via=quote)}"


def headline(notice: Notice) -> str:
    key = notice.key
    if notice.event == FINDING:
        return f"New finding on {notice.view} {key} ({notice.rule})"
    if notice.event == NEVER_FITS:
        return f"{key} can never fit"
    if notice.event == WAITED:
        return f"{key} has waited for {format_duration(notice.seconds)} ({notice.blocker})"
    if notice.event == KILLED:
        return f"{key} {_KILLS[notice.outcome]}{f' (node {notice.node})' * bool(notice.node)}"
    by = f"{', most likely' * notice.inferred} for {notice.by}" if notice.by else ""
    return f"{key} was preempted{by}"


def title(message: Message) -> str:
    if message.count == 1:
        return headline(message.notices[0])
    counts = ((event, message.counts[event]) for event in EVENTS if event in message.counts)
    return ", ".join(f"{count:,} {_COUNTED[event][count > 1]}" for event, count in counts)


def summary(message: Message) -> str:
    first = message.notices[0]
    if first.message:
        return f"{first.message.rstrip('.')}. {first.hint}".strip()
    return message.summary or f"{headline(first)}."


def remarks(message: Message) -> list[str]:
    dropped = f"this webhook refused {message.dropped:,} earlier notice(s), which are in the notifier's log"
    return [*message.notes, *[dropped] * bool(message.dropped)]


def as_json(message: Message, site: Site) -> dict[str, Any]:
    body: dict[str, Any] = {
        "id": message.id,
        "cluster": site.cluster,
        "event": "digest",
        "title": title(message),
        "summary": summary(message),
        "link": site.link(*message.notices),
        "notes": remarks(message),
    }
    if message.count == 1:
        return body | _fields(message.notices[0], site)
    notices = [_fields(notice, site) for notice in message.notices]
    return body | {"count": message.count, "counts": message.counts, "notices": notices}


def _fields(notice: Notice, site: Site) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "id": notice.id,
        "event": notice.event,
        "title": headline(notice),
        "link": site.link(notice),
        "time": notice.time,
        "seq": notice.seq,
    }
    if notice.event == FINDING:
        names = ("rule", "view", "key", "message", "hint")
        return fields | {"finding": {name: getattr(notice, name) for name in names}}
    fields["job"] = {
        "key": notice.key,
        "kind": notice.kind.rpartition("/")[2],
        "uid": notice.uid or None,
        "queue": notice.queue or None,
    }
    if notice.outcome:
        return fields | {"outcome": notice.outcome, "by": notice.by or None, "node": notice.node or None}
    return fields | {"blocker": notice.blocker, "seconds": round(notice.seconds)}
