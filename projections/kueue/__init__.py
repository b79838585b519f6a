"""Kueue's pod groups, Workloads and queues."""

from .groups import Groups
from .lifecycles import POD_GROUP_LIFECYCLE, WORKLOAD_LIFECYCLE
from .queues import ClusterQueues, LocalQueues
from .workloads import Workloads

VIEWS = (Groups, Workloads, LocalQueues, ClusterQueues)
LIFECYCLES = (WORKLOAD_LIFECYCLE, POD_GROUP_LIFECYCLE)

__all__ = ["LIFECYCLES", "VIEWS"]
