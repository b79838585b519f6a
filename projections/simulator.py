"""What `whatif` needs of a scheduler: a model of its admission, fed with its own tables."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec import Struct

from ..events.record import ObjectRecord
from .submissions import Submission, Trial
from .tables.rows import Row
from .tables.writer import TableWriter


class Dice(Protocol):
    """A seeded generator, which the engine passes in."""

    def random(self) -> float: ...


class Change(Struct, frozen=True):
    """`manifests` are objects as for `kubectl apply`, and `edits` are written `QUEUE:SETTING=VALUE`."""

    manifests: Sequence[dict[str, Any]] = ()
    edits: Sequence[str] = ()


class Fate(NamedTuple):
    """What became of one job: its seconds without admission. It is `stuck` if nothing would ever have admitted it."""

    queue: str
    wait: float
    preemptions: int
    stuck: bool = False


class Simulator(ABC):
    """The jobs of one window. Its `writer` makes its tables, whose rows are spans with `began` and `ended`.

    `assumptions` and `delays`, in seconds, say what it had to guess and what it has taken from the log.
    """

    writer: ClassVar[type[TableWriter[Any]]]
    # The kinds that its tables lack, and on which the admission of a new job depends.
    surroundings: ClassVar[tuple[str, ...]]
    assumptions: list[str]
    delays: dict[str, float]

    @abstractmethod
    def __init__(self, rows: Mapping[str, Sequence[Row]], since: str, until: str, last: str) -> None:
        """`rows` are by table. They reach to the `last` time of the log, and so tell how long jobs went on to run."""

    @staticmethod
    @abstractmethod
    def check(change: Change) -> None:
        """Raises BadInput for a change that no log could make right."""

    @abstractmethod
    def recorded(self) -> list[Fate]: ...

    @abstractmethod
    def run(self, change: Change, dice: Dice) -> list[Fate]:
        """The same jobs as `recorded`, in the same order. Raises BadInput for a change that cannot be made."""

    @staticmethod
    @abstractmethod
    def submissions(
        manifests: Sequence[dict[str, Any]], namespace: str
    ) -> tuple[list[Submission], list[str]]:
        """The jobs among them, and the titles of the rest. Raises BadInput for a job that it cannot judge."""

    @abstractmethod
    def submit(
        self, jobs: Sequence[Submission], change: Change, around: Sequence[ObjectRecord[Any]], dice: Dice
    ) -> Trial:
        """A dry run of each job in turn, at the window's start. `around` are the objects of its `surroundings`."""

    @abstractmethod
    def describe(self, change: Change, is_dry_run: bool = False) -> list[str]:
        """What the change makes different from the record, in words. Raises as `run` does."""

    @abstractmethod
    def unmodelled(self, change: Change) -> list[str]:
        """What the log or the change uses, and the model leaves out."""

    @abstractmethod
    def gpu_quotas(self, change: Change) -> dict[str, float]:
        """The queues', at the window's end. A key followed by `=N` is the edit that sets one."""

    @abstractmethod
    def all_gpus(self, change: Change) -> float:
        """The sum of all GPU quota at the window's end, with what belongs to no single queue."""
