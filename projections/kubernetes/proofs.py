"""The fields of pods, nodes, Events and the owners of pods that show a claim."""

from ...events import kinds
from ...events.slim import OWNERS
from ..proof import ANY_KIND, CONDITION, Proof, Proofs, condition

_STATUSES = "status (initC|c)ontainerStatuses *"
_EXIT = "reason exitCode signal message finishedAt"
_NO_ROOM = "capacity fragmentation never-fits constraints"
_STOPS = "preempted drained node-failure node-pressure deleted timeout teardown"
_FAILURES = "failed oom node-pressure node-failure drained deleted rejected timeout"
_MARKS = (
    ("Preempt.*", "preempted teardown"),
    ("EvictionByEvictionAPI", "drained"),
    ("DeletionBy(TaintManager|PodGC)", "node-failure"),
    ("TerminationByKubelet", "node-pressure"),
)


def _exit(label: str, which: str, shows: str, beside: str = "") -> Proof:
    return Proof(label, f"{_STATUSES} state|lastState {which}", shows, beside, only=_EXIT)


_POD = (
    *(condition("Why it is taken", f"DisruptionTarget&reason={why}", claim) for why, claim in _MARKS),
    condition("Why it is taken", "DisruptionTarget", beside=_STOPS),
    Proof("Why it failed", "status reason", "node-pressure", value="^Evicted$"),
    Proof("Why it failed", "status reason", "timeout", value="DeadlineExceeded"),
    Proof("Why it failed", "status reason", "node-failure", value="NodeLost|Shutdown|Terminated"),
    Proof("Why it failed", "status reason", beside=_FAILURES),
    Proof("Message", "status message", beside=_FAILURES),
    _exit("Its container's exit", "reason=OOMKilled", "oom"),
    _exit("Its container's exit", "exitCode=-?[1-9][0-9]*", "failed backoff", "oom"),
    _exit("Its container's exit", "exitCode=0", "succeeded"),
    Proof(
        "Its container waits",
        f"{_STATUSES} state waiting",
        "startup backoff scheduling",
        only="reason message",
    ),
    Proof("Scheduling gates", "spec schedulingGates * name", "suspended", "incomplete"),
    Proof(
        "Why it has no node",
        "status conditions type=PodScheduled&status=False",
        f"{_NO_ROOM} quota volume unknown",
        "scheduling queue-closed incomplete",
        only="reason message",
    ),
    Proof("It is promised the node", "status nominatedNodeName", "preempted"),
    Proof("Node", "spec nodeName", "holder", f"{_STOPS} oom failed startup scheduling"),
    Proof("Requests", "spec containers * resources requests", "holder", _NO_ROOM),
    Proof("Requests", "spec resources requests", beside=f"holder {_NO_ROOM}"),
    Proof("Device claims", "spec resourceClaims *", beside=f"holder {_NO_ROOM}"),
    Proof("Memory limit", "spec containers * resources limits memory", beside="oom", minor=True),
    Proof("Image", "spec containers * image", beside="startup", minor=True),
    Proof(
        "Readiness", "status conditions type=Ready&status=False", "node-failure", only=CONDITION, minor=True
    ),
    Proof("Phase", "status phase", "succeeded", value="Succeeded"),
    Proof("Phase", "status phase", "failed", value="Failed"),
    Proof("Phase", "status phase", "scheduling", value="Pending"),
    Proof("Phase", "status phase", beside=f"holder backoff {_FAILURES}"),
    Proof("Scheduler", "spec schedulerName", beside="scheduling unknown", minor=True),
)

_NODE = (
    Proof("Cordoned", "spec unschedulable", "constraints drained", _NO_ROOM),
    Proof("Taints", "spec taints *", "constraints", "node-failure", only="key value effect"),
    Proof(
        "Readiness",
        "status conditions type=Ready&status=False|Unknown",
        "constraints node-failure",
        only=CONDITION,
    ),
    condition("Pressure", ".*Pressure", "node-pressure"),
    Proof("Allocatable", "status allocatable", "capacity fragmentation never-fits", "constraints"),
    Proof("Labels", "metadata labels", "constraints", "fragmentation", minor=True),
    Proof("Readiness", "status conditions type=Ready", only=CONDITION),
)

