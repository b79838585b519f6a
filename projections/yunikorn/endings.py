"""Why YuniKorn fails or preempts a pod. A victim is plainly deleted: only an Event and the feed tell."""

import re
from typing import Any

from ...events import kinds
from ...events.objects.meta import Meta
from ...events.record import APP_NOTE, APP_STATE, AnyRecord, ObjectRecord
from ..endings import ending
from ..endings.cause import NAMED, TAKEN, Cause, Search
from ..endings.endings import subject_of
from ..endings.exits import PodStatus
from ..endings.witness import Witness
from ..ledger.details import KubeEvent
from ..ledger.pod import PodState
from ..ledger.tracker import NoState
from .meaning import NODE_REMOVED, PREEMPTED
from .pods import APPS

_BY = re.compile(r"Preempted by (\S+) from application (\S+) in ").match
_BY_QUOTA = re.compile(r"Preempted by Quota change enforcement process in (\S+)").match
_FAILURES = {
    "ApplicationRejected": (ending.REJECTED, "YuniKorn rejected its application"),
    "ResourceReservationTimeout": (ending.TIMEOUT, "its gang was not placed within its placeholder timeout"),
}


class YuniKornEndings(Witness[NoState]):
    kinds = (kinds.APP_FEED,)
    event_reasons = ("Informational",)

    def apply(self, record: AnyRecord) -> None:
        if record.type == APP_NOTE and record.reason == PREEMPTED:
            self._take(record.request, self._preemption(record.message, record.by), record)
        elif record.type == APP_NOTE and record.reason == NODE_REMOVED:
            self._take(record.request, Cause(ending.NODE_FAILURE, TAKEN, "its node was removed"), record)
        elif record.type == APP_STATE and record.state == "Rejected":
            self._reject(f"{APPS}/{record.app}", record)

    def event(self, event: KubeEvent, record: ObjectRecord[Any]) -> None:
        if event.message.startswith("Preempted by "):
            self._take(subject_of(event, self.ledger), self._preemption(event.message), record)

    def cause(self, pod: PodState, meta: Meta, status: PodStatus, own: Cause) -> Cause | None:
        found = _FAILURES.get(status.reason) if status.phase == "Failed" else None
        return Cause(found[0], NAMED, found[1], status.message) if found else None

    def _reject(self, unit: str, record: AnyRecord) -> None:
        """The shim then fails its pods, which need not say why."""
        outcome, words = _FAILURES["ApplicationRejected"]
        for _, pod in self.ledger.pods.of(unit):
            if not pod.node:
                self.endings.order(pod.member, Cause(outcome, TAKEN, words, record.message), record)

    def _take(self, member: str, cause: Cause, record: AnyRecord) -> None:
        pods = self.ledger.pods
        if not ((key := pods.key_of(member)) and pods.by_key[key].placeholder):
            self.endings.taken(member, cause, record)

    def _preemption(self, message: str, app: str = "") -> Cause:
        """Many jobs can share an application's ID, so the preemptor is the job of the request."""
        if quota := _BY_QUOTA(message):
            return Cause(ending.PREEMPTED, NAMED, f"the limit of queue {quota[1]} was lowered", message)
        request, app = named.groups() if (named := _BY(message)) else ("", app)
        if not app:
            return Cause(ending.PREEMPTED, TAKEN, "YuniKorn preempted it", message, search=Search())
        pods, unit = self.ledger.pods, f"{APPS}/{app}"
        if not self.ledger.jobs.of(request) and not app.endswith("-autogen"):
            pod = pods.by_key.get(pods.any_of(unit))
            request = pod.member if pod else request
        return Cause(ending.PREEMPTED, NAMED, "YuniKorn preempted it", message, by=request or unit)
