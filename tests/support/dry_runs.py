"""Dry runs, and what the real Kueue did with the same Jobs. `python -m support.dry_runs` prints the agreement."""

import json
import re
from collections import Counter, defaultdict
from random import Random

from schedlog.events.builders import LocalQueueBuilder
from schedlog.events.times import seconds_between, shifted
from schedlog.projections.kueue.model.dry_run import RACE
from schedlog.projections.kueue.model.simulator import KueueSimulator
from schedlog.projections.simulator import Change
from schedlog.projections.tables.fold import TableFold

from .endings import at
from .folding import records
from .models import queue, story, workload
from .recordings import lines

# What Kueue does within so many seconds of a Workload's arrival is its answer to it.
PROMPT = 0.5


def open_queue(*args, **spec):
    return queue(*args, **{"namespaceSelector": {}} | spec)


def running(name, into, gpus, priority=0, time=1, namespace="ml"):
    return [workload(name, into, gpus, priority).namespace(namespace).admit(into, "a100").added(at(time))]


def borrowed():
    """Two jobs of `red` hold a cohort's 16 GPUs, of which the queue `own` can reclaim 8."""
    queues = [
        open_queue("own", 8, "pool", preemption={"reclaimWithinCohort": "Any"}),
        open_queue("theirs", 8, "pool"),
        LocalQueueBuilder("theirs", "red").cluster_queue("theirs"),
    ]
    return story(
        queues, *(running(f"secret-{n}", "theirs", 8, time=1 + n, namespace="red") for n in range(2))
    )


class Cluster:
    """The state after the records that it has been told."""

    def __init__(self):
        self._fold, self._around = TableFold(KueueSimulator.writer.rows), {}

    def tell(self, told):
        self._fold.apply_all(told)
        self._around |= {
            (each.kind, each.key): each for each in told if each.kind in KueueSimulator.surroundings
        }
        self._now = shifted(told[-1].time, 1e-3)
        return self

    def submit(self, *manifests, apply=(), edits=()):
        rows = {row.table: [] for row in KueueSimulator.writer.rows}
        for row in self._fold.writer(KueueSimulator.writer).open_rows(self._now):
            rows[row.table].append(row)
        jobs, _ = KueueSimulator.submissions(manifests, "ml")
        model = KueueSimulator(rows, self._now, self._now, self._now)
        return model.submit(jobs, Change(apply, edits), list(self._around.values()), Random(0))


def compared(count=None):
    """For each Job among the first records: whether it was a race, both outcomes, and whether all agrees."""
    events = [json.loads(line) for line in lines("twins-a")[:count]]
    jobs, arrivals, admitted, evicted = {}, {}, {}, defaultdict(dict)
    for index, event in enumerate(events):
        obj = event.get("object", {})
        if obj.get("kind") == "Job":
            jobs.setdefault(obj["metadata"]["uid"], obj)
        elif obj.get("kind") == "Workload":
            meta, time = obj["metadata"], event["time"]
            [owner] = meta["ownerReferences"]
            arrivals.setdefault(meta["uid"], (index, time, owner["uid"]))
            for each in obj.get("status", {}).get("conditions", ()):
                if (each["type"], each["status"]) == ("QuotaReserved", "True"):
                    admitted.setdefault(meta["uid"], time)
                elif (each["type"], each["status"], each["reason"]) == ("Evicted", "True", "Preempted"):
                    by = re.search(r"\(UID: ([^,)]+)", each["message"])[1]
                    evicted[by].setdefault(f"{meta['namespace']}/{owner['name']}", time)
    cluster, every, done = Cluster(), records(events), 0
    for uid, (index, time, job) in arrivals.items():
        trial = cluster.tell(every[done : (done := index)]).submit(jobs[job])
        [prospect] = trial.prospects
        victims = {key for key, when in evicted[uid].items() if seconds_between(time, when) < PROMPT}
        at_once = uid in admitted and seconds_between(time, admitted[uid]) < PROMPT
        outcome = "preempts" if victims else "admitted" if at_once else "blocked"
        agrees = (prospect.outcome, {each.key for each in prospect.victims}) == (outcome, victims)
        yield RACE in trial.assumptions, outcome, prospect.outcome, agrees


if __name__ == "__main__":
    for (is_race, outcome, said, agrees), number in sorted(Counter(compared()).items()):
        print(
            f"{number:4} {'race' * is_race:4}  Kueue: {outcome:9} dry run: {said:9} {'wrong' * (not agrees)}"
        )
