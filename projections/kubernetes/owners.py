"""What each kind of owner says that it wants, and how it fares."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import convert, field

from ...events import kinds
from ...events.objects.meta import Condition, Int32, Slim
from ...events.record import ObjectRecord
from ..ledger.details import detail
from ..ledger.facts import Demand
from ..ledger.pods import Pods
from ..ledger.shapes import Template

Roles = Iterable[tuple[int, Template]]
_VERDICTS = ("Complete", "Completed", "Succeeded", "Failed", "SuccessCriteriaMet", "FailureTarget")
_INDEXES = re.compile(r"(\d{1,10})(?:-(\d{1,10}))?").findall
# The reasons of conditions that an owner has only once it has run: a Deployment, a RayCluster or a Kubeflow job.
_RAN = re.compile(r"NewReplicaSetAvailable|AllPodRunningAndReadyFirstTime|\w+JobRestarting").fullmatch


class _Role(Slim):
    replicas: Int32 = 1
    template: Template = field(default_factory=Template)


class _JobSpec(_Role):
    parallelism: Int32 = 1
    completions: Int32 | None = None
    pod_replacement_policy: str = ""

    @property
    def at_once(self) -> int:
        return self.parallelism if self.completions is None else min(self.parallelism, self.completions)


class _JobTemplate(Slim):
    spec: _JobSpec = field(default_factory=_JobSpec)


class _Stage(Slim):
    """A replicated job that another depends on, and its counts in the JobSet's status."""

    name: str = ""
    status: str = ""
    ready: Int32 = 0
    succeeded: Int32 = 0
    active: Int32 = 0


class _ReplicatedJob(Slim):
    name: str = ""
    replicas: Int32 = 1
    template: _JobTemplate = field(default_factory=_JobTemplate)
    depends_on: tuple[_Stage, ...] = ()


class _LeaderAndWorkers(Slim):
    size: Int32 = 1
    leader_template: Template | None = None
    worker_template: Template = field(default_factory=Template)


class _RayGroup(_Role):
    replicas: Int32 = 0
    min_replicas: Int32 = 0
    max_replicas: Int32 = 2**31 - 1
    num_of_hosts: Int32 = 1
    suspend: bool = False


class _RayCluster(Slim):
    head_group_spec: _Role | None = None
    worker_group_specs: tuple[_RayGroup, ...] = ()


class _SparkGpu(Slim):
    quantity: Int32 = 0


class _SparkRole(Slim):
    instances: Int32 = 1
    gpu: _SparkGpu = field(default_factory=_SparkGpu)


class _RunPolicy(Slim):
    suspend: bool = False


_RoleByName = dict[str, _Role]


class _Spec(_JobSpec):
    """The fields of all kinds, since none has two meanings."""

    suspend: bool = False
    replicated_jobs: tuple[_ReplicatedJob, ...] = ()
    leader_worker_template: _LeaderAndWorkers = field(default_factory=_LeaderAndWorkers)
    head_group_spec: _Role | None = None
    worker_group_specs: tuple[_RayGroup, ...] = ()
    ray_cluster_spec: _RayCluster | None = None
    ray_cluster_config: _RayCluster | None = None
    run_policy: _RunPolicy = field(default_factory=_RunPolicy)
    pytorch_replica_specs: _RoleByName | None = None
    tf_replica_specs: _RoleByName | None = None
    mpi_replica_specs: _RoleByName | None = None
    xgb_replica_specs: _RoleByName | None = None
    paddle_replica_specs: _RoleByName | None = None
    jax_replica_specs: _RoleByName | None = None
    driver: _SparkRole = field(default_factory=_SparkRole)
    executor: _SparkRole = field(default_factory=_SparkRole)


class _SparkState(Slim):
    state: str = ""


class _Status(Slim):
    conditions: tuple[Condition, ...] = ()
    succeeded: Int32 = 0
    failed: Int32 = 0
    failed_indexes: str = ""
    uncounted_terminated_pods: dict[str, list[str]] = field(default_factory=dict)
    replicated_jobs_status: tuple[_Stage, ...] = ()
    job_deployment_status: str = ""
    application_state: _SparkState = field(default_factory=_SparkState)


class _Owner(Slim):
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def check_owner(manifest: dict[str, Any]) -> None:
    """Raises msgspec.ValidationError for a field that the readers would pass over."""
    convert(manifest, _Owner)


def _job_set(spec: _Spec) -> Roles:
    first = (each for each in spec.replicated_jobs if not each.depends_on)
    return [(each.replicas * each.template.spec.at_once, each.template.spec.template) for each in first]


def _leaders_and_workers(spec: _Spec) -> Roles:
    group = spec.leader_worker_template
    leader = group.leader_template or group.worker_template
    return [(spec.replicas, leader), (spec.replicas * (group.size - 1), group.worker_template)]


def _ray(spec: _Spec) -> Roles:
    """A RayJob that uses another's cluster has no roles."""
    cluster = spec.ray_cluster_spec or spec.ray_cluster_config or spec
    if cluster.head_group_spec:
        yield 1, cluster.head_group_spec.template
    for group in cluster.worker_group_specs:
        replicas = 0 if group.suspend else min(max(group.replicas, group.min_replicas), group.max_replicas)
        yield replicas * group.num_of_hosts, group.template


