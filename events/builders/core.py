"""Pods, Nodes and ResourceQuotas."""

from collections.abc import Sequence
from typing import Self

from ..quantity import Quantity
from .base import Amounts, Builder, Json, quantities
from .volcano import JobBuilder

_KUEUE = "kueue.x-k8s.io/"


class PodBuilder(Builder):
    """A pod with one container, `c`, that requests nothing."""

    def __init__(self, name: str, namespace: str = "default") -> None:
        super().__init__("v1", "Pod", name, namespace)
        container = {"name": "c", "image": "pause", "resources": {"requests": {}}}
        self.set("metadata", "annotations", value={})
        self.set("spec", value={"restartPolicy": "Never", "containers": [container]})

    def make_group(self, count: int) -> list[Self]:
        """A Kueue pod group named after this pod: builders of `NAME-0` and on. This one is unchanged."""
        name = self._object["metadata"]["name"]
        members = [
            self.clone().name(f"{name}-{i}").group(name).group_total_count(count) for i in range(count)
        ]
        if uid := self._object["metadata"].get("uid"):
            return [member.uid(f"{uid}-{i}") for i, member in enumerate(members)]
        return members

    def queue(self, queue: str) -> Self:
        """Kueue's LocalQueue."""
        return self.label(_KUEUE + "queue-name", queue)

    def group(self, group: str) -> Self:
        return self.label(_KUEUE + "pod-group-name", group)

    def group_total_count(self, count: int | str) -> Self:
        return self.annotation(_KUEUE + "pod-group-total-count", str(count))

    def role_hash(self, role: str) -> Self:
        return self.annotation(_KUEUE + "role-hash", role)

    def parent_workload(self, workload: str) -> Self:
        return self.annotation(_KUEUE + "parent-workload", workload)

    def kueue_scheduling_gate(self) -> Self:
        return self.append("spec", "schedulingGates", value={"name": _KUEUE + "admission"})

    def ungate(self) -> Self:
        return self.unset("spec", "schedulingGates")

    def kueue_finalizer(self) -> Self:
        return self.finalizer(_KUEUE + "managed")

    def priority_class(self, name: str) -> Self:
        return self.set("spec", "priorityClassName", value=name)

    def node_selector(self, key: str, value: str) -> Self:
        return self.set("spec", "nodeSelector", key, value=value)

    def volume(self, volume: Json) -> Self:
        return self.append("spec", "volumes", value=volume)

    def request(self, resource: str, quantity: Quantity) -> Self:
        return self.set("spec", "containers", 0, "resources", "requests", resource, value=str(quantity))

    def image(self, image: str, args: Sequence[str] = ()) -> Self:
        self.set("spec", "containers", 0, "image", value=image)
        return self.set("spec", "containers", 0, "args", value=list(args))

    def status_phase(self, phase: str) -> Self:
        return self.set("status", "phase", value=phase)

    def node(self, name: str) -> Self:
        """Binds the pod."""
        return self.set("spec", "nodeName", value=name)

    def scheduler_name(self, name: str) -> Self:
        return self.set("spec", "schedulerName", value=name)

    def volcano_job(self, job: JobBuilder | str, task: str = "default", version: int = 0) -> Self:
        """Makes it a pod of this job's task. A name stands for a job with the default UID."""
        if isinstance(job, str):
            job = JobBuilder(job, self._object["metadata"]["namespace"])
        name = job.obj()["metadata"]["name"]
        for key, value in (("volcano.sh/job-name", name), ("volcano.sh/task-spec", task)):
            self.label(key, value).annotation(key, value)
        self.annotation("volcano.sh/job-version", str(version))
        return self.unset("metadata", "ownerReferences").owned_by(job).podgroup(name)

    def podgroup(self, name: str) -> Self:
        """Volcano's PodGroup."""
        return self.scheduler_name("volcano").annotation("scheduling.k8s.io/group-name", name)

    def app_id(self, app: str, queue: str = "") -> Self:
        """Makes it a pod of this YuniKorn application."""
        if queue:
            self.label("queue", queue)
        return self.scheduler_name("yunikorn").label("applicationId", app)


class NodeBuilder(Builder):
    def __init__(self, name: str) -> None:
        super().__init__("v1", "Node", name)

    def allocatable(self, resource: str, quantity: Quantity) -> Self:
        return self.set("status", "allocatable", resource, value=str(quantity))


class QuotaBuilder(Builder):
    def __init__(self, name: str, namespace: str = "default") -> None:
        super().__init__("v1", "ResourceQuota", name, namespace)

    def hard(self, amounts: Amounts) -> Self:
        """Adds limits to the spec, and to the status as the quota controller would."""
        for part in ("spec", "status"):
            self._holder((part, "hard")).update(quantities(amounts))
        return self

    def used(self, amounts: Amounts) -> Self:
        self._holder(("status", "used")).update(quantities(amounts))
        return self

    def weight(self, weight: Quantity) -> Self:
        """Volcano's namespace weight."""
        return self.hard({"volcano.sh/namespace.weight": weight})
