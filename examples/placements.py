"""A projection of your own. Try: schedlog get placements --projection placements:Placements"""

import json
from typing import Any

from schedlog.events import Record
from schedlog.projections import Change, Item


class Placements:
    """The node of each pod that has one."""

    name = "placements"
    version = 1
    kinds = ("Pod",)

    def __init__(self) -> None:
        self.nodes: dict[str, str] = {}

    def apply(self, record: Record[Any]) -> list[Change]:
        key, node = record.key, record.object.spec.node_name
        if record.type == "DELETED":
            return [Change("delete", key)] if self.nodes.pop(key, None) else []
        if not node or key in self.nodes:
            return []
        self.nodes[key] = node
        return [Change("add", key, item=self.view(key))]

    def keys(self) -> list[str]:
        return list(self.nodes)

    def view(self, key: str) -> Item | None:
        return {"key": key, "node": self.nodes[key]} if key in self.nodes else None

    def snapshot(self) -> bytes:
        return json.dumps(self.nodes).encode()

    def restore(self, snapshot: bytes) -> None:
        self.nodes = json.loads(snapshot)
