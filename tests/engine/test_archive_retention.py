"""Retention with wrong clocks, on a quiet log, and on a store that is full."""

import re
import shlex
from itertools import count

import pytest
from nats.js import JetStreamContext

from schedlog.engine.archiver import horizon, sealing
from schedlog.engine.archiver.sealing import archive, is_due
from schedlog.engine.jetstream.objects import Objects
from schedlog.engine.log.append import LogFull
from schedlog.engine.log.moments import now
from schedlog.engine.replay.folding import get, replay
from schedlog.events.times import seconds_between, shifted
from support.archives import anew, append, beat, names, node
from support.logs import answer, minute, stream_log
from support.recordings import ROOT
from support.sampling import either
from support.servers import VERSIONS, NatsServer, schedlog

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400
SMALL = 'jetstream { store_dir: ".", max_file_store: 2MB }'


def ago(seconds):
    return shifted(now(), -seconds)


@pytest.fixture
async def log(nats_url, cluster, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 10)
    async with stream_log(nats_url, cluster) as opened:
        yield opened


@pytest.mark.parametrize("own_clock", [0, YEAR], ids=["right", "ahead"])
async def test_retention_goes_by_no_time_later_than_now(log, own_clock, monkeypatch):
    await append(log, [beat(ago(age)) for age in [100 * DAY] * 10 + [60] * 20 + [-YEAR] * 15])
    monkeypatch.setattr(horizon, "now", lambda: ago(-own_clock))
    assert (await archive(log, keep=90 * DAY)).kept_from == 11


def test_the_routines_clock_does_not_follow_a_jump(monkeypatch):
    clock = horizon.SteadyClock()
    monkeypatch.setattr(horizon, "now", lambda: ago(-YEAR))
    assert seconds_between(now(), clock.now()) < HOUR
    monkeypatch.setattr(horizon, "now", lambda: ago(DAY))
    assert clock.now() <= ago(DAY)


async def test_a_quiet_log_is_cut_in_time_and_its_last_segment_can_go(log, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 1000)
    await append(
        log, [node(ago(3 * HOUR), "a", "ADDED"), beat(ago(2 * HOUR)), beat(ago(HOUR / 2)), beat(ago(0))]
    )
    assert (await is_due(log, None), await is_due(log, 10 * DAY), await is_due(log, HOUR)) == (
        False,
        False,
        True,
    )
    assert (await archive(log, keep=HOUR, whole=False)).kept_from == 3
    assert not await is_due(log, HOUR)
    await append(log, [beat(now())])
    done = await archive(log, keep=0, whole=False)
    assert (done.kept_from, done.segments, await names(log, "segment-")) == (5, 0, [])
    await append(log, [node(now(), "b", "ADDED")])
    assert (await archive(log)).segments == 1
    assert [item["key"] for item in (await get(anew(log), "nodes")).items] == ["a", "b"]
    assert (await replay(anew(log))).wrong_snapshots == []


class Killed(Exception):
    pass


async def fill(log, age):
    """To the last byte, with records of that age."""
    for padding in (8000, 0):
        with pytest.raises(LogFull):
            for number in count():
                await append(log, [node(ago(age), f"n{number % 5}", padding=padding)])


async def state(log):
    found = await replay(anew(log))
    return found.head, found.digest


