"""The `kai-queues` view: the tree of queues, with their quotas, limits and use."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from ...events import kinds
from ...events.objects.core import Pod
from ...events.quantity import format_amounts
from ...events.record import DELETED, ObjectRecord
from ...events.requests import readable_amounts
from ..change import Item
from ..columns import Column, amounts, use_of
from ..ledger.devices import Devices
from ..ledger.facts import Share
from ..rollup import add_to, lineage, rolled_up
from ..shared import request_of
from ..view import View
from .objects import Queue, group_of, share_of

_Sums = dict[str, dict[str, int]]


class _Load(Struct, array_like=True, gc=False):
    """A pod that KAI counts: it is on a node, and neither finished nor terminating."""

    group: str
    node: str
    request: dict[str, int]
    share: Share | None
    counted: dict[str, int]


class Queues(View):
    name = "kai-queues"
    version = 1
    optional_kinds = (kinds.NODE,)
    own_kind = kinds.KAI_QUEUE
    kinds = (kinds.KAI_QUEUE, kinds.KAI_PODGROUP, kinds.POD, *optional_kinds)
    settings = ("parent", "priority", "weight", "quota", "limit")
    noun = "Queue"
    columns = (
        Column("Parent", "parent"),
        Column("GPU", use_of("gpu", "used", "limit"), wide=True),
        Column("CPU", use_of("cpu", "used", "limit"), wide=True),
        Column("Quota", amounts("quota")),
        Column("Weight", "weight"),
    )
    filters = ("queue",)
    lists_queues = True

    @classmethod
    def quotas_of(cls, summary: Item) -> list[Item]:
        return [summary.get("limit") or {}]

    def __init__(self) -> None:
        super().__init__()
        self._queues: dict[str, Queue] = {}
        self._queue_of: dict[str, str] = {}  # By PodGroup.
        self._loads: dict[str, _Load] = {}
        self._devices = Devices()
        self._by_group: _Sums = {}
        self._by_queue: _Sums = {}
        self._used: _Sums = {}  # With all below each queue.

    def relies_on(self, kind: str) -> bool:
        return any(load.share and load.share.memory for load in self._loads.values())

    def fold(self, record: ObjectRecord[Any]) -> None:
        if record.kind == kinds.POD:
            self._set_load(record.key, self._load_of(record))
        elif record.kind == kinds.KAI_PODGROUP:
            self._set_group(record.key, "" if record.type == DELETED else record.object.spec.queue)
        elif record.kind == kinds.KAI_QUEUE:
            self._set_queue(record)
        elif self._devices.node(record):
            for key, load in list(self._loads.items()):
                if load.share and load.node == record.key:
                    self._set_load(key, self._load(load.group, load.node, load.request, load.share))

    def _load_of(self, record: ObjectRecord[Pod]) -> _Load | None:
        pod, group = record.object, group_of(record.object.metadata)
        if not (group and pod.spec.node_name) or record.type == DELETED or pod.metadata.deletion_timestamp:
            return None
        if pod.status.phase in ("Succeeded", "Failed"):
            return None
        return self._load(group, pod.spec.node_name, request_of(pod)[0], share_of(pod.metadata))

    def _load(self, group: str, node: str, request: dict[str, int], share: Share | None) -> _Load:
        return _Load(group, node, request, share, self._devices.count(node, request, share)[0])

    def _set_load(self, key: str, new: _Load | None) -> None:
        old = self._loads.get(key)
        if new == old:
            return
        self._loads.pop(key, None)
        if new:
            self._loads[key] = new
        for load, sign in ((old, -1), (new, 1)):
            if load:
                add_to(self._by_group, load.group, load.counted, sign)
                self._charge(self._queue_of.get(load.group, ""), load.counted, sign)

    def _set_group(self, key: str, queue: str) -> None:
        old = self._queue_of.pop(key, "")
        if queue:
            self._queue_of[key] = queue
        if queue != old and (held := self._by_group.get(key)):
            self._charge(old, held, -1)
            self._charge(queue, held, 1)

    def _charge(self, queue: str, request: dict[str, int], sign: int) -> None:
        if queue:
            add_to(self._by_queue, queue, request, sign)
        for key in lineage(queue, self._parent):
            self.touch(key)
            add_to(self._used, key, request, sign)

    def _set_queue(self, record: ObjectRecord[Queue]) -> None:
        key, gone, queue = record.key, record.type == DELETED, record.object
        parent = "" if gone else queue.spec.parent_queue
        moved = parent != self._parent(key)
        for each in (*lineage(key, self._parent), *lineage(parent, self._parent)):
            self.touch(each)
        self._queues.pop(key, None)
        if not gone:
            self._queues[key] = Queue(spec=queue.spec, status=queue.status)
        if moved:
            self._used = rolled_up(self._by_queue, self._parent)

    def _parent(self, key: str) -> str:
        return self._queues[key].spec.parent_queue if key in self._queues else ""

    def keys(self) -> Iterable[str]:
        return self._queues

    def summary(self, key: str) -> Item | None:
        queue = self._queues.get(key)
        if queue is None:
            return None
        gpu = queue.spec.resources.get("gpu")
        return {
            "parent": queue.spec.parent_queue or None,
            "priority": queue.spec.priority,
            "weight": gpu.over_quota_weight if gpu else 0,
            "quota": format_amounts(queue.spec.amounts("quota")),
            "limit": format_amounts(queue.spec.amounts("limit")),
            "used": format_amounts(self._used.get(key, {})),
            "reported": format_amounts(readable_amounts(queue.status.allocated)[0]),
        }

    def snapshot(self) -> bytes:
        return msgspec.json.encode((self._queues, self._queue_of, self._loads, self._devices))

    def restore(self, snapshot: bytes) -> None:
        self._queues, self._queue_of, loads, self._devices = msgspec.json.decode(
            snapshot, type=tuple[dict[str, Queue], dict[str, str], dict[str, _Load], Devices]
        )
        reporting, self.reporting = self.reporting, False
        for key, load in loads.items():
            self._set_load(key, load)
        self.reporting = reporting
