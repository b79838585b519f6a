"""Volcano's job cache, queue controller and namespace weights, as views."""

from .jobs import Jobs
from .lifecycles import LIFECYCLES
from .namespaces import Namespaces
from .podgroups import PodGroups
from .queues import Queues

__all__ = ["LIFECYCLES", "VIEWS", "Jobs", "Namespaces", "PodGroups", "Queues"]

VIEWS = (Jobs, PodGroups, Queues, Namespaces)
