import asyncio
import json
import random
import re
from contextlib import ExitStack, asynccontextmanager
from urllib.request import urlopen

import pytest

from schedlog.engine.errors import ListAgain
from schedlog.engine.feed.board import Superseded, read_progress
from schedlog.engine.feed.entries import LARGEST_BYTES, entries_of
from schedlog.engine.feed.lane import FeedLane
from schedlog.engine.feed.projector import project
from schedlog.engine.feed.reading import ChangeFeed, derive
from schedlog.engine.replay.catalog import Catalog
from schedlog.engine.runtime.tasks import stop
from schedlog.engine.transfer.importing import import_files
from schedlog.events.builders import JobBuilder, PodBuilder
from schedlog.events.redact import Redactor
from schedlog.projections import apply_change
from schedlog.projections.fold import Fold
from schedlog.projections.volcano import Jobs
from support.folding import records
from support.logs import answer, eventually, saved_file, stream_log
from support.recordings import lines, recording
from support.servers import VERSIONS, Daemon, NatsServer, free_ports, schedlog

LINES = lines("volcano-a")


@pytest.fixture
async def log(nats_url, cluster, tmp_path):
    async with stream_log(nats_url, cluster) as opened:
        await grow(opened, tmp_path, 400)
        yield opened


async def grow(log, folder, count):
    await import_files(log, [str(saved_file(folder / "events", LINES[:count]))], Redactor())


async def caught_up(log):
    last = await log.last_seq()
    await eventually(
        lambda: read_progress(log, FeedLane(log.cluster)), lambda done: done and done.seq == last
    )


@asynccontextmanager
async def projecting(log, **options):
    task = asyncio.create_task(project(log, Catalog(), **options))
    try:
        yield task
    finally:
        await stop(task)


async def collect(batches):
    return [entry async for batch in batches for entry in batch]


def published(log, after="0"):
    return collect(ChangeFeed(log, FeedLane(log.cluster)).read(after, follow=False))


def undisturbed(log):
    return collect(derive(log, FeedLane(log.cluster).new_fold(Catalog()), None))


