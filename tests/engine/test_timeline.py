"""What the page draws must agree with the views and the audits, wherever a fold starts."""

import asyncio
import json
import random
from contextlib import suppress
from itertools import pairwise

import aiohttp
import msgspec
import pytest
from yarl import URL

from schedlog.engine.archiver import sealing
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.moments import resolve
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries import timeline as charting
from schedlog.engine.queries.pods import pods
from schedlog.engine.queries.record_diff import record_diff
from schedlog.engine.queries.summary import summarize
from schedlog.engine.queries.timeline_window import millis
from schedlog.engine.queries.usage import usage
from schedlog.engine.replay import checkpoints
from schedlog.engine.replay.folding import get
from schedlog.engine.runtime.cache import Cache
from schedlog.engine.transfer.importing import import_files
from schedlog.events.builders import (
    ClusterQueueBuilder,
    JobBuilder,
    LocalQueueBuilder,
    PodBuilder,
    QueueBuilder,
    WorkloadBuilder,
)
from schedlog.events.errors import BadInput
from schedlog.events.redact import Redactor
from schedlog.events.times import shifted
from schedlog.projections.audit.timeline import TimelineWriter
from schedlog.projections.tables.fold import TableFold
from support.browser import serving
from support.folding import recorded
from support.logs import export_file, minute, stream_log
from support.recordings import recording
from support.servers import ROOT, wait_until

GPU = "nvidia.com/gpu"
RECORDINGS = ["volcano-a", "kueue-a", "yunikorn-synthetic"]


@pytest.fixture(autouse=True)
def small_strides(monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 400)
    monkeypatch.setattr(checkpoints, "STRIDE", 20)
    monkeypatch.setattr(checkpoints, "_is_warm", True)
    monkeypatch.setattr(checkpoints, "_saved", Cache(checkpoints._saved.size_of))


def opened(path):
    return open_log(Target(file=str(path)))


def ms(number):
    return millis(minute(number))


async def timeline(log, since=None, until=None):
    return await charting.timeline(log, since, await resolve(log, until))


async def chart(tmp_path, events, since=None, until=None):
    async with opened(export_file(tmp_path / "log", events)) as log:
        return await timeline(log, since, until)


def states(lane):
    return [(segment.start, segment.end, segment.state, segment.tone) for segment in lane.segments]


def plain(value):
    return msgspec.to_builtins(value) | {"cluster": None}


@pytest.mark.parametrize("name", RECORDINGS)
async def test_lanes_show_the_states_of_the_views_and_use_adds_up_to_usage(name):
    async with opened(recording(name)) as log:
        drawn = await timeline(log)
        for lane in drawn.lanes:
            longest = max(lane.segments, key=lambda segment: segment.end - segment.start)
            [item] = (await get(log, lane.view, lane.key, at=longest.seq)).items
            assert longest.state == (item.get("phase", item.get("state")) or "Pending")
            assert not item.get("job")
            assert all(one.end <= other.start for one, other in pairwise(lane.segments))
        assert len({lane.key for lane in drawn.lanes}) == len(drawn.lanes) > 5
        if name != "kueue-a":  # Its queues are charged for what they reserve.
            charged = {
                row.key: row.seconds["cpu"] for row in (await usage(log)).items if "cpu" in row.seconds
            }
            areas = {
                queue.name: sum(
                    v * (u - t) / 1000 for (t, v), (u, _) in pairwise([*cpu.used, (drawn.end, 0)])
                )
                for queue in drawn.queues
                if (cpu := queue.resources.get("cpu")) and len(cpu.used) > 1
            }
            assert areas == pytest.approx(charged, rel=1e-4)


async def test_preemptions_and_restarts_are_marked_on_the_lane_of_the_job_or_group():
    marks = {}
    for name in RECORDINGS[:2]:
        async with opened(recording(name)) as log:
            marks |= {x.key: [m.what for m in x.marks] for x in (await timeline(log)).lanes if x.marks}
    assert marks == {
        "nlp/llama-3.1-8b.sft": ["restart"],
        "nlp/flaky-eval": ["restart"] * 3,
        "hpc/param-sweep": ["preemption"],
        "vision/hparam-sweep": ["preemption"],
        "nlp/t5-eval": ["preemption"],
    }


