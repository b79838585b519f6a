import asyncio

import nats.errors
import pytest

from support.logs import stream_log
from support.servers import NatsServer


async def test_reading_a_stream_while_another_process_makes_it_crashes_no_server(tmp_path):
    async def read(log, stream):
        while True:
            try:
                return (await log.js.get_last_msg(stream, stream)).data
            except nats.js.errors.NotFoundError:
                continue

    with NatsServer("system", tmp_path) as server:
        async with stream_log(server.url, "c") as maker, stream_log(server.url, "c") as reader:
            for name in (f"s{number}" for number in range(40)):
                readings = asyncio.gather(*(read(reader, name) for _ in range(4)))
                await maker.js.add_stream(name=name, subjects=[name])
                await maker.js.publish(name, b"first")
                assert await readings == [b"first"] * 4


async def test_a_write_waits_a_moment_for_a_bucket_that_does_not_listen_yet(system_nats_url, cluster):
    async with stream_log(system_nats_url, cluster) as log:
        writing = asyncio.create_task(log.js.publish("$KV.late.key", b"value"))
        await log.info()  # It is answered after the write has found nobody.
        await log.js.create_key_value(bucket="late")
        assert (await writing).seq == 1
        with pytest.raises(nats.js.errors.NoStreamResponseError):
            await log.js.publish("$KV.never.key", b"value")


async def test_a_request_to_a_server_that_is_away_says_so(tmp_path):
    with NatsServer("system", tmp_path) as server:
        async with stream_log(server.url, "c") as log:
            server.kill()
            while not log.client.is_reconnecting:
                await asyncio.sleep(0.01)
            with pytest.raises(nats.errors.Error, match="the connection is down"):
                await log.js.stream_info(log.stream)
