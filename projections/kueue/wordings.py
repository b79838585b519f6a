"""What Kueue says of a wait."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ...events import kinds
from ...events.objects.meta import Condition
from ...events.record import ObjectRecord
from ..ledger.details import WithStatus, detail
from ..wording import NO_QUOTA, NO_ROOM, Meaning, ReasonSources, Wording
from .states import true_conditions

AWAITS_READY_PODS = "waiting for all admitted workloads to be in PodsReady"
_OLD, _NEW = "Kueue 0.13", "Kueue 0.19"

WORDINGS = (
    Wording(
        r"^The workload is deactivated|^Admission is gated by",
        Meaning(("suspended",)),
        _NEW,
        "The workload is deactivated",
    ),
    # The check's kind, name and state, and then what its controller says.
    Wording(
        r"^AdmissionCheck \S+ (Pending|Retry|Rejected)",
        Meaning(("admission-check", "backoff")),
        _NEW,
        "AdmissionCheck budget Pending: The request is being processed",
    ),
    Wording(
        r"AdmissionCheck in Retry state|admission check is false|has failed admission checks",
        Meaning(("backoff", "admission-check", "teardown")),
        _NEW,
        'Evicted due to AdmissionCheck in Retry state: "budget" (Not available yet)',
    ),
    Wording(
        r"Exceeded the PodsReady timeout",
        Meaning(("backoff", "teardown")),
        _NEW,
        "Exceeded the PodsReady timeout vision/job-vit-train-70d60",
    ),
    Wording(
        r"(Local|Cluster)Queue (\S* )?(doesn't exist|not found|is (inactive|stopped|terminating))"
        r"|namespace doesn't match ClusterQueue selector",
        Meaning(("queue-closed",)),
        _NEW,
        "ClusterQueue v100-pool doesn't exist",
    ),
    Wording(
        r"group has fewer runnable pods than expected|' has different ",
        Meaning(("incomplete",)),
        _NEW,
        "'resnet-train' group has fewer runnable pods than expected",
    ),
    Wording(
        r"Pending the preemption of|overlapping preemption targets",
        Meaning(("teardown", "quota"), "queue"),
        _NEW,
        "couldn't assign flavors to pod set node: insufficient unused quota for nvidia.com/gpu in flavor a100, 8 "
        "more needed. Pending the preemption of 1 workload(s)",
    ),
    # A pod set has a clause for each flavor. It can never fit only if none of them is merely in use.
    Wording(
        r"(?:^|; )(?![^;]*unused quota)[^;]*(insufficient quota for|unavailable in ClusterQueue)",
        Meaning(("never-fits", "quota"), "queue"),
        _NEW,
        "couldn't assign flavors to pod set main: flavor h100 doesn't match node affinity, insufficient quota "
        "for nvidia.com/gpu in flavor a100, previously considered podsets requests (0) + current podset request "
        "(10) > maximum capacity (8)",
    ),
    Wording(
        r"insufficient unused quota|borrowing limit for|no longer fits after processing",
        NO_QUOTA,
        _NEW,
        "couldn't assign flavors to pod set gpu: insufficient unused quota for nvidia.com/gpu in flavor a100, 8 "
        "more needed",
    ),
    Wording(
        r'topology "[^"]*" (doesn\'t allow|allows) to fit',
        NO_ROOM,
        _NEW,
        'couldn\'t assign flavors to pod set main: topology "racks" allows to fit only 1 out of 2 pod(s). Total '
        'nodes: 4; excluded: resource "nvidia.com/gpu": 2',
    ),
    Wording(
        r"flavor \S+ doesn't match node affinity|untolerated taint .{0,400} in flavor|no topology domains at",
        Meaning(("constraints", "never-fits")),
        _NEW,
        "couldn't assign flavors to pod set main: flavor h100 doesn't match node affinity",
    ),
    Wording(
        AWAITS_READY_PODS,
        Meaning(("behind",)),
        _NEW,
        "waiting for all admitted workloads to be in PodsReady condition",
    ),
    # This tells how the wait began, and stays until the Workload is next tried.
    Wording(
        r"Preempted to accommodate",
        Meaning(("quota", "teardown", "behind", "backoff", "incomplete"), vague=True),
        _OLD,
        "Preempted to accommodate a workload (UID: 4a84f21c-09fd-491f-ad1c-794500081771, JobUID: "
        "e1676dca-3886-4642-9524-a56dd29e6a6b) due to reclamation within the cohort",
    ),
    Wording(
        r"^WaitingForReplacementPods: ",
        Meaning(("incomplete", "teardown"), vague=True),
        _NEW,
        "WaitingForReplacementPods: Some Failed pods need replacement",
    ),
)


def _unadmitted(record: ObjectRecord[Any]) -> Iterator[Condition]:
    """These are quoted, so what gives a message its context is taken from the Workload too."""
    status, true = detail(record, WithStatus).status, true_conditions(record.object)
    if "Finished" in true:
        return
    for each in status.conditions:
        if (each.type, each.status) == ("WaitingForReplacementPods", "True"):
            yield replace(each, message=f"{each.type}: {each.message or each.reason}")
        elif (each.type, each.status) in (("Evicted", "True"), ("QuotaReserved", "False")):
            yield each
    for check in status.admission_checks:
        # A check is Pending from the start, but is not asked until there is quota.
        if check.state != "Ready" and (check.state != "Pending" or "QuotaReserved" in true):
            message = f"AdmissionCheck {check.name} {check.state}: {check.message}"
            yield Condition(message=message.removesuffix(": "))


SOURCES = ReasonSources(
    events=("Pending", "Inadmissible", "ErrWorkloadCompose", "FailedAdmission"),
    # What the gate UnadmittedWorkloadsObservability says in place of Pending.
    mixed_events=(
        *("WaitingForQuota", "ExceedsMaxQuota", "NoMatchingFlavor", "TopologyPlacementFailed"),
        *("WaitingForPreemptedWorkloads", "WaitingForPodsReady", "Misconfigured"),
    ),
    conditions={kinds.WORKLOAD: _unadmitted},
)
