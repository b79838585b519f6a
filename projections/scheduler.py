"""What schedlog needs to know of a scheduler. All that is particular to one lives in its own package."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ..events.objects.meta import KubeObject
from ..events.record import ObjectRecord
from .blockers.limits import Limits
from .endings.witness import Witness
from .ledger.facts import JobName
from .ledger.tracker import Tracker
from .proof import Proofs
from .rules.rule import Rule
from .translator import Translator
from .view import View
from .wording import ReasonSources, Wording

if TYPE_CHECKING:
    from .simulator import Simulator


class Kind(NamedTuple):
    """How the API server serves a kind. `slim` is the type of its records' objects, unless `events` has one.

    `short` has kubectl's short names for it. With `link`, the ledger knows its objects as `LINK/KEY`.
    """

    plural: str
    cluster_wide: bool = False
    slim: type[KubeObject] | None = None
    short: tuple[str, ...] = ()
    link: str = ""


class Scheduler:
    """A declaration. Whatever it leaves out, the scheduler does not have."""

    name: ClassVar[str]
    title: ClassVar[str]
    # Raise it whenever its tracker would tell the ledger, or its rules would keep, something else for the same log.
    version: ClassVar[int] = 1
    # Whether it admits jobs for another to place. Its queues then count reservations, and not pods.
    admits: ClassVar[bool] = False
    # What the bridge records, and the chart permits, by `group/Kind`; and the names of its ConfigMaps.
    kinds: ClassVar[Mapping[str, Kind]] = {}
    config_maps: ClassVar[Sequence[str]] = ()
    # The labels and annotations that name a pod's part in its job, the most telling first.
    role_labels: ClassVar[Sequence[str]] = ()
    views: ClassVar[Sequence[type[View]]] = ()
    tracker: ClassVar[type[Tracker[Any]]] = Tracker
    endings: ClassVar[type[Witness[Any]]] = Witness
    # What `check` looks for.
    rules: ClassVar[Sequence[type[Rule[Any]]]] = ()
    limits: ClassVar[type[Limits[Any, Any]]] = Limits
    translator: ClassVar[type[Translator] | None] = None
    # The ledger knows the applications in the records of its feed as `FEED_LINK/ID`.
    feed_link: ClassVar[str] = ""
    # Its messages about waits, the most decisive first, and the Events and conditions that carry them.
    wordings: ClassVar[Sequence[Wording]] = ()
    reason_sources: ClassVar[ReasonSources] = ReasonSources()
    # The fields that show a holder, a blocker or an outcome, in its own kinds and in others that it marks.
    proofs: ClassVar[Proofs] = {}

    @classmethod
    def simulator(cls) -> "type[Simulator] | None":
        """Its model for `whatif`. A method, so that only what reads the tables has to import it."""
        return None

    @classmethod
    def link_of(cls, kind: str, key: str) -> str:
        """The ledger's name for an object of one of its kinds that have a `link`."""
        return f"{cls.kinds[kind].link}/{key}"

    @classmethod
    def command_of(cls, record: ObjectRecord[Any]) -> tuple[JobName, str] | None:
        """The target and the action, if an object of one of its kinds is an order to another."""
        return None

    @classmethod
    def app_of(cls, record: ObjectRecord[Any]) -> str:
        """The application in its feed whose records are kept for as long as this object exists."""
        return ""
