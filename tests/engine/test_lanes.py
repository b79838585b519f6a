"""The lanes and the search agree with the ledger, `jobs` and `why`, whatever the window."""

import random
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import pairwise

import pytest

from schedlog.engine.archiver import sealing
from schedlog.engine.errors import ListAgain
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries import job_lanes
from schedlog.engine.queries import lanes as charting
from schedlog.engine.queries.jobs import JobQuery, jobs
from schedlog.engine.queries.lanes import LaneQuery, lanes
from schedlog.engine.queries.search import search
from schedlog.engine.queries.timeline_window import micros
from schedlog.engine.queries.why import why
from schedlog.engine.replay import checkpoints
from schedlog.engine.replay.follower import Follower
from schedlog.events.builders import NodeBuilder, PodBuilder
from schedlog.events.errors import BadInput
from schedlog.projections.fold import Fold
from schedlog.projections.ledger import jobs as ledger_jobs
from schedlog.projections.ledger.facts import Listener
from schedlog.projections.schedulers import new_ledger
from support.archives import anew, put
from support.logs import export_file, minute, stream_log
from support.recordings import recording

WHOLE = LaneQuery(since=0)


@pytest.fixture(autouse=True)
def warm(monkeypatch):
    monkeypatch.setattr(checkpoints, "_is_warm", True)
    monkeypatch.setattr(checkpoints, "STRIDE", 200)


@asynccontextmanager
async def opened(name):
    async with open_log(Target(file=str(recording(name)), cluster=name)) as log:
        yield log


class Turns(Listener):
    def __init__(self):
        self.of = defaultdict(list)

    def job_changed(self, job):
        self.of[job].append((micros(job.since), job.state))


def lengths(lane, last):
    found = Counter()
    for span in lane.spans:
        found["running" if span.short or span.what == "running" else "waiting"] += (
            span.end or last
        ) - span.start
    return found


async def test_spans_add_up_to_what_the_ledger_and_jobs_say():
    async with opened("kube-a") as log:
        answer, listed = await lanes(log, WHOLE), await jobs(log, JobQuery(since=0))
        (ledger := new_ledger()).tell(turns := Turns())
        await Follower.at(log, Fold([ledger], reporting=False), answer.seq)
    waited = {(job.key, job.kind, micros(job.created)): job.wait_seconds for job in listed.items}
    ran = {
        (job.name.key, job.name.kind.rpartition("/")[2], micros(job.created)): sum(
            end - start
            for (start, state), (end, _) in pairwise([*own, (answer.last, "")])
            if state == "running"
        )
        for job, own in turns.of.items()
    }
    assert len(answer.lanes) == len(waited) == answer.matched
    for lane in answer.lanes:
        life, found = (lane.key, lane.kind, lane.created), lengths(lane, answer.last)
        assert found["waiting"] / 1e6 == pytest.approx(waited[life], abs=1e-6), lane
        assert found["running"] == pytest.approx(ran[life], abs=1e6), lane
        assert all(one.start < one.end <= other.start for one, other in pairwise(lane.spans)), lane
    holed = {lane.key for lane in answer.lanes if any(a.end < b.start for a, b in pairwise(lane.spans))}
    assert holed == {"speech/asr-serve"}


async def test_a_window_or_a_filter_chooses_lanes_and_changes_none():
    async with opened("kueue-a") as log:
        whole = await lanes(log, WHOLE)
        for since, until in ((300, 320), (1500, None)):
            part = await lanes(log, LaneQuery(since=since, until=until))
            assert part.lanes == [
                lane
                for lane in whole.lanes
                if lane.created <= part.end and (lane.ended or part.end) >= part.start
            ]
            for queue in part.queues:
                spans = [span for lane in whole.lanes if lane.queue == queue.name for span in lane.spans]
                now = [span for span in spans if span.start <= part.end < (span.end or part.end + 1)]
                assert queue.waiting[-1][1] == sum(span.what != "running" and not span.short for span in now)
                assert queue.resources["gpus"] == queue.resources.get(
                    "nvidia.com/gpu", queue.resources["gpus"]
                )
        for query, wanted in (
            ({"state": "preemption"}, lambda lane: any(each.outcome == "preempted" for each in lane.endings)),
            ({"state": "quota"}, lambda lane: any(span.what == "quota" for span in lane.spans)),
            ({"queue": "research"}, lambda lane: "research" in lane.queues),
            ({"search": "BERT nlp"}, lambda lane: lane.key.startswith("nlp/bert")),
            ({"own": frozenset(["vision"])}, lambda lane: lane.key.startswith("vision/")),
        ):
            chosen = await lanes(log, replace(WHOLE, **query))
            assert chosen.lanes == list(filter(wanted, whole.lanes)), query
            assert 0 < chosen.matched == len(chosen.lanes) < whole.matched, query
        told = await why(log, "nlp/bert-pretrain")
        with pytest.raises(BadInput, match="Did you mean quota"):
            await lanes(log, LaneQuery(state="qouta"))
    [lane] = [lane for lane in whole.lanes if lane.key == told.key]
    waits = [(span.what, span.start) for span in lane.spans if span.what != "running"]
    assert waits == [(each.blocker, micros(each.from_)) for each in told.blockers]


