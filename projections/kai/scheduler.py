"""KAI, as a Scheduler."""

from collections.abc import Mapping
from typing import ClassVar

from ...events import kinds
from ..scheduler import Kind, Scheduler
from .endings import KaiEndings
from .limits import KaiLimits
from .objects import PodGroup, Queue
from .proofs import PROOFS
from .queues import Queues
from .rules import RULES
from .tracker import KaiTracker
from .wordings import SOURCES, WORDINGS


class Kai(Scheduler):
    name, title = "kai", "KAI"
    kinds: ClassVar[Mapping[str, Kind]] = {
        kinds.KAI_QUEUE: Kind("queues", cluster_wide=True, slim=Queue),
        kinds.KAI_PODGROUP: Kind("podgroups", slim=PodGroup, short=("pg",), link="kai-podgroups"),
        kinds.KAI_TOPOLOGY: Kind("topologies", cluster_wide=True),
    }
    role_labels = ("kai.scheduler/subgroup-name",)
    config_maps = ("kai-scheduler-default",)
    views = (Queues,)
    rules = RULES
    tracker = KaiTracker
    limits = KaiLimits
    endings = KaiEndings
    wordings, reason_sources = WORDINGS, SOURCES
    proofs = PROOFS
