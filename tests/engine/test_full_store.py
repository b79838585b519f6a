"""A server or an account that has no room left, or that wants every stream bounded."""

import asyncio
import shutil
from contextlib import AsyncExitStack, suppress
from types import SimpleNamespace

import pytest
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from schedlog.engine.feed import projector
from schedlog.engine.jetstream.connection import connect
from schedlog.engine.jetstream.streams import create_stream
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.append import LogFull, Writer
from schedlog.engine.log.lease import Lease, open_bucket
from schedlog.engine.replay.catalog import Catalog
from schedlog.engine.runtime.tasks import stop
from schedlog.events import Event
from schedlog.events.chain import Verifier, encode_body
from schedlog.events.kinds import QUEUE
from support.logs import answer, eventually, minute, stream_log
from support.recordings import recording
from support.sampling import either
from support.servers import VERSIONS, NatsServer, schedlog


def account(limits):
    return (
        f"accounts {{ A {{ jetstream {{ {limits} }}, users: [{{user: a, password: b}}] }} }}\nno_auth_user: a"
    )


SMALL_SERVER = 'jetstream { store_dir: ".", max_file_store: 2MB }'
LIMITS = {"server": SMALL_SERVER, "account": account("max_file: 2MB")}


@pytest.fixture(params=[(v, limit) for v in VERSIONS for limit in LIMITS], ids="-".join)
def small(request, tmp_path):
    version, limit = request.param
    with NatsServer(version, tmp_path / "nats", LIMITS[limit]) as server:
        yield server.url


async def fill(js):
    await js.add_stream(name="BALLAST", subjects=["ballast"])
    for size in (100_000, 1000, 0):
        with suppress(APIError):
            while True:
                await js.publish("ballast", b"x" * size)


async def test_of_contenders_on_a_full_store_one_gets_the_turn_and_keeps_it_once_there_is_room(small):
    async with stream_log(small, "c") as log, AsyncExitStack() as stack:
        await fill(log.js)
        leases = [await stack.enter_async_context(Lease(log, "archiver", f"p{n}")) for n in range(3)]
        heard = [[] for _ in leases]
        turns = [asyncio.create_task(lease.acquire(h.append)) for lease, h in zip(leases, heard, strict=True)]
        [first], waiting = await asyncio.wait(turns, return_when=asyncio.FIRST_COMPLETED)
        winner = turns.index(first)

        async def others_defer():
            for purposes in heard:
                purposes.clear()
            await eventually(lambda: sum(f"p{winner}" in purposes for purposes in heard) == 2)
            assert not any(turn.done() for turn in waiting)

        await others_defer()
        await log.js.purge_stream("BALLAST")
        await eventually((await open_bucket(log)).status, lambda status: status.values)
        await others_defer()
        for turn in waiting:
            turn.cancel()


async def test_a_stand_in_answers_for_the_holder_that_the_bucket_names(tmp_path):
    """That is where a process of an earlier release asks."""
    with NatsServer("recent", tmp_path, SMALL_SERVER) as server:
        async with stream_log(server.url, "c") as log:
            bucket = await open_bucket(log)
            await bucket.put("writer", b"killed")
            await fill(log.js)
            async with Lease(log, "writer", "bridge") as lease, Lease(log, "archiver", "archive") as other:
                await asyncio.gather(lease.acquire(), other.acquire())
                assert (await log.client.request("schedlog.c.lease.killed")).data == b"bridge"
                await log.js.purge_stream("BALLAST")
                await bucket.put("writer", b"another")
                await lease.lost()


async def test_a_writer_knows_what_a_full_store_took_and_goes_on_from_there(small):
    body = b'"type":"ADDED","object":{"kind":"Pod","metadata":{"name":"%d"},"x":"%b"}'
    records = [(minute(1), body % (number, b"x" * 10_000)) for number in range(260)]
    async with stream_log(small, "c") as log:
        await log.js.add_stream(name="BALLAST", subjects=["ballast"])
        await log.js.publish("ballast", b"x" * 1_000_000)
        writer, told = Writer(log, await log.tip()), []
        with pytest.raises(LogFull, match="the store is full") as full:
            await writer.append(records[:150], lambda seq, _: told.append(seq))
        stored = await log.last_seq()
        assert f"first {stored} messages" in str(full.value)
        assert (told, writer.tip) == (list(range(1, stored + 1)), await log.tip())
        await log.js.purge_stream("BALLAST")
        await writer.append(records[stored:150])
        verifier = Verifier()
        async for batch in log.read(1, 150):
            verifier.check(batch)
        assert verifier.tip == writer.tip


