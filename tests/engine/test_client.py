"""The Python client, against real servers and a projector in the same process."""

import asyncio
import json
import subprocess
import sys
from contextlib import aclosing, asynccontextmanager
from functools import partial

import pytest

import schedlog.engine
from schedlog.engine import BadInput, Conflict, ListAgain, NotFound, connect
from schedlog.engine.feed.board import read_progress
from schedlog.engine.feed.lane import FeedLane
from schedlog.engine.feed.projector import project
from schedlog.engine.feed.reading import ChangeFeed
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.append import Writer
from schedlog.engine.log.lease import Lease
from schedlog.engine.log.moments import now
from schedlog.engine.log.opening import open_log
from schedlog.engine.replay.catalog import Catalog
from schedlog.engine.runtime.tasks import stop
from schedlog.events.builders import JobBuilder, NodeBuilder, PodBuilder
from schedlog.projections import apply_change
from support.logs import eventually, minute, saved_file, stream_log
from support.servers import VERSIONS, NatsServer

pytestmark = pytest.mark.timeout(60)


def job(name, phase="Pending", queue="gpu"):
    return JobBuilder(name, "team").queue(queue).phase(phase)


def jobs(first, last):
    """Each gives two changes of the jobs view: an add and a transition."""
    return [job(f"j{number}").added() for number in range(first, last)]


STORY = [
    job("a").added(minute(1)),
    job("b", queue="cpu").added(minute(2)),
    job("a", "Running").modified(minute(3)),
]


async def produce(client, *events):
    async with client.producer() as producer:
        return await producer.append(*events)


async def take(changes, count):
    async with asyncio.timeout(20):
        return [await anext(changes) for _ in range(count)]


@asynccontextmanager
async def projecting(url, cluster, **options):
    """Yields a function that waits until the feed has caught up with the log."""
    async with stream_log(url, cluster) as log:
        feed = ChangeFeed(log, FeedLane(cluster))
        before = (await feed.last())[1]

        async def caught_up():
            last = await log.last_seq()
            await eventually(partial(read_progress, log, feed.lane), lambda at: at and at.seq == last)

        task = asyncio.create_task(project(log, Catalog(), **options))
        try:
            await eventually(feed.last, lambda last: last[1] and last[1].generation != (before or [""])[0])
            yield caught_up
        finally:
            await stop(task)


def test_the_exports_resolve_and_load_nats_only_when_used():
    assert all(getattr(schedlog.engine, name) for name in schedlog.engine.__all__)
    assert not hasattr(schedlog.engine, "Worker")
    subprocess.run(
        [sys.executable, "-c", "import sys, schedlog.engine; sys.exit('nats' in sys.modules)"], check=True
    )


async def test_a_file_needs_no_server(tmp_path):
    async with connect(file=saved_file(tmp_path / "story.jsonl", STORY)) as client:

        async def keys(**options):
            return [item["key"] for item in (await client.get("jobs", **options)).items]

        assert await keys() == await keys(namespace="team") == ["team/a", "team/b"]
        assert await keys(queue="cpu") == await keys(state="pending") == ["team/b"]
        assert await keys(at=1) == await keys(at=minute(1)) == ["team/a"]
        assert await keys(namespace="other") == []
        steps = [change.to async for change in client.subscribe("jobs") if change.op == "transition"]
        assert steps == ["Pending", "Pending", "Running"]
        _, changes = await client.list_and_follow("jobs")
        assert [change async for change in changes] == []
        assert (await client.wait_for("jobs", "team/a", "Running"))["queue"] == "gpu"
        with pytest.raises(NotFound, match="where the file ends"):
            await client.wait_for("jobs", "team/b", "Running")
        with pytest.raises(NotFound, match="no team/c"):
            await client.get("jobs", "team/c")
        with pytest.raises(BadInput, match="needs a NATS server"):
            await produce(client)


async def test_mistakes_are_refused_instead_of_awaited(nats_url, cluster):
    async with connect(nats_url, cluster=cluster) as client:
        with pytest.raises(BadInput, match="no log of a cluster"):
            await anext(client.subscribe())
        await produce(client, *STORY)
        for view in ("job", "builtin", "a b.>"):
            with pytest.raises(BadInput, match="no view named"):
                await anext(client.subscribe(view))
        with pytest.raises(BadInput, match="not a cursor"):
            await anext(client.subscribe("jobs", "yesterday"))
        with pytest.raises(BadInput, match="Did you mean Running"):
            await client.wait_for("jobs", "team/a", "Runing")
        with pytest.raises(BadInput, match="no state"):
            await client.wait_for("namespaces", "n1", "Ready")
        with pytest.raises(BadInput, match="cannot name a subscription"):
            await client.durable("a.b").__aenter__()


