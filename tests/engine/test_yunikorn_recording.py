"""A recording of YuniKorn 1.9, against what its own REST API said at the time."""

import json
from collections import Counter
from datetime import datetime, timedelta

import aiohttp
import pytest
from msgspec.structs import replace

from schedlog.engine.bridge.yunikorn import feed as feeds
from schedlog.engine.bridge.yunikorn.rest import RestError, Scheduler
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.usage import usage
from schedlog.engine.replay.folding import get
from schedlog.engine.transfer.importing import import_files
from schedlog.events.kinds import APP_FEED
from schedlog.events.record import APP_NOTE, APP_RECORDS, GAP, LISTED, QUEUE_STATE
from schedlog.events.redact import Redactor
from schedlog.events.times import format_time
from schedlog.projections.recording.feed_state import FeedState
from schedlog.projections.recording.survivors import Survivors
from schedlog.projections.yunikorn.lifecycles import ENDED
from support.logs import saved_file, stream_log
from support.recordings import DATA, lines, recording, text_of
from support.sampling import either
from support.yunikorn import open_outbox, running, stored, until
from support.yunikorn_replies import BATCH, QUEUES, REPLIES, RecordedYuniKorn, reply_to

FILE = recording("yunikorn-a")
STATES = json.loads(text_of(DATA / "yunikorn-a.causes.json.zst"))["states"]
FEED = [line for line in map(json.loads, lines("yunikorn-a")) if "yunikorn" in line]
RESTART = [index for index, line in enumerate(FEED) if line["yunikorn"].get("id") == 0][1]


@pytest.fixture
async def log(nats_url, cluster):
    async with stream_log(nats_url, cluster) as log:
        yield log


@pytest.fixture
async def yk():
    async with RecordedYuniKorn() as server:
        yield server


@pytest.fixture
async def from_file(tmp_path):
    """The records of the feed's lines alone."""
    async with opened(saved_file(tmp_path / "feed.jsonl", FEED)) as log:
        return await stored(log)


def opened(path):
    return open_log(Target(file=str(path)))


async def live_apps(log, at=None):
    return {
        item["key"]: {"state": item["state"], "queue": item["queue"]}
        for item in (await get(log, "apps", at=at)).items
        if item["state"] and item["state"] not in ENDED
    }


async def test_the_applications_are_those_that_yunikorn_listed():
    async with opened(FILE) as log:
        for state in STATES[:: either(3, 1)]:
            assert await live_apps(log, state["at"]) == state["apps"]


async def test_each_queue_holds_what_yunikorn_had_allocated_in_it():
    async with opened(FILE) as log:
        for state in either(STATES[2::7], STATES):
            at = datetime.fromisoformat(state["at"])
            second = await usage(log, "queue", since=at, until=at + timedelta(seconds=1))
            for queue, allocated in state["queues"].items():
                below = (row for row in second.items if f"{row.key}.".startswith(f"{queue}."))
                held = sum((Counter(row.seconds) for row in below), Counter())
                held["vcore"] = round(held.pop("cpu", 0) * 1000)
                assert +held == {name: n for name, n in allocated.items() if name != "pods"}, (at, queue)


def state_after(records):
    state = FeedState()
    for record in records:
        if record.source == APP_FEED:
            state.apply(record)
    return replace(state, time="")


def listings(route):
    return [
        (ln["time"], ln["yunikorn"]["reply"]) for ln in FEED if ln["yunikorn"].get("path", "").endswith(route)
    ]


def test_the_reservations_that_events_give_are_those_that_yunikorn_listed(from_file):
    found = 0
    for (_, apps), (time, nodes) in zip(listings("/active"), listings("/nodes"), strict=True):
        owner = {key: app["applicationID"] for app in apps for key in app.get("reservations", ())}
        listed = {(node["nodeID"], key): owner[key] for node in nodes for key in node.get("reservations", ())}
        next_poll = format_time(datetime.fromisoformat(time) + timedelta(seconds=0.25))
        assert state_after(r for r in from_file if r.time <= next_poll).reservations == listed
        found += len(listed)
    assert found == 14


def test_limits_and_preemptors_are_named(from_file):
    notes = {(r.app, r.reason, r.limit, r.queue or r.by) for r in from_file if r.type == APP_NOTE}
    assert notes >= {
        ("diarize", "waiting", "queue", "root.research.speech"),
        ("lora", "waiting", "user", ""),
        ("report-monthly", "waiting", "queue-applications", ""),
        ("llm-pretrain", "waiting", "predicates", ""),
        ("moe", "timed-out", "", ""),
    }
    assert [(r.app, r.by) for r in from_file if r.reason == "preempted"] == [
        ("backfill", "ads-serve"),
        ("yunikorn-ranking-autogen", "fraud-score-20261226"),
    ]


def test_queues_are_followed_through_edits(from_file):
    def story(queue):
        return [r for r in from_file if r.type == QUEUE_STATE and r.queue == queue]

    assert [r.state for r in story("root.data.exports")] == ["", "Active", "Draining", "Removed"]
    assert story("root.tenants.robotics")[0].dynamic
    assert story("root.research")[-1].limits.guaranteed == {"nvidia.com/gpu": 8}
    assert story("root.data.reports")[-1].limits.max_applications


def test_retention_keeps_the_queues_and_reservations_that_stand(from_file):
    survivors = Survivors()
    for record in from_file:
        survivors.apply(record)
        if record.seq % 20 == 0:
            kept = [from_file[seq - 1] for seq in sorted(survivors.sequences())]
            assert state_after(kept) == state_after(from_file[: record.seq])
            assert sum(r.type == QUEUE_STATE for r in kept) == len(state_after(kept).queues)


