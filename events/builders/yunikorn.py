"""YuniKorn's Applications, and the events of its own feed."""

from typing import Self

from ..record import APP_EVENT, APP_STATE
from .base import Amounts, Builder, Json, Time, quantities, saved_event


class ApplicationBuilder(Builder):
    """Its application ID is `NAMESPACE-NAME`."""

    def __init__(self, name: str, namespace: str = "default") -> None:
        super().__init__("yunikorn.apache.org/v1alpha1", "Application", name, namespace)

    def queue(self, queue: str) -> Self:
        return self.set("spec", "queue", value=queue)

    def task_group(self, name: str, min_member: int = 1, min_resource: Amounts | None = None) -> Self:
        group = {"name": name, "minMember": min_member, "minResource": quantities(min_resource or {})}
        return self._put("spec", "taskGroups", by="name", value=group)

    def state(self, state: str) -> Self:
        return self.set("status", "applicationState", value=state)


def app_state(
    app: str, state: str, time: Time | None = None, *, queue: str = "", user: str = "", message: str = ""
) -> Json:
    """The core reported this state."""
    extras = {"queue": queue, "user": user, "message": message}
    return saved_event(APP_STATE, time, app=app, state=state, **{k: v for k, v in extras.items() if v})


def app_event(app: str, event: str, time: Time | None = None) -> Json:
    """This event fired on the shim's state machine."""
    return saved_event(APP_EVENT, time, app=app, event=event)