async def test_a_window_has_what_was_alive_in_it_with_holes_between_lives(tmp_path):
    queue, job = QueueBuilder("q").capability({GPU: 8}), JobBuilder("a").queue("q")
    pod = PodBuilder("p").volcano_job(job).request(GPU, 2).node("n")
    events = [
        *(queue.added(minute(0)), JobBuilder("gone").added(minute(0)), JobBuilder("gone").deleted(minute(1))),
        *(job.added(minute(1)), pod.added(minute(3)), job.phase("Running").modified(minute(3))),
        *(queue.capability({}).modified(minute(4)), pod.deleted(minute(5)), job.deleted(minute(5))),
        {"type": "GAP", "time": minute(7), "kind": "Pod", "since": minute(6), "reason": "restart"},
        *(job.uid("second").phase("Pending").added(minute(7)), job.phase("Failed").modified(minute(9))),
    ]
    drawn = await chart(tmp_path, events, minute(2), minute(8))
    [lane], [series] = drawn.lanes, drawn.queues
    assert states(lane) == [
        (ms(2), ms(3), "Pending", "waiting"),
        (ms(3), ms(5), "Running", "running"),
        (ms(7), ms(8), "Pending", "waiting"),
    ]
    assert series.resources[GPU].used == [(ms(2), 0), (ms(3), 2), (ms(5), 0)]
    assert series.resources[GPU].quota == [(ms(2), 8), (ms(4), None)]
    assert series.waiting == [(ms(2), 1), (ms(3), 0), (ms(7), 1)]
    assert [(gap.start, gap.end, gap.reason) for gap in drawn.gaps] == [(ms(6), ms(7), "restart")]
    with pytest.raises(BadInput, match="ends before it begins"):
        await chart(tmp_path, events, minute(8), minute(2))
    assert (await chart(tmp_path, events, until="2020-01-01T00:00:00Z")).lanes == []


async def test_queues_of_two_schedulers_stay_apart_and_kueue_counts_reservations(tmp_path):
    workload = WorkloadBuilder("w").pod_set(count=2, requests={GPU: 3}).admit("q")
    events = [ClusterQueueBuilder("q").quota("default", {GPU: 8}), workload, JobBuilder("a").queue("q")]
    drawn = await chart(tmp_path, [event.added(minute(0)) for event in events])
    assert [lane.queue for lane in drawn.lanes] == ["q (Volcano)", "q (Kueue)"]
    assert msgspec.structs.astuple(drawn.queues[0].resources[GPU]) == ([(ms(0), 6)], [(ms(0), 8)])
    assert drawn.queues[1].resources == {}


async def test_an_application_without_a_feed_is_drawn_by_its_pods(tmp_path):
    pod = PodBuilder("p").app_id("app", "root.q")
    events = [pod.added(minute(0)), pod.node("n").modified(minute(1)), pod.deleted(minute(2))]
    [lane] = (await chart(tmp_path, events)).lanes
    assert states(lane) == [(ms(0), ms(1), "waiting", "waiting"), (ms(1), ms(2), "running", "running")]


async def test_the_default_window_and_the_lanes_are_limited(tmp_path, monkeypatch):
    jobs = [JobBuilder(f"j{number}") for number in range(4)]
    events = [job.added("2026-02-01T00:00:00Z") for job in jobs]
    events += [jobs[2].deleted(minute(0)), jobs[0].modified(minute(5))]
    monkeypatch.setattr(charting, "MOST_LANES", 3)
    drawn = await chart(tmp_path, events)
    assert drawn.end - drawn.start == 24 * 3600 * 1000
    assert drawn.truncated and [lane.key[-2:] for lane in drawn.lanes] == ["j0", "j1", "j3"]
    monkeypatch.setattr("schedlog.engine.queries.timeline_window.DEFAULT_RECORDS", 1)
    drawn = await chart(tmp_path, events)
    assert (drawn.start, drawn.truncated) == (ms(0), False)


async def test_thinning_keeps_peaks_and_the_last_level(tmp_path):
    def second(number):
        return shifted(minute(0), number)

    events = [(job := JobBuilder("a").queue("q")).added(second(0))]
    for n in range(700):
        pod = PodBuilder(f"p{n}").volcano_job(job).node("n").request(GPU, 100 if n == 500 else 1 + n % 3)
        events += [pod.added(second(2 * n + 1)), pod.deleted(second(2 * n + 2))]
    steps = (await chart(tmp_path, events)).queues[0].resources[GPU].used
    assert 300 < len(steps) < 610 and steps == sorted(steps) and (millis(second(1001)), 100) in steps
    assert (steps[0], steps[-1]) == ((ms(0), 0), (millis(second(1400)), 0))


