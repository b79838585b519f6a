"""An archived log must answer exactly as the same log in a file does."""

import asyncio
import random
from itertools import count

import msgspec
import pytest
import zstandard

from schedlog.engine.archiver import routine, sealing
from schedlog.engine.archiver.sealing import archive
from schedlog.engine.errors import NotKept
from schedlog.engine.feed.lane import FeedLane
from schedlog.engine.feed.projector import project
from schedlog.engine.feed.reading import ChangeFeed
from schedlog.engine.jetstream.objects import Objects
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.log.segments import Index
from schedlog.engine.log.snapshots import Snapshot, label, snapshot_name
from schedlog.engine.queries.check import check
from schedlog.engine.queries.history import history
from schedlog.engine.queries.usage import usage
from schedlog.engine.queries.why import why
from schedlog.engine.replay.catalog import Catalog
from schedlog.engine.replay.folding import get, replay
from schedlog.engine.runtime.tasks import stop
from schedlog.engine.tables.index import spans_of
from schedlog.engine.transfer.exporting import export
from schedlog.events.errors import BrokenChain
from schedlog.projections import apply_change
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.volcano import Jobs
from support.archives import anew, put
from support.logs import answer, eventually, export_file, minute, saved_file, stream_log
from support.recordings import DATA, lines, recording
from support.sampling import either
from support.servers import VERSIONS, schedlog

VOLCANO = recording("volcano-a")


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 100)


@pytest.fixture
async def log(nats_url, cluster):
    async with stream_log(nats_url, cluster) as opened:
        yield opened


def from_file(path):
    return open_log(Target(file=str(path)))


def facts(result):
    return msgspec.to_builtins(result) | {"cluster": None}


@pytest.mark.parametrize("any_nats_url", either(["recent"], VERSIONS), indirect=True)
async def test_archiving_changes_no_answer(any_nats_url, cluster, tmp_path):
    chance = random.Random(1)
    async with stream_log(any_nats_url, cluster) as log, from_file(VOLCANO) as plain:
        await put(log, saved_file(tmp_path / "part", lines("volcano-a")[:1250]))
        done = await archive(log)
        assert (done.seq, done.segments, (await log.info()).state.messages) == (1250, 13, 1)
        assert (await put(log, VOLCANO)).appended == 504
        assert await replay(log) == await replay(plain)
        for seq in either(
            (0, 100, 101, 1250, 1251), (0, 1, 100, 101, 1250, 1251, *chance.sample(range(1754), 6))
        ):
            view, time = chance.choice(["jobs", "queues", "nodes"]), (await plain.tip(seq)).time
            for at in (seq, time):
                assert facts(await get(anew(log), view, at=at)) == facts(await get(plain, view, at=at))
        for ask in (usage, check):
            assert facts(await ask(log, since=900)) == facts(await ask(plain, since=900))
        await export(log, str(tmp_path / "a"), 1754)
        await export(plain, str(tmp_path / "b"), 1754)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("name", "view"), [("volcano-a", "jobs"), ("kueue-a", "workloads"), ("kueue-a", "groups")]
)
async def test_history_and_why_jump_over_segments_and_miss_nothing(log, name, view):
    await put(log, recording(name))
    await archive(log)
    jumped = 0
    async with from_file(recording(name)) as plain:
        for key in [item["key"] for item in (await get(plain, view)).items][:: either(15, 3)]:
            jumped += 1692 - sum(last - first + 1 for first, last in await spans_of(log, key, 1692))
            for ask in (history, why):
                assert facts(await ask(log, view, key)) == facts(await ask(plain, view, key))
    assert jumped > either(200, 1000)


class Killed(Exception):
    pass


async def test_a_kill_at_any_step_loses_nothing(nats_url, cluster, tmp_path, monkeypatch):
    """Each run is cut off later than the last, through sealing and through retention."""
    path = saved_file(tmp_path / "events", lines("volcano-a")[:350])
    left = 0

    def dying(write):
        async def run(*args, **options):
            nonlocal left
            result = await write(*args, **options)
            if str(args[1]).startswith("table"):  # Those have a test of their own.
                return result
            left -= 1
            if left == 0:
                raise Killed
            return result

        return run

    for holder, name in ((Objects, "put"), (Objects, "delete"), (Index, "append"), (Index, "drop_before")):
        monkeypatch.setattr(holder, name, dying(getattr(holder, name)))
    async with from_file(path) as plain:
        wanted = await replay(plain)
    for step in count(1, either(5, 1)):
        async with stream_log(nats_url, f"{cluster}-{step}") as log:
            await put(log, path)
            left = step
            try:
                await archive(log, keep=0)
                break
            except Killed:
                for _ in range(2):
                    found = await replay(anew(log))
                    assert (found.head, found.digest) == (wanted.head, wanted.digest)
                    done = await archive(log, keep=0)
                assert (done.segments, done.kept_from) == (1, 301)
    assert step > 15


