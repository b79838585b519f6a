"""Why a queue does not take a Workload, whatever quota is free. `why` and a dry run say it in the same words."""

from collections.abc import Container

from ...events import kinds
from ..blockers.verdict import BEHIND, NEVER_FITS, QUEUE_CLOSED, SUSPENDED, Verdict
from .settings import Settings

DEACTIVATED = Verdict(
    blocker=SUSPENDED, text="its Workload is deactivated", advice="set the Workload's spec.active to true"
)


def closed(
    local_queue: str,
    name: str,
    settings: Settings,
    known: Container[str],
    is_foreign: bool,
    seq: int = 0,
    foreign_advice: str = "",
) -> Verdict | None:
    """`name` is its ClusterQueue, `known` are the kinds that are recorded, and `seq` is the Workload's record."""
    local, queue = settings.local_queues.get(local_queue), settings.queues.get(name)
    short_name, advice = (
        local_queue.rpartition("/")[2],
        "use another queue, or ask the cluster's administrators",
    )
    if local is None and kinds.LOCAL_QUEUE in known:
        text, advice = (
            f"its namespace has no LocalQueue {short_name}",
            "correct its queue's name, or create it",
        )
    elif local and local.stop_policy:
        text, seq = f"its LocalQueue {short_name} is on {local.stop_policy}", local.seq
    elif local and queue is None and kinds.CLUSTER_QUEUE in known:
        text, seq = f"its LocalQueue points to the ClusterQueue {name}, which does not exist", local.seq
    elif queue and queue.closed:
        text, seq = f"its ClusterQueue {name} {queue.closed}", queue.seq
    elif is_foreign:
        text, advice = f"ClusterQueue {name} does not take jobs from its namespace", foreign_advice or advice
    else:
        return None
    return Verdict(blocker=QUEUE_CLOSED, text=text, advice=advice, records=(seq,))


def uncovered(resource: str, name: str) -> Verdict:
    text = f"it asks for {resource}, and ClusterQueue {name} has no quota for that"
    return Verdict(blocker=NEVER_FITS, text=text, advice="use another queue")


def behind(first: str, name: str) -> Verdict:
    return Verdict(
        blocker=BEHIND,
        text=f"ClusterQueue {name} has room for it, but is StrictFIFO, and {first} is in front",
        advice="raise its priority, or make the queue BestEffortFIFO",
    )
