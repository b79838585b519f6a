"""The ledger: whose each pod is, who holds resources and who waits, for every scheduler in one vocabulary.

It is a projection without items, so that snapshots carry it. It keeps only what is alive, and tells a
listener of what begins and ends.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any
from zlib import crc32

import msgspec

from ...events import kinds
from ...events.core_events import as_core
from ...events.objects.core import Node, Pod
from ...events.record import DELETED, AnyRecord, ObjectRecord
from ...events.times import SECOND
from ..blockers.cluster import KINDS, Cluster
from ..change import Change
from ..endings.endings import Endings, SavedEndings
from ..fold import ANY_OBJECT, Fold
from ..wording import Meaning, Wordings
from . import facts
from .details import KubeEvent, detail
from .devices import Devices
from .evictions import Evictions
from .facts import ENDED, Listener, Listeners, Unit
from .job import STARTING, Job
from .jobs import JobTable
from .links import Links
from .pod import FINISHED, PodState
from .pods import Pods
from .tracker import Tracker
from .units import Units, UnitState

if TYPE_CHECKING:
    from ..scheduler import Scheduler

_VERSION = 5
_LONGEST_MESSAGE = 1024


class _Saved(msgspec.Struct):
    pods: dict[str, PodState]
    placements: dict[str, tuple[Unit, str]]
    jobs: JobTable
    devices: Devices
    units: dict[Unit, UnitState]
    first_time: str
    needed: list[str]
    trackers: dict[str, msgspec.Raw]
    limits: dict[str, msgspec.Raw]
    endings: SavedEndings
    cluster: Cluster
    seq: int
    time: str


class Ledger:
    """`needed` has the kinds that its allocations and waits depend on. Jobs depend on all of `read`."""

    name = ".ledger"

    def __init__(self, schedulers: Sequence[type["Scheduler"]]) -> None:
        self.version = crc32(repr([_VERSION, *((each.name, each.version) for each in schedulers)]).encode())
        wordings = (wording for each in schedulers for wording in each.wordings)
        self.wordings = Wordings(wordings, [each.reason_sources for each in schedulers])
        self._listeners: list[Listener] = []
        self.links = Links(schedulers)
        self.trackers = {each.name: each.tracker(self, each.name) for each in schedulers}
        self.pods, self.units = Pods(list(self.trackers.values())), Units()
        self.jobs, self.evictions = self.pods.jobs, Evictions(self.pods, self.units)
        self.endings = Endings(self, schedulers)
        self.jobs.merged, self.jobs.retired = self.endings.merged, self.endings.retired
        self.cluster, self.seq, self.time = Cluster(), 0, ""
        # The last records that have outdated verdicts. No snapshot has them, as none has a Judge.
        self.limits_seq = self.namespace_quotas_seq = 0
        self.limits = {each.name: each.limits(self, each.name) for each in schedulers}
        self._readers: dict[str, list[Callable[[Any], None]]] = {kind: [self._cluster] for kind in KINDS}
        for limits in self.limits.values():
            for kind in limits.kinds:
                self._readers.setdefault(kind, []).append(limits.apply)
        self.needed = dict.fromkeys((kinds.POD, kinds.EVENT))
        self._folds: dict[str, Callable[[Any], object]] = {
            kinds.POD: self._pod,
            kinds.EVENT: self._event,
            kinds.NODE: self._node,
            kinds.RESOURCE_CLAIM: self._claim,
            kinds.RESOURCE_SLICE: self._slice,
        }
        self._hearers: dict[str, list[Tracker[Any]]] = {}
        for tracker in self.trackers.values():
            self._folds |= dict.fromkeys(tracker.kinds, tracker.apply)
            self.needed |= dict.fromkeys(tracker.kinds if tracker.unit_views else ())
            for reason in tracker.event_reasons:
                self._hearers.setdefault(reason, []).append(tracker)
        self._heard = re.compile(
            f'"reason": ?"(?:{"|".join(map(re.escape, self._hearers))})"'.encode()
        ).search
        self.read = tuple(self._folds)
        self.kinds = (*self.read, ANY_OBJECT)

    @classmethod
    def of(cls, fold: Fold) -> "Ledger":
        ledger = fold.members[cls.name]
        assert isinstance(ledger, cls)
        return ledger

    def tell(self, listener: Listener) -> None:
        """Adds a listener, which hears after those before it."""
        self._listeners.append(listener)
        self.pods.listener = self.units.listener = self.jobs.listener = Listeners(self._listeners)

    def queue_of(self, unit: Unit) -> str:
        """Empty when the log does not say."""
        known = (tracker.queue_of(unit) for tracker in self.trackers.values())
        state = self.units.states.get(unit)
        return next(filter(None, known), state.queue if state else "")

    def queue_of_job(self, job: Job) -> str:
        """That of the scheduler that admits it, or else of the one that places it."""
        queues = (
            self.queue_of(route.unit) or route.queue for route in (job.admitted_by, job.placed_by) if route
        )
        return next(filter(None, queues), "")

    def drop(self, unit: Unit, record: AnyRecord) -> None:
        """A unit is gone. Its pods stay in it."""
        self.units.drop(unit, record)
        self.pods.placements.pop(unit, None)
        self.jobs.leave(unit, record)

    def say(self, job: Job | None, message: str, vague: bool = False) -> None:
        """A scheduler's word on a wait. One that is `vague`, or has a vague wording, does not replace another."""
        if job and job.state != ENDED and message and message != job.said:
            meaning = self.wordings.meaning_of(message) or Meaning()
            if not (meaning.noise or (job.said and (vague or meaning.vague))):
                job.said, job.said_seq = message[:_LONGEST_MESSAGE], self.seq
                self.jobs.listener.job_changed(job)

    def refuse(self, job: Job | None, message: str) -> None:
        """The API server has refused a pod of the job."""
        if job:
            job.refusal, job.refusal_seq = message[:_LONGEST_MESSAGE], self.seq
            self.jobs.listener.job_changed(job)

    def job_told_of(self, event: KubeEvent) -> Job | None:
        subject = event.involved_object
        pod = self.pods.by_key.get(subject.key) if subject.kind == kinds.POD and not subject.uid else None
        return self.jobs.of(pod.member if pod else subject.uid)

    def apply(self, record: AnyRecord) -> Iterable[Change]:
        record = as_core(record)
        self.units.first_time = self.units.first_time or record.time
        source = record.source
        fold: Callable[[Any], object] = self._folds.get(source) or self.jobs.bystander
        if record.time[:SECOND] != self.time[:SECOND]:
            self.jobs.listener.second_passed()
        self.seq, self.time = record.seq, record.time
        if record.kind in (kinds.POD, kinds.EVENT):
            fold(record)
        else:
            self.endings.around(fold, record)
        for read in self._readers.get(source, ()):
            if source not in self.cluster.kinds:
                self.cluster.kinds[source], self.cluster.settings_seq = None, record.seq
            read(record)
        return ()

    def _cluster(self, record: ObjectRecord[Any]) -> None:
        self.cluster.apply(record)
        if record.kind == kinds.QUOTA:
            self.namespace_quotas_seq = record.seq
        elif record.kind == kinds.NODE and record.type == DELETED:
            self.limits_seq = record.seq

    def _pod(self, record: ObjectRecord[Pod]) -> None:
        gone, made = record.type == DELETED, record.key not in self.pods.by_key
        if made and any(tracker.is_nobodys(record.object) for tracker in self.trackers.values()):
            return
        old = self.pods.by_key.get(record.key)
        phase, node = (old.phase, old.node) if old else (None, "")
        if old and gone:
            self.endings.pod(record, old, phase, node)
            self.pods.listener.pod_gone(old)
            self.endings.stops.forget(old.member)
        pod = self.pods.remove(record) if gone else self.pods.update(record)
        if pod is None:
            return
        if not gone:
            self.endings.pod(record, pod, phase, node)
        if made:
            job = self.pods.job_of(pod)
            pod.made = (
                not pod.node and self.units.earlier(record, record.object.metadata.creation_timestamp)
            ) or ""
            job.refusal, job.said = "", job.said if job.stages[STARTING] > 1 else ""
        if pod.claims:
            self.needed[kinds.RESOURCE_CLAIM] = None
        for each in pod.memberships:
            if each.unit and made:
                self.units.pod_made(each.unit, record)
            if each.unit and (gone or pod.phase == "Running" or pod.phase in FINISHED):
                self.units.pod_settled(each.unit, record, facts.DELETED if gone else facts.RAN)
            self.trackers[each.scheduler].pod(pod, each, record, made)
            self.limits[each.scheduler].pod(each, record)

    def _event(self, record: ObjectRecord[Any]) -> None:
        if record.type != DELETED and self._heard(record.stored):
            event = detail(record, KubeEvent)
            for tracker in self._hearers.get(event.reason, ()):
                tracker.event(event, record)
        self.endings.event(record)

    def _node(self, record: ObjectRecord[Node]) -> None:
        if self.pods.devices.node(record):
            self.pods.recount(f"node {record.key}", record)

    def _claim(self, record: ObjectRecord[Any]) -> None:
        if self.pods.devices.claim(record):
            self.pods.recount(f"claim {record.key}", record)

    def _slice(self, record: ObjectRecord[Any]) -> None:
        devices = self.pods.devices
        if devices.slice(record):
            listed = set(devices.slices[record.key])
            for key in [key for key, claim in devices.claims.items() if listed.intersection(claim.devices)]:
                self.pods.recount(f"claim {key}", record)

    def snapshot(self) -> bytes:
        """JSON, since thousandths of a byte can pass msgpack's 64 bits."""
        saved = _Saved(
            pods=self.pods.by_key,
            placements=self.pods.placements,
            jobs=self.jobs.table,
            devices=self.pods.devices,
            units=self.units.states,
            first_time=self.units.first_time,
            needed=list(self.needed),
            trackers={
                name: msgspec.Raw(msgspec.json.encode(tracker.state))
                for name, tracker in self.trackers.items()
            },
            limits={name: msgspec.Raw(msgspec.json.encode(each.state)) for name, each in self.limits.items()},
            endings=self.endings.snapshot(),
            cluster=self.cluster,
            seq=self.seq,
            time=self.time,
        )
        return msgspec.json.encode(saved)

    def restore(self, snapshot: bytes) -> None:
        saved = msgspec.json.decode(snapshot, type=_Saved)
        self.pods.restore(saved.pods, saved.placements)
        self.jobs.restore(saved.jobs)
        self.pods.devices, self.needed = saved.devices, dict.fromkeys(saved.needed)
        self.units.states, self.units.first_time = saved.units, saved.first_time
        for name, tracker in self.trackers.items():
            tracker.state = msgspec.json.decode(saved.trackers[name], type=tracker.state_type)
        self.endings.restore(saved.endings)
        self.cluster, self.seq, self.time = saved.cluster, saved.seq, saved.time
        for name, limits in self.limits.items():
            limits.state = msgspec.json.decode(saved.limits[name], type=limits.state_type)
