"""The tables `workloads` and `kueue_settings`: each Workload's way through admission, and the settings that it met."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from ....events import kinds
from ....events.objects.kueue import Workload
from ....events.objects.meta import Condition, Slim
from ....events.record import DELETED, ObjectRecord
from ....events.times import EPOCH, microseconds_between, normal_time, seconds_between
from ...ledger.details import detail
from ...tables.rows import Row, Time
from ...tables.writer import TableWriter
from ..claims import usage_of
from ..demands import Demand
from ..limits import FOREIGN, UNAVAILABLE
from ..settings import KINDS
from ..states import WORKLOADS
from ..wordings import AWAITS_READY_PODS

# A Workload's stages. It holds quota in the middle three, and the last two end it.
QUEUED, HELD, RESERVED, ADMITTED, EVICTED, FINISHED, WITHDRAWN = (
    "queued",
    "held",
    "reserved",
    "admitted",
    "evicted",
    "finished",
    "withdrawn",
)
HOLDING = (RESERVED, ADMITTED, EVICTED)
# The condition that tells when a stage began.
_BEGUN_BY = {QUEUED: "Requeued", ADMITTED: "Admitted"}
PARTIAL, RECLAIMED, SLICES = "partial admission", "quota given back as pods finish", "elastic jobs"
ONE_AT_A_TIME = "blockAdmission of waitForPodsReady"
# An object states its times to the second, and by another clock than the log's.
_SLACK = 2
# Pods that end together give their quota back a moment ahead of their job, which changes nothing.
_RECLAIMED_SECONDS = 10


class WorkloadRow(Row, kw_only=True):
    """Each of its `stages` began at one of the `times`, in microseconds.

    A stage's entry in `details` is the reason of an eviction, or the JSON of the ClusterQueue and the quota that it
    was given there. `pod_sets` is the JSON of each one's request and rules. It is admitted only where there is quota
    for what it `needs`, and `features` are what it uses that is not modelled.
    """

    table = "workloads"
    key: str
    job: str
    local_queue: str
    priority: int
    pod_sets: str
    needs: list[str]
    features: list[str]
    stages: list[str]
    details: list[str]
    times: list[int]
    began: Time
    ended: Time | None = None


class SettingRow(Row, kw_only=True):
    """One version of a queue, a cohort or a flavor. `spec` is JSON, and the last two are what Kueue reported of it."""

    table = "kueue_settings"
    kind: str
    key: str
    spec: str
    began: Time
    ended: Time | None = None
    inactive: bool
    fair: bool


class _Status(Slim):
    conditions: tuple[Condition, ...] = ()
    fair_sharing: Slim | None = None


class _Setting(Slim):
    spec: Raw = Raw(b"{}")
    status: _Status = field(default_factory=_Status)


class _State(Struct):
    workloads: dict[str, WorkloadRow] = field(default_factory=dict)
    settings: dict[str, SettingRow] = field(default_factory=dict)
    reclaimed: dict[str, str] = field(default_factory=dict)  # Since when, by key.


class AdmissionWriter(TableWriter[_State]):
    name = ".kueue-admissions"
    version = 2
    kinds = (kinds.WORKLOAD, *KINDS)
    rows = (WorkloadRow, SettingRow)
    state_type = _State

    def apply(self, record: ObjectRecord[Any]) -> None:
        (self._workload if record.kind == kinds.WORKLOAD else self._setting)(record)

    def open_rows(self, until: str) -> Iterator[Row]:
        yield from self.state.workloads.values()
        yield from self.state.settings.values()

    def _setting(self, record: ObjectRecord[Any]) -> None:
        """One that the log meets late has been there since it was made, as have the Workloads that hold its quota."""
        name, new = f"{record.kind} {record.key}", None
        old = self.state.settings.get(name)
        if record.type != DELETED:
            found = detail(record, _Setting)
            # A stop is in the spec too, and a LocalQueue only repeats what its ClusterQueue says.
            inactive = any(
                (each.type, each.status) == ("Active", "False") and each.reason != "Stopped"
                for each in found.status.conditions
            )
            new = SettingRow(
                kind=record.kind,
                key=record.key,
                spec=bytes(found.spec).decode(),
                began=record.time if old else _stated(record.object.metadata.creation_timestamp, record.time),
                inactive=record.kind == kinds.CLUSTER_QUEUE
                and (inactive or bool(record.object.metadata.deletion_timestamp)),
                fair=found.status.fair_sharing is not None,
            )
            if old and (old.spec, old.inactive, old.fair) == (new.spec, new.inactive, new.fair):
                return
        if old:
            old.ended = record.time
            self.write(self.state.settings.pop(name))
        if new:
            self.state.settings[name] = new

    def _workload(self, record: ObjectRecord[Workload]) -> None:
        key, workload = record.key, record.object
        demand: Demand | None = self.ledger.limits["kueue"].state.workloads.get(f"{WORKLOADS}/{key}")
        conditions = {each.type: each for each in workload.status.conditions if each.status == "True"}
        row = self.state.workloads.get(key)

        def when(condition: str) -> str:
            """What a listing shows has happened in the gap before it."""
            found = conditions.get(condition) if record.listed else None
            return _stated(found.last_transition_time if found else None, record.time)

        if demand is None or workload.metadata.deletion_timestamp:
            if row:
                if row.stages[-1] not in HOLDING and record.listed and workload.status.admission:
                    _step(row, ADMITTED, when("QuotaReserved"), _given(workload))
                self._end(row, when("Finished"), conditions.get("Finished"))
            return
        if row is None:
            row = self.state.workloads[key] = self._begin(record, demand, conditions)
        stage, before = _stage(demand), row.stages[-1]
        if before not in HOLDING and RESERVED not in row.stages and ADMITTED not in row.stages:
            _describe(row, demand)
        if before in (RESERVED, ADMITTED) and stage not in (RESERVED, ADMITTED):
            reason = (
                conditions["Evicted"].reason
                if "Evicted" in conditions
                else ""
                if demand.active
                else "Deactivated"
            )
            _step(row, EVICTED, when("Evicted"), reason)
        elif before not in HOLDING and stage in HOLDING:
            _step(row, ADMITTED if stage == ADMITTED else RESERVED, when("QuotaReserved"), _given(workload))
            if stage == EVICTED:
                _step(
                    row,
                    EVICTED,
                    record.time,
                    conditions["Evicted"].reason if demand.evicted else "Deactivated",
                )
        if stage != row.stages[-1]:
            _step(row, stage, when(_BEGUN_BY.get(stage, "")))
        if AWAITS_READY_PODS in demand.said and ONE_AT_A_TIME not in row.features:
            row.features.append(ONE_AT_A_TIME)
        if workload.status.reclaimable_pods:
            self.state.reclaimed.setdefault(key, record.time)

    def _begin(
        self, record: ObjectRecord[Workload], demand: Demand, true: dict[str, Condition]
    ) -> WorkloadRow:
        """One that the log meets late tells when it was made, and since when it has had its quota."""
        job = self.ledger.jobs.of(f"{WORKLOADS}/{record.key}")
        marks = ((PARTIAL, b'"minCount"'), (SLICES, b"kueue.x-k8s.io/elastic-job"))
        row = WorkloadRow(
            key=record.key,
            job=job.name.key if job else record.key,
            local_queue="",
            priority=0,
            pod_sets="[]",
            needs=[],
            features=[name for name, mark in marks if mark in record.stored],
            stages=[],
            details=[],
            times=[],
            began=_stated(record.object.metadata.creation_timestamp, record.time),
        )
        _describe(row, demand)
        _step(row, HELD if _stage(demand) == HELD else QUEUED, row.began)
        if demand.queue:
            since = _stated(true["QuotaReserved"].last_transition_time, record.time)
            _step(row, ADMITTED if demand.admitted else RESERVED, since, _given(record.object))
        return row

    def _end(self, row: WorkloadRow, time: str, finished: Condition | None) -> None:
        """Kueue finishes the Workload of a deleted job too."""
        ran_out = finished is not None and finished.reason != "OwnerNotFound" and row.stages[-1] in HOLDING
        _step(row, FINISHED if ran_out else WITHDRAWN, time)
        if seconds_between(self.state.reclaimed.pop(row.key, time), time) > _RECLAIMED_SECONDS:
            row.features.append(RECLAIMED)
        row.ended = time
        self.write(self.state.workloads.pop(row.key))


def _stage(demand: Demand) -> str:
    if demand.queue:
        return EVICTED if demand.evicted or not demand.active else ADMITTED if demand.admitted else RESERVED
    return QUEUED if demand.active and not demand.requeue_at and FOREIGN not in demand.said else HELD


def _step(row: WorkloadRow, stage: str, time: str, text: str = "") -> None:
    row.stages.append(stage)
    row.details.append(text)
    row.times.append(max([microseconds_between(EPOCH, time), *row.times[-1:]]))


def _given(workload: Workload) -> str:
    admission, usage = workload.status.admission, dict[str, dict[str, int]]()
    for (flavor, resource), amount in usage_of(workload, []).items():
        usage.setdefault(flavor, {})[resource] = amount
    return msgspec.json.encode((admission.cluster_queue if admission else "", usage)).decode()


def _describe(row: WorkloadRow, demand: Demand) -> None:
    """What Kueue has charged for one pod set is truer than its template, as it may rename or leave out resources."""
    charged = {name: amount for amounts in demand.usage.values() for name, amount in amounts.items()}
    pod_sets = [(dict(each.request), each.shape.rules) for each in demand.pod_sets]
    if charged and len(pod_sets) == 1:
        pod_sets[0] = {"pods": pod_sets[0][0].get("pods", 0)} | charged, pod_sets[0][1]
    row.local_queue, row.priority = demand.local_queue, -demand.order[0]
    row.pod_sets = msgspec.json.encode(pod_sets).decode()
    lacking = UNAVAILABLE(demand.said)
    row.needs = sorted({*charged, *(lacking.groups() if lacking else ())} - {"pods"})


def _stated(text: str | None, seen: str) -> str:
    try:
        time = max(normal_time(text or seen), EPOCH)
    except ValueError:
        return seen
    return time if seconds_between(time, seen) > _SLACK else seen