async def test_a_bounded_answer_says_so(monkeypatch):
    monkeypatch.setattr(job_lanes, "MOST_SPANS", 2)
    async with opened("kueue-a") as log:
        answer = await lanes(log, replace(WHOLE, limit=5))
    assert (len(answer.lanes), answer.matched, answer.complete) == (5, 14, False)
    assert max(len(lane.spans) for lane in answer.lanes) == 2 and any(lane.truncated for lane in answer.lanes)
    assert "of 14 jobs, only the 5" in answer.notes[0] and "spans and endings" in answer.notes[1]


@pytest.mark.parametrize("query", [WHOLE, LaneQuery(since=200, state="waiting", limit=6)], ids=["all", "few"])
async def test_changes_lead_to_the_same_lanes_as_asking_anew(query):
    dice, gone, spared = random.Random(16), 0, 0
    async with opened("frameworks-a") as log:
        points = sorted(dice.sample(range(200, 900), 4))
        known = {lane.id: lane for lane in (await lanes(log, query, at=points[0])).lanes}
        for before, seq in pairwise(points):
            if dice.random() < 0.4:  # As when another worker answers.
                charting._answered.drop(next(reversed(charting._answered.entries)))
            changes = await lanes(log, query, before, at=seq)
            assert all(known.get(lane.id) != lane for lane in changes.lanes)
            known = {number: lane for number, lane in known.items() if number not in changes.gone}
            known |= {lane.id: lane for lane in changes.lanes}
            assert known == {lane.id: lane for lane in (await lanes(log, query, at=seq)).lanes}
            gone, spared = gone + len(changes.gone), spared + len(known) - len(changes.lanes)
        with pytest.raises(ListAgain):
            await lanes(log, query, 10**6)
    assert spared if query is WHOLE else gone


async def test_an_old_job_has_its_whole_life_from_the_archive(nats_url, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 4)
    monkeypatch.setattr(ledger_jobs, "_REMEMBERED_JOBS", 1)
    old = PodBuilder("old").request("amd.com/gpu", 1)
    events = [NodeBuilder("n").allocatable("amd.com/gpu", 8).added(minute(0)), old.added(minute(1))]
    events.append(old.node("n").status_phase("Running").modified(minute(3)))
    for number in range(4, 12):
        pod = PodBuilder(f"p{number}").node("n").status_phase("Running")
        events += [pod.added(minute(2 * number)), pod.deleted(minute(2 * number + 1))]
    async with stream_log(nats_url, cluster) as log:
        await put(log, export_file(tmp_path / "log", events))
        await sealing.archive(log)
        answer = await lanes(anew(log), LaneQuery(since=minute(21)))
    assert [lane.key for lane in answer.lanes] == ["default/old", "default/p10", "default/p11"]
    assert lengths(answer.lanes[0], answer.last) == {"waiting": 120e6, "running": 1200e6}


async def test_a_search_finds_any_name_and_takes_any_text():
    async with opened("kueue-a") as log:
        [own] = (await search(log, " RESNET-train  vision ")).items
        [by_pod] = (await search(log, "llama-sft-0")).items
        some = await search(log, "e", limit=2, own=["nlp"])
        keys = {job.key for job in (await jobs(log, JobQuery(since=0, namespace="nlp"))).items}
        assert (own.key, own.lives, own.via, own.state) == ("vision/resnet-train", 2, None, "running")
        assert (by_pod.key, by_pod.via) == ("nlp/llama-sft", "nlp/llama-sft-0")
        assert len(some.items) == 2 < some.matched <= len(keys) and {each.key for each in some.items} <= keys
        for text in ("", "%", "_", "') OR true --", "\0\ud800 \\ $1 ? {x}"):
            assert (await search(log, text)).matched == 0
        with pytest.raises(BadInput, match="up to 16 words"):
            await search(log, "x" * 2000)
