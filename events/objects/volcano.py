"""volcano objects."""

from .meta import KubeObject


class Job(KubeObject):
    pass


class PodGroup(KubeObject):
    pass


class Queue(KubeObject):
    pass


class Command(KubeObject):
    pass
