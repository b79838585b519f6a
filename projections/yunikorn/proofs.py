"""The fields of YuniKorn's feed and configuration, and its marks on pods, that show a claim."""

from ...events import kinds
from ...events.record import APP_EVENT, APP_NOTE, APP_STATE, QUEUE_STATE
from ..proof import Proof, Proofs

_LIMITED = "quota never-fits"
_REFUSED = "rejected queue-closed never-fits"

PROOFS: Proofs = {
    APP_STATE: (
        Proof("State", "state", _REFUSED, value="Rejected"),
        Proof("State", "state", "scheduling", value="New|Accepted"),
        Proof("State", "state"),
        Proof("Message", "message", beside=_REFUSED),
        Proof("Queue", "queue", beside=f"{_REFUSED} scheduling"),
    ),
    APP_EVENT: (Proof("Event", "event"), Proof("Message", "message")),
    APP_NOTE: (
        Proof("What happened", "reason", "preempted teardown", value="preempted"),
        Proof("What happened", "reason", "behind holder", value="reserved"),
        Proof("What happened", "reason", "node-failure", value="node"),
        Proof("Message", "message", beside="preempted teardown behind holder node-failure quota"),
        Proof("For the application", "by", beside="preempted teardown"),
        Proof("Node", "node", beside="behind holder node-failure"),
        Proof("Limit", "limit", "quota"),
    ),
    QUEUE_STATE: (
        Proof("Limits", "limits", _LIMITED),
        Proof("Queue", "queue", beside=_LIMITED),
        Proof("State", "state", "queue-closed"),
        Proof("Made by a placement rule", "dynamic", beside=_LIMITED),
    ),
    kinds.APPLICATION: (Proof("State", "status applicationState|appstatus"), Proof("Queue", "spec queue")),
    kinds.CONFIG_MAP: (Proof("YuniKorn's queues", "data queues.yaml", f"{_LIMITED} queue-closed"),),
    kinds.POD: (
        Proof("Why it failed", "status reason", "rejected", value="ApplicationRejected"),
        Proof("Why it failed", "status reason", "timeout", value="ResourceReservationTimeout"),
        Proof(
            "Placeholder", "metadata annotations|labels (.*yunikorn.apache.org/)?placeholder", beside="holder"
        ),
        Proof(
            "Task groups", "metadata annotations yunikorn.apache.org/task-groups", "incomplete", minor=True
        ),
    ),
}
