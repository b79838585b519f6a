"""Kueue's Workloads, LocalQueues and ClusterQueues, as `v1beta2` or `v1beta1`."""

from typing import Self

from ..quantity import format_amounts, parse_amounts
from .base import Amounts, Builder, Time, quantities

_GROUP = "kueue.x-k8s.io/"


class WorkloadBuilder(Builder):
    def __init__(self, name: str, namespace: str = "default", version: str = "v1beta2") -> None:
        super().__init__(_GROUP + version, "Workload", name, namespace)

    def queue(self, queue: str) -> Self:
        return self.set("spec", "queueName", value=queue)

    def priority(self, priority: int) -> Self:
        return self.set("spec", "priority", value=priority)

    def active(self, active: bool) -> Self:
        return self.set("spec", "active", value=active)

    def pod_set(self, name: str = "main", count: int = 1, requests: Amounts | None = None) -> Self:
        container = {"name": "c", "resources": {"requests": quantities(requests or {})}}
        pod_set = {"name": name, "count": count, "template": {"spec": {"containers": [container]}}}
        return self._put("spec", "podSets", by="name", value=pod_set)

    def reserve(self, cluster_queue: str, flavor: str = "default", time: Time | None = None) -> Self:
        """Reserves quota of one flavor for every pod set given so far."""
        assignments = []
        for pod_set in self._holder(("spec",)).get("podSets", ()):
            requests = parse_amounts(pod_set["template"]["spec"]["containers"][0]["resources"]["requests"])
            usage = {resource: amount * pod_set["count"] for resource, amount in requests.items()}
            assignments.append(
                {
                    "name": pod_set["name"],
                    "count": pod_set["count"],
                    "flavors": dict.fromkeys(usage, flavor),
                    "resourceUsage": format_amounts(usage),
                }
            )
        self.set(
            "status", "admission", value={"clusterQueue": cluster_queue, "podSetAssignments": assignments}
        )
        return self.condition("QuotaReserved", reason="QuotaReserved", time=time)

    def admit(self, cluster_queue: str, flavor: str = "default", time: Time | None = None) -> Self:
        return self.reserve(cluster_queue, flavor, time).condition("Admitted", reason="Admitted", time=time)

    def evict(self, reason: str = "Preempted", message: str = "", time: Time | None = None) -> Self:
        """Starts an eviction. The quota is held until `release`."""
        return self.condition("Evicted", True, reason, message, time)

    def release(self, time: Time | None = None) -> Self:
        self.unset("status", "admission").condition("QuotaReserved", False, "Pending", time=time)
        return self.condition("Admitted", False, "NoReservation", time=time)

    def finish(self, reason: str = "Succeeded", time: Time | None = None) -> Self:
        return self.condition("Finished", reason=reason, time=time)


class _KueueQueue(Builder):
    def stop_policy(self, policy: str) -> Self:
        return self.set("spec", "stopPolicy", value=policy)

    def reported(self, pending: int = 0, reserving: int = 0, admitted: int = 0) -> Self:
        self._holder(("status",)).update(
            pendingWorkloads=pending, reservingWorkloads=reserving, admittedWorkloads=admitted
        )
        return self


class LocalQueueBuilder(_KueueQueue):
    def __init__(self, name: str, namespace: str = "default", version: str = "v1beta2") -> None:
        super().__init__(_GROUP + version, "LocalQueue", name, namespace)

    def cluster_queue(self, name: str) -> Self:
        return self.set("spec", "clusterQueue", value=name)


class ClusterQueueBuilder(_KueueQueue):
    def __init__(self, name: str, version: str = "v1beta2") -> None:
        super().__init__(_GROUP + version, "ClusterQueue", name)

    def cohort(self, name: str) -> Self:
        old = self._object["apiVersion"].endswith("/v1beta1")
        return self.set("spec", "cohort" if old else "cohortName", value=name)

    def quota(self, flavor: str, amounts: Amounts) -> Self:
        """A flavor's nominal quota. Flavors that cover the same resources share a resource group."""
        covered = sorted(amounts)
        entry = {"name": flavor, "resources": [{"name": r, "nominalQuota": str(amounts[r])} for r in covered]}
        for index, group in enumerate(self._holder(("spec",)).get("resourceGroups", ())):
            if group["coveredResources"] == covered:
                return self._put("spec", "resourceGroups", index, "flavors", by="name", value=entry)
        return self.append("spec", "resourceGroups", value={"coveredResources": covered, "flavors": [entry]})
