"""The `yunikorn-queues` view: the tree as the ConfigMaps declare it and the feed reports it, with its use."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from ...events import kinds
from ...events.objects.core import ConfigMap, Pod
from ...events.quantity import format_amounts
from ...events.record import APP_STATE, DELETED, QUEUE_STATE, AnyRecord, BareRecord, ObjectRecord, QueueLimits
from ..change import Item
from ..columns import Column, amounts, use_of
from ..recording.feed_state import REMOVED, QueueState
from ..rollup import add_to, lineage
from ..shared import request_of
from ..view import View
from .lifecycles import ENDED
from .pods import SCHEDULER, member
from .settings import SETTINGS, Limits, declared_queues, in_force, limits_of, parent_of, path_of


class _Placed(Struct, array_like=True, gc=False):
    """A pod on a node. `queue` is the one that it asks for."""

    app: str
    queue: str
    request: dict[str, int]


def _apps(item: Item) -> str:
    return f"{item['placed_apps']}/{item['max_applications'] or ''}".rstrip("/")


_Snapshot = tuple[dict[str, dict[str, Limits]], dict[str, QueueState], dict[str, str], dict[str, _Placed]]


class YuniKornQueues(View):
    name = "yunikorn-queues"
    version = 1
    optional_kinds = (kinds.CONFIG_MAP,)
    kinds = (kinds.POD, kinds.APP_FEED, *optional_kinds)
    settings = ("declared", "state", "max", "guaranteed", "max_applications")
    noun = "YuniKorn queue"
    columns = (
        Column("State", "state", sparse=True),
        Column("Apps", _apps),
        Column("CPU", use_of("cpu", "used", "max"), wide=True),
        Column("Memory", use_of("memory", "used", "max"), wide=True),
        Column("GPU", use_of("gpu", "used", "max"), wide=True),
        Column("Guaranteed", amounts("guaranteed"), wide=True, sparse=True),
    )
    filters = ("queue", "state")
    lists_queues = True
    remembers = True

    @classmethod
    def queues_of(cls, item: Item) -> list[str | None]:
        return [*lineage(item["key"], parent_of)]

    @classmethod
    def quotas_of(cls, summary: Item) -> list[Item]:
        return [summary.get("max") or {}]

    def __init__(self) -> None:
        super().__init__()
        self._settings: dict[str, dict[str, Limits]] = {}  # by ConfigMap
        self._declared: dict[str, Limits] = {}
        self._reported: dict[str, QueueState] = {}
        self._chosen: dict[str, str] = {}  # The queue that the core gave each live application.
        self._pods: dict[str, _Placed] = {}
        self._pods_of: dict[str, dict[str, None]] = {}  # by application
        # By queue, with all below it: the requests, and the number of each application's pods.
        self._used: dict[str, dict[str, int]] = {}
        self._apps: dict[str, dict[str, int]] = {}

    def relies_on(self, kind: str) -> bool:
        return bool(self._settings)

    def fold(self, record: AnyRecord) -> None:
        if isinstance(record, BareRecord):
            if record.type == QUEUE_STATE and record.queue:
                self._fold_queue(record)
            elif record.type == APP_STATE:
                self._fold_app(record)
        elif record.kind == kinds.CONFIG_MAP:
            self._fold_settings(record)
        elif record.kind == kinds.POD and (
            record.object.spec.scheduler_name == SCHEDULER or record.key in self._pods
        ):
            self._fold_pod(record)

    def _fold_queue(self, record: BareRecord) -> None:
        self.touch(record.queue)
        if record.state == REMOVED:
            self._reported.pop(record.queue, None)
        else:
            limits = record.limits or QueueLimits()
            self._reported[record.queue] = QueueState(record.state, record.dynamic, limits)

    def _fold_settings(self, record: ObjectRecord[ConfigMap]) -> None:
        text = record.object.data.get(SETTINGS) if record.type != DELETED else None
        if text is None:
            self._settings.pop(record.key, None)
        elif (queues := declared_queues(text)) is not None:  # YuniKorn too goes on with its last good ones.
            self._settings[record.key] = queues
        declared = in_force(self._settings)
        for path in sorted({*declared, *self._declared}):
            self.touch(path)
        self._declared = declared

    def _fold_app(self, record: BareRecord) -> None:
        app, old = record.app, self._chosen.get(record.app, "")
        new = "" if record.inferred or record.state in ENDED else path_of(record.queue) or old
        if new == old:
            return
        pods = [self._pods[key] for key in self._pods_of.get(app, ())]
        for pod in pods:
            self._count(pod, -1)
        self._chosen[app] = new
        if not new:
            del self._chosen[app]
        for pod in pods:
            self._count(pod, 1)

    def _fold_pod(self, record: ObjectRecord[Pod]) -> None:
        key, pod, new = record.key, record.object, None
        gone = record.type == DELETED or pod.status.phase in ("Succeeded", "Failed")
        if pod.spec.node_name and pod.spec.scheduler_name == SCHEDULER and not gone:
            own = member(pod.metadata)
            new = _Placed(own.app, path_of(own.queue), request_of(pod)[0])
        if new == (old := self._pods.get(key)):
            return
        if old:
            self._count(old, -1)
            del self._pods[key], self._pods_of[old.app][key]
            if not self._pods_of[old.app]:
                del self._pods_of[old.app]
        if new:
            self._place(key, new)

    def _place(self, key: str, pod: _Placed) -> None:
        self._pods[key] = pod
        self._pods_of.setdefault(pod.app, {})[key] = None
        self._count(pod, 1)

    def _count(self, pod: _Placed, sign: int) -> None:
        for path in lineage(self._chosen.get(pod.app) or pod.queue, parent_of):
            self.touch(path)
            add_to(self._used, path, pod.request, sign)
            add_to(self._apps, path, {pod.app: 1}, sign)

    def keys(self) -> Iterable[str]:
        return sorted({*self._declared, *self._reported, *self._apps})

    def summary(self, key: str) -> Item | None:
        declared, reported = self._declared.get(key), self._reported.get(key)
        if not (declared or reported or key in self._apps):
            return None
        limits = limits_of(declared, reported)
        return {
            "parent": parent_of(key) or None,
            "declared": declared is not None,
            "dynamic": reported.dynamic if reported else None,
            "state": (reported.state or None) if reported else None,
            "max": format_amounts(limits.max),
            "guaranteed": format_amounts(limits.guaranteed),
            "max_applications": limits.max_applications or None,
            "used": format_amounts(self._used.get(key, {})),
            "placed_apps": len(self._apps.get(key, ())),
        }

    def snapshot(self) -> bytes:
        return msgspec.json.encode((self._settings, self._reported, self._chosen, self._pods))

    def restore(self, snapshot: bytes) -> None:
        self._settings, self._reported, self._chosen, pods = msgspec.json.decode(snapshot, type=_Snapshot)
        self._declared = in_force(self._settings)
        reporting, self.reporting = self.reporting, False
        for key, pod in pods.items():
            self._place(key, pod)
        self.reporting = reporting