async def test_readers_cross_from_stream_to_segments_while_archiving_runs(log, monkeypatch):
    monkeypatch.setattr("schedlog.engine.log.stream.pull", slowed(monkeypatch))
    await put(log, VOLCANO)
    wanted = [data async for _, data in log.numbered(1, 1754)]
    reading = anew(log).numbered(1, 1754)
    first = [(await anext(reading))[1]]
    await archive(log)
    assert first + [data async for _, data in reading] == wanted


def slowed(monkeypatch):
    """A reader that asks anew for each few messages, so that a purge overtakes it."""
    from schedlog.engine.jetstream.pull import pull

    async def few_at_a_time(client, stream, start, *args, **options):
        while True:
            batches = pull(client, stream, start, *args, **options)
            batch = (await anext(batches))[:200]
            await batches.aclose()
            start = batch[-1][0] + 1 if batch else start
            yield batch

    return few_at_a_time


async def test_snapshots_are_caches(log, monkeypatch):
    await put(log, VOLCANO)
    wanted = await get(log, "jobs")
    await archive(log)
    points = [point async for point in log.snapshots()]
    assert len(points) > 2
    await log.archive.objects.delete(snapshot_name(points[-1][0]))
    await log.archive.objects.put(snapshot_name(points[-2][0]), b"garbage")
    assert await get(log, "jobs") == wanted
    await archive(log)
    assert [seq async for seq, snapshot in log.snapshots() if snapshot] == [seq for seq, _ in points]
    monkeypatch.setattr(Jobs, "version", Jobs.version + 1)
    assert await log.snapshot_before(1754, {"jobs": Jobs.version}) is None
    await archive(log, whole=False)
    assert (await log.snapshot_before(1754, {"jobs": Jobs.version})).tip.seq == 1754


async def test_replay_reports_a_snapshot_that_lies(log, nats_url):
    await put(log, VOLCANO)
    await archive(log)
    (_, early), *_, (seq, last) = [point async for point in log.snapshots()]
    lie = Snapshot(last.format, last.tip, last.versions, last.packed | {"jobs": early.packed["jobs"]})
    await log.archive.objects.put(snapshot_name(seq), msgspec.msgpack.encode(lie), label(last.versions))
    where = ("--nats", nats_url, "--cluster", log.cluster)
    assert answer("replay", *where, status=1)["wrong_snapshots"] == [seq]
    assert answer("archive", "--rebuild", *where)["seq"] == 1754
    assert (await replay(log)).wrong_snapshots == []


async def test_a_damaged_segment_is_a_broken_chain(log):
    await put(log, VOLCANO)
    await archive(log)
    segment = await log.archive.holding(250)
    data = zstandard.decompress(await log.archive.objects.get(segment.name))
    for damaged, seq in (
        (zstandard.compress(data.replace(b'"name":"', b'"name":"x', 1)), 201),
        (b"junk", 201),
    ):
        await log.archive.objects.put(segment.name, damaged)
        with pytest.raises(BrokenChain, match=f"record {seq}"):
            await replay(anew(log))


async def test_gaps_and_foreign_messages_survive_archiving_and_retention(log, tmp_path):
    beats = [{"type": "HEARTBEAT", "time": minute(n), "watches": [{"kind": "Node"}]} for n in range(1, 320)]
    gap = {
        "type": "GAP",
        "time": minute(0),
        "kind": "Pod",
        "since": minute(0),
        "lost": True,
        "reason": "forbidden",
    }
    await put(log, export_file(tmp_path / "export", [gap, *beats]))
    await log.js.publish(log.event_subject, b"not\na record")
    before = await replay(log)
    await archive(log)
    assert await replay(anew(log)) == before
    await archive(log, keep=3600)
    assert [(gap.seq, gap.until) for gap in (await log.coverage()).gaps()] == [(1, None)]
    assert not (await get(log, "jobs")).complete


