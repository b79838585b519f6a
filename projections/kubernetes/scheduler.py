"""Kubernetes, as a Scheduler."""

from collections.abc import Mapping
from typing import ClassVar

from ...events import kinds
from ..scheduler import Kind, Scheduler
from . import VIEWS
from .endings import KubernetesEndings
from .proofs import PROOFS
from .rules import RULES
from .tracker import KubernetesTracker
from .wordings import SOURCES, WORDINGS


class Kubernetes(Scheduler):
    name, title = "kubernetes", "Kubernetes"
    kinds: ClassVar[Mapping[str, Kind]] = {
        kinds.POD: Kind("pods", short=("po",)),
        kinds.NODE: Kind("nodes", cluster_wide=True),
        kinds.QUOTA: Kind("resourcequotas"),
        kinds.EVENT: Kind("events"),
        kinds.BATCH_JOB: Kind("jobs"),
        kinds.NAMESPACE: Kind("namespaces", cluster_wide=True),
        kinds.PRIORITY_CLASS: Kind("priorityclasses", cluster_wide=True),
        kinds.VOLUME_CLAIM: Kind("persistentvolumeclaims"),
        kinds.RESOURCE_CLAIM: Kind("resourceclaims"),
        kinds.RESOURCE_SLICE: Kind("resourceslices", cluster_wide=True),
        kinds.DEVICE_CLASS: Kind("deviceclasses", cluster_wide=True),
        kinds.DEPLOYMENT: Kind("deployments", short=("deploy",)),
        kinds.REPLICA_SET: Kind("replicasets", short=("rs",)),
        kinds.STATEFUL_SET: Kind("statefulsets", short=("sts",)),
        kinds.CRON_JOB: Kind("cronjobs"),
        kinds.JOB_SET: Kind("jobsets", short=("js",)),
        kinds.LEADER_WORKER_SET: Kind("leaderworkersets", short=("lws",)),
        kinds.RAY_CLUSTER: Kind("rayclusters"),
        kinds.RAY_JOB: Kind("rayjobs"),
        kinds.RAY_CRON_JOB: Kind("raycronjobs"),
        kinds.RAY_SERVICE: Kind("rayservices"),
        kinds.PYTORCH_JOB: Kind("pytorchjobs"),
        kinds.TF_JOB: Kind("tfjobs"),
        kinds.MPI_JOB: Kind("mpijobs"),
        kinds.XGBOOST_JOB: Kind("xgboostjobs"),
        kinds.PADDLE_JOB: Kind("paddlejobs"),
        kinds.JAX_JOB: Kind("jaxjobs"),
        kinds.NOTEBOOK: Kind("notebooks"),
        kinds.TRAIN_JOB: Kind("trainjobs"),
        kinds.SPARK_APPLICATION: Kind("sparkapplications", short=("sparkapp",)),
        kinds.SCHEDULED_SPARK_APPLICATION: Kind("scheduledsparkapplications"),
        kinds.CONFIG_MAP: Kind("configmaps"),
    }

    views = VIEWS
    rules = RULES
    tracker = KubernetesTracker
    endings = KubernetesEndings
    wordings, reason_sources = WORDINGS, SOURCES
    proofs = PROOFS
