"""An import or a read outlasts an outage of NATS, whichever of its requests the outage takes."""

import nats.errors
import pytest
from nats.aio.client import Client

from schedlog.engine.archiver import sealing
from schedlog.engine.jetstream import connection
from schedlog.engine.replay.folding import replay
from support.archives import anew, put
from support.logs import saved_file, stream_log
from support.recordings import DATA, lines
from support.sampling import either


class Outage:
    """The answer to one request is lost, after the real server has acted on it."""

    def __init__(self):
        self.take(0)

    def take(self, number):
        self.asked, self.lost = 0, number


@pytest.fixture
def outage(monkeypatch):
    outage, request = Outage(), Client.request

    async def losing(*args, **options):
        answer = await request(*args, **options)
        outage.asked += 1
        if outage.asked == outage.lost:
            raise nats.errors.TimeoutError
        return answer

    monkeypatch.setattr(Client, "request", losing)
    monkeypatch.setattr(connection, "_PAUSE_SECONDS", 0)
    return outage


async def overlapping_events(log, folder):
    await put(log, saved_file(folder / "start", lines("volcano-a")[:2]))
    return saved_file(folder / "events", lines("volcano-a")[:4])


async def a_cut_export(log, folder):
    return DATA / "format-1-cut.jsonl"


async def the_backup_of_an_archive(log, folder):
    messages = (DATA / "format-1.jsonl").read_bytes().splitlines()
    await put(log, saved_file(folder / "start", messages[:2]))
    await sealing.archive(log)
    return saved_file(folder / "backup", messages[:4])


@pytest.mark.parametrize(
    ("prepare", "stride"), [(overlapping_events, 1), (a_cut_export, 7), (the_backup_of_an_archive, 23)]
)
async def test_an_import_may_lose_any_one_answer(prepare, stride, nats_url, cluster, tmp_path, outage):
    async def outcome(number):
        async with stream_log(nats_url, f"{cluster}-{number}") as log:
            path = await prepare(log, tmp_path)
            outage.take(number)
            imported, requests = await put(anew(log), path), outage.asked
            outage.take(0)
            return requests, (imported, (await replay(anew(log))).digest)

    requests, wanted = await outcome(0)
    assert requests > 20
    for number in range(requests, 0, -either(stride, 1)):
        assert (await outcome(number))[1] == wanted, number


async def test_a_read_of_segments_and_the_stream_may_lose_any_one_answer(
    nats_url, cluster, tmp_path, outage, monkeypatch
):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 2)
    messages = (DATA / "format-1.jsonl").read_bytes().splitlines()[:4]
    async with stream_log(nats_url, cluster) as log:

        async def read(number):
            outage.take(number)
            return [data async for _, data in anew(log).numbered(1, 4)]

        await put(log, saved_file(tmp_path / "start", messages[:3]))
        await sealing.archive(log)
        await put(log, saved_file(tmp_path / "whole", messages))
        assert await read(0) == messages and outage.asked > 10
        for number in range(outage.asked, 0, -1):
            assert await read(number) == messages, number