@pytest.mark.parametrize("version", either(["recent"], VERSIONS))
@pytest.mark.parametrize(
    "config",
    [
        account("max_file: 64MB, max_bytes_required: true"),
        account("max_file: 1GB, disk_max_stream_bytes: 1MB, max_bytes_required: true"),
        account("max_bytes_required: true") + '\njetstream { store_dir: ".", max_file_store: 64MB }',
    ],
    ids=["account", "stream", "server"],
)
async def test_the_streams_of_three_clusters_fit_an_account_that_wants_bounds(version, config, tmp_path):
    sorts = ("SCHEDLOG_LOG_", "KV_schedlog_leases_", "OBJ_schedlog_archive_", "SCHEDLOG_SEGMENTS_", "KV_v_")
    with NatsServer(version, tmp_path, config) as server:
        async with connect(Target(nats=server.url)) as client:
            js = client.jetstream()
            for name in [sort + cluster for cluster in "abc" for sort in sorts]:
                for _ in range(2):
                    await create_stream(js, api.StreamConfig(name=name, subjects=[name]))
                assert (await js.publish(name, b"x" * 50_000)).seq == 1


async def test_streams_that_are_made_at_once_leave_room_for_another(small):
    async with connect(Target(nats=small)) as client:
        js, names = client.jetstream(), "ABCD"
        for _ in range(20):
            configs = [api.StreamConfig(name=name, subjects=[name]) for name in names]
            await asyncio.gather(*(create_stream(js, config, at_most=2**28) for config in configs))
            assert sum([(await js.stream_info(name)).config.max_bytes for name in names]) <= 1_500_000
            for name in names:
                await js.delete_stream(name)


@pytest.mark.parametrize("version", VERSIONS)
def test_an_import_names_a_full_store_and_goes_on_once_there_is_room(version, tmp_path):
    events = recording("volcano-a")
    with NatsServer(version, tmp_path, SMALL_SERVER) as server:
        refused = schedlog("import", events, "--nats", server.url)
        stored = answer("replay", "--nats", server.url)["records"]
        assert (refused.returncode, "the store is full" in refused.stderr) == (2, True)
        assert f"first {stored} messages" in refused.stderr
        server.stop()
        server.config = ""
        done = answer("import", events, "--nats", server.start().url)
    # A recent server that starts with room stores the rest of its half-stored batch by itself.
    assert 0 < done["appended"] <= 1754 - stored
    assert (done["seq"], done["head"]) == (1754, answer("replay", "-f", events)["head"])


@pytest.mark.parametrize("begun", [False, True])
async def test_a_projector_waits_for_room(small, begun, monkeypatch, caplog):
    monkeypatch.setattr(projector, "FULL_SECONDS", 0.1)
    async with stream_log(small, "c") as log:
        writer = Writer(log, await log.tip())

        async def add_queue(name):
            queue = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue"}
            queue["metadata"] = {"name": name, "uid": name}
            await writer.append([(minute(1), encode_body(Event("ADDED", "", QUEUE, queue)))])

        async def viewed(name):
            with suppress(NotFoundError):
                return await (await log.js.key_value("schedlog_views_c")).get(f"queues.{name}")

        if begun:
            await add_queue("early")
            running = asyncio.create_task(projector.project(log, Catalog()))
            await eventually(lambda: viewed("early"))
            await stop(running)
        await add_queue("late")
        await fill(log.js)
        running = asyncio.create_task(projector.project(log, Catalog()))
        await eventually(lambda: "waiting for room" in caplog.text)
        await log.js.purge_stream("BALLAST")
        await eventually(lambda: viewed("late"))
        assert not running.done()
        await stop(running)


async def test_silence_of_the_embedded_server_on_a_full_disk_is_called_that(tmp_path, monkeypatch):
    """The disk's state is injected, since only root can mount a small file system."""
    with pytest.raises(LogFull, match=f"the disk that holds {tmp_path} is full"):
        async with connect(Target(data_dir=tmp_path)) as client:
            monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
            await client.request("nobody")


@pytest.mark.parametrize("version", VERSIONS)
async def test_an_account_that_wants_bounds_can_import_archive_and_project(version, tmp_path):
    with NatsServer(version, tmp_path, account("max_file: 128MB, max_bytes_required: true")) as server:
        assert answer("import", recording("volcano-a"), "--nats", server.url)["appended"] == 1754
        assert answer("archive", "--nats", server.url)["seq"] == 1754
        async with stream_log(server.url, "default") as log:
            running = asyncio.create_task(projector.project(log, Catalog()))

            async def views():
                with suppress(NotFoundError):
                    return (await log.js.stream_info("KV_schedlog_views_default")).state.messages

            await eventually(views)
            await stop(running)
