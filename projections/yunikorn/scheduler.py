"""YuniKorn, as a Scheduler."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ...events import kinds
from ...events.record import ObjectRecord
from ..ledger.facts import key_of
from ..scheduler import Kind, Scheduler
from . import VIEWS
from .endings import YuniKornEndings
from .limits import YuniKornLimits
from .pods import APPS, SCHEDULER, app_id
from .proofs import PROOFS
from .queues import YuniKornQueues
from .rules import RULES
from .saved_feed import SavedFeed
from .tracker import YuniKornTracker
from .wordings import SOURCES, WORDINGS


class YuniKorn(Scheduler):
    name, title = "yunikorn", "YuniKorn"
    kinds: ClassVar[Mapping[str, Kind]] = {
        kinds.APPLICATION: Kind("applications", short=("app",), link=APPS),
    }
    role_labels = ("yunikorn.apache.org/task-group-name",)
    config_maps = ("yunikorn-defaults", "yunikorn-configs")
    translator, feed_link = SavedFeed, APPS
    views = (*VIEWS, YuniKornQueues)
    rules = RULES
    tracker = YuniKornTracker
    limits = YuniKornLimits
    endings = YuniKornEndings
    wordings, reason_sources = WORDINGS, SOURCES
    proofs = PROOFS

    @classmethod
    def link_of(cls, kind: str, key: str) -> str:
        return super().link_of(kind, key.replace("/", "-"))

    @classmethod
    def app_of(cls, record: ObjectRecord[Any]) -> str:
        if record.kind == kinds.APPLICATION:
            return key_of(cls.link_of(record.kind, record.key))
        is_placed = record.kind == kinds.POD and record.object.spec.scheduler_name == SCHEDULER
        return app_id(record.object.metadata) if is_placed else ""
