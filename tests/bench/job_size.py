"""The cost of a record in a large job against a small one, and what is left in memory after churn."""

import time
import tracemalloc

from schedlog.events.builders import JobBuilder, PodBuilder
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.fold import Fold
from support.folding import records


def lives(jobs, pods):
    """Each job's pods are made, bound, run and deleted."""
    for number in range(jobs):
        job = JobBuilder(f"job-{number}", "ml")
        members = [PodBuilder(f"job-{number}-{i}", "ml").volcano_job(job, "worker") for i in range(pods)]
        yield job.added()
        yield from (pod.request("cpu", "1").status_phase("Pending").added() for pod in members)
        yield from (pod.node("node").status_phase("Running").modified() for pod in members)
        yield from (pod.deleted() for pod in members)
        yield job.deleted()


def fold_all(story):
    fold = Fold(view() for view in BUILTIN.values())
    for record in story:
        fold.apply(record)
    return fold


def cost_per_record(story):
    began = time.process_time()
    fold_all(story)
    return (time.process_time() - began) / len(story)


def memory_left(story):
    tracemalloc.start()
    _fold = fold_all(story)
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return left


def run():
    small, large = records(lives(100, 100)), records(lives(1, 10_000))
    costs = [min(cost_per_record(story) for _ in range(3)) for story in (large, small)]
    print(f"cost per record, 10,000 pods against 100: {costs[0] / costs[1]:.2f}x ({costs[0] * 1e6:.1f} us)")
    long = records(lives(1000, 100))
    print(f"memory left by 1,000 ended jobs against 100: {memory_left(long) / memory_left(small):.2f}x")
