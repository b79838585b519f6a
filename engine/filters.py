"""Choosing among a view's items."""

from dataclasses import dataclass

from ..projections.change import Item


@dataclass(frozen=True)
class Filter:
    """`queue` matches an item's queue or cluster queue, and `state` its state or phase, in any case."""

    namespace: str | None = None
    queue: str | None = None
    state: str | None = None

    def accepts(self, view: str, item: Item) -> bool:
        key = item["key"]
        namespace = key if view == "namespaces" else item.get("namespace", key.rpartition("/")[0])
        own = key.rpartition("/")[2] if view in ("queues", "localqueues", "clusterqueues") else None
        state = str(item.get("state") or item.get("phase") or "")
        return (
            self.namespace in (None, namespace)
            and self.queue in (None, own, item.get("queue"), item.get("cluster_queue"))
            and (self.state is None or self.state.lower() == state.lower())
        )
