"""Runs go side by side in rounds. A round shares one API server, and so the faults that strike it."""

import random
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

from schedlog.events.kinds import QUEUE
from support.kube import KubeServer

from .run import Run


def api_server(folder):
    """Without a cache for pods, their watch resumes after a restart, while the other kinds get 410 Gone."""
    return KubeServer(folder, "--watch-cache-sizes=pods#0")


def _attempt(run, step):
    """A run that has failed takes no further steps, and does not stop the others."""
    if not run.failures:
        try:
            step(run)
        except Exception:
            run.failures["run"] = [traceback.format_exc()]


def _strike_api_server(kube, runs):
    chance = random.Random(f"round {runs[0].seed}")
    faults = {"API server restarted": kube.restart, "watches expired": kube.expire_watches}
    for name in chance.sample(list(faults), len(faults)):
        time.sleep(chance.uniform(2, 7))
        for run in runs:
            run.note(name)
        faults[name]()
    time.sleep(1)


def play(kube, folder, seeds, fill_replicas=True):
    """The finished runs of one round."""
    with ExitStack() as stack, ThreadPoolExecutor(2 * len(seeds)) as pool:
        runs = [stack.enter_context(Run(kube, folder, seed)) for seed in seeds]

        def begin(step):
            return [pool.submit(_attempt, run, step) for run in runs]

        wait(begin(Run.start))
        churning = begin(lambda run: run.churn.run())
        try:
            striking = begin(lambda run: run.strike(fill_replicas))
            _strike_api_server(kube, runs)
            wait(striking)
        finally:
            for run in runs:
                run.churn.stop()
        wait(churning)
        wait(begin(Run.mark_end))
        # Queues have no namespace, so each log has those of the whole round.
        last_queues = {queue["metadata"]["uid"] for queue in kube.list(QUEUE)}
        wait(begin(lambda run: run.check(last_queues)))
    for queue in kube.list(QUEUE):
        kube.delete(queue)
    return runs


def totals(runs):
    counts = Counter()
    for run in runs:
        counts.update(run.counts)
    return dict(sorted(counts.items())) | {
        "longest takeover, seconds": round(max((s for run in runs for s in run.takeovers), default=0), 1),
        "failures": sum(bool(run.failures) for run in runs),
    }
