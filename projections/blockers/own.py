"""The blockers that a job's own objects and pods show."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...events import kinds
from ..ledger.job import Job
from ..ledger.ledger import Ledger
from .limits import Review
from .verdict import BACKOFF, STARTUP, SUSPENDED, TEARDOWN, UNKNOWN, VOLUME, Scope, Verdict
from .wants import Keyed, Wants
from .words import counted, listed

_CRASHING = "CrashLoopBackOff"
# The Job controller's longest delay is 6 minutes.
_LONGEST_BACKOFF = 600
_REMEDIES = {
    "ErrImagePull": "check the image's name, and that it has been pushed",
    "ImagePullBackOff": "check the image's name, and that it has been pushed",
    "InvalidImageName": "correct the image's name",
    "CreateContainerConfigError": "create the ConfigMap or Secret that it names",
}


def own_verdicts(wants: Wants, reviews: Sequence[Review[Any]], ledger: Ledger) -> Iterator[Verdict]:
    job, demand = wants.job, wants.demand
    held = any(review.holds for review in reviews)
    if demand and demand.suspended and not any(review.suspends for review in reviews):
        yield Verdict(blocker=SUSPENDED, text="it is suspended", advice="resume it", records=(demand.seq,))
    if any(pod.gates for _, pod in wants.pending):
        yield from _gated(
            wants.pending, tuple(gate for each in ledger.limits.values() for gate in each.gates)
        )
    if wants.placed:
        yield from _stuck(wants.placed)
    if wants.pending:
        yield from _volumes(wants, ledger)
    if wants.pending or wants.missing or held:
        yield from _victims(job, ledger)
    if held:
        return
    short = wants.missing or (demand is None and wants.alive < job.least)
    if short and wants.leaving:
        yield _replacing(wants.leaving, ledger)
    stalled = job.refusal or (demand and demand.awaits_leaving and wants.leaving)
    if demand and (demand.retrying or (demand.backs_off and wants.failed)) and wants.missing and not stalled:
        yield Verdict(
            blocker=BACKOFF,
            text="a pod of it failed, and its controller sits out a delay before it makes another",
            records=(*(pod.seq for _, pod in wants.failed[-1:]), demand.seq),
            expires=_LONGEST_BACKOFF,
            then=Verdict(blocker=UNKNOWN, text="a pod of it failed, and its controller has made no other"),
        )


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def _its(pods: Sequence[Keyed]) -> str:
    return f"its pod {_name(pods[0][0])}" if len(pods) == 1 else f"{len(pods)} of its pods"


def _gated(pending: Sequence[Keyed], known: tuple[str, ...]) -> Iterator[Verdict]:
    gates = {gate: pod.seq for _, pod in pending for gate in pod.gates if not gate.startswith(known)}
    if gates:
        text = f"it is held by the scheduling gate {listed(gates)}"
        yield Verdict(blocker=SUSPENDED, text=text, advice="remove the gate", records=(min(gates.values()),))


def _stuck(placed: Sequence[Keyed]) -> Iterator[Verdict]:
    for crashing in (True, False):
        stuck = [(key, pod) for key, pod in placed if pod.trouble and (pod.trouble == _CRASHING) == crashing]
        if stuck:
            pod, one = stuck[0][1], len(stuck) == 1
            if crashing:
                text = f"{_its(stuck)} crashed, and {'sits' if one else 'sit'} out a {_CRASHING}"
            else:
                text = f"{_its(stuck)} {'is' if one else 'are'} placed, but cannot start because of {pod.trouble}"
            yield Verdict(
                blocker=BACKOFF if crashing else STARTUP,
                text=text,
                advice="read its logs" if crashing else _REMEDIES.get(pod.trouble, ""),
                records=(pod.seq,),
            )


def _volumes(wants: Wants, ledger: Ledger) -> Iterator[Verdict]:
    names = dict.fromkeys(name for _, pod in wants.pending if pod.shape for name in pod.shape.volumes)
    for name in names:
        volume = ledger.cluster.volumes.get(key := f"{wants.job.namespace}/{name}")
        if key not in ledger.cluster.volumes and kinds.VOLUME_CLAIM in ledger.cluster.kinds:
            yield Verdict(blocker=VOLUME, text=f"its volume claim {name} does not exist", advice="create it")
        elif volume:
            text = f"its volume claim {name} is not bound"
            advice = "see the claim's Events, and its provisioner"
            yield Verdict(
                blocker=VOLUME, text=text, advice=advice, records=(volume.seq,), if_room=not volume.due
            )


def _victims(job: Job, ledger: Ledger) -> Iterator[Verdict]:
    if victims := ledger.endings.victims_of(job):
        were = "was preempted for it, and is" if len(victims) == 1 else "were preempted for it, and are"
        yield Verdict(
            blocker=TEARDOWN,
            text=f"{listed(victim.name.key for victim in victims)} {were} still stopping",
            records=tuple(each.seq for victim in victims[:3] for each in ledger.endings.of(victim)[-1:]),
            scope=Scope(jobs=tuple(victims)),
        )


def _replacing(leaving: Sequence[Keyed], ledger: Ledger) -> Verdict:
    nodes = ledger.cluster.nodes
    lost = sorted({pod.node for _, pod in leaving if pod.node in nodes and not nodes[pod.node].ready})
    pods = (
        f"its pod {_name(leaving[0][0])} is"
        if len(leaving) == 1
        else f"{counted(len(leaving), 'pod')} of it are"
    )
    where = f" on {listed(lost)}, which does not answer" if lost else ""
    return Verdict(
        blocker=TEARDOWN,
        text=f"{pods} still terminating{where}, and not yet replaced",
        advice="bring the node back or delete it" if lost else "",
        records=(leaving[0][1].seq,),
    )
