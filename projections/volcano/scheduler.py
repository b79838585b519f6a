"""Volcano, as a Scheduler."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ...events import kinds
from ...events.objects.meta import key_beside
from ...events.record import ObjectRecord
from ..ledger.facts import JobName
from ..scheduler import Kind, Scheduler
from . import VIEWS
from .conventions import JOBS, PODGROUPS
from .endings import VolcanoEndings
from .limits import VolcanoLimits
from .proofs import PROOFS
from .rules import RULES
from .tracker import VolcanoTracker
from .wordings import SOURCES, WORDINGS


class Volcano(Scheduler):
    name, title = "volcano", "Volcano"
    kinds: ClassVar[Mapping[str, Kind]] = {
        kinds.JOB: Kind("jobs", short=("vcjob", "vj"), link=JOBS),
        kinds.PODGROUP: Kind("podgroups", short=("pg",), link=PODGROUPS),
        kinds.QUEUE: Kind("queues", cluster_wide=True),
        kinds.COMMAND: Kind("commands"),
        kinds.VOLCANO_CRON_JOB: Kind("cronjobs"),
        kinds.HYPER_NODE: Kind("hypernodes", cluster_wide=True),
    }
    role_labels = ("volcano.sh/task-spec",)
    config_maps = ("volcano-scheduler-configmap",)
    views = VIEWS
    rules = RULES
    tracker = VolcanoTracker
    limits = VolcanoLimits
    endings = VolcanoEndings
    wordings, reason_sources = WORDINGS, SOURCES
    proofs = PROOFS

    @classmethod
    def command_of(cls, record: ObjectRecord[Any]) -> tuple[JobName, str] | None:
        if record.kind != kinds.COMMAND:
            return None
        command, target = record.object, record.object.target
        kind = kinds.kind_of(target.api_version, target.kind)
        key = target.name if kind == kinds.QUEUE else key_beside(command.metadata, target.name)
        return JobName(key, kind, target.uid), command.action