async def test_a_workload_gets_its_queue_from_a_local_queue_that_comes_later(tmp_path):
    workload, queue = WorkloadBuilder("w", "ns").queue("q"), LocalQueueBuilder("q", "ns").cluster_queue("cq")
    drawn = await chart(
        tmp_path, [workload.added(minute(0)), queue.added(minute(1)), workload.deleted(minute(2))]
    )
    assert (drawn.lanes[0].queue, drawn.queues[0].waiting) == ("cq", [(ms(0), 1), (ms(2), 0)])


@pytest.mark.parametrize("name", ["kueue-a", "yunikorn-synthetic"])
def test_its_rows_are_the_same_wherever_a_snapshot_falls(name):
    whole, resumed = TableFold(TimelineWriter.rows), TableFold(TimelineWriter.rows)
    for record in recorded(name):
        if record.seq % 50 == 0:
            saved, resumed = resumed.snapshot(), TableFold(TimelineWriter.rows)
            resumed.restore(saved)
        whole.apply(record)
        resumed.apply(record)
        assert resumed.take() == whole.take()
    assert resumed.snapshot()[".timeline"] == whole.snapshot()[".timeline"]


@pytest.mark.parametrize("name", RECORDINGS)
async def test_seeking_in_any_order_shows_what_a_replay_does(name):
    view = {"volcano-a": "jobs", "kueue-a": "groups"}.get(name, "apps")
    async with opened(recording(name)) as log:
        for seq in random.Random(1).sample(range(await log.last_seq()), 12):
            seen, listing = await summarize(log, view, seq), await get(log, view, at=seq)
            assert (seen.seq, seen.items, seen.counts[view]) == (seq, listing.items, len(listing.items))
    assert checkpoints._saved.entries


async def test_kept_states_are_bounded_and_never_serve_another_log(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints._saved, "most_bytes", 20_000)
    for prefix in "ab":
        events = [JobBuilder(f"{prefix}{number}").added(minute(0)) for number in range(100)]
        async with opened(export_file(tmp_path / prefix, events)) as log:
            assert (await summarize(log, "jobs")).items == (await get(log, "jobs")).items
        assert 0 < sum(saved.size for saved in checkpoints._saved.entries) <= 20_000


async def test_pods_come_by_task_and_long_lists_are_left_out_of_a_moment(tmp_path):
    job = JobBuilder("a")
    workers = [PodBuilder(f"w{number}").volcano_job(job, "worker") for number in range(51)]
    chief = PodBuilder("c").volcano_job(job, "chief").node("n").status_phase("Running").delete(minute(1))
    orphan = PodBuilder("old").volcano_job(JobBuilder("a").uid("earlier"))
    events = [each.added(minute(0)) for each in (job, orphan, chief, *workers)]
    async with opened(export_file(tmp_path / "log", events)) as log:
        tasks = plain(await pods(log, "jobs", "default/a"))["tasks"]
        assert tasks.pop("chief") == [{"name": "c", "phase": "Running", "node": "n", "terminating": True}]
        assert [pod["name"] for pod in tasks.pop("worker")] == [f"w{number}" for number in range(51)]
        assert tasks == (await pods(log, "jobs", "default/a", at=1)).tasks == {}
        assert "pods" in (await summarize(log, "jobs", 5)).items[0]
        [item] = (await summarize(log, "jobs")).items
        assert "pods" not in item and item["sizes"] == {"pods": 52}


async def test_a_record_is_compared_with_the_last_of_the_same_life(tmp_path):
    pod = PodBuilder("p").label("old", "1").condition("A", "True").condition("B", "True")
    events = [pod.added(minute(0)), PodBuilder("other").added(minute(0))]
    pod.unset("metadata", "labels", "old").node("n").unset("status", "conditions").condition("B", "False")
    events += [pod.modified(minute(1)), pod.uid("second").added(minute(2))]
    async with opened(export_file(tmp_path / "log", events)) as log:
        shown = plain(await record_diff(log, 3))
        assert (shown["record"]["seq"], shown["previous"]["seq"]) == (3, 1)
        changes = {change.pop("path"): change for change in shown["changes"]}
        assert changes.pop("status.conditions[A]").keys() == {"from"}
        assert changes == {
            "metadata.labels.old": {"from": "1"},
            "spec.nodeName": {"to": "n"},
            "status.conditions[B].status": {"from": "True", "to": "False"},
        }
        assert [(await record_diff(log, seq)).previous for seq in (1, 4)] == [None, None]


