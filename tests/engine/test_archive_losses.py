"""What the archive has lost harms only what needs it, is named, and can be repaired."""

import asyncio
import json
import re
from urllib.request import urlopen

import pytest
from nats.js import JetStreamContext

from schedlog.engine.archiver import routine, sealing
from schedlog.engine.archiver.sealing import archive
from schedlog.engine.bridge.resuming import resume_inventory
from schedlog.engine.errors import Lost, NotKept
from schedlog.engine.http.live import LiveFold
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.lease import Lease
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.status import status
from schedlog.engine.queries.usage import usage
from schedlog.engine.replay.folding import get, replay
from schedlog.engine.runtime.tasks import stop
from schedlog.engine.transfer.exporting import export
from schedlog.events.errors import BadInput
from schedlog.events.record import Event
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.fold import Fold
from support.archives import anew, append, beat, lose, names, node, put
from support.logs import answer, eventually, minute, stream_log
from support.sampling import either
from support.servers import Daemon, NatsServer, free_ports, schedlog

GAP = {"since": minute(24), "reason": "forbidden", "lost": True}


def story(first=1, last=60):
    """Record n is at minute n. `old` is seen only once, and `gone` is deleted in the second segment."""
    special = {
        1: Event("LISTED", minute(1), "Node", fields={"resource_version": "1"}),
        2: node(minute(2), "old", "ADDED"),
        3: node(minute(3), "gone", "ADDED"),
        14: node(minute(14), "gone", "DELETED"),
        25: Event("GAP", minute(25), "Node", fields=GAP),
        27: Event("LISTED", minute(27), "Node", fields={"resource_version": "2"}),
    }
    return [
        special.get(n) or (beat(minute(n)) if n % 10 == 9 else node(minute(n), f"n{n % 3}", padding=600))
        for n in range(first, last + 1)
    ]


@pytest.fixture
async def log(nats_url, cluster, monkeypatch, tmp_path):
    """Six segments of ten records, with a backup."""
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 10)
    async with stream_log(nats_url, cluster) as opened:
        await append(opened, story())
        await export(opened, str(tmp_path / "backup"), 60)
        await archive(opened)
        yield opened


async def present(log):
    found = await get(anew(log), "nodes")
    return [item["key"] for item in found.items], found.complete


ALIVE = ["n0", "n1", "n2", "old"]


@pytest.mark.parametrize("how", either(["chunks", "description"], ["chunks", "description", "both"]))
async def test_derived_objects_are_done_without_and_made_again(log, how):
    wanted = await get(log, "nodes", at=26), await log.coverage()
    newest = [(await names(log, kind))[-1] for kind in ("coverage-", "snapshot-")]
    for name in (*await names(log, "coverage-"), *await names(log, "snapshot-")):
        await lose(log, name, how)
    assert (await get(anew(log), "nodes", at=26), await anew(log).coverage()) == wanted
    assert not wanted[0].complete and (await status(anew(log))).damage == []
    await archive(log, whole=False)
    assert all([await log.archive.objects.get(name) for name in newest])
    assert (await log.archive.objects.contents(exact=True)).orphans == set()
    assert await anew(log).coverage() == wanted[1]


async def test_the_routine_notices_a_loss_by_itself(log, nats_url, monkeypatch, caplog):
    monkeypatch.setattr(routine, "CHECK_SECONDS", 0.05)
    caplog.set_level("INFO", "schedlog.archive")
    name = (await names(log, "coverage-"))[-1]
    task = asyncio.create_task(routine.keep_archiving(log, Target(nats=nats_url, cluster=log.cluster), None))
    try:
        await eventually(lambda: "archived" in caplog.text)
        await lose(log, name)
        await eventually(lambda: log.archive.objects.has(name))
    finally:
        await stop(task)


@pytest.mark.parametrize("number", either([0, 5], [0, 2, 5]))
async def test_a_lost_segment_harms_only_its_own_records_and_a_backup_repairs_it(log, number, tmp_path):
    wanted, first = await replay(log), number * 10 + 1
    await lose(log, (await names(log, "segment-"))[number])
    [damage] = (await status(anew(log))).damage
    assert f"record {first} to record {first + 9}" in damage and minute(first + 9) in damage
    assert (await usage(anew(log))).until == wanted.time  # The tables have outlasted it.
    for ask in (get(anew(log), "nodes", at=first + 4), usage(anew(log), until=first + 4), replay(anew(log))):
        with pytest.raises(Lost, match=r"segment of \w+ is lost.*import a backup"):
            await ask
    with pytest.raises(Lost, match="an export has no holes"):
        await export(anew(log), str(tmp_path / "new"), 60)
    await archive(log, rebuild=True)
    assert await present(log) == (ALIVE, True)
    assert (await resume_inventory(anew(log)))[0].places["Node"][""].in_gap is False
    await append(log, story(61, 75))
    assert (await archive(anew(log))).seq == 75
    async with Lease(log, "writer", "bridge") as bridge:
        await bridge.acquire()
        assert (await put(anew(log), tmp_path / "backup")).appended == 0
    assert (await status(anew(log))).damage == []
    assert (await replay(anew(log), 60)) == wanted


