"""The fields of Kueue's objects, and its marks on others, that show a claim."""

from ...events import kinds
from ..proof import ANY_KIND, CONDITION, Proof, Proofs, condition

_LIMITED = "quota never-fits"
_EVICTIONS = (
    (".*Preempted.*|FlavorMigration|AdmissionCheck", "preempted teardown"),
    (".*(MaximumExecutionTime|RequeuingLimit|PodsReadyTimeout).*", "timeout"),
    ("(Deactivated|Inactive).*AdmissionCheck", "rejected"),
    ("NodeFailures", "node-failure"),
    (".*QueueStopped|Deactivated.*|InactiveWorkload.*", "stopped"),
    (".*", "teardown"),
)

_WORKLOAD = (
    *(condition("Evicted", f"Evicted&reason={why}", claims, "backoff") for why, claims in _EVICTIONS),
    condition("Finished", "Finished&reason=.*ChecksRejected", "rejected"),
    condition("Finished", "Finished&reason=Succeeded|JobFinished", "succeeded"),
    condition("Finished", "Finished&reason=Failed|JobFinished", "failed"),
    condition("Finished", "Finished", beside="timeout deleted"),
    Proof("Active", "spec active", "suspended stopped", "rejected", value="False"),
    Proof("Queued again at", "status requeueState requeueAt", "backoff"),
    Proof("Admission checks", "status admissionChecks state=Rejected", "rejected", only="name state message"),
    Proof(
        "Admission checks",
        "status admissionChecks state=Pending|Retry",
        "admission-check",
        "backoff",
        only="name state message",
    ),
    Proof(
        "Why it has no quota",
        "status conditions type=QuotaReserved&status=False",
        f"{_LIMITED} queue-closed unknown scheduling",
        "behind",
        only="reason message",
    ),
    Proof("Admitted to", "status admission clusterQueue", "holder", "admission-check teardown"),
    Proof(
        "Its quota",
        "status admission podSetAssignments *",
        beside="holder teardown",
        only="name count resourceUsage flavors",
    ),
    Proof("LocalQueue", "spec queueName", "queue-closed behind", "scheduling"),
    Proof("Priority", "spec priority", beside="behind preempted preemptor"),
    Proof("Created", "metadata creationTimestamp", beside="behind", minor=True),
    Proof("Time allowed, in seconds", "spec maximumExecutionTimeSeconds", beside="timeout"),
)

_STOPPED = (
    Proof("Stop policy", "spec stopPolicy", "queue-closed stopped", value="Hold"),
    Proof("Inactive", "status conditions type=Active&status=False", "queue-closed", only=CONDITION),
)
_QUOTAS = (
    Proof("Quotas, by flavor", "spec resourceGroups * flavors *", _LIMITED, only="name resources"),
    Proof("Cohort", "spec cohort|cohortName|parent|parentName", beside=_LIMITED),
)

PROOFS: Proofs = {
    kinds.WORKLOAD: _WORKLOAD,
    kinds.CLUSTER_QUEUE: (
        *_STOPPED,
        *_QUOTAS,
        Proof("Order", "spec queueingStrategy", "behind"),
        Proof("Namespaces that it takes", "spec namespaceSelector", beside="queue-closed"),
        Proof(
            "Workloads, as it reports", "status", only="pendingWorkloads reservingWorkloads admittedWorkloads"
        ),
    ),
    kinds.COHORT: _QUOTAS,
    kinds.LOCAL_QUEUE: (
        *_STOPPED,
        Proof("ClusterQueue", "spec clusterQueue", "queue-closed"),
        Proof(
            "Workloads, as it reports", "status", only="pendingWorkloads reservingWorkloads admittedWorkloads"
        ),
    ),
    kinds.FLAVOR: (
        Proof("Node labels", "spec nodeLabels", "constraints"),
        Proof("Taints", "spec nodeTaints *", "constraints"),
    ),
    kinds.POD: (
        condition("Why Kueue stops it", "TerminationTarget&reason=.*Preempted.*", "preempted"),
        condition("Why Kueue stops it", "TerminationTarget", "teardown", "stopped timeout rejected deleted"),
        Proof(
            "Its pod group", "metadata labels|annotations kueue.x-k8s.io/pod-group-name", beside="incomplete"
        ),
        Proof("Size of its group", "metadata annotations kueue.x-k8s.io/pod-group-total-count", "incomplete"),
    ),
    ANY_KIND: (
        Proof("LocalQueue", "metadata labels kueue.x-k8s.io/queue-name", "queue-closed", "incomplete holder"),
    ),
}
