"""YuniKorn's Application."""

from msgspec import field

from .meta import KubeObject, Slim


class ApplicationSpec(Slim):
    queue: str = ""


class ApplicationStatus(Slim):
    # The controller writes the first; the CRD's schema names the second.
    application_state: str = ""
    appstatus: str = ""


class Application(KubeObject):
    spec: ApplicationSpec = field(default_factory=ApplicationSpec)
    status: ApplicationStatus = field(default_factory=ApplicationStatus)
