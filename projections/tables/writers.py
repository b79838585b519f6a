"""The writers of all tables, each after those that it needs."""

from typing import Any

from ..audit.check.writer import FindingsWriter
from ..audit.timeline import TimelineWriter
from ..schedulers import SCHEDULERS
from .allocations import AllocationWriter
from .borrowings import BorrowingWriter
from .capacity import CapacityWriter
from .days import DayWriter
from .edits import EditWriter
from .gaps import GapWriter
from .item_changes import ItemChangeWriter
from .jobs import JobWriter
from .mentions import MentionWriter
from .names import NameWriter
from .queued import QueuedWriter
from .reasons import ReasonWriter
from .waits import WaitWriter
from .writer import TableWriter

WRITERS: tuple[type[TableWriter[Any]], ...] = (
    JobWriter,
    AllocationWriter,
    QueuedWriter,
    WaitWriter,
    CapacityWriter,
    BorrowingWriter,
    ReasonWriter,
    EditWriter,
    GapWriter,
    DayWriter,
    MentionWriter,
    NameWriter,
    FindingsWriter,
    TimelineWriter,
    ItemChangeWriter,
    *(simulator.writer for each in SCHEDULERS if (simulator := each.simulator())),
)
ROWS = {row.table: row for writer in WRITERS for row in writer.rows}
