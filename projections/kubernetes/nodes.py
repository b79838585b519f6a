"""The `nodes` view: each node's state, what it offers, and which pods hold it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, field

from ...events import kinds
from ...events.objects.core import Node, Pod
from ...events.quantity import format_amounts
from ...events.record import DELETED, ObjectRecord
from ...events.requests import add_amounts, readable_amounts
from ...events.times import normal_time
from ..change import Item
from ..columns import Column, Use, size, use, use_of
from ..ledger.devices import gpus_of, model_of
from ..ledger.facts import number
from ..lifecycle import Lifecycle
from ..shared import request_of, same
from ..view import View
from .node_devices import NodeDevices
from .node_states import CORDONED, NODE, node_state, readiness

_FINISHED = ("Succeeded", "Failed")


class _Node(Struct, array_like=True, gc=False):
    """`turned` is when its Ready condition last changed."""

    allocatable: dict[str, int]
    flaw: str
    model: str
    state: str
    turned: str | None
    since: str | None


class _Holder(Struct, array_like=True, gc=False):
    node: str
    request: dict[str, int]
    flaw: str = ""


class _Load(Struct, gc=False):
    pods: set[str] = field(default_factory=set)
    requested: dict[str, int] = field(default_factory=dict)


def _time(text: str | None) -> str | None:
    with suppress(ValueError):
        return normal_time(text or "")
    return None


def _since(record: ObjectRecord[Node], state: str, turned: str | None, old: _Node | None) -> str | None:
    """A Node does not say when it was uncordoned, so that is the time of the record that showed it."""
    if old:
        return turned if turned and turned != old.turned else old.since if state == old.state else record.time
    if state != CORDONED:
        return turned or _time(record.object.metadata.creation_timestamp)
    taints = record.object.spec.taints
    cordoned = next(
        (_time(t.time_added) for t in taints if t.key == "node.kubernetes.io/unschedulable"), None
    )
    return cordoned and max(cordoned, turned or "")


def _gpus(item: Item) -> Use | str | None:
    """Its own counts include the GPUs that DRA publishes."""
    if isinstance(several := use("gpu", item["requested"], item["allocatable"]), str):
        return several
    used, limit = (round(1000 * item[name]) for name in ("gpus_requested", "gpus"))
    return Use("gpu", used, limit) if used or limit else None


_Snapshot = tuple[dict[str, _Node], dict[str, _Holder], NodeDevices]


class Nodes(View):
    name = "nodes"
    version = 2
    optional_kinds = (kinds.RESOURCE_SLICE, kinds.RESOURCE_CLAIM)
    own_kind = kinds.NODE
    kinds = (kinds.NODE, kinds.POD, *optional_kinds)
    settings = ("model", "gpus", "allocatable")
    lifecycles: ClassVar[dict[str, Lifecycle]] = {"state": NODE}
    noun = "Node"
    columns = (
        Column("State", "state"),
        Column("Since", lambda item: item["since"] and f"{item['since'][:10]} {item['since'][11:16]}Z"),
        Column("Pods", size("pods")),
        Column("CPU", use_of("cpu", "requested", "allocatable"), wide=True),
        Column("Memory", use_of("memory", "requested", "allocatable"), wide=True),
        Column("GPU", _gpus, wide=True),
        Column("Model", "model", wide=True, sparse=True),
    )
    remembers = True
    filters = ()

    def __init__(self) -> None:
        super().__init__()
        self._nodes: dict[str, _Node] = {}
        self._holders: dict[str, _Holder] = {}
        self._loads: dict[str, _Load] = {}  # By node name, whether or not that Node has been seen.
        self._devices = NodeDevices()

    def relies_on(self, kind: str) -> bool:
        return bool(self._devices.slices or self._devices.claims)

    def fold(self, record: ObjectRecord[Any]) -> None:
        if record.kind == kinds.POD:
            self._fold_pod(record)
        elif record.kind == kinds.NODE:
            self._fold_node(record)
        else:
            change = (
                self._devices.set_slice if record.kind == kinds.RESOURCE_SLICE else self._devices.set_claim
            )
            for node in change(record.key, None if record.type == DELETED else record.object):
                self.touch(node)

    def _fold_node(self, record: ObjectRecord[Node]) -> None:
        key, node = record.key, record.object
        old = self._nodes.get(key)
        if record.type == DELETED:
            self.touch(key)
            self._nodes.pop(key, None)
            return
        allocatable, flaw = readable_amounts(node.status.allocatable)
        state, turned = node_state(node), _time(readiness(node).last_transition_time)
        new = _Node(
            allocatable=allocatable,
            flaw=flaw,
            model=model_of(node.metadata.labels),
            state=state,
            turned=turned,
            since=_since(record, state, turned, old),
        )
        if new != old:  # Most are heartbeats.
            self.touch(key)
        self._nodes.pop(key, None)
        self._nodes[key] = new
        if flaw and not (old and old.flaw == flaw):
            self.finding(key, "malformed", f"Node {key}: allocatable {flaw}")

    def _fold_pod(self, record: ObjectRecord[Pod]) -> None:
        key, pod = record.key, record.object
        old, new = self._holders.get(key), None
        if pod.spec.node_name and record.type != DELETED and pod.status.phase not in _FINISHED:
            new = _Holder(same(pod.spec.node_name), *request_of(pod))
        if new == old:
            return
        if old:
            self.touch(old.node)
            self.leave(old.node, "pods", key)
            self._release(key, old)
        if new:
            self.touch(new.node)
            self.join(new.node, "pods", key)
            self._hold(key, new)
            if new.flaw:
                self.finding(new.node, "malformed", f"Pod {key}: {new.flaw}, so its request is not counted")

    def _hold(self, key: str, holder: _Holder) -> None:
        self._holders[key] = holder
        load = self._loads.get(holder.node) or self._loads.setdefault(holder.node, _Load())
        load.pods.add(key)
        add_amounts(load.requested, holder.request)

    def _release(self, key: str, holder: _Holder) -> None:
        del self._holders[key]
        load = self._loads[holder.node]
        load.pods.remove(key)
        if not load.pods:
            del self._loads[holder.node]
            return
        add_amounts(load.requested, holder.request, times=-1)
        for resource in holder.request:
            if not load.requested[resource]:
                del load.requested[resource]

    def keys(self) -> Iterable[str]:
        return self._nodes.keys()

    def summary(self, key: str) -> Item | None:
        node = self._nodes.get(key)
        if node is None:
            return None
        requested = self._loads[key].requested if key in self._loads else {}
        gpus, taken = gpus_of(node.allocatable), gpus_of(requested)
        published, claimed, model = self._devices.of(key)
        if published:  # Without a device plugin, a pod's own request for GPUs is met through a claim too.
            gpus, taken = max(gpus, published), claimed + (taken if gpus else 0)
        return {
            "state": node.state,
            "since": node.since,
            "model": node.model or model or None,
            "gpus": number(gpus),
            "gpus_requested": number(taken),
            "allocatable": format_amounts(node.allocatable),
            "requested": format_amounts({name: amount for name, amount in requested.items() if amount}),
        }

    def members(self, key: str) -> Item:
        return {"pods": sorted(self._loads[key].pods) if key in self._loads else []}

    def snapshot(self) -> bytes:
        # JSON, because thousandths of a byte can pass MessagePack's 64 bits.
        return msgspec.json.encode((self._nodes, self._holders, self._devices))

    def restore(self, snapshot: bytes) -> None:
        self._nodes, holders, self._devices = msgspec.json.decode(snapshot, type=_Snapshot)
        for key, holder in holders.items():
            self._hold(key, holder)
