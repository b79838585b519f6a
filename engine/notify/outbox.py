"""What one webhook has been told, and what it is owed. Its size is bounded, however long the webhook is down."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

from ...projections.notify.notice import Due, Notice, id_of

# More notices than this at once are a storm.
MOST_SINGLE = 5
# A digest counts all its notices, and lists so many. Each event has some places of its own.
MOST_LISTED, _LISTED_OF_EACH = 1000, 20
# The marks of facts that it has told. Past this, a restart may repeat the oldest.
MOST_MARKS = 80_000
_MARK_BYTES = 6


def mark_of(notice_id: str) -> bytes:
    return bytes.fromhex(notice_id[: 2 * _MARK_BYTES])


class Message(Struct):
    """One notice, or a digest. `summary` is what `why` says of the first, and `notes` what is uncertain in that.

    `dropped` counts the notices that the webhook has refused since it last took one.
    """

    id: str
    notices: list[Notice]
    counts: dict[str, int]
    dropped: int = 0
    is_explained: bool = False
    summary: str = ""
    notes: list[str] = []

    @property
    def count(self) -> int:
        return sum(self.counts.values())


class Saved(Struct):
    """Nothing that happened up to the record `floor` is told. `sending` stays as it is until it is delivered."""

    floor: int
    marks: bytes = b""
    gathered: list[Notice] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    sending: Message | None = None
    dropped: int = 0


class Outbox:
    """`changes` counts the changes to what `saved` gives."""

    def __init__(self, saved: Saved) -> None:
        self.floor, self.sending, self._dropped = saved.floor, saved.sending, saved.dropped
        self._gathered, self.counts = saved.gathered, Counter(saved.counts)
        marks = saved.marks
        self.marks = dict.fromkeys(marks[at : at + _MARK_BYTES] for at in range(0, len(marks), _MARK_BYTES))
        self.changes = 0

    @property
    def pending(self) -> int:
        return self.counts.total() + (self.sending.count if self.sending else 0)

    def saved(self) -> Saved:
        marks = b"".join(self.marks)[-MOST_MARKS * _MARK_BYTES :]
        return Saved(self.floor, marks, self._gathered, dict(self.counts), self.sending, self._dropped)

    def is_news(self, due: Due) -> bool:
        if 0 < due.happened <= self.floor:
            return False
        return not any(mark_of(each) in self.marks for each in (due.notice.id, *due.same))

    def mark(self, ids: Iterable[str]) -> None:
        self.marks.update(dict.fromkeys(map(mark_of, ids)))
        self.changes += 1

    def forget(self, marks: Iterable[bytes]) -> None:
        for mark in marks:
            del self.marks[mark]
        self.changes += 1

    def add(self, notice: Notice) -> None:
        self.mark([notice.id])
        self.counts[notice.event] += 1
        if len(self._gathered) < MOST_LISTED or self.counts[notice.event] <= _LISTED_OF_EACH:
            self._gathered.append(notice)

    def seal(self) -> Message:
        """Makes the next message: of the oldest notice, or in a storm of all."""
        if self.counts.total() > MOST_SINGLE:
            notices, self._gathered, counts = self._gathered, [], self.counts.copy()
            message_id = id_of(counts.total(), *(notice.id for notice in notices))
        else:
            notices = [self._gathered.pop(0)]
            message_id, counts = notices[0].id, Counter([notices[0].event])
        self.counts -= counts
        self.sending = Message(message_id, notices, dict(counts), self._dropped)
        self.changes += 1
        return self.sending

    def settle(self, delivered: bool) -> None:
        assert self.sending
        self._dropped = 0 if delivered else self._dropped + self.sending.count
        self.sending = None
        self.changes += 1
