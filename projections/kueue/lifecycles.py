"""The lifecycles of a Workload and of a pod group. Kueue itself keeps only conditions."""

from ..lifecycle import Lifecycle, Move
from .states import (
    ADMITTED,
    AWAITING_REPLACEMENT,
    COMPLETE,
    DEACTIVATED,
    EVICTING,
    FINISHED,
    INADMISSIBLE,
    INCOMPLETE,
    INCONSISTENT,
    PENDING,
    RESERVED,
    RUNNING,
)

_QUEUED = (PENDING, INADMISSIBLE)
_UNFINISHED = (*_QUEUED, RESERVED, ADMITTED, AWAITING_REPLACEMENT, EVICTING, DEACTIVATED)


def _workload_moves(*started: str) -> list[Move]:
    """What happens to a Workload. `started` are further states that count as admitted."""
    holding = (RESERVED, ADMITTED, *started)
    return [
        ("refuse", [PENDING, EVICTING], INADMISSIBLE),
        ("requeue", [INADMISSIBLE, RESERVED, EVICTING], PENDING),
        ("reserve", _QUEUED, RESERVED),
        ("admit", [*_QUEUED, RESERVED], ADMITTED),
        ("evict", [*holding, AWAITING_REPLACEMENT], EVICTING),
        ("lose_pods", [*_QUEUED, *holding, EVICTING], AWAITING_REPLACEMENT),
        *(("replace", [AWAITING_REPLACEMENT], state) for state in (PENDING, *holding)),
        ("deactivate", [*_QUEUED, *holding, AWAITING_REPLACEMENT, EVICTING], DEACTIVATED),
        ("reactivate", [DEACTIVATED], PENDING),
        ("finish", [*_UNFINISHED, *started], FINISHED),
    ]


WORKLOAD_LIFECYCLE = Lifecycle(
    "Kueue workload", [*_UNFINISHED, FINISHED], [PENDING, DEACTIVATED], _workload_moves()
)

# A group follows two kinds that have no common order, and can outlive its Workload.
# So each of its states can be reached from every other.
POD_GROUP_LIFECYCLE = Lifecycle(
    "Kueue pod group",
    [INCOMPLETE, INCONSISTENT, COMPLETE, *_UNFINISHED, RUNNING, FINISHED],
    [INCOMPLETE, COMPLETE],
    [
        ("fill", [INCOMPLETE, INCONSISTENT], COMPLETE),
        ("disagree", [INCOMPLETE, COMPLETE], INCONSISTENT),
        ("shrink", [INCONSISTENT, COMPLETE], INCOMPLETE),
        ("compose", [COMPLETE], PENDING),
        *_workload_moves(RUNNING),
        ("start", [ADMITTED], RUNNING),
        ("add_pod", [RUNNING], ADMITTED),
        *(("lose_workload", [*_UNFINISHED, RUNNING, FINISHED], state) for state in (INCOMPLETE, COMPLETE)),
    ],
)