_SAID = (
    ("[Pp]reempt|[Rr]eclaim", "preempted teardown"),
    ("[Dd]eadline", "timeout"),
    ("[Ss]uspend", "stopped suspended"),
    ("exceeded quota", "namespace-quota"),
)
_EVENT = (
    *(Proof("Message", "message|note", claims, value=words) for words, claims in _SAID),
    Proof("Message", "message|note"),
    Proof("Reason", "reason", beside=f"{_STOPS} stopped namespace-quota"),
    Proof("About", "involvedObject|regarding", beside=f"{_STOPS} stopped namespace-quota", only="kind name"),
    Proof("Related to", "related", beside=_STOPS, only="kind namespace name uid"),
    Proof("Said by", "reportingComponent|reportingController", beside=_STOPS),
)

_OWNER = (
    Proof("Suspended", "spec suspend", "suspended stopped", "teardown", value="True"),
    Proof("Suspended", "spec runPolicy suspend", "suspended stopped", "teardown", value="True"),
    condition("Its verdict", "Failed|FailureTarget&reason=.*Deadline.*", "timeout"),
    condition("Its verdict", "Failed|FailureTarget", "failed", _FAILURES),
    condition("Its verdict", "Completed?|Succeeded|SuccessCriteriaMet", "succeeded"),
    condition("Its pods are refused", "ReplicaFailure", "namespace-quota"),
    Proof("Its verdict", "status jobDeploymentStatus", "succeeded", value="Complete"),
    Proof("Its verdict", "status jobDeploymentStatus", "failed", "timeout", value="Failed"),
    Proof("Its verdict", "status applicationState state", "succeeded", value="COMPLETED"),
    Proof("Its verdict", "status applicationState state", "failed", value="FAIL"),
    Proof("Reason", "status reason", "timeout", value="Deadline"),
    Proof("Reason", "status reason", beside="failed"),
    Proof("Failures", "status failed", "backoff", "failed", value="^[1-9]"),
    Proof("Failed pods", "status uncountedTerminatedPods failed", "backoff"),
    Proof("Retries allowed", "spec ** backoffLimit", beside="backoff failed", minor=True),
    Proof("Deadline, in seconds", "spec ** activeDeadlineSeconds", beside="timeout"),
    Proof("Pods still stopping", "status terminating|terminatingReplicas", "teardown", value="^[1-9]"),
    Proof("Replicas", "spec ** replicas|parallelism", "stopped", "holder incomplete"),
    Proof("Each pod asks for", "spec ** containers * resources", beside="holder"),
    Proof("Created", "metadata creationTimestamp", beside="holder behind"),
)

PROOFS: Proofs = {
    kinds.POD: _POD,
    kinds.NODE: _NODE,
    kinds.EVENT: _EVENT,
    kinds.NEW_EVENT: _EVENT,
    **dict.fromkeys((kinds.BATCH_JOB, *OWNERS), _OWNER),
    kinds.QUOTA: (
        Proof("Limits", "spec hard", "namespace-quota never-fits"),
        Proof("Used", "status used", beside="namespace-quota"),
        Proof("Scopes", "spec scopes|scopeSelector", beside="namespace-quota never-fits"),
    ),
    kinds.VOLUME_CLAIM: (
        Proof("Phase", "status phase", "volume"),
        Proof("Storage class", "spec storageClassName", beside="volume"),
        Proof("Requests", "spec resources requests", beside="volume"),
    ),
    kinds.RESOURCE_CLAIM: (
        Proof("Devices given", "status allocation devices results *", "holder", only="driver pool device"),
        Proof("Reserved for", "status reservedFor *", beside="holder", only="resource name"),
        Proof("Asks for", "spec devices requests *"),
    ),
    kinds.RESOURCE_SLICE: (
        Proof("Devices", "spec devices * name", "capacity fragmentation never-fits"),
        Proof("Node", "spec nodeName", beside=_NO_ROOM),
    ),
    ANY_KIND: (
        Proof("The object was", "^ type", "deleted", f"{_STOPS} failed", value="DELETED"),
        Proof("Being deleted, due at", "metadata deletionTimestamp", "deleted teardown", _STOPS),
        Proof("UID", "metadata uid", "preemptor", minor=True),
        Proof("Owner", "metadata ownerReferences *", beside="preemptor", only="kind name uid", minor=True),
    ),
    "GAP": (Proof("Why it was not watching", "reason"), Proof("Since", "since"), Proof("Kind", "kind")),
}
