"""Chainable builders of Kubernetes objects and saved events, for testing projections."""

from .base import Builder
from .core import NodeBuilder, PodBuilder, QuotaBuilder
from .kueue import ClusterQueueBuilder, LocalQueueBuilder, WorkloadBuilder
from .volcano import CommandBuilder, JobBuilder, PodGroupBuilder, QueueBuilder
from .yunikorn import ApplicationBuilder, app_event, app_state

__all__ = [
    "ApplicationBuilder",
    "Builder",
    "ClusterQueueBuilder",
    "CommandBuilder",
    "JobBuilder",
    "LocalQueueBuilder",
    "NodeBuilder",
    "PodBuilder",
    "PodGroupBuilder",
    "QueueBuilder",
    "QuotaBuilder",
    "WorkloadBuilder",
    "app_event",
    "app_state",
]