@pytest.mark.parametrize(
    ("version", "sealed", "kills"),
    either(
        [("system", False, 3), ("recent", True, 5)],
        [(version, *case) for version in VERSIONS for case in [(True, 0), (False, 0), (True, 5), (False, 3)]],
    ),
)
async def test_retention_frees_a_full_store_wherever_it_is_killed(
    version, sealed, kills, tmp_path, monkeypatch
):
    """Each run dies right after its first step that drops something or notes the cut, and NATS with it."""
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 10)
    seen = []

    async def marks(js):
        return [(info.state.bytes, info.config.description) for info in await js.streams_info()]

    def dying(write, js_of):
        async def run(holder, *args, **options):
            before = await marks(js := js_of(holder))
            result = await write(holder, *args, **options)
            if len(seen) < kills and (after := await marks(js)) not in (before, *seen):
                seen.append(after)
                raise Killed
            return result

        return run

    with NatsServer(version, tmp_path, SMALL) as nats:
        async with stream_log(nats.url, "c") as log:
            await append(log, [node(ago(DAY), f"old{n % 3}", padding=8000) for n in range(30)])
            if sealed:
                await archive(log)
                for name in await names(log, "snapshot-"):
                    await log.archive.objects.delete(name)
            await fill(log, 0)
            wanted = await state(log)
        monkeypatch.setattr(
            JetStreamContext, "update_stream", dying(JetStreamContext.update_stream, lambda js: js)
        )
        monkeypatch.setattr(
            JetStreamContext, "purge_stream", dying(JetStreamContext.purge_stream, lambda js: js)
        )
        monkeypatch.setattr(Objects, "delete", dying(Objects.delete, lambda objects: objects._js))
        parked = False
        while len(seen) < kills:
            async with stream_log(nats.url, "c") as log:
                with pytest.raises(Killed):
                    await archive(log, keep=HOUR)
            nats.kill()
            nats.start()
            async with stream_log(nats.url, "c") as log:
                assert await state(log) == wanted
                parked |= bool(await log.anchor()) and not await log.archive.objects.has("anchor")
        async with stream_log(nats.url, "c") as log:
            assert ((await archive(log, keep=HOUR)).kept_from, await state(log)) == (31, wanted)
            assert (parked or sealed or not kills) and await log.archive.objects.has("anchor")
            await append(log, [node(now(), "new", padding=8000)])


async def test_a_bridged_log_that_a_full_store_has_stopped_ages_by_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 30)
    with NatsServer("recent", tmp_path, SMALL) as nats:
        async with stream_log(nats.url, "c") as log:
            await append(log, [beat(ago(DAY))] * 30)
            assert (await archive(log, keep=HOUR)).kept_from == 1
            await fill(log, DAY)
            assert await is_due(log, HOUR)
            assert 1 < (await archive(log, keep=HOUR)).kept_from < await log.last_seq() - 30
            await append(log, [node(now(), "new", padding=8000)])


async def test_a_log_that_is_ahead_is_shown_and_the_manual_rescues_it(log, nats_url, tmp_path, monkeypatch):
    await append(log, [node(ago(90), "a", "ADDED"), beat(ago(60)), beat(ago(-YEAR)), beat(now())])
    env = {"SCHEDLOG_NATS": nats_url}
    [found] = answer("status", "--cluster", log.cluster, env=env)["clusters"]
    assert (found["ahead_from"], round(found["ahead_seconds"] / DAY)) == (3, 365)
    assert 0 < found["lag_seconds"] < HOUR
    manual = (ROOT / "docs/operate/operating.md").read_text().split("## Rescuing a log that is ahead")[1]
    script = re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1].replace("48210", "2")
    monkeypatch.chdir(tmp_path)
    printed = ""
    for line in script.replace("prod", log.cluster).splitlines():
        result = schedlog(*shlex.split(line, comments=True)[1:], env=env)
        assert result.returncode == 0, result.stderr
        printed += result.stdout
    assert "ahead of the clock, from record 3 on" in " ".join(printed.split())
    async with stream_log(nats_url, f"{log.cluster}-2") as rescued:
        assert await rescued.tip() == await log.tip(2)
    whole = answer("import", f"{log.cluster}-all.jsonl.zst", "--cluster", f"{log.cluster}-3", env=env)
    assert whole["head"] == found["head"]


async def test_routine_work_does_not_rewrite_a_large_anchor_for_each_small_segment(
    nats_url, cluster, monkeypatch
):
    async def cut_at(now):
        await append(log, [node(minute(n), "busy") for n in range(await log.last_seq() + 1, now + 1)])
        await archive(log, keep=100 * 60, whole=False)
        return (await log.cut()).seq

    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 4)
    async with stream_log(nats_url, cluster) as log:
        await append(log, [node(minute(1), "large", padding=50_000)])
        assert await cut_at(105) == 4
        assert await cut_at(113) == 4
        assert not await sealing.is_due(log, 100 * 60)
        assert await cut_at(117) == 16
