"""Volcano's Jobs, PodGroups, Queues and Commands."""

from typing import Self

from .base import Amounts, Builder, quantities, reference

_SCHEDULING = "scheduling.volcano.sh/v1beta1"


class _Counted(Builder):
    def reported(self, **counts: int) -> Self:
        """Sets counters of the status, such as `running=2`."""
        self._holder(("status",)).update(counts)
        return self


class JobBuilder(_Counted):
    def __init__(self, name: str, namespace: str = "default") -> None:
        super().__init__("batch.volcano.sh/v1alpha1", "Job", name, namespace)
        self.queue("default")

    def queue(self, queue: str) -> Self:
        return self.set("spec", "queue", value=queue)

    def task(self, name: str, replicas: int = 1, requests: Amounts | None = None) -> Self:
        container = {"name": "c", "image": "pause", "resources": {"requests": quantities(requests or {})}}
        task = {"name": name, "replicas": replicas, "template": {"spec": {"containers": [container]}}}
        return self._put("spec", "tasks", by="name", value=task)

    def min_available(self, count: int) -> Self:
        return self.set("spec", "minAvailable", value=count)

    def phase(self, phase: str) -> Self:
        return self.set("status", "state", "phase", value=phase)

    def version(self, version: int) -> Self:
        return self.set("status", "version", value=version)


class PodGroupBuilder(_Counted):
    def __init__(self, name: str, namespace: str = "default") -> None:
        super().__init__(_SCHEDULING, "PodGroup", name, namespace)
        self.queue("default")

    def queue(self, queue: str) -> Self:
        return self.set("spec", "queue", value=queue)

    def min_member(self, count: int) -> Self:
        return self.set("spec", "minMember", value=count)

    def min_resources(self, amounts: Amounts) -> Self:
        return self.set("spec", "minResources", value=quantities(amounts))

    def phase(self, phase: str) -> Self:
        return self.set("status", "phase", value=phase)


class QueueBuilder(_Counted):
    def __init__(self, name: str) -> None:
        super().__init__(_SCHEDULING, "Queue", name)

    def weight(self, weight: int) -> Self:
        return self.set("spec", "weight", value=weight)

    def capability(self, amounts: Amounts) -> Self:
        return self.set("spec", "capability", value=quantities(amounts))

    def state(self, state: str) -> Self:
        return self.set("status", "state", value=state)


class CommandBuilder(Builder):
    def __init__(self, name: str, namespace: str = "default") -> None:
        super().__init__("bus.volcano.sh/v1alpha1", "Command", name, namespace)

    def action(self, action: str) -> Self:
        return self.set("action", value=action)

    def target(self, target: Builder) -> Self:
        fields = reference(target)
        return self.set("target", value={"apiVersion": fields.pop("api_version"), **fields})
