"""One fact that someone may want to be told."""

from collections.abc import Callable, Mapping
from hashlib import blake2b
from typing import NamedTuple

from msgspec import Struct

from ..blockers.verdict import NEVER_FITS
from ..endings import ending
from ..endings.ending import PREEMPTED
from ..ledger.job import Job
from ..ledger.ledger import Ledger

WAITED, KILLED, FINDING = "waited", "killed", "finding"
EVENTS = (NEVER_FITS, WAITED, PREEMPTED, KILLED, FINDING)
# The outcomes that are `killed`. The others are a job's own doing, or a person's.
KILLS = (
    *(ending.OOM, ending.NODE_FAILURE, ending.NODE_PRESSURE),
    *(ending.DRAINED, ending.TIMEOUT, ending.REJECTED),
)
# For how long a state must hold before it is told. Later records can amend an ending, and a listing takes its time.
SETTLING_SECONDS = 30


class Notice(Struct, kw_only=True, omit_defaults=True):
    """`id` follows from the fact. `key` is a job's, or for a finding that of an item of `view`.

    `seq` is the record at which it was due, and `time` when the wait, the ending or the finding began.
    `audience` is set for a team's own webhook: the namespaces whose jobs its message may name.
    """

    id: str
    event: str
    key: str
    seq: int
    time: str
    kind: str = ""
    uid: str = ""
    queue: str = ""
    blocker: str = ""
    seconds: float = 0  # For how long it has waited.
    outcome: str = ""
    by: str = ""
    inferred: bool = False
    node: str = ""
    rule: str = ""
    view: str = ""
    message: str = ""
    hint: str = ""
    audience: frozenset[str] | None = None


class Subject(NamedTuple):
    """What rules choose by. `labels` is None for what is no job's."""

    namespace: str = ""
    queues: frozenset[str] = frozenset()
    labels: Mapping[str, str] | None = None


class Due(NamedTuple):
    """`happened` is the record that first showed an ending; 0 for what holds now. `same` are other IDs of it."""

    notice: Notice
    subject: Subject
    happened: int = 0
    same: tuple[str, ...] = ()


Tell = Callable[[Due], None]


def id_of(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def subject_of(job: Job, ledger: Ledger) -> Subject:
    routes = [route for route in (job.admitted_by, job.placed_by) if route]
    queues = {queue for route in routes for queue in (route.queue, ledger.queue_of(route.unit)) if queue}
    return Subject(job.namespace, frozenset(queues), job.labels)
