"""The fields of Volcano's objects, and its marks on others, that show a claim."""

from ...events import kinds
from ..proof import Proof, Proofs, condition

_LIMITED = "quota never-fits"
_STATES = (
    ("Abort", "suspended stopped"),
    ("Terminat|Restarting", "stopped"),
    ("Complet", "succeeded"),
    ("Failed", "failed"),
    ("Pending", "scheduling"),
)
_ENDINGS = "stopped succeeded failed timeout oom node-pressure node-failure preempted"

PROOFS: Proofs = {
    kinds.JOB: (
        *(Proof("Phase", "status state phase", claims, value=phase) for phase, claims in _STATES),
        Proof("Phase", "status state phase", beside=f"{_ENDINGS} holder"),
        Proof("Why", "status state reason|message", beside=f"{_ENDINGS} suspended"),
        Proof("Policy", "spec ** policies timeout=.+", "timeout"),
        Proof("Tasks", "spec tasks *", "stopped", "incomplete holder", only="name replicas minAvailable"),
        Proof("Gang's minimum", "spec minAvailable", "incomplete"),
        Proof("Pods, as it reports", "status", only="pending running succeeded failed terminating"),
        Proof("Queue", "spec queue", "queue-closed", "holder"),
        Proof("Each pod asks for", "spec tasks * template spec containers * resources"),
    ),
    kinds.PODGROUP: (
        Proof("Phase", "status phase", "holder behind", value="Inqueue|Running"),
        Proof("Phase", "status phase", beside="incomplete scheduling"),
        Proof("Gang's minimum", "spec minMember", "incomplete", "holder behind"),
        Proof("Kept for it once enqueued", "spec minResources", beside="holder behind"),
        Proof("Queue", "spec queue", "queue-closed", "holder behind"),
        condition("Why it is not placed", "Unschedulable", "unknown"),
    ),
    kinds.QUEUE: (
        Proof("State", "status state", "queue-closed", value="Clos|Unknown"),
        Proof("Capability", "spec capability", _LIMITED),
        Proof("Deserved", "spec deserved", "quota"),
        Proof("Guaranteed", "spec guarantee resource", beside=_LIMITED),
        Proof("Weight", "spec weight", "quota"),
        Proof("Parent", "spec parent", beside=f"{_LIMITED} queue-closed"),
        Proof("Podgroups, as it reports", "status", only="pending inqueue running unknown completed"),
        Proof("State", "status state"),
    ),
    kinds.COMMAND: (
        Proof("Action", "action", "stopped suspended queue-closed"),
        Proof("Target", "target", beside="stopped suspended queue-closed", only="kind name"),
    ),
    kinds.HYPER_NODE: (Proof("Tier", "spec tier", "fragmentation"), Proof("Members", "spec members *")),
    kinds.CONFIG_MAP: (Proof("Volcano's configuration", "data volcano-scheduler.conf", "quota behind"),),
    kinds.POD: (
        Proof(
            "Why Volcano evicts it",
            "status conditions reason=Evict",
            "preempted",
            "teardown",
            only="reason message",
        ),
    ),
}