async def test_an_application_s_record_is_compared_with_its_last():
    last = {}
    async with opened(recording("yunikorn-synthetic")) as log:
        for record in (record for record in recorded("yunikorn-synthetic") if record.app):
            previous = (await record_diff(log, record.seq)).previous
            assert (previous and previous["seq"]) == last.get(record.app)
            last[record.app] = record.seq
    assert last


async def test_an_archived_log_answers_from_snapshots_as_its_file_does(nats_url, cluster, monkeypatch):
    path = recording("volcano-a")
    questions = (
        lambda log: timeline(log, 1300),
        lambda log: summarize(log, "jobs", 1300),
        lambda log: pods(log, "jobs", "nlp/gpt-pretrain", 1700),
        lambda log: record_diff(log, 1300),
    )
    async with opened(path) as file, stream_log(nats_url, cluster) as log:
        await import_files(log, [str(path)], Redactor())
        await sealing.archive(log)
        starts, read = [], log.read
        with monkeypatch.context() as patch:
            patch.setattr(log, "read", lambda start, end: starts.append(start) or read(start, end))
            for ask in questions:
                assert plain(await ask(log)) == plain(await ask(file))
        assert min(starts) > 400
        await sealing.archive(log, keep=0)
        cut, drawn = await log.cut(), await timeline(log, since=1)
        assert cut.seq and drawn.start == millis(cut.time)
        assert drawn.lanes == (await timeline(file, cut.seq)).lanes


async def test_the_routes_need_the_token_and_the_page_s_files_do_not():
    api, token = "/api/v1/clusters/default", {"Authorization": "Bearer s3cret"}
    with serving("-f", recording("volcano-a"), env={"SCHEDLOG_TOKEN": "s3cret"}) as server:
        async with aiohttp.ClientSession() as http:

            async def ask(path, headers=None):
                async with http.get(URL(server.url + path, encoded=True), headers=headers) as response:
                    return response.status, response.headers, await response.read()

            for path in ("timeline", "moment?view=jobs", "records/9", "pods/jobs/nlp/gpt-pretrain"):
                assert [(await ask(f"{api}/{path}", given))[0] for given in ({}, token)] == [401, 200]
            for path, status in {
                "timeline?since=soon": 400,
                "moment?view=job": 404,
                "records/0": 404,
                "records/99999": 404,
                "pods/nodes/n": 404,
            }.items():
                answer = await ask(f"{api}/{path}", token)
                assert answer[0] == status and json.loads(answer[2])["error"]
            types = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
            for file in (web := ROOT / "engine/web").rglob("*.*"):
                name = file.relative_to(web)
                _, headers, body = await ask("/" if file.name == "index.html" else f"/static/{name}")
                assert (headers["Content-Type"].split(";")[0], body) == (
                    types[file.suffix[1:]],
                    file.read_bytes(),
                )
                policy = headers["Content-Security-Policy"]
                assert (
                    "unsafe" not in policy
                    and "object-src 'none'" in policy
                    and "form-action 'none'" in policy
                )
            for path in (
                "../tasks.py",
                "..%2Ftasks.py",
                "%252e%252e%252Ftasks.py",
                "../api/v1/clusters",
                "no.js",
            ):
                assert (await ask(f"/static/{path}"))[0] in (401, 404)
                assert (await ask(f"/static/{path}", token))[0] == 404
            assert (await ask("/", {"Host": "example.test"}))[0] == 400


async def test_abandoned_moments_do_not_end_their_workers():
    with serving("-f", recording("volcano-a")) as server:
        async with aiohttp.ClientSession(server.url) as http:

            async def ask():
                async with http.get("/api/v1/clusters/default/moment?view=jobs") as response:
                    assert response.status == 200

            await asyncio.gather(ask(), ask())
            workers = wait_until(server.children, "workers run")
            for _ in range(50):
                with suppress(TimeoutError):
                    await asyncio.wait_for(ask(), 0.004)
            await ask()
            assert server.children() >= workers