def _kubeflow(spec: _Spec) -> Roles:
    common = spec.pytorch_replica_specs or spec.tf_replica_specs or spec.mpi_replica_specs
    roles = common or spec.xgb_replica_specs or spec.paddle_replica_specs or spec.jax_replica_specs or {}
    return [(role.replicas, role.template) for role in roles.values()]


def _left_of_job(owner: _Owner) -> Roles:
    spec, status = owner.spec, owner.status
    done = status.succeeded + len(status.uncounted_terminated_pods.get("succeeded", ()))
    done += sum(int(last or first) - int(first) + 1 for first, last in _INDEXES(status.failed_indexes))
    # Without `completions`, the first success ends the making of pods.
    left = (0 if done else spec.parallelism) if spec.completions is None else spec.completions - done
    return [(min(spec.parallelism, left), spec.template)]


def _left_of_job_set(owner: _Owner) -> Roles:
    counts = defaultdict(_Stage, {each.name: each for each in owner.status.replicated_jobs_status})
    sizes = {each.name: each.replicas for each in owner.spec.replicated_jobs}
    for each in owner.spec.replicated_jobs:
        reached = (
            counts[stage.name].succeeded + counts[stage.name].ready * (stage.status == "Ready")
            >= sizes.get(stage.name, 0)
            for stage in each.depends_on
        )
        if counts[each.name].active or all(reached):
            yield each.replicas * each.template.spec.at_once, each.template.spec.template


def _reader(
    roles_of: Callable[[_Spec], Roles], left_of: Callable[[_Owner], Roles] | None = None, keeps: bool = False
) -> Callable[[ObjectRecord[Any], Pods], Demand]:
    """`left_of` gives what it wants now, where that changes as it runs. It `keeps` pods that have succeeded."""

    def read(record: ObjectRecord[Any], pods: Pods) -> Demand:
        owner = detail(record, _Owner)
        spec, status, roles = owner.spec, owner.status, list(roles_of(owner.spec))
        judged = any(each.status == "True" and each.type in _VERDICTS for each in status.conditions)
        has_failed = status.failed or status.uncounted_terminated_pods.get("failed")
        return Demand(
            pods=sum(count for count, _ in roles) if roles else None,
            gpus=pods.gpus_of(roles),
            suspended=spec.suspend or spec.run_policy.suspend,
            over=judged or status.job_deployment_status in ("Complete", "Failed"),
            lasts=True,
            seq=record.seq,
            roles=pods.roles_of(left_of(owner) if left_of else roles) if roles else None,
            keeps_succeeded=keeps,
            retrying=record.kind == kinds.BATCH_JOB and bool(has_failed),
            awaits_leaving=spec.pod_replacement_policy == "Failed",
            backs_off=record.kind in (kinds.BATCH_JOB, kinds.JOB_SET),
            refused=any((each.type, each.status) == ("ReplicaFailure", "True") for each in status.conditions),
            ran=any(_RAN(each.reason) for each in status.conditions),
        )

    return read


_replicas = _reader(lambda spec: [(spec.replicas, spec.template)])


def _notebook(record: ObjectRecord[Any], pods: Pods) -> Demand:
    demand = _replicas(record, pods)
    demand.over = "kubeflow-resource-stopped" in record.object.metadata.annotations
    return demand


def _spark(record: ObjectRecord[Any], _: Pods) -> Demand:
    owner = detail(record, _Owner)
    driver, executor = owner.spec.driver, owner.spec.executor
    return Demand(
        pods=1 + executor.instances,
        gpus=1000 * (driver.gpu.quantity + executor.instances * executor.gpu.quantity),
        suspended=owner.spec.suspend,
        over=owner.status.application_state.state in ("COMPLETED", "FAILED", "SUBMISSION_FAILED"),
        lasts=True,
        seq=record.seq,
    )


_KUBEFLOW = (
    kinds.PYTORCH_JOB,
    kinds.TF_JOB,
    kinds.MPI_JOB,
    kinds.XGBOOST_JOB,
    kinds.PADDLE_JOB,
    kinds.JAX_JOB,
)
READERS: dict[str, Callable[[ObjectRecord[Any], Pods], Demand]] = {
    kinds.BATCH_JOB: _reader(lambda spec: [(spec.at_once, spec.template)], _left_of_job),
    **dict.fromkeys((kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET), _replicas),
    kinds.JOB_SET: _reader(_job_set, _left_of_job_set, keeps=True),
    kinds.LEADER_WORKER_SET: _reader(_leaders_and_workers),
    **dict.fromkeys((kinds.RAY_CLUSTER, kinds.RAY_JOB, kinds.RAY_SERVICE), _reader(_ray)),
    **dict.fromkeys(_KUBEFLOW, _reader(_kubeflow, keeps=True)),
    kinds.TRAIN_JOB: _reader(lambda _: ()),  # Its sizes are in a runtime that is not recorded.
    kinds.NOTEBOOK: _notebook,
    kinds.SPARK_APPLICATION: _spark,
}
# The kinds that make pods themselves, and not through another.
POD_MAKERS = frozenset(
    (kinds.BATCH_JOB, kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.RAY_CLUSTER, *_KUBEFLOW)
)