@pytest.mark.parametrize(
    ("name", "keep"), [("volcano-a", 60), *either([], [("kueue-a", 50)]), ("yunikorn-synthetic", 3600)]
)
async def test_retention_keeps_the_present_and_refuses_the_dropped_past(log, name, keep, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 100 if "-a" in name else 10)
    await put(log, recording(name))
    before = await replay(log)
    await archive(log, keep=keep * 1.5)
    done = await archive(log, keep=keep)
    after = await replay(anew(log))
    assert (after.head, after.digest, after.wrong_snapshots) == (before.head, before.digest, [])
    assert after.kept_from == done.kept_from > 1
    async with from_file(recording(name)) as plain:
        for view in BUILTIN:
            assert (await get(log, view, at=done.kept_from)).items == (
                await get(plain, view, at=done.kept_from)
            ).items
    for earlier in (done.kept_from - 2, "2026-01-01T00:00:00Z"):
        with pytest.raises(NotKept, match="no longer kept"):
            await get(log, "jobs", at=earlier)
    assert "no longer kept" in (await usage(log)).notes[0]
    assert not [finding for finding in (await check(log)).findings if finding.view == "log"]


@pytest.mark.parametrize("any_nats_url", either(["system"], VERSIONS), indirect=True)
async def test_a_cut_log_exports_verifies_restores_and_projects(any_nats_url, cluster, tmp_path):
    path = tmp_path / "backup.jsonl"
    async with stream_log(any_nats_url, cluster) as log:
        head = (await put(log, VOLCANO)).head
        await archive(log, keep=60)
        wanted = await replay(log)
        await export(log, str(path), 1754)
        assert not (await why(log, "jobs", "vision/vit-huge")).complete
    verified = schedlog("verify", "-f", path, "--expect-head", head)
    assert (verified.returncode, "no longer kept" in verified.stderr) == (0, True)
    async with stream_log(any_nats_url, cluster + "b") as log, from_file(path) as plain:
        assert [(await put(log, path)).head for _ in range(2)] == [head, head]
        assert await replay(log) == await replay(plain) == wanted
        await archive(log)
        assert await replay(anew(log)) == wanted
        jobs, copy = (await get(log, "jobs")).items, {}
        projector = asyncio.create_task(project(log, Catalog()))
        async for batch in ChangeFeed(log, FeedLane(log.cluster)).read("0"):
            for entry in batch:
                if entry.view == "jobs":
                    apply_change(copy, entry.decode())
            if [copy[key] for key in sorted(copy)] == jobs:
                break
        await stop(projector)
    path.write_text(path.read_text().replace('"name":"', '"name":"x', 1))
    assert answer("verify", "-f", path, status=1)["first_bad"] == wanted.kept_from - 1


async def test_the_routine_seals_only_full_segments(log, nats_url, monkeypatch):
    monkeypatch.undo()
    await put(log, recording("volcano-c"))
    task = asyncio.create_task(routine.keep_archiving(log, Target(nats=nats_url, cluster=log.cluster), None))
    state = (await eventually(log.info, lambda info: info.state.first_seq > 1)).state
    await stop(task)
    assert state.first_seq == sealing.SEGMENT_RECORDS + 1


async def test_the_stored_sample_of_archive_format_1_opens_whole(log):
    """Every object and message of a small archive that retention has cut."""
    sample = msgspec.json.decode((DATA / "archive-1.json").read_bytes(), type=dict[str, dict[str, bytes]])
    await log.archive.objects.create(1)
    await log.archive.index.create(1)
    for name, data in sample["objects"].items():
        await log.archive.objects.put(name, data)
    for stream, subject, part in (
        (log.stream, log.event_subject, "log"),
        (f"SCHEDLOG_SEGMENTS_{log.cluster}", f"schedlog.{log.cluster}.segments.sealed", "index"),
    ):
        first = int(min(sample[part], key=int))
        for data in (*[b""] * (first - 1), *sample[part].values()):
            await log.js.publish(subject, data)
        await log.js.purge_stream(stream, seq=first)
    done = await replay(log)
    async with from_file(DATA / "format-1.jsonl") as plain:
        whole = await replay(plain)
    assert (done.kept_from, done.head, done.digest) == (4, whole.head, whole.digest)
    assert [gap.seq for gap in (await log.coverage()).gaps()] == [6]
    async with from_file(DATA / "format-1-cut.jsonl") as cut:
        assert await replay(cut) == done
