import asyncio
import errno
from contextlib import aclosing
from itertools import count

import pytest

from schedlog.engine.errors import Unreachable
from schedlog.engine.jetstream import objects
from schedlog.engine.jetstream.pull import BATCH, BATCH_BYTES, pull
from schedlog.engine.questions.outages import ask
from support.logs import stream_log
from support.servers import VERSIONS, NatsServer

COUNT = BATCH + 200


async def pulled(log, start, subject, headers):
    found = []
    async with aclosing(pull(log.client, log.stream, start, subject, headers=headers)) as batches:
        async for batch in batches:
            found += [(seq, int(message.data), message.headers) for seq, message in batch]
            if found and found[-1][0] == COUNT:
                break
    return found


@pytest.mark.parametrize("filtered", [False, True])
async def test_readers_with_and_without_headers_share_a_connection(any_nats_url, cluster, filtered):
    async with stream_log(any_nats_url, cluster) as log:
        for seq in range(1, COUNT + 1):
            subject = log.event_subject if seq % 3 == 0 else log.coverage_subject
            await log.js.publish(subject, b"%d" % seq, headers={"Note": "kept"})
        subject, step = (log.event_subject, 3) if filtered else (None, 1)
        whole, bare, late = await asyncio.gather(
            pulled(log, 3, subject, True), pulled(log, 3, subject, False), pulled(log, 900, subject, False)
        )
    assert whole == [(seq, seq, {"Note": "kept"}) for seq in range(3, COUNT + 1, step)]
    assert bare == [(seq, seq, None) for seq in range(3, COUNT + 1, step)]
    assert late == [(seq, seq, None) for seq in range(900, COUNT + 1, step)]


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_servers_limit_on_pulls_and_a_message_larger_than_one(version, tmp_path):
    limited = 'jetstream { store_dir: ".", limits { max_request_batch: 256 } }'
    with NatsServer(version, tmp_path, limited) as nats:
        async with stream_log(nats.url, "c") as log:
            sent = [bytes(BATCH_BYTES + 1) if seq == 300 else b"%d" % seq for seq in range(600)]
            for data in sent:
                await log.js.publish(log.event_subject, data)
            assert [data async for _, data in log.numbered(1, 600)] == sent


async def test_many_readers_do_not_overrun_their_connection(tmp_path):
    """Together they ask for five times what the server will hold for a client."""
    with NatsServer("recent", tmp_path, "max_pending: 16MB") as nats:
        async with stream_log(nats.url, "c") as log:
            for _ in range(40):
                await log.js.publish(log.event_subject, bytes(100_000))

            async def read():
                return sum([len(batch) async for batch in log.read(1, 40)])

            assert await asyncio.gather(*(read() for _ in range(20))) == [40] * 20
        assert "Slow Consumer" not in (tmp_path / "server.log").read_text()


async def test_an_object_that_is_slow_to_come_is_not_lost(nats_url, cluster, monkeypatch):
    def stalling(empty):
        async def slow(*args):
            for _ in empty:
                yield []
            async with aclosing(pull(*args)) as batches:
                async for batch in batches:
                    yield batch

        return slow

    async with stream_log(nats_url, cluster) as log:
        store = log.archive.objects
        await store.create(1)
        await store.put("x", bytes(300_000))
        monkeypatch.setattr(objects, "pull", stalling(range(3)))
        assert await store.get("x") == bytes(300_000)
        monkeypatch.setattr(objects, "pull", stalling(count()))
        monkeypatch.setattr(objects, "PATIENCE_SECONDS", 0.05)
        with pytest.raises(Unreachable, match="overloaded"):
            await store.get("x")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), FileNotFoundError()])
async def test_only_an_outage_is_retried_and_never_a_local_fault(nats_url, cluster, fault):
    failures = [ConnectionResetError(), TimeoutError(), fault]

    async def request():
        if failures:
            raise failures.pop(0)

    async with stream_log(nats_url, cluster) as log:
        with pytest.raises(OSError) as raised:
            await ask(log, request)
    assert raised.value is fault