async def test_a_listing_and_its_changes_leave_no_hole(nats_url, cluster):
    async with connect(nats_url, cluster=cluster) as client:
        await produce(client, *STORY[:2])
        listing, changes = await client.list_and_follow("jobs")
        await produce(client, STORY[2], NodeBuilder("n1").added(), job("b").deleted(), job("c").added())
        copy, seen = {item["key"]: item for item in listing.items}, []
        async with projecting(nats_url, cluster), aclosing(changes):
            async for change in changes:
                apply_change(copy, change)
                seen.append(change)
                if change.key == "team/c":
                    break
            assert list(copy.values()) == (await client.get("jobs")).items
            assert {(change.view, change.seq) for change in seen} == {("jobs", 3), ("jobs", 5), ("jobs", 6)}
            async with aclosing(client.subscribe("jobs", seen[0].cursor)) as resumed:
                assert await take(resumed, len(seen) - 1) == seen[1:]
        async with projecting(nats_url, cluster, rebuild=True):
            with pytest.raises(ListAgain):
                await anext(client.subscribe("jobs", listing.cursor))


async def test_waiting_sees_a_brief_state_of_a_new_key_but_not_a_past_one(nats_url, cluster):
    async with connect(nats_url, cluster=cluster) as client:
        await produce(client, *STORY)
        waiting = asyncio.create_task(client.wait_for("jobs", "team/c", ["failed", "running"], timeout=20))
        with pytest.raises(TimeoutError):
            await client.wait_for("jobs", "team/a", "Pending", timeout=2)
        await produce(client, job("c").added(), job("c", "Running").modified(), job("c").deleted())
        item = await waiting
        assert (item["key"], item["phase"]) == ("team/c", "Running")


async def test_a_producer_stores_what_an_import_would(any_nats_url, cluster, tmp_path):
    env = [{"name": "TOKEN", "value": "hunter2"}]
    events = [*STORY, PodBuilder("p").set("spec", "containers", 0, "env", value=env).added(minute(4))]
    async with connect(any_nats_url, cluster=cluster) as client, stream_log(any_nats_url, cluster) as log:
        assert await produce(client, *events) == 4
        assert "hunter2" in json.dumps(events)
        assert b"hunter2" not in await log.message(4)
        async with open_log(Target(file=str(saved_file(tmp_path / "f.jsonl", events)))) as imported:
            assert await log.tip() == await imported.tip()

        began = now()
        async with client.producer() as producer:
            for bad, cause in [
                ({"type": "ADDED", "object": {"kind": "Pod"}}, "no apiVersion"),
                ({"type": "ADDED", "object": object()}, "JSON"),
                (job("old").added(minute(0)), "only grows at its end"),
            ]:
                with pytest.raises(BadInput, match=f"event:2: .*{cause}"):
                    await producer.append(job("good").added(), bad)
            assert await asyncio.gather(*map(producer.append, jobs(0, 3))) == [5, 6, 7]
            assert began <= (await log.tip()).time <= now()
            await Writer(log, await log.tip()).append([(now(), b'"type":"HEARTBEAT"')])
            with pytest.raises(Conflict):
                await producer.append(job("late").added())
        with pytest.raises(BadInput, match="has ended"):
            await producer.append(job("later").added())


async def test_producers_take_turns_and_give_way_to_a_bridge(nats_url, cluster, caplog):
    async with connect(nats_url, cluster=cluster) as client, stream_log(nats_url, cluster) as log:
        async with client.producer() as first:
            second = asyncio.create_task(produce(client, job("b").added()))
            await eventually(lambda: "waiting for the producer" in caplog.text)
            assert await first.append(job("a").added()) == 1
        assert await second == 2
        async with Lease(log, "writer", "bridge") as lease:
            await lease.acquire()
            with pytest.raises(BadInput, match="a bridge is writing"):
                await produce(client, job("c").added())


