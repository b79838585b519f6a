"""Jobs that have not been submitted, and what would become of them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from ..events.objects.meta import Int32
from ..events.quantity import Quantity
from .ledger.shapes import Rules

MOST_JOBS = 100
_Name = Annotated[str, Meta(min_length=1, max_length=320)]


class PodSet(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """So many pods, each with these `requests`."""

    count: Annotated[int, Meta(ge=1, lt=2**31)] = 1
    requests: dict[str, Quantity] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)


class Submission(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that admission depends on, and so all of a manifest that a server is sent.

    Its priority is `priority`, or else that of the first class that it names. `uses` is what no model has.
    """

    name: _Name
    namespace: str = ""
    kind: str = ""
    queue: _Name
    priority: Int32 | None = None
    workload_priority_class: str = ""
    priority_class: str = ""
    pod_sets: Annotated[list[PodSet], Meta(min_length=1, max_length=100)]
    active: bool = True
    uses: list[str] = []

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Party(Struct, kw_only=True):
    """A victim or a holder, with the quota that it has. A job that is in front has none."""

    key: str
    queue: str
    priority: int
    gpus: float
    resources: dict[str, float]


class Prospect(Struct, kw_only=True):
    """`flavors` are by resource. It `borrows` if its queue would then be over its own quota.

    `reason` and `advice` are clauses about the `blocker`, as in `why`.
    """

    job: str
    kind: str
    queue: str | None
    priority: int
    gpus: float
    outcome: Literal["admitted", "preempts", "blocked"]
    flavors: dict[str, list[str]] = {}
    borrows: bool = False
    victims: list[Party] = []
    blocker: str | None = None
    reason: str = ""
    advice: str = ""
    holders: list[Party] = []


class Trial(Struct):
    """A prospect for each job, what was assumed, and what these jobs or their queues use that is not modelled."""

    prospects: list[Prospect]
    assumptions: list[str]
    unmodelled: list[str]
