"""A scheduler's part in the blockers."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from msgspec import Struct, field

from ...events.objects.core import Pod
from ...events.record import ObjectRecord
from ..ledger.facts import Membership, Unit
from ..ledger.job import Job
from ..ledger.shapes import Pairs, Role
from ..ledger.tracker import NoState
from .accounts import Charges, Place
from .need import Need
from .verdict import INCOMPLETE, NEVER_FITS, QUOTA, Scope, Verdict
from .wants import Keyed, Wants
from .words import bare, counted, quantity

if TYPE_CHECKING:
    from ..ledger.ledger import Ledger
    from .judge import Judge

State = TypeVar("State", bound=Struct)
T = TypeVar("T", bound="Terms")


class Terms(Struct, frozen=True):
    """What of a job its scheduler's `verdicts` depend on. Leave out what tells like jobs apart."""


class Review(Struct, Generic[T], kw_only=True):
    """What a scheduler's own objects say of one job."""

    terms: T | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    # The blockers on which the objects are all there, so that no message decides them.
    covers: Collection[str] = ()
    # It has not admitted the job, so none of its missing pods is due. Then `holds` is why, in our words.
    holds: str = ""
    # It holds jobs by their own suspend field.
    suspends: bool = False
    # It has not let the job's pods be made, though they are due.
    delays: bool = False
    # What the job wants, where its owner does not say: its roles, or else their sum.
    roles: tuple[Role, ...] = ()
    lump: Pairs = ()
    # The pods to wait for, where they are not all that have no node.
    waiting: list[Keyed] | None = None
    # By a pod's request, or else by None: the `options` and the `within` of its Want.
    placing: Mapping[Pairs | None, tuple[tuple[str, ...], str]] = {}
    # The step that it has yet to take, where that is not the placing of pods.
    stage: str = ""
    # Its word on a job that it holds, with the record.
    said: tuple[str, int] = ("", 0)
    # What it uses that is not worked out.
    unmodelled: tuple[str, ...] = ()


class Limits(Generic[State, T]):
    """Keeps a scheduler's queues, and judges jobs against them. Each default does nothing."""

    state_type: ClassVar[type[Any]] = NoState
    # The kinds whose records `apply` is given, once the ledger has them.
    kinds: ClassVar[tuple[str, ...]] = ()
    # The scheduling gates that are the scheduler's own, by the start of their names.
    gates: ClassVar[tuple[str, ...]] = ()

    def __init__(self, ledger: "Ledger", scheduler: str) -> None:
        self.ledger, self.scheduler = ledger, scheduler
        self.state: State = self.state_type()

    def apply(self, record: Any) -> None:
        pass

    def pod(self, membership: Membership, record: ObjectRecord[Pod]) -> None:
        """A record of one of its pods, once the ledger has applied it."""

    def charge(self, wants: Wants, charges: Charges) -> Place | None:
        """Adds what the job holds in this scheduler's accounts. Returns its place, if it waits in line."""
        return None

    def review(self, wants: Wants, judge: "Judge") -> Review[T] | None:
        """None for a job that is not this scheduler's."""
        return None

    def verdicts(self, need: Need, terms: T, judge: "Judge") -> Iterable[Verdict]:
        """They are kept until an account that they read changes, a node or a setting does, or it calls `revise`.

        Tell `judge.memos` of anything else that they read: a job, or NOW.
        """
        return ()

    def if_room(self, need: Need, terms: T, judge: "Judge") -> Iterable[Verdict]:
        """As `verdicts`, but asked only when nothing else stands in the way. Each is marked `if_room`."""
        return ()

    def revise(self) -> None:
        """Its state has changed in a way that its verdicts may show."""
        self.ledger.limits_seq = self.ledger.seq

    def domains(self, level: str) -> Iterable[Collection[str]] | None:
        """The sets of nodes at one of its levels, unless that is a node label."""
        return None

    def rests_on(self, job: Job) -> Collection[str]:
        """Those of its `kinds` that a verdict on the job needs."""
        return self.kinds

    def stated(self, queue: str) -> Mapping[str, int]:
        """A queue's own limits, summed over any flavors."""
        return {}

    def flavor_of(self, unit: Unit, resource: str) -> str:
        """The flavor in which a unit holds a resource."""
        return ""

    def priority_of(self, job: Job) -> int | None:
        """That by which it admits the job, where that is not the priority of its pods."""
        return None

    def reserved_by(self, job: Job) -> int:
        """The record that shows what it keeps for a job that has no pod on a node and no reservation, or 0."""
        return 0

    def is_evicted(self, job: Job) -> bool:
        """Whether it has evicted a job that still has its quota."""
        return False

    def places(self, job: Job) -> bool:
        return bool(job.placed_by and job.placed_by.scheduler == self.scheduler)


class Limit(Struct, kw_only=True):
    """One limit on one resource. `whose` names it in a sentence, and `set_by` is the object that states it.

    Where the record `seq` has only a part of it, `also` has the rest.
    """

    whose: str
    resource: str
    amount: int
    seq: int
    set_by: tuple[str, ...] = ()
    remark: str = ""
    also: int = 0

    def never_fits(self, asked: int) -> Verdict:
        allowed = f"at most {bare(self.resource, self.amount)}" if self.amount else "none"
        return self._verdict(
            NEVER_FITS,
            f"it needs {quantity(self.resource, asked)} at once, and {self.whose} allows {allowed}",
            advice="make it smaller, or have the limit raised",
        )

    def taken(self, asked: int, left: int, scope: Scope, if_room: bool = False) -> Verdict:
        name = self.resource
        has = f"{bare(name, left) if left > 0 else 'none'} of {bare(name, self.amount)} left"
        text = f"it needs {quantity(name, asked)}, and {self.whose} has {has}"
        return self._verdict(QUOTA, text, scope=scope, if_room=if_room)

    def _verdict(self, blocker: str, text: str, **more: Any) -> Verdict:
        return Verdict(
            blocker=blocker,
            text=text + self.remark,
            records=tuple(dict.fromkeys(filter(None, (self.seq, self.also)))),
            limit=((self.resource, self.amount),),
            set_by=self.set_by,
            **more,
        )


def gang_verdict(wants: Wants, gang: int, done: int, seq: int) -> list[Verdict]:
    """`done` counts the finished pods that the scheduler still takes for members."""
    have = wants.alive + done
    if have + wants.coming >= gang:
        return []
    # An owner that is not recorded may well be trying.
    if (
        wants.demand is None
        and not wants.job.recorded
        and wants.job.name.uid
        and (wants.leaving or wants.job.refusal)
    ):
        return []
    lacking = gang - have - wants.coming
    lost = len(wants.failed) + len(wants.leaving) or wants.job.started
    if wants.demand and not wants.failed:
        advice = "lower the gang's minimum, or let its owner make more pods at once"
    else:
        advice = f"{'recreate' if lost else 'create'} {'its' if lacking == gang else 'the other'} "
        advice += counted(lacking, "pod").removeprefix("1 ")
    text = f"its gang needs {counted(gang, 'pod')} and has {have + wants.coming or 'none'}, and nothing is making more"
    return [Verdict(blocker=INCOMPLETE, text=text, advice=advice, records=(seq,))]