async def test_workers_share_changes_and_a_failed_one_is_redelivered(any_nats_url, cluster):
    async with connect(any_nats_url, cluster=cluster) as client, projecting(any_nats_url, cluster):
        join = partial(client.durable, "work", "jobs", redeliver_after=2.4)
        async with join():
            pass
        await produce(client, NodeBuilder("n1").added(), *jobs(0, 4))
        async with aclosing(client.subscribe("jobs", "0")) as changes:
            expected = await take(changes, 8)

        with pytest.raises(ZeroDivisionError):
            async with join() as failing:
                assert await take(failing, 2) == expected[:2]
                raise ZeroDivisionError
        async with join() as slow, join() as quick:
            assert await take(slow, 1) == [expected[1]]
            assert await take(quick, 6) == expected[2:]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(quick), 3)
        await produce(client, *jobs(4, 5))
        async with join() as later:
            assert (await anext(later)).key == "team/j4"
        with pytest.raises(BadInput, match="another view"):
            await client.durable("work", "nodes").__aenter__()


DYING = """
import asyncio, os, sys
from schedlog.engine import connect
async def main():
    async with connect(sys.argv[1]) as client, client.durable("work", "jobs") as changes:
        print((await anext(changes)).cursor, flush=True)
        os._exit(0)
asyncio.run(main())
"""


@pytest.mark.parametrize("version", VERSIONS)
async def test_subscribers_outlive_a_dead_worker_and_a_restart_of_nats(version, tmp_path):
    with NatsServer(version, tmp_path) as server:
        async with connect(server.url) as client, aclosing(client.subscribe("jobs", "0")) as plain:
            async with projecting(server.url, "default") as caught_up:
                await produce(client, *jobs(0, 3))
                await caught_up()
            expected = await take(plain, 6)
            async with client.durable("work", "jobs", "0", redeliver_after=2) as changes:
                assert await take(changes, 2) == expected[:2]
            died = subprocess.run([sys.executable, "-c", DYING, server.url], capture_output=True, text=True)
            assert died.stdout.strip() == expected[2].cursor, died.stderr

            async with client.durable("work", "jobs") as changes, stream_log(server.url, "default") as log:
                server.stop()
                server.start()
                assert sorted(await take(changes, 4), key=expected.index) == expected[2:]
                await produce(client, *jobs(3, 4))
                projector = asyncio.create_task(project(log, Catalog()))
                try:
                    assert (await anext(changes)).key == (await anext(plain)).key == "team/j3"
                finally:
                    await stop(projector)


async def test_a_rebuild_stops_every_worker_until_one_brings_a_cursor(any_nats_url, cluster):
    async with connect(any_nats_url, cluster=cluster) as client:
        async with projecting(any_nats_url, cluster):
            await produce(client, *jobs(0, 1))
            async with client.durable("work", after="0") as changes:
                assert (await anext(changes)).seq == 1
        join = partial(client.durable, "work")
        async with (
            join() as one,
            join() as two,
            join() as late,
            projecting(any_nats_url, cluster, rebuild=True),
        ):
            for outcome in await asyncio.gather(anext(one), anext(two), return_exceptions=True):
                assert isinstance(outcome, ListAgain)
                assert "rebuilt" in str(outcome)
            for after in (None, "0"):
                with pytest.raises(ListAgain):
                    await join(after=after).__aenter__()
            listing, _ = await client.list_and_follow("jobs")
            async with join(after=listing.cursor) as anew:
                await produce(client, *jobs(1, 2))
                with pytest.raises(ListAgain):
                    await anext(late)
                assert (await anext(anew)).seq == 2


async def test_retention_never_skips_a_change_silently(any_nats_url, cluster):
    async with (
        connect(any_nats_url, cluster=cluster) as client,
        projecting(any_nats_url, cluster, feed_bytes=30_000) as caught_up,
        client.producer() as producer,
        client.durable("keeping-up", "jobs") as steady,
        client.durable("stuck", "jobs") as holding,
        client.durable("stuck", "jobs") as passing,
    ):
        async with client.durable("absent"):
            pass
        await producer.append(*jobs(0, 1))
        await take(holding, 1)
        await take(passing, 1)
        await take(steady, 2)
        # NATS itself counts the held change as done once it is dropped, and the other worker is never behind.
        with pytest.raises(ListAgain, match="dropped"):
            for number in range(1, 100):
                await producer.append(*jobs(number, number + 1))
                await take(steady, 2)
                await take(passing, 2)
        with pytest.raises(ListAgain, match="dropped"):
            await anext(holding)
        for number in range(100, 160):
            await producer.append(*jobs(number, number + 1))
            assert {change.key for change in await take(steady, 2)} == {f"team/j{number}"}
        await caught_up()
        with pytest.raises(ListAgain, match="dropped"):
            await client.durable("absent").__aenter__()
