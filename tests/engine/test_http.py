import asyncio
import json
import os
import re
import socket
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import jsonschema
import msgspec
import pytest

from schedlog.engine.archiver.sealing import archive
from schedlog.engine.errors import Unreachable
from schedlog.engine.feed.lane import FeedLane
from schedlog.engine.feed.projector import project
from schedlog.engine.feed.reading import derive
from schedlog.engine.http import fanout, listening, metrics
from schedlog.engine.http.routes import changes
from schedlog.engine.http.server import serve
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.replay import turns, workers
from schedlog.engine.replay.catalog import Catalog
from schedlog.engine.replay.folding import get
from schedlog.engine.runtime.tasks import stop
from schedlog.engine.transfer.importing import import_files
from schedlog.events.builders import JobBuilder
from schedlog.events.errors import BadInput, BrokenChain
from schedlog.events.redact import Redactor
from support.blockers import node, pod
from support.logs import eventually, export_file, minute, saved_file, stream_log
from support.questions import JOB
from support.recordings import lines, recording
from support.servers import Daemon, wait_until
from support.serving import Api, started

LINES = lines("volcano-a")
FILE = Target(file=str(recording("volcano-a")))
DEFAULT = "/api/v1/clusters/default"
OWN = """
import asyncio, os, tempfile, time
from pathlib import Path
from schedlog.events.errors import BrokenChain

class Failing:
    name, version, kinds = "failing", 1, ("batch.volcano.sh/Job",)
    keys = view = snapshot = restore = None
    def apply(self, record):
        raise KeyError("oops")

class Stuck(Failing):
    name = "stuck"
    def apply(self, record):
        Path(__file__).with_name("file").write_text(tempfile.mkstemp()[1])
        Path(__file__).with_name("pid").write_text(str(os.getpid()))
        time.sleep(100)

async def who(log, seconds):
    await asyncio.sleep(seconds)
    return os.getpid()

async def held(log, name):
    with Path(__file__).with_name(name).open("a") as tries:
        print(tempfile.mkstemp()[1], file=tries)
    while not Path(__file__).with_name("go").exists():
        await asyncio.sleep(0.01)
    return name

async def broken(log):
    raise BrokenChain(7, "it is bent")
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "own_http.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.fixture
def serving(caplog):
    return partial(started, caplog)


@pytest.fixture
async def log(nats_url, cluster, tmp_path):
    async with stream_log(nats_url, cluster) as opened:
        await append(opened, tmp_path, LINES[:400])
        yield opened


async def append(log, folder, events):
    await import_files(log, [str(saved_file(folder / "events", events))], Redactor())


@asynccontextmanager
async def projecting(log, **options):
    task = asyncio.create_task(project(log, Catalog(), **options))
    try:
        yield
    finally:
        await stop(task)


async def expected(log, after=None, view=None):
    batches = derive(log, FeedLane(log.cluster).new_fold(Catalog()), after)
    return [
        {"id": str(entry.cursor), "data": entry.data.decode()}
        async for batch in batches
        for entry in batch
        if view in (None, entry.view)
    ]


async def block(response):
    text = (await response.content.readuntil(b"\n\n")).decode()
    assert text, "the stream ended"
    return dict(line.split(": ", 1) for line in text.strip("\n").split("\n"))


async def events(response, count):
    found = []
    while len(found) < count:
        if "data" in (fields := await block(response)):
            found.append(fields)
    return found


def as_get_gives(page):
    return {name: value for name, value in page.items() if name not in ("next", "cursor")}


async def test_views_equal_get_and_pages_keep_their_moment(serving, log, nats_url, tmp_path):
    path = f"/api/v1/clusters/{log.cluster}/views"
    async with serving(Target(nats=nats_url)) as api:
        assert {s["cluster"]: s["seq"] for s in await api.get("/api/v1/clusters")}[log.cluster] == 400
        assert await api.get(path) == Catalog().names
        page = await api.get(f"{path}/jobs", limit=1)
        await append(log, tmp_path, LINES[:900])
        for view in ("jobs", "queues", "nodes"):
            assert as_get_gives(await api.get(f"{path}/{view}")) == msgspec.to_builtins(await get(log, view))
        then = msgspec.to_builtins(await get(log, "jobs", at=400))
        for at in (400, then["time"]):
            assert as_get_gives(await api.get(f"{path}/jobs", at=at)) == then
        items = page["items"]
        while page["next"]:
            page = await api.get(f"{path}/jobs", limit=1, after=page["next"])
            items += page["items"]
        assert (page["seq"], items) == (400, then["items"]) and len(items) > 1

        job = items[0]
        assert (await api.get(f"{path}/jobs/{job['key']}", at=400))["items"] == [job]
        chosen = {"namespace": job["key"].split("/")[0], "queue": job["queue"], "state": job["phase"].lower()}
        assert job in (await api.get(f"{path}/jobs", at=400, **chosen))["items"]
        for name in chosen:
            assert (await api.get(f"{path}/jobs", **{name: "absent"}))["items"] == []

        await api.get("/api/v1/clusters/absent/views", 404)
        await log.js.delete_stream(log.stream)
        await append(
            await log.create(log.client, log.cluster), tmp_path, [JobBuilder("new").added(minute(1))]
        )
        assert [item["key"] for item in (await api.get(f"{path}/jobs"))["items"]] == ["default/new"]


async def test_a_gap_that_opens_later_makes_the_live_view_incomplete(serving, nats_url, cluster, tmp_path):
    gap = {"type": "GAP", "time": minute(2), "kind": "Pod", "since": minute(1), "reason": "x", "open": True}
    story = [JobBuilder("a").added(minute(0)), gap]
    async with stream_log(nats_url, cluster) as log, serving(Target(nats=nats_url)) as api:
        for count in (1, 2):
            await import_files(log, [str(export_file(tmp_path / "log", story[:count]))], Redactor())
            page = await api.get(f"/api/v1/clusters/{cluster}/views/jobs")
            assert (page["complete"], page["notes"]) == (count == 1, (await get(log, "jobs")).notes)


async def test_errors_are_json_and_a_failing_projection_spoils_only_its_view(serving, own):
    async with serving(Target(file=FILE.file, projections=("own_http:Failing",))) as api:
        for path, status, cause in [
            ("/absent", 404, "Not Found"),
            ("/api/v1/clusters/other/views", 404, "no cluster named other"),
            ("/api/v1/clusters/a.b/views", 400, "cannot name a cluster"),
            (f"{DEFAULT}/views/job", 404, "Did you mean jobs"),
            (f"{DEFAULT}/views/jobs/a/b", 404, "has no a/b"),
            (f"{DEFAULT}/views/jobs/a/b?at=5", 404, "has no a/b at record 5"),
            (f"{DEFAULT}/views/jobs?at=soon", 400, "not a moment"),
            (f"{DEFAULT}/views/jobs?at=99999", 400, "no record 99999"),
            (f"{DEFAULT}/views/jobs?limit=0", 400, "limit"),
            (f"{DEFAULT}/views/jobs?after=a/b", 400, "`next`"),
            (f"{DEFAULT}/changes?after=x", 400, "not a cursor"),
            (f"{DEFAULT}/changes?after=9-aaaaaa-1-1", 410, "list again"),
            (f"{DEFAULT}/views/failing", 503, "oops"),
            (f"{DEFAULT}/views/failing?at=900", 503, "oops"),
        ]:
            assert cause in (await api.get(path, status))["error"]
        assert (await api.get(f"{DEFAULT}/views/jobs"))["items"]
        document = await api.get("/openapi.json")
        assert "text/event-stream" in json.dumps(document["paths"]["/api/v1/clusters/{cluster}/changes"])
        await api.get("/schema", 404)


async def test_the_host_and_the_token_are_checked_except_on_probes(serving):
    good, foreign = {"Authorization": "Bearer s3cret"}, {"Host": "example.test"}
    async with serving(FILE, "s3cret", ready=lambda: False) as api:
        for path in ("/api/v1/clusters", "/metrics"):
            await api.get(path, 200, good | {"Host": "localhost:1"})
            await api.get(path, 400, good | foreign)
            for wrong in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": "Basic s3cret"}):
                await api.get(path, 401, wrong)
        await api.get("/healthz", 200, foreign)
        await api.get("/readyz", 503, foreign)
        async with api.http.get("/metrics", headers={"Origin": "http://example.test"}) as response:
            assert response.headers["X-Content-Type-Options"] == "nosniff"
            assert "Access-Control-Allow-Origin" not in response.headers
        with pytest.raises(BadInput, match="cannot listen"):
            await serve(FILE, urlsplit(api.url).netloc, None)
    with pytest.raises(BadInput, match="needs a token"):
        await serve(FILE, "0.0.0.0:0", None)


async def test_a_files_changes_resume_and_a_cancel_ends_open_streams(serving):
    async with open_log(FILE) as log, serving(FILE) as api:
        whole = await expected(log)
        resumed = await api.http.get(f"{DEFAULT}/changes?after=0", headers={"Last-Event-ID": whole[9]["id"]})
        assert await events(resumed, len(whole) - 10) == whole[10:]
        await stop(api.task)
        with pytest.raises(aiohttp.ClientError):
            await resumed.read()


async def test_subscribers_miss_and_repeat_nothing(serving, log, nats_url, tmp_path, monkeypatch):
    monkeypatch.setattr(fanout, "QUEUE_BYTES", 20_000)  # So that subscribers drop out of it, and come back.
    monkeypatch.setattr(changes, "KEEP_ALIVE_SECONDS", 0)
    path = f"/api/v1/clusters/{log.cluster}"
    async with serving(Target(nats=nats_url)) as api, AsyncExitStack() as stack:

        def subscribe(**params):
            return stack.enter_async_context(api.http.get(f"{path}/changes", params=params))

        cursor = (await api.get(f"{path}/views/jobs"))["cursor"]
        early, jobs = await subscribe(after="0"), await subscribe(after=cursor, view="jobs")
        async with projecting(log):
            old = await expected(log)
            assert await events(early, len(old)) == old
            crowd = [await subscribe() for _ in range(20)]
            quiet = await subscribe(view="apps")
            assert (await block(quiet))["id"] == old[-1]["id"]
            for count in (410, 420, 900):
                await append(log, tmp_path, LINES[:count])
            new = await expected(log, cursor)
            for response in (early, *crowd):
                assert await events(response, len(new)) == new
            of_jobs = await expected(log, cursor, "jobs")
            assert await events(jobs, len(of_jobs)) == of_jobs != []
            assert await events(await subscribe(after="0"), len(old + new)) == old + new
            await eventually(lambda: block(quiet), lambda fields: fields.get("id") == new[-1]["id"])
        async with projecting(log, rebuild=True):
            assert (await events(early, 1))[0]["event"] == "list-again"
            assert await early.content.read() == b""
            await api.get(f"{path}/changes", 410, after=cursor)


async def test_a_client_that_stops_reading_is_dropped(
    serving, nats_url, cluster, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(listening, "STALL_SECONDS", 0.5)
    path = f"/api/v1/clusters/{cluster}/changes?after=0"
    big = [JobBuilder(f"j{n}").queue("q" * 30_000).added(minute(1)) for n in range(300)]
    async with stream_log(nats_url, cluster) as log, serving(Target(nats=nats_url)) as api, projecting(log):
        with socket.socket() as slow:
            slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            slow.connect(("127.0.0.1", urlsplit(api.url).port))
            slow.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            await append(log, tmp_path, big)
            await eventually(lambda: "disconnected a slow client" in caplog.text)
        monkeypatch.setattr(listening, "STALL_SECONDS", 30)
        whole = await expected(log)
        async with api.http.get(path, headers={"Last-Event-ID": whole[0]["id"]}) as resumed:
            assert await events(resumed, len(whole) - 1) == whole[1:]


async def test_metrics(serving, nats_url, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_QUEUES", 2)
    ran = JobBuilder("ran").queue("a")
    story = [
        ran.added(minute(0)),
        ran.phase("Pending").modified(minute(1)),
        ran.phase("Running").modified(minute(10)),
        ran.phase("Restarting").modified(minute(20)),
        ran.phase("Running").modified(minute(21)),
        *(JobBuilder(queue).queue(queue).phase("Pending").added(minute(30)) for queue in "bcd"),
        JobBuilder("odd").queue("a").phase("Dancing").added(minute(30)),
    ]
    async with stream_log(nats_url, cluster) as log, serving(Target(nats=nats_url)) as api:
        await append(log, tmp_path, story[:2])
        lag = ("schedlog_projector_lag_records", "builtin")
        assert (await api.metrics(cluster=cluster))[lag] == 2
        async with projecting(log):
            await eventually(lambda: api.metrics(cluster=cluster), lambda found: found.get(lag) == 0)
        await append(log, tmp_path, story)
        found = await api.metrics(cluster=cluster, view="jobs")
    wanted = {
        lag: 7,
        ("schedlog_projector_lag_seconds", "builtin"): 29 * 60,
        ("schedlog_queue_depth", "a"): 0,
        ("schedlog_queue_depth", "b"): 1,
        ("schedlog_queue_depth", "other"): 2,
        ("schedlog_jobs", "Pending"): 3,
        ("schedlog_jobs", "other"): 1,
        ("schedlog_wait_seconds_bucket", "60.0"): 1,
        ("schedlog_wait_seconds_count",): 2,
        ("schedlog_wait_seconds_sum",): 660,
        ("schedlog_log_records",): 9,
        ("schedlog_log_open_gaps",): 0,
    }
    assert {key: found.get(key) for key in wanted} == wanted
    assert found["schedlog_storage_used_bytes",] > 0 and ("python_gc_collections_total", "0") in found


async def test_metrics_of_gpus_blockers_and_endings(serving, nats_url, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_MODELS", 1)
    model = "nvidia.com/gpu.product"
    first, large = pod("first", 3, on="n1"), pod("large", 8, nodeSelector={model: "A100"})
    story = [
        *(node(f"n{n}", **{model: name}).added(minute(0)) for n, name in enumerate(("A100", "A100", "H100"))),
        *(each.added(minute(1)) for each in (first, pod("second", 2, on="n0"), pod("third", 1, on="n2"))),
        large.added(minute(2)),
        first.status_phase("Succeeded").modified(minute(3)),
        large.node("n1").status_phase("Running").modified(minute(4)),
    ]

    async def figures():
        found = await api.metrics(cluster=cluster)
        names = ("schedlog_gpus", "schedlog_jobs_waiting", "schedlog_endings")
        return {" ".join(key)[9:]: n for key, n in found.items() if key[0].startswith(names) and n}

    lasting = {"gpus A100": 16, "gpus other": 8, "gpus_allocated other": 1}
    async with stream_log(nats_url, cluster) as log:
        await append(log, tmp_path, story[:7])
        for _ in range(2):  # From the first record, and then from a snapshot that no record follows.
            async with serving(Target(nats=nats_url)) as api:
                assert await figures() == lasting | {
                    "gpus_allocated A100": 5,
                    "gpus_stranded fragmentation A100": 8,
                    "jobs_waiting fragmentation": 1,
                }
            await archive(log)
        async with serving(Target(nats=nats_url)) as api:
            await append(log, tmp_path, story)
            assert await figures() == lasting | {"gpus_allocated A100": 10, "endings_total succeeded": 1}


async def test_waits_count_from_the_newest_snapshot(serving, nats_url, cluster, tmp_path):
    early, late, gone = JobBuilder("early"), JobBuilder("late"), JobBuilder("gone")
    story = [
        *(job.phase("Pending").added(minute(0)) for job in (early, late, gone)),
        early.phase("Running").modified(minute(1)),
        gone.deleted(minute(2)),
        late.phase("Running").modified(minute(5)),
    ]
    async with stream_log(nats_url, cluster) as log, serving(Target(nats=nats_url)) as api:
        await append(log, tmp_path, story[:4])
        await archive(log)
        await append(log, tmp_path, story)
        found = await api.metrics(cluster=cluster, view="jobs")
    assert (found["schedlog_wait_seconds_count",], found["schedlog_wait_seconds_sum",]) == (1, 300)


async def test_workers_are_reused_keep_errors_and_refuse_overload(own, monkeypatch):
    import own_http

    monkeypatch.setattr(workers, "WORKERS", 1)
    monkeypatch.setattr(turns, "MOST_WAITING", 0)
    async with aclosing(workers.WorkerPool(FILE)) as pool:
        pid = await pool.run(own_http.who, FILE, 0)
        with pytest.raises(BrokenChain, match=r"^the chain breaks at record 7: it is bent$") as raised:
            await pool.run(own_http.broken, FILE)
        assert raised.value.seq == 7
        assert await pool.run(own_http.who, FILE, 0) == pid
        long = asyncio.create_task(pool.run(own_http.held, FILE, "long"))
        await eventually((own / "long").exists)
        with pytest.raises(Unreachable, match="too many"):
            await pool.run(own_http.who, FILE, 0)
        await stop(long)
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


async def test_slow_questions_make_way_for_a_quick_one_and_are_answered_later(own, monkeypatch):
    import own_http

    def tries(name):
        return (own / name).read_text().split() if (own / name).exists() else []

    monkeypatch.setattr(workers, "WORKERS", 2)
    monkeypatch.setattr(turns, "QUICK_SECONDS", 0.2)
    async with aclosing(workers.WorkerPool(FILE)) as pool:
        slow = []
        for name in "ab":
            slow.append(asyncio.create_task(pool.run(own_http.held, FILE, name)))
            await eventually(partial(tries, name))
        assert int(await pool.run(own_http.who, FILE, 0))
        assert [os.path.exists(tries(name)[0]) for name in "ab"] == [True, False]
        (own / "go").touch()
        assert await asyncio.gather(*slow) == [b'"a"', b'"b"']
    assert [len(tries(name)) for name in "ab"] == [1, 2]
    assert not any(map(os.path.exists, tries("a") + tries("b")))


async def test_a_burst_of_slow_questions_holds_up_neither_end_of_the_line(monkeypatch):
    monkeypatch.setattr(turns, "QUICK_SECONDS", 0)
    line, tried = turns.Turns(2), []

    async def ask(number):
        async with line.take(slow=False) as turn:
            tried.append(number)
            line.start_clock(turn)
            await turn.ousted.wait()

    asking = [asyncio.create_task(ask(number)) for number in range(7)]
    await eventually(lambda: len(tried) == 7)
    await stop(*asking)
    assert tried == [0, 1, 2, 6, 3, 5, 4]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("ending", ["the client leaves", "the server is killed"])
async def test_a_long_query_stalls_nothing_and_leaves_no_worker(own, ending):
    options = ("-f", FILE.file, "--projection", "own_http:Stuck", "--listen", "127.0.0.1:0")
    with Daemon("serve", *options, env={"PYTHONPATH": own}) as server:
        server.wait_for('"url"')
        url = re.search('"url":"(.*?)"', server.output())[1]
        async with aiohttp.ClientSession(url) as http:
            api = Api(http, url, None)
            long = asyncio.create_task(api.get(f"{DEFAULT}/views/stuck", at=900))
            pid = await eventually(lambda: (own / "pid").exists() and (own / "pid").read_text())
            assert (await api.get(f"{DEFAULT}/views/jobs"))["items"] and is_running(pid)
            if ending == "the server is killed":
                server.kill()
            await stop(long)
        wait_until(lambda: not is_running(pid), "the worker ends")
        wait_until(lambda: not Path((own / "file").read_text()).parent.exists(), "its files are removed")


ASKED = {
    "volcano-a": [("jobs", "hpc/param-sweep", 1010), ("jobs", "analytics/etl-backfill", 1010)],
    "kueue-a": [("workloads", "nlp/bert-pretrain", 700), ("groups", "nlp/bert-pretrain", 700)],
    "yunikorn-synthetic": [("apps", "data-eng-morning-report", len(lines("yunikorn-synthetic")))],
}


def filled(path, view, key, seq):
    if "/job/" in path:  # An application's ID is no job's name.
        key = {"data-eng-morning-report": "data-eng/morning-report"}.get(key, key)
    return path.format(cluster="default", view=view, key=key, seq=seq, table="jobs")


@pytest.mark.parametrize("name", ASKED)
async def test_every_routes_answers_fit_the_openapi_document(name, serving):
    async with serving(Target(file=str(recording(name)))) as api:
        document = await api.get("/openapi.json")

        async def check(path, url, status, **params):
            declared = document["paths"][path]["get"]["responses"][str(status)]["content"]
            params |= {"query": "FROM jobs"} if path.endswith("/sql") else {}
            params |= {"job": JOB} if path.endswith("/submit") else {}
            async with api.http.get(url, params=params) as response:
                assert response.status == status, url
                if response.content_type == "text/event-stream":
                    body = json.loads((await events(response, 1))[0]["data"])
                else:
                    body = await (
                        response.json() if "json" in response.content_type else response.text("latin-1")
                    )
            schema = declared[response.content_type]["schema"] | {"components": document["components"]}
            jsonschema.Draft202012Validator(schema).validate(body)

        for path, operations in document["paths"].items():
            if name != "kueue-a" and ("/fleet/" in path or path.endswith("/sql")):
                continue  # They are slow, and their answers are of the same types for every scheduler.
            takes = {parameter["name"] for parameter in operations["get"].get("parameters", ())}
            for view, key, seq in ASKED[name][: 2 if "{view}" in path else 1]:
                moment = {"at": seq} if "at" in takes else {}
                if path.endswith("/changes"):
                    moment = {"after": "0"}
                status = 400 if path.endswith(("/whatif", "/submit")) and name != "kueue-a" else 200
                await check(path, filled(path, view, key, seq), status, **moment, unknown="1")
            if "format" in takes:
                await check(path, filled(path, view, key, seq), 200, format="csv")
            if "cluster" in takes:
                await check(
                    path, filled(path, view, key, seq).replace("default", "absent", 1), 404, cluster="absent"
                )
        change = jsonschema.Draft202012Validator(
            {"$ref": "#/components/schemas/FeedChange", "components": document["components"]}
        )
        async with open_log(Target(file=str(recording(name)))) as log:
            for event in await expected(log):
                change.validate(json.loads(event["data"]))


async def test_every_route_warns_of_an_unknown_parameter(serving):
    async with serving(FILE) as api:
        document = await api.get("/openapi.json")
        for path in (*document["paths"], "/openapi.json", "/", "/static/main.js"):
            url = filled(path, "jobs", "hpc/param-sweep", 5)
            async with api.http.get(url, params={"n\u00e4me\r\n": "hunter2"}) as response:
                [header] = response.headers.getall("Warning")
                assert header.startswith('299 - "the parameter ') and "hunter2" not in header
                warning = json.loads(header.removeprefix("299 - "))
                if response.content_type == "text/event-stream":
                    assert await response.content.readline() == f": warning: {json.dumps(warning)}\n".encode()
                elif response.content_type == "application/json":
                    body = await response.json()
                    if path == "/openapi.json":
                        assert body == document
                    elif isinstance(body, dict):
                        assert body.pop("warnings") == [warning]
                        assert body == await api.get(url, response.status)
            async with api.http.get(url) as response:
                assert "Warning" not in response.headers


async def test_filters_match_any_name_and_idle_parameters_are_told(serving, tmp_path):
    first, second = saved_file(tmp_path / "a", LINES[:400]), saved_file(tmp_path / "b", LINES[400:])
    async with serving(Target(file=str(first), earlier_files=(str(second),))) as api:
        jobs = f"{DEFAULT}/views/jobs"
        filters = "namespace=nlp&namespace=vision&state=running,pending&queue="
        page = await api.get(f"{jobs}?at=1&at=831&{filters}&limit=1")
        assert page["warnings"] == ["at is given 2 times: only the last counts"]
        rest = await api.get(f"{jobs}?at=1&{filters}&after={page['next']}")
        assert rest["warnings"] == ["at has no effect beside after: every page shows the moment of the first"]
        keys = [item["key"] for item in page["items"] + rest["items"]]
        assert keys == ["nlp/llama-3.1-8b.sft", "vision/vit-huge"]
        for moment in ({}, {"at": 831}):
            listing = await api.get(jobs, state="pendng", **moment)
            assert listing["complete"] and "no state 'pendng': use Pending" in listing["warnings"][0]
        assert "warnings" not in await api.get(f"{DEFAULT}/check?disable=gap&disable=drift")