async def test_the_feed_is_a_function_of_the_log_and_resumes_from_any_cursor(log, tmp_path):
    async with projecting(log), projecting(log):
        await caught_up(log)
        await grow(log, tmp_path, 700)
        await caught_up(log)
    feed = await published(log)
    assert feed == await undisturbed(log)
    assert {entry.decode().op for entry in feed} == {"add", "update", "delete", "transition", "request"}
    for index in (0, 1, len(feed) // 2, len(feed) - 1):
        assert await published(log, str(feed[index].cursor)) == feed[index + 1 :]


async def test_a_rebuild_retires_the_projector_and_its_cursors(log):
    async with projecting(log) as old:
        await caught_up(log)
        before = await published(log)
        batches = ChangeFeed(log, FeedLane(log.cluster)).read("0")
        await anext(batches)
        following = asyncio.create_task(collect(batches))
        async with projecting(log, rebuild=True):
            with pytest.raises(Superseded):
                await old
            with pytest.raises(ListAgain):
                await following
            after = await eventually(lambda: published(log), lambda feed: len(feed) == len(before))
    assert after[0].cursor.generation != before[0].cursor.generation
    with pytest.raises(ListAgain, match="list again"):
        await published(log, str(before[-1].cursor))


async def test_a_new_version_starts_a_generation_that_an_old_projector_cannot_join(log, monkeypatch):
    async with projecting(log):
        await caught_up(log)
    with monkeypatch.context() as patch:
        patch.setattr(Jobs, "version", Jobs.version + 1)
        async with projecting(log):
            feed = ChangeFeed(log, FeedLane(log.cluster))
            await eventually(feed.last, lambda last: last[1] and last[1].generation.startswith("2-"))
    with pytest.raises(Superseded, match="newer version of jobs"):
        await project(log, Catalog())


async def test_an_expired_cursor_is_refused(log):
    async with projecting(log, feed_bytes=20_000):
        await caught_up(log)
    whole, kept = await undisturbed(log), await published(log)
    assert 0 < len(kept) < len(whole)
    assert kept == whole[-len(kept) :]
    assert await published(log, str(kept[0].cursor)) == kept[1:]
    with pytest.raises(ListAgain, match="expired"):
        await published(log, str(whole[-len(kept) - 2].cursor))


def test_a_huge_job_is_added_in_parts_that_rebuild_it():
    job = JobBuilder("big", "ml")
    pods = [PodBuilder(f"{'x' * 200}-{i}", "ml").volcano_job(job, f"task-{i % 2}") for i in range(3000)]
    fold, copy = Fold([Jobs()]), {}
    for record in records([*(pod.added() for pod in pods), job.added()]):
        for entry in entries_of(record, fold.apply(record), "1-000000"):
            assert len(entry.data) < LARGEST_BYTES
            apply_change(copy, entry.decode())
    assert list(copy.values()) == fold.items("jobs")


@pytest.mark.parametrize("version", VERSIONS)
async def test_killing_projectors_the_subscriber_and_nats_changes_nothing(version, tmp_path):
    chance = random.Random(version)
    received = []
    with NatsServer(version, tmp_path / "nats") as server, ExitStack() as running:

        def start(*args):
            return running.enter_context(Daemon(*args, "--nats", server.url))

        def subscribe():
            return start(
                "watch", "-o", "json", "--after", json.loads(received[-1])["cursor"] if received else "0"
            )

        def printed():
            return [line for line in watcher.output().split("\n")[:-1] if line.startswith("{")]

        def all_have_begun():
            return printed() and all(re.search("projecting|standing by", p.output()) for p in projectors)

        async with stream_log(server.url, "default") as log:
            projectors, watcher = [start("project"), start("project")], subscribe()
            feed = ChangeFeed(log, FeedLane("default"))
            faults = chance.sample(["projector", "projector", "subscriber", "subscriber", "nats"], 5)
            for step, fault in enumerate(faults, 1):
                _, before = await feed.span()
                growing = asyncio.create_task(grow(log, tmp_path, step * 350))
                mark = before + chance.randrange(1, 100)
                await eventually(feed.span, lambda span, mark=mark: span[1] > mark)
                if fault == "projector":
                    writer = max(projectors, key=lambda daemon: "projecting" in daemon.output())
                    writer.kill()
                    projectors[projectors.index(writer)] = start("project")
                elif fault == "subscriber":
                    watcher.kill()
                    received += printed()
                    watcher = subscribe()
                else:
                    await eventually(all_have_begun)  # A command that finds no server at its start gives up.
                    server.kill()
                    server.start()
                    await eventually(lambda: log.client.stats["reconnects"] and log.client.is_connected)
                await growing
            wanted = [entry.data.decode() for entry in await undisturbed(log)]
            await eventually(lambda: len(received + printed()) >= len(wanted))
            assert received + printed() == wanted


def test_watch_reads_a_file_as_a_projector_would():
    shown = schedlog("watch", "jobs", "-f", recording("volcano-a"), "-o", "json").stdout.splitlines()
    changes = [json.loads(line) for line in shown]
    steps = [c for c in changes if c["key"] == "nlp/flaky-eval" and c["op"] == "transition"]
    assert (steps[0]["from"], steps[-1]["to"], steps[-1]["seq"]) == (None, "Failed", 822)


def test_get_filters():
    def keys(*filters):
        return [
            item["key"] for item in answer("get", "jobs", "-f", recording("volcano-a"), *filters)["items"]
        ]

    assert keys("--at", "831", "-n", "nlp", "--state", "failed") == ["nlp/flaky-eval"]
    assert keys("--at", "831", "--queue", "etl") == ["analytics/etl-backfill", "analytics/etl-daily"]


async def test_run_records_projects_and_serves(kube, nats_url, cluster):
    namespace, [port] = kube.namespace(), free_ports(1)
    where = ("--nats", nats_url, "--cluster", cluster)
    with Daemon(
        "run",
        "--keep=1d",
        "--kubeconfig",
        kube.kubeconfig(),
        "-n",
        namespace,
        "--listen",
        f"127.0.0.1:{port}",
        *where,
    ) as run:
        run.wait_for("projecting")
        kube.create(JobBuilder("train", namespace).obj())
        with Daemon("watch", "jobs", "--after", "0", "-o", "json", *where) as watcher:
            watcher.wait_for(f"{namespace}/train")
        url = f"http://127.0.0.1:{port}/api/v1/clusters/{cluster}/views/jobs"
        assert [job["key"] for job in json.load(urlopen(url))["items"]] == [f"{namespace}/train"]
        run.wait_for("archived")
        assert run.terminate() == 0
