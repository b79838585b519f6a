"""Short stories for the model of Kueue. Every queue has a LocalQueue of its name in `ml`, and times are seconds."""

from random import Random

from schedlog.events.builders import Builder, ClusterQueueBuilder, LocalQueueBuilder, WorkloadBuilder
from schedlog.projections.kueue.model.simulator import KueueSimulator
from schedlog.projections.simulator import Change
from schedlog.projections.tables.fold import TableFold

from .blockers import GPU
from .endings import at
from .folding import records


def queue(name, gpus, cohort="", limits=(), **spec):
    """`gpus` is a number, or one for each flavor."""
    made = ClusterQueueBuilder(name)
    for flavor, amount in (gpus if isinstance(gpus, dict) else {"a100": gpus}).items():
        made.quota(flavor, {GPU: amount})
    for field, amount in dict(limits).items():
        made.set("spec", "resourceGroups", 0, "flavors", 0, "resources", 0, field, value=amount)
    for field, value in spec.items():
        made.set("spec", field, value=value)
    return made.cohort(cohort) if cohort else made


def cohort(name, parent):
    return Builder("kueue.x-k8s.io/v1beta2", "Cohort", name).set("spec", "parentName", value=parent)


def workload(name, into, gpus, priority=0):
    return WorkloadBuilder(name, "ml").queue(into).priority(priority).pod_set(requests={GPU: gpus})


def job(name, into, gpus, arrives, runs=100, priority=0, flavor="a100"):
    """As recorded in a cluster with room for everybody, so that the model alone decides who waits."""
    made = workload(name, into, gpus, priority).creation_timestamp(at(arrives))
    return [
        made.added(at(arrives)),
        made.admit(into, flavor).modified(at(arrives + 0.01)),
        made.finish().modified(at(arrives + runs)),
    ]


def story(settings, *jobs):
    """The events, in order. A setting is a builder, which is there from the start, or an event."""
    builders = [each for each in settings if isinstance(each, Builder)]
    names = [each.obj()["metadata"]["name"] for each in builders if isinstance(each, ClusterQueueBuilder)]
    builders += [LocalQueueBuilder(name, "ml").cluster_queue(name) for name in names]
    later = [
        *(each for each in settings if isinstance(each, dict)),
        *(event for each in jobs for event in each),
    ]
    return [*(each.added(at(0)) for each in builders), *sorted(later, key=lambda event: event["time"])]


def simulator(events, since=0, until=None):
    fold, last = TableFold(KueueSimulator.writer.rows), events[-1]["time"]
    fold.apply_all(records(events))
    fold.finish(len(events), last)
    rows = {row.table: [] for row in KueueSimulator.writer.rows} | fold.take()
    return KueueSimulator(rows, at(since), last if until is None else at(until), last)


def played(settings, *jobs, since=0, until=None, apply=(), edits=()):
    """By name, the wait to the nearest 10 s, which the delays do not reach; with a `!` for each preemption."""
    model = simulator(story(settings, *jobs), since, until)
    fates = model.run(Change([each.obj() for each in apply], edits), Random(1))
    return {
        arrival.key.removeprefix("ml/"): "never"
        if fate.stuck
        else f"{round(fate.wait, -1):.0f}{'!' * fate.preemptions}"
        for arrival, fate in zip(model.arrivals, fates, strict=False)
    }
