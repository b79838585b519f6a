"""A process that stays warm answers as a new one does, whatever happens to the log meanwhile."""

import asyncio
import random

import msgspec
import pytest

from schedlog.engine.archiver import sealing
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.capacity import capacity
from schedlog.engine.queries.check import check
from schedlog.engine.queries.history import history
from schedlog.engine.queries.jobs import JobQuery, jobs
from schedlog.engine.queries.lanes import LaneQuery, lanes
from schedlog.engine.queries.usage import usage
from schedlog.engine.queries.why import why
from schedlog.engine.replay import checkpoints
from schedlog.engine.replay.workers import WorkerPool
from schedlog.engine.runtime.cache import Cache
from schedlog.engine.tables import parts, tails
from schedlog.events.builders import PodBuilder
from schedlog.projections.ledger import jobs as ledger_jobs
from schedlog.projections.tables.fold import TableFold
from support.archives import anew, put
from support.logs import export_file, minute, saved_file, stream_log
from support.recordings import lines as lines_of
from support.sampling import either

JOB = "nlp/bert-pretrain"
QUESTIONS = (
    lambda log, at: jobs(log, JobQuery(since=at, until=at) if at else JobQuery()),
    lambda log, at: usage(log, "job", until=at),
    lambda log, at: capacity(log, until=at),
    lambda log, at: check(log, at),
    lambda log, at: why(log, JOB, until=at),
    lambda log, at: history(log, "job", JOB, until=at),
    lambda log, at: lanes(log, LaneQuery(), at=at),
)


@pytest.fixture
def cold(monkeypatch):
    """The process is warm, but for the questions that are asked through this."""

    def forget(patch):
        for module, name in ((checkpoints, "_saved"), (tails, "_tails"), (parts, "_fetched")):
            patch.setattr(module, name, Cache(getattr(module, name).size_of))

    async def ask(question, *args):
        with monkeypatch.context() as patch:
            forget(patch)
            patch.setattr(checkpoints, "_is_warm", False)
            answer = await question(*args)
            assert not (checkpoints._saved.entries or tails._tails.entries or parts._fetched.entries)
        return answer

    forget(monkeypatch)
    monkeypatch.setattr(checkpoints, "_is_warm", True)
    monkeypatch.setattr(checkpoints, "STRIDE", 50)
    monkeypatch.setattr(ledger_jobs, "_REMEMBERED_JOBS", 2)
    return ask


async def test_answers_are_those_of_a_cold_process(nats_url, cluster, tmp_path, monkeypatch, cold):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 320)
    dice, lines = random.Random(16), lines_of("kueue-a")[:800]
    async with stream_log(nats_url, cluster) as log:

        async def grow(lacking, *moments):
            await put(log, saved_file(tmp_path / "part", lines[await log.last_seq() : len(lines) - lacking]))
            for at in moments:
                present = either(QUESTIONS[::2] if lacking else QUESTIONS[1::2], QUESTIONS)
                for question in dice.sample(QUESTIONS, either(1, 2)) if at else present:
                    warm = await question(anew(log), at)
                    assert msgspec.json.encode(warm) == msgspec.json.encode(
                        await cold(question, anew(log), at)
                    )

        await grow(200)
        await sealing.archive(log)
        await grow(60)
        for question in QUESTIONS:
            await question(anew(log), len(lines) - 120)
        await grow(50, None, len(lines) - 130)
        await sealing.archive(log)
        await grow(30, len(lines) - 100)
        assert (await sealing.archive(log, keep=1, keep_tables=86400)).kept_from > 1
        await grow(0, None)


def pods(prefix, count):
    for number in range(count):
        pod = PodBuilder(f"{prefix}{number}").node("n").status_phase("Running")
        yield from (pod.added(minute(number)), pod.deleted(minute(number)))


async def test_only_what_is_new_is_folded_and_never_for_another_log(tmp_path, monkeypatch, cold):
    folded, apply = [], TableFold.apply
    monkeypatch.setattr(
        TableFold, "apply", lambda fold, record: folded.append(record.seq) or apply(fold, record)
    )
    first = list(pods("a", 100))

    async def ask(events, until=None):
        async with open_log(Target(file=str(export_file(tmp_path / "log", events)))) as log:
            wanted = await cold(jobs, log, query := JobQuery(since=0, until=until))
            folded.clear()
            assert await jobs(log, query) == wanted
        return folded

    assert len(await ask(first[:190])) == 190
    assert await ask(first) == list(range(191, 201))
    assert await ask(first) == []
    assert await ask(first, until=103) == [101, 102, 103]
    assert len(await ask(pods("b", 100))) == 200
    assert len(await ask(pods("c", 60))) == 120
    monkeypatch.setattr(tails._tails, "most_bytes", 100)
    assert len(await ask(first)) == len(await ask(first)) == 200


async def test_a_question_goes_to_the_worker_that_has_had_it(tmp_path):
    target = Target(file=str(export_file(tmp_path / "log", pods("a", 1))))
    pool, questions = WorkerPool(target), ((jobs, target, JobQuery()), (usage, target))
    try:
        await asyncio.gather(*(pool.run(*question) for question in questions))
        used = []
        for question in questions * 2:
            await pool.run(*question)
            used.append(pool._idle[-1])
        assert used[0] is used[2] is not used[1] is used[3]
    finally:
        await pool.aclose()