async def test_another_logs_backup_repairs_nothing(log, nats_url, tmp_path):
    await lose(log, (await names(log, "segment-"))[0])
    async with stream_log(nats_url, log.cluster + "b") as other:
        await append(other, story(2, 61))
        await export(other, str(tmp_path / "whole"), 60)
        await export(other, str(tmp_path / "short"), 10)
    for name in ("whole", "short"):
        with pytest.raises(BadInput, match="another log"):
            await put(log, tmp_path / name)
    assert len(await anew(log).losses()) == 1


async def test_without_the_whole_bucket_recording_and_archiving_go_on(log, tmp_path):
    gaps = await log.coverage()
    await log.js.delete_stream(f"OBJ_schedlog_archive_{log.cluster}")
    assert len((await status(anew(log))).damage) == 6
    resumed = await resume_inventory(anew(log))
    assert (resumed.inventory.objects, resumed.follower.tip) == ({}, await log.tip())
    await append(log, story(61, 75))
    assert (await archive(anew(log))).seq == 75
    with pytest.raises(Lost):
        await present(log)
    await put(anew(log), tmp_path / "backup")
    assert (await present(log), await anew(log).coverage()) == ((ALIVE, True), gaps)


async def test_a_bridge_learns_since_when_records_are_lost_if_no_snapshot_covers_them(log):
    await append(log, [Event("LISTED", minute(61), "Node", fields={"resource_version": "3"})])
    assert (await resume_inventory(log))[0].places["Node"][""].resume == "3"
    for name in (*await names(log, "snapshot-"), (await names(log, "segment-"))[4]):
        await lose(log, name)
    resumed = await resume_inventory(anew(log))
    assert (resumed.lost_from, resumed.follower.tip.seq) == (minute(40), 61)
    assert [seq async for seq, _ in anew(log).each_stored([2, 44, 45, 55], missing_ok=True)] == [2, 55]


@pytest.mark.parametrize("name", ["segment-", "anchor"])
async def test_chunks_that_lost_only_their_description_are_taken_back(log, name):
    await archive(log, keep=35 * 60)
    wanted = await replay(log)
    await lose(log, (await names(log, name))[0], "description")
    assert len(await anew(log).losses()) == 1
    await archive(anew(log))
    assert await replay(anew(log)) == wanted


async def test_retention_drops_a_lost_segment_whose_deletes_a_snapshot_tells(log):
    wanted = await replay(log)
    await lose(log, (await names(log, "segment-"))[1])
    assert (await archive(log, keep=25 * 60)).kept_from == 31
    after = await replay(anew(log))
    assert (after.digest, after.wrong_snapshots, await present(log)) == (wanted.digest, [], (ALIVE, True))
    assert await anew(log).losses() == []


async def test_an_anchor_that_lacks_a_live_object_says_so_until_it_is_repaired(log, tmp_path):
    wanted = await replay(log)
    await lose(log, (await names(log, "segment-"))[0])
    await archive(log, keep=35 * 60)
    await archive(log, keep=25 * 60)
    assert await present(log) == (ALIVE, False)
    assert (await resume_inventory(log))[0].objects["Node"]["old"].resource_version == ""
    await export(log, str(tmp_path / "holed"), 60)
    async with open_log(Target(file=str(tmp_path / "holed"))) as file:
        assert "anchor lacks" in (await get(file, "nodes")).notes[0]
    await put(log, tmp_path / "backup")
    assert ((await replay(anew(log))).digest, await present(log)) == (wanted.digest, (ALIVE, True))


async def test_a_served_fold_begins_again_once_its_anchor_is_repaired(log, tmp_path):
    await lose(log, (await names(log, "segment-"))[0])
    await archive(log, keep=35 * 60)
    for name in await names(log, "snapshot-"):
        await lose(log, name)
    live = LiveFold(anew(log), lambda: Fold([BUILTIN["nodes"]()]))
    async with live.current():
        assert len(live.fold.items("nodes")) == len(ALIVE) - 1
    await put(log, tmp_path / "backup")
    async with live.current():
        assert len(live.fold.items("nodes")) == len(ALIVE)
    await stop(live.task)


