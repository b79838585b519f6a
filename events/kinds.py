"""The `group/Kind` names that schedlog knows. Any other kind is recorded all the same."""

POD = "Pod"
NODE = "Node"
QUOTA = "ResourceQuota"
EVENT = "Event"
BATCH_JOB = "batch/Job"
JOB = "batch.volcano.sh/Job"
PODGROUP = "scheduling.volcano.sh/PodGroup"
QUEUE = "scheduling.volcano.sh/Queue"
COMMAND = "bus.volcano.sh/Command"
WORKLOAD = "kueue.x-k8s.io/Workload"
LOCAL_QUEUE = "kueue.x-k8s.io/LocalQueue"
CLUSTER_QUEUE = "kueue.x-k8s.io/ClusterQueue"
FLAVOR = "kueue.x-k8s.io/ResourceFlavor"
APPLICATION = "yunikorn.apache.org/Application"
# Not a Kubernetes kind: it stands for YuniKorn's own feed, the source of the APP_* records.
APP_FEED = "yunikorn.apache.org/Scheduler"


def kind_of(api_version: str, kind: str) -> str:
    group = api_version.rpartition("/")[0]
    return f"{group}/{kind}" if group else kind
