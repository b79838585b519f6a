"""The list of schedulers: the built-in ones, and those that installed packages add by entry point."""

from importlib.metadata import entry_points

from ..events.decode import declare
from ..events.record import AnyRecord, ObjectRecord
from .kai.scheduler import Kai
from .kubernetes.scheduler import Kubernetes
from .kueue.scheduler import Kueue
from .ledger.ledger import Ledger
from .proof import ANY_KIND, Proof
from .scheduler import Scheduler
from .volcano.scheduler import Volcano
from .yunikorn.scheduler import YuniKorn

# A pod that is in units of two schedulers has its row in `usage --by job` under the earlier one's.
SCHEDULERS: tuple[type[Scheduler], ...] = (
    Volcano,
    Kueue,
    YuniKorn,
    Kai,
    *(point.load() for point in sorted(entry_points(group="schedlog.schedulers"), key=lambda p: p.name)),
    Kubernetes,
)
TITLES = {each.name: each.title for each in SCHEDULERS}
# The kinds whose objects are units or links in the ledger, each with its scheduler.
LINKED = {name: each for each in SCHEDULERS for name, kind in each.kinds.items() if kind.link}
declare({name: kind.slim for each in SCHEDULERS for name, kind in each.kinds.items() if kind.slim})


def new_ledger() -> Ledger:
    return Ledger(SCHEDULERS)


def proofs_of(record: AnyRecord) -> list[Proof]:
    """Those of its kind's own scheduler first, then the marks of others, and then what any object has."""
    names = (record.kind, ANY_KIND) if isinstance(record, ObjectRecord) else (record.type,)
    ordered = sorted(SCHEDULERS, key=lambda each: record.kind not in each.kinds)
    return [proof for name in names for each in ordered for proof in each.proofs.get(name, ())]
