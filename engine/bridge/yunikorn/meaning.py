"""What the scheduler's numbered events mean: a state, a queue, a note, or nothing that is recorded."""

import re
from collections import OrderedDict

from msgspec import Struct

from .rest import FeedEvent

WAITING, FREED, PREEMPTED = "waiting", "freed", "preempted"
# A note that says the same again is left out for this long, by the scheduler's clock.
REPEAT_NANOS = 300 * 10**9
_REMEMBERED_NOTES = 20_000

_REQUEST, _APP, _QUEUE = 1, 2, 4
_NONE, _SET, _ADD, _REMOVE = range(4)
_QUEUE_APP, _ALLOC_PREEMPT = 405, 501
_STATES = {
    (_SET, 202): "Rejected",
    (_ADD, 203): "New",
    (_SET, 204): "Accepted",
    (_SET, 205): "Starting",
    (_SET, 206): "Running",
    (_SET, 207): "Completing",
    (_SET, 208): "Completed",
    (_SET, 209): "Failing",
    (_SET, 210): "Failed",
    (_SET, 211): "Resuming",
    (_SET, 212): "Expired",
}
_LIMITS = {
    213: (WAITING, "the queue is at its limit of running applications"),
    214: (FREED, "the queue is below its limit of running applications"),
    215: (WAITING, "the user or group is at its limit of running applications"),
    216: (FREED, "the user or group is below its limit of running applications"),
}
# A request's events have no number for their cause, only these words.
_WORDINGS = (
    (WAITING, re.compile(r"Unschedulable request |Request '[^']*' (does not fit|exceeds) ")),
    (FREED, re.compile(r"Request '[^']*' (has become schedulable|fits) ")),
    (PREEMPTED, re.compile(r"Preempted by (\S+ from application (?P<by>\S+) in )?")),
)


class Note(Struct, frozen=True, gc=False):
    """The fields of an APP_NOTE."""

    app: str
    reason: str
    message: str
    request: str = ""
    by: str = ""


def state_of(event: FeedEvent) -> str | None:
    """The state that the application `event.subject` entered."""
    return _STATES.get((event.change, event.detail)) if event.type == _APP else None


def is_placement(event: FeedEvent) -> bool:
    """Whether the queue `event.subject` took the application `event.reference`."""
    return (event.type, event.change, event.detail) == (_QUEUE, _ADD, _QUEUE_APP)


def note_of(event: FeedEvent) -> Note | None:
    if (event.type, event.change) == (_APP, _NONE) and event.detail in _LIMITS:
        reason, message = _LIMITS[event.detail]
        return Note(event.subject, reason, event.message or message)
    if (event.type, event.change, event.detail) == (_APP, _REMOVE, _ALLOC_PREEMPT):
        return Note(
            event.subject, PREEMPTED, event.message or "its allocation was preempted", event.reference
        )
    if (event.type, event.change) == (_REQUEST, _NONE):
        for reason, wording in _WORDINGS:
            if match := wording.match(event.message):
                by = match.groupdict().get("by") or ""
                return Note(event.reference, reason, event.message, event.subject, by)
    return None


class Repeats:
    """The last note of each recent request, and of each application as a whole."""

    def __init__(self) -> None:
        self._last: OrderedDict[tuple[str, str], tuple[Note, int]] = OrderedDict()

    def admit(self, note: Note, nanos: int) -> bool:
        key = (note.app, note.request)
        if key in self._last:
            last, then = self._last[key]
            # One preemption is two events: the choice of the victim, and later its release.
            if last.reason == note.reason == PREEMPTED and not note.by:
                return False
            if last == note and nanos - then < REPEAT_NANOS:
                return False
            self._last.move_to_end(key)
        self._last[key] = (note, nanos)
        if len(self._last) > _REMEMBERED_NOTES:
            self._last.popitem(last=False)
        return True

    def forget(self, app: str) -> None:
        """The ID begins another life, whose waits are its own."""
        self._last.pop((app, ""), None)
