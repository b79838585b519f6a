"""An import outlasts an outage of NATS, whichever of its requests the outage takes."""

from itertools import count

import nats.errors
import pytest
from nats.aio.client import Client

from schedlog.engine.archiver.sealing import archive
from schedlog.engine.jetstream import connection
from schedlog.engine.replay.folding import replay
from support.archives import anew, put
from support.logs import saved_file, stream_log
from support.recordings import DATA, lines
from support.sampling import either


async def overlapping_events(log, folder):
    await put(log, saved_file(folder / "start", lines("volcano-a")[:2]))
    return saved_file(folder / "events", lines("volcano-a")[:4])


async def a_cut_export(log, folder):
    return DATA / "format-1-cut.jsonl"


async def the_backup_of_an_archive(log, folder):
    messages = (DATA / "format-1.jsonl").read_bytes().splitlines()
    await put(log, saved_file(folder / "start", messages[:2]))
    await archive(log)
    return saved_file(folder / "backup", messages[:4])


@pytest.mark.parametrize(
    ("prepare", "stride"), [(overlapping_events, 1), (a_cut_export, 7), (the_backup_of_an_archive, 23)]
)
async def test_any_one_answer_may_be_lost(prepare, stride, nats_url, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_PAUSE_SECONDS", 0)
    asked, lost = count(1), 0

    def losing(call):
        async def answer(*args, **options):
            answered = await call(*args, **options)
            if next(asked) == lost:
                raise nats.errors.TimeoutError
            return answered

        return answer

    monkeypatch.setattr(Client, "request", losing(Client.request))

    async def outcome(number):
        nonlocal asked, lost
        async with stream_log(nats_url, f"{cluster}-{number}") as log:
            path = await prepare(log, tmp_path)
            asked, lost = count(1), number
            imported = await put(anew(log), path)
            requests, lost = next(asked) - 1, 0
            return requests, (imported, (await replay(anew(log))).digest)

    requests, wanted = await outcome(0)
    assert requests > 20
    for number in range(requests, 0, -either(stride, 1)):
        assert (await outcome(number))[1] == wanted, number
