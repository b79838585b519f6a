"""The view of all jobs, which keeps every job's blocker by classes."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from schedlog.events.builders import NodeBuilder, PodBuilder
from schedlog.events.times import normal_time
from schedlog.projections import apply_change
from schedlog.projections.all_jobs import AllJobs
from schedlog.projections.blockers.judge import Judge
from schedlog.projections.fold import Fold
from support.folding import imported, records
from support.recordings import PLANTED, planted
from support.sampling import either

GPU = "nvidia.com/gpu"


@pytest.mark.parametrize("name", either(["kube-a", "kueue-c", "volcano-d", "yunikorn-a"], PLANTED))
def test_its_changes_tell_the_planted_blockers_and_endings(name):
    fold, copy, story = Fold([AllJobs()]), {}, iter(imported(name))
    record = next(story)
    for question in sorted(planted(name)["questions"], key=lambda each: normal_time(each["at"])):
        due = []
        while record and record.time <= normal_time(question["at"]):
            due.append(record)
            record = next(story, None)
        for each in (*due, *records([{"type": "HEARTBEAT", "time": question["at"]}])):
            for _, change in fold.apply(each):
                apply_change(copy, change)
        asked = {
            field: question[field] for field in ("state", "blocker", "outcome", "by") if field in question
        }
        for item in (item for item in copy.values() if item["job"] == question.get("job")):
            assert {field: item[field] for field in asked} == asked, question["story"]
    assert copy == {item["key"]: item for item in fold.items(AllJobs.name)} != {}


@pytest.mark.parametrize("name", either(["kai-a", "frameworks-a"], PLANTED))
def test_a_snapshot_and_the_tail_give_the_same_changes(name):
    story, whole = imported(name), Fold([AllJobs()])
    cuts, resumed = set(random.Random(name).sample(range(len(story)), either(6, 12))), None
    for index, record in enumerate(story):
        if index in cuts:
            resumed = Fold([AllJobs()])
            resumed.restore(whole.snapshot())
        changes = whole.apply(record)
        assert resumed is None or resumed.apply(record) == changes


def crowd(waiting, turns):
    """One GPU, which passes from pod to pod while the rest wait."""
    start = datetime(2026, 3, 1, tzinfo=UTC)
    pods = [PodBuilder(f"p{n}", "ml").request(GPU, 1) for n in range(waiting)]
    timed = [(0, NodeBuilder("n").allocatable(GPU, 1).added()), *((0, pod.added()) for pod in pods)]
    for turn, pod in enumerate(pods[:turns]):
        timed += [(10 * turn + 1, pod.node("n").status_phase("Running").modified())]
        timed += [(10 * turn + second, pod.label("beat", str(second)).modified()) for second in (3, 6, 9)]
        timed += [(10 * turn + 10, pod.deleted())]
    return records(event | {"time": (start + timedelta(seconds=at)).isoformat()} for at, event in timed)


def test_like_jobs_are_judged_once_and_do_not_flicker_as_one_is_let_in(monkeypatch):
    judged = []
    of_need = Judge._of_need
    monkeypatch.setattr(Judge, "_of_need", lambda *args: judged.append(1) or of_need(*args))
    counts = []
    for waiting in (20, 200):
        story, fold = crowd(waiting, 10), Fold([AllJobs()])
        fold.apply_all(story[: waiting + 6])
        judged.clear()
        changes = [change for record in story[waiting + 6 :] for change in fold.apply(record)]
        counts.append((len(judged), len(changes)))
        assert fold.projections[AllJobs.name].view("pod/ml/p19")["blocker"] == "capacity"
    assert counts[0] == counts[1]
