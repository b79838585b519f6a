"""The fields of KAI's objects, and its marks on pods, that show a claim."""

from ...events import kinds
from ..proof import Proof, Proofs

PROOFS: Proofs = {
    kinds.KAI_PODGROUP: (
        Proof(
            "Last evicted from at", "metadata annotations kai.scheduler/last-eviction-timestamp", "preempted"
        ),
        Proof(
            "Short of pods since", "metadata annotations kai.scheduler/stale-podgroup-timestamp", "timeout"
        ),
        Proof("Why it is not placed", "status schedulingConditions *", "unknown", only="reason message"),
        Proof("Gang's minimum", "spec minMember", "incomplete", "timeout"),
        Proof("Subgroups", "spec subGroups *", "incomplete"),
        Proof("Queue", "spec queue", "queue-closed", "preempted holder"),
        Proof("Allocated", "status resourcesStatus allocated", "holder"),
        Proof("Priority class", "spec priorityClassName", beside="preempted"),
    ),
    kinds.KAI_QUEUE: (
        Proof("Quotas and limits (-1 is none)", "spec resources", "quota never-fits"),
        Proof("Parent", "spec parentQueue", beside="quota never-fits queue-closed"),
        Proof("Children", "status childQueues", "queue-closed"),
        Proof("Allocated, as it reports", "status allocated"),
    ),
    kinds.EVENT: (Proof("Message", "message", "preempted teardown", value="was pipelined to node"),),
    kinds.POD: (
        Proof("Share of a GPU", "metadata annotations gpu-fraction", beside="holder fragmentation"),
        Proof("GPU memory, in MiB", "metadata annotations gpu-memory", beside="holder fragmentation"),
        Proof("Shared GPUs", "metadata annotations gpu-fraction-num-devices", beside="holder fragmentation"),
        Proof("Queue", "metadata labels kai.scheduler/queue", "queue-closed"),
    ),
}