async def bridge(log, yk, replies):
    """One run of a bridge, which catches up after each reply."""
    async with open_outbox(log, queues_poll=0) as outbox:
        feed = feeds.Feed(outbox, yk.url)
        async with running(feed.run()):
            for reply in replies:
                yk.play(reply)
                await until(lambda: feed.live and feed.resume == yk.cursor and QUEUES not in yk.replies)
            polled = feed.current_at
            await until(lambda: feed.current_at > polled)


def meaning(records, types):
    """All but the times and the chain."""
    unsteady = {"seq", "prev", "time", "since"}
    return [
        {name: value for name, value in json.loads(record.stored).items() if name not in unsteady}
        for record in records
        if record.type in types
    ]


async def test_a_bridge_records_what_the_file_gives_across_the_restart(log, yk, from_file, tmp_path):
    first = REPLIES.index(reply_to(QUEUES))
    for reply in REPLIES[:first]:
        yk.play(reply)
    start = 0
    for state in STATES:
        end = sum(reply["time"] <= state["at"] for reply in REPLIES)
        await bridge(log, yk, REPLIES[start or first : end])
        assert await live_apps(log) == state["apps"]
        assert state_after(await stored(log)) == state_after(r for r in from_file if r.time <= state["at"])
        start = end
    await bridge(log, yk, REPLIES[start:])
    async with opened(saved_file(tmp_path / "feed.jsonl", FEED)) as file:
        live, saved = await get(log, "apps"), await get(file, "apps")
    assert (live.items, live.complete) == (saved.items, saved.complete)


async def test_a_bridge_that_never_stops_writes_the_records_of_the_file(log, yk, from_file):
    empty = {
        "InstanceUUID": FEED[0]["yunikorn"]["instance"],
        "LowestID": 0,
        "HighestID": 0,
        "EventRecords": None,
    }
    yk.play(REPLIES[0] | {"body": json.dumps(empty)})
    yk.play(reply_to("/ws/v1/partitions"))
    yk.play(reply_to("/ws/v1/partition/default/applications/active"))
    await bridge(log, yk, [reply_to("/ws/v1/partitions"), *REPLIES])
    listed, *live = await stored(log)
    types = {*APP_RECORDS, QUEUE_STATE, GAP}
    assert listed.type == LISTED and meaning(live, types) == meaning(from_file, types)
    assert [r.type for r in live if r.kind] == [GAP, LISTED]


async def test_a_bridge_that_starts_late_lists_what_the_events_had_given(log, yk, from_file):
    time, _ = listings("/nodes")[4]
    *earlier, last = (reply for reply in REPLIES if reply["time"] <= time)
    for reply in earlier:
        yk.play(reply)
    await bridge(log, yk, [last])
    state = state_after(await stored(log))
    assert state.reservations and state == state_after(r for r in from_file if r.time <= time)


async def test_the_client_reads_every_real_reply(yk):
    events = []
    async with aiohttp.ClientSession() as session:
        scheduler = Scheduler(session, yk.url)
        for reply in REPLIES:
            known = len(yk.events)
            yk.play(reply)
            if len(yk.events) > known:
                events += (await scheduler.events(known))[1]
            elif reply["path"] == QUEUES:
                assert len(list((await scheduler.queues()).tree())) == reply["body"].count('"queuename"')
            elif reply["path"].endswith("/rejected"):
                texts = "".join(
                    r["body"] for path, r in yk.replies.items() if "default/applications/" in path
                )
                assert len(await scheduler.applications()) == texts.count('"submissionTime"')
            elif reply["path"].endswith("/nodes"):
                assert len(await scheduler.nodes()) == len(json.loads(reply["body"]))
        assert await scheduler.queues() is None
        yk.replies[f"{BATCH}?start=0&count=0"] = reply_to(f"{BATCH}?count=0")
        with pytest.raises(RestError, match=r"with 400: .*0 is not a valid value"):
            await scheduler.events(0, count=0)
    saved = [line["yunikorn"]["event"] for line in FEED if "event" in line["yunikorn"]]
    assert [(e.subject, e.nanos) for e in events] == [(e["objectID"], e["timestampNano"]) for e in saved]


async def test_an_import_has_the_head_of_the_file_and_can_be_run_again(log, tmp_path):
    half = saved_file(tmp_path / "half.jsonl", lines("yunikorn-a")[:2000])
    imports = [await import_files(log, [str(path)], Redactor()) for path in (half, FILE, FILE)]
    assert [each.appended > 0 for each in imports] == [True, True, False]
    async with opened(FILE) as file:
        assert imports[-1].head == (await file.tip()).head


@pytest.mark.parametrize("cut", either([900, RESTART], [400, 900, RESTART - 20, RESTART]))
async def test_a_later_file_goes_on_from_what_the_log_holds(log, from_file, tmp_path, cut):
    paths = [
        str(saved_file(tmp_path / f"{i}.jsonl", part)) for i, part in enumerate((FEED[:cut], FEED[cut:]))
    ]
    async with open_log(Target(file=paths[1], earlier_files=(paths[0],))) as merged:
        assert (await stored(merged))[-1].stored == from_file[-1].stored
    await import_files(log, paths, Redactor())
    for state in either(STATES[1::5], STATES):
        assert await live_apps(log, state["at"]) == state["apps"]
    assert state_after(await stored(log)) == state_after(from_file)
    assert not (await import_files(log, paths[1:], Redactor())).appended