async def test_a_hole_closes_when_the_cut_passes_a_newer_record_of_its_object(log):
    await lose(log, (await names(log, "segment-"))[0])
    await archive(log, keep=35 * 60)
    await append(log, [node(minute(61), "old"), *story(62, 75)])
    await archive(log, keep=60)
    assert (await present(log), await log.holes()) == ((ALIVE, True), [])


@pytest.mark.parametrize(
    ("how", "noted"), [("chunks", True), ("both", False), *either([], [("chunks", False), ("both", True)])]
)
async def test_without_its_anchor_a_log_knows_its_cut_and_its_present(log, how, noted, tmp_path):
    await archive(log, keep=35 * 60)
    wanted = await replay(log)
    if not noted:  # As the release cut it.
        await log.js.update_stream((await log.archive.index.info()).config, description="")
    await lose(log, "anchor", how)
    found = await status(anew(log))
    assert (found.kept_from, len(found.damage), await present(log)) == (21, 1, (ALIVE, True))
    assert sorted((await resume_inventory(anew(log)))[0].objects["Node"]) == ALIVE
    with pytest.raises(NotKept):
        await get(anew(log), "nodes", at=5)
    await archive(anew(log), rebuild=True)
    with pytest.raises(Lost, match=r"anchor of \w+ is lost"):
        await replay(anew(log))
    await put(anew(log), tmp_path / "backup")
    assert await replay(anew(log)) == wanted


async def test_a_killed_write_leaves_nothing_behind(any_nats_url, cluster, monkeypatch):
    publish = JetStreamContext.publish

    async def dying(js, subject, *args, **options):
        if ".M." in subject:
            raise InterruptedError
        return await publish(js, subject, *args, **options)

    async with stream_log(any_nats_url, cluster) as log:
        await append(log, story())
        await archive(log)
        size = await log.archive.size()
        with monkeypatch.context() as patched, pytest.raises(InterruptedError):
            patched.setattr(JetStreamContext, "publish", dying)
            await log.archive.objects.put((await names(log, "snapshot-"))[0], bytes(300_000))
        await log.archive.objects.put("segment-000000000000061-000000000000063.jsonl.zst", b"never entered")
        await archive(log)
        assert (await log.archive.size(), await present(log)) == (size, (ALIVE, True))


async def test_status_names_a_clusters_damage_and_goes_on(tmp_path):
    with NatsServer("recent", tmp_path) as nats:
        for name in ("a", "b", "c"):
            async with stream_log(nats.url, name) as log:
                await append(log, story())
                await archive(log)
                if name == "a":
                    await lose(log, (await names(log, "segment-"))[0])
                elif name == "b":
                    await log.js.publish("schedlog.b.segments.sealed", b"junk")
                else:
                    await append(log, [beat("2099-01-01T00:00:00.000000Z")])
        a, b, c = answer("status", "--nats", nats.url, status=1)["clusters"]
        printed = schedlog("status", "--nats", nats.url).stdout
        [port] = free_ports(1)
        with Daemon("serve", "--nats", nats.url, "--listen", f"127.0.0.1:{port}") as server:
            server.wait_for("http://")
            listed = json.load(urlopen(f"http://127.0.0.1:{port}/api/v1/clusters"))
            metrics = urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    assert 'schedlog_log_lost_objects{cluster="a"} 1.0' in metrics
    assert 'schedlog_log_ahead_seconds{cluster="a"} 0.0' in metrics
    assert float(re.search(r'schedlog_log_ahead_seconds{cluster="c"} (.*)', metrics)[1]) > 10**9
    assert [(s["damage"], s["error"]) for s in listed] == [(s["damage"], s["error"]) for s in (a, b, c)]
    assert (a["seq"], len(a["damage"]), a["error"], c["seq"], c["damage"]) == (60, 1, None, 61, [])
    assert "malformed" in b["error"] and "a: a segment of a is lost" in printed


async def test_the_first_time_is_remembered_for_as_long_as_its_segment_is_there(log):
    assert await anew(log).first_time() == minute(1)
    again = anew(log)
    assert await again.first_time() == minute(1) and again.archive.recent(1) is None
    await lose(log, (await names(log, "segment-"))[0])
    assert await anew(log).first_time() == minute(10)
