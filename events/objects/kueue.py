"""kueue objects."""

from .meta import KubeObject


class Workload(KubeObject):
    pass


class LocalQueue(KubeObject):
    pass


class ClusterQueue(KubeObject):
    pass
