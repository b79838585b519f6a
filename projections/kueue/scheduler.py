"""Kueue, as a Scheduler."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from ...events import kinds
from ..scheduler import Kind, Scheduler
from . import VIEWS
from .cohorts import Cohorts
from .endings import KueueEndings
from .limits import KueueLimits
from .proofs import PROOFS
from .rules import RULES
from .states import WORKLOADS
from .tracker import KueueTracker
from .wordings import SOURCES, WORDINGS

if TYPE_CHECKING:
    from ..simulator import Simulator


class Kueue(Scheduler):
    name, title = "kueue", "Kueue"
    admits = True
    kinds: ClassVar[Mapping[str, Kind]] = {
        kinds.WORKLOAD: Kind("workloads", short=("wl", "kwl", "kueueworkload"), link=WORKLOADS),
        kinds.LOCAL_QUEUE: Kind("localqueues"),
        kinds.CLUSTER_QUEUE: Kind("clusterqueues", cluster_wide=True),
        kinds.FLAVOR: Kind("resourceflavors", cluster_wide=True),
        kinds.COHORT: Kind("cohorts", cluster_wide=True),
        kinds.WORKLOAD_PRIORITY_CLASS: Kind("workloadpriorityclasses", cluster_wide=True),
        kinds.ADMISSION_CHECK: Kind("admissionchecks", cluster_wide=True),
        kinds.KUEUE_TOPOLOGY: Kind("topologies", cluster_wide=True),
    }
    role_labels = ("kueue.x-k8s.io/podset", "kueue.x-k8s.io/role-hash")
    config_maps = ("kueue-manager-config",)
    views = (*VIEWS, Cohorts)
    rules = RULES
    tracker = KueueTracker
    limits = KueueLimits
    endings = KueueEndings
    wordings, reason_sources = WORDINGS, SOURCES
    proofs = PROOFS

    @classmethod
    def simulator(cls) -> "type[Simulator]":
        from .model.simulator import KueueSimulator

        return KueueSimulator
