"""yunikorn objects."""

from .meta import KubeObject


class Application(KubeObject):
    pass
