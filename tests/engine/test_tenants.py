"""`serve --auth kubernetes`, judged by a real API server."""

import asyncio
import json
import ssl
import subprocess
import uuid
from contextlib import asynccontextmanager
from urllib.parse import quote

import aiohttp
import msgspec
import pytest
from litestar import Litestar, get

from schedlog.engine import History, Jobs, Why
from schedlog.engine.archiver.sealing import archive
from schedlog.engine.feed.projector import project
from schedlog.engine.http import censoring, gate, server
from schedlog.engine.http.routes import ROUTES
from schedlog.engine.http.tls import Certificate
from schedlog.engine.http.viewers import KubeAuth
from schedlog.engine.jetstream.target import Target
from schedlog.engine.kube import reviews
from schedlog.engine.replay.catalog import Catalog
from schedlog.engine.runtime.tasks import stop
from schedlog.engine.transfer.importing import import_files
from schedlog.events.builders import ClusterQueueBuilder, JobBuilder, LocalQueueBuilder
from schedlog.events.errors import BadInput
from schedlog.events.redact import Redactor
from schedlog.projections.change import Change, apply_change
from support.blockers import node, pod, refused
from support.dry_runs import borrowed
from support.kube import kube_program
from support.logs import eventually, minute, saved_file, stream_log
from support.recordings import recording
from support.servers import Daemon, free_ports, schedlog, server_url
from support.serving import started
from support.tenants import Strangers, Walk

OPERATOR = "the server's own"
# Its applications' IDs have no namespace in them, and so are the hardest names to place.
RECORDED = {"yunikorn-a": ["vision", "speech"]}


def asker(url):
    async def ask(path, token=None, **headers):
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        async with aiohttp.request("GET", url + path, headers=headers) as response:
            if path.endswith("/head?"):  # It never ends.
                return response.status, (await response.content.readline()).decode()
            return response.status, await response.text(errors="replace")

    return ask


def story():
    """Three jobs of two other teams hold the GPUs for which `ml/train` waits."""
    held = [
        pod(f"secret-{n}", 8, on=f"n{n}").namespace(team) for n, team in enumerate(["red", "red", "blue"])
    ]
    waiting = refused(pod("train", 8), "0/3 nodes are available: 3 Insufficient nvidia.com/gpu.")
    objects = [*(node(f"n{n}") for n in range(3)), *held, waiting]
    return [*(each.added(minute(1)) for each in objects), node("n0").modified(minute(9))]


async def append(log, folder, events):
    await import_files(log, [str(saved_file(folder / "events", events))], Redactor())


@pytest.fixture(scope="module")
def site(kube, nats_url, tmp_path_factory):
    """Asks one server, which has the recordings and the story. The log `unjudged` has no API server."""
    prefix, folder = uuid.uuid4().hex[:8], tmp_path_factory.mktemp("tenants")
    files = {name: recording(name) for name in (*RECORDED, "kueue-a")}
    files["kueue"] = saved_file(folder / "kueue", borrowed())
    files |= dict.fromkeys(("story", "unjudged", "away"), saved_file(folder / "story", story()))

    async def fill():
        for name, path in files.items():
            async with stream_log(nats_url, f"{prefix}{name}") as log:
                await import_files(log, [str(path)], Redactor())
                await archive(log)

    asyncio.run(fill())
    config = json.loads((path := kube.kubeconfig()).read_text())
    config["clusters"].append(
        {"name": "away", "cluster": {"server": f"https://127.0.0.1:{free_ports(1)[0]}"}}
    )
    config["contexts"].append({"name": "away", "context": {"cluster": "away", "user": "test"}})
    path.write_text(json.dumps(config))
    contexts = [
        f"--auth-context={prefix}{name}={name if name == 'away' else 'test'}"
        for name in (*RECORDED, "kueue-a", "kueue", "away")
    ]
    auth = ["--auth", "kubernetes", "--kubeconfig", path, "--cluster", f"{prefix}story", *contexts]
    with Daemon(
        "serve", "--nats", nats_url, "--listen", "127.0.0.1:0", *auth, env={"SCHEDLOG_TOKEN": OPERATOR}
    ) as daemon:
        ask = asker(server_url(daemon))
        ask.name = lambda name: f"{prefix}{name}"
        ask.of = lambda name: f"/api/v1/clusters/{prefix}{name}"
        yield ask
        assert "a request failed" not in daemon.output() and "has no effect" not in daemon.output()


@pytest.fixture(scope="module")
def ml(kube):
    return kube.tenant("ml")


async def answer(ask, path, token):
    status, text = await ask(path, token)
    assert status == 200, text
    return json.loads(text)


@pytest.mark.parametrize("name", RECORDED)
async def test_a_tenant_finds_no_foreign_name_on_any_route(site, kube, name):
    own, strangers = RECORDED[name], Strangers(name, RECORDED[name])
    walk = Walk(site, site.name(name), kube.tenant(*own), OPERATOR, most=1)
    answers = await walk.everywhere(own)
    assert {
        path: found for path, (_, text) in answers.items() if (found := strangers.found_in(text, path))
    } == {}
    assert {status for path, (status, _) in answers.items() if "/whatif/submit" not in path} == {
        200,
        403,
        404,
    }
    assert sum("(other)" in text for _, text in answers.values()) > 10
    for path in ("/views/nodes?at=600", "/records?since=600"):  # The search can find a name.
        assert strangers.found_in((await site(walk.base + path, OPERATOR))[1])
    mine = msgspec.json.decode(answers[f"{walk.base}/jobs?since=0"][1], type=Jobs)
    assert {job.key for job in mine.items} == {
        job["key"] for job in walk.jobs if job["key"].split("/")[0] in own
    }
    assert mine.matched == len(mine.items) > 3
    for path, (status, text) in answers.items():
        if status == 200 and (kind := Why if "/why/" in path else History if "/history/" in path else None):
            assert msgspec.json.decode(text, type=kind).cluster == walk.cluster


async def test_holders_are_counted_and_all_else_is_told_in_full(site, ml):
    told, whole = [
        await answer(site, site.of("story") + "/why/job/ml/train", each) for each in (ml, OPERATOR)
    ]
    assert "3 jobs of other teams hold 24 GPUs." in told["summary"]
    assert len({each["key"] for each in told["holders"]}) == 3
    text = json.dumps(whole | {"summary": told["summary"]})
    for hidden, named in zip(told["holders"], whole["holders"], strict=True):
        text = text.replace(named["key"], hidden["key"])
    assert json.loads(text) == told


async def test_a_dry_run_is_of_ones_own_namespace_and_names_no_stranger(site, ml):
    def path(*sizes, **more):
        jobs = [
            {"name": f"new{n}", "queue": "own", "pod_sets": [{"requests": {"nvidia.com/gpu": n}}], **more}
            for n in sizes
        ]
        asked = "".join(f"&job={quote(json.dumps(each))}" for each in jobs)
        return f"{site.of('kueue')}/whatif/submit?namespace=ml{asked}"

    told, whole = [await answer(site, path(8, 4), each) for each in (ml, OPERATOR)]
    assert "red/secret-1" in str(whole) and "secret" not in str(told) and "red/" not in str(told)
    [victim], holders = told["items"][0]["victims"], told["items"][1]["holders"]
    assert (victim["key"].partition("/")[0], victim["queue"], victim["gpus"]) == ("(other)", "theirs", 8)
    assert sorted(each["key"].partition("/")[0] for each in holders) == ["(other)", "ml"]
    assert (await site(path(8, namespace="red"), ml))[0] == 403


async def test_totals_are_everybodys(site, ml):
    for path in ("/capacity?by=node", "/usage?by=queue,node"):
        assert await site(site.of("story") + path, ml) == await site(site.of("story") + path, OPERATOR)
    usage = await answer(site, site.of("story") + "/usage?by=namespace", ml)
    assert {row["key"]: row["gpu_seconds"] for row in usage["items"]} == {"(other)": 24 * 8 * 60, "ml": 0}
    grouped = await answer(site, site.of("story") + "/usage?by=node,job", ml)
    assert [row["by"]["job"] for row in grouped["items"] if row["key"].endswith(", ml/train")] == ["ml/train"]
    nodes = (await answer(site, site.of("story") + "/views/nodes", ml))["items"]
    assert [(each["gpus_requested"], len(each["pods"])) for each in nodes] == [(8, 1)] * 3


async def test_a_whatif_is_everybodys_but_for_others_local_queues(site, kube):
    token, strangers = kube.tenant("nlp"), Strangers("kueue-a", ["nlp"])

    def path(*builders, more=""):
        manifests = quote(json.dumps([each.obj() for each in builders]))
        return f"{site.of('kueue-a')}/whatif?seeds=2&apply={manifests}&{more}"

    own = LocalQueueBuilder("gpu", "nlp").cluster_queue("production")
    whole = path(own, ClusterQueueBuilder("research"), more="sweep=production:gpus=8..9")
    assert await answer(site, whole, token) == await answer(site, whole, OPERATOR)
    for asked, status in ((whole, 200), (path(more="set=visio:gpus=1"), 400)):
        found = await site(asked, token)
        assert found[0] == status and not strangers.found_in(found[1])
    refusals = {await site(path(LocalQueueBuilder("gpu", each)), token) for each in ("vision", "absent")}
    assert [status for status, _ in refusals] == [403]


async def test_a_refusal_does_not_tell_what_exists(site, kube, ml):
    base = site.of("story")
    for path in (
        "/why/job/{}/secret-0",
        "/history/job/pod/{}/secret-0",
        "/usage?namespace=ml,{}",
        "/records?key={}/x&view=nodes",
    ):
        there, absent = [await site(base + path.format(name), ml) for name in ("red", "nowhere")]
        assert there == absent and there[0] == 403
    assert await site(f"{base}/why/job/secret-0", ml) == await site(f"{base}/why/job/secret-9", ml)
    for question in ("why", "history"):
        there, absent = [(await site(f"{base}/{question}/job/ml/secret-{n}", ml))[1] for n in (0, 9)]
        assert there == absent.replace("secret-9", "secret-0") and "ml/train" in there
    assert await site(site.of("unjudged") + "/jobs", ml) == await site(site.of("absent") + "/jobs", ml)
    assert (await site(f"{base}/records?seq=4", ml))[0] == (await site(f"{base}/records/4", ml))[0] == 403
    assert (await answer(site, f"{base}/jobs?namespace=empty", kube.tenant("ml", "empty")))["items"] == []


async def test_who_may_ask_what(site, kube, ml):
    everywhere, nowhere, base = kube.tenant(None), kube.tenant(), site.of("story")
    paths = [f"{base}/jobs", f"{base}/sql?query=FROM+jobs", f"{base}/tables", site.of("unjudged") + "/jobs"]
    expected = {
        OPERATOR: [200, 200, 200, 200],
        everywhere: [200, 200, 200, 403],
        ml: [200, 403, 403, 403],
        nowhere: [403, 403, 403, 403],
        None: [401] * 4,
    }
    assert {token: [(await site(path, token))[0] for path in paths] for token in expected} == expected
    assert (await site(paths[0], "made up"))[0] == 401
    assert (await site(site.of("away") + "/jobs", everywhere))[0] == 503
    assert (await site(paths[0], **{"X-Forwarded-Access-Token": ml, "Host": "proxy.example"}))[0] == 200
    assert await site(paths[0], everywhere) == await site(paths[0], OPERATOR)
    clusters = [each["cluster"] for each in await answer(site, "/api/v1/clusters", ml)]
    assert clusters == [site.name("kueue"), site.name("story")]
    jobs = {job["key"] for job in (await answer(site, "/api/v1/fleet/jobs", ml))["items"]}
    assert "ml/train" in jobs and {key.partition("/")[0] for key in jobs} == {"ml"}
    assert (await site("/metrics", ml))[0] == 403
    status, metrics = await site("/metrics", everywhere)
    assert status == 200 and site.name("story") in metrics and site.name("unjudged") not in metrics


@pytest.fixture
async def live(kube, nats_url, cluster, tmp_path, caplog, monkeypatch):
    """A server in this process, with a route that nobody has opened, on a log that grows."""

    @get("/api/v1/clusters/{cluster:str}/new")
    async def get_new() -> str:
        return "red/secret-0"

    monkeypatch.setattr(server, "ROUTES", [*ROUTES, get_new])
    monkeypatch.setattr(reviews, "VERDICT_SECONDS", 0.05)
    monkeypatch.setattr(censoring, "_RECHECK_SECONDS", 0)
    auth = KubeAuth(kube.kubeconfig(), {cluster: None})
    async with stream_log(nats_url, cluster) as log, started(caplog, Target(nats=nats_url), auth=auth) as api:
        await append(log, tmp_path, story())
        projector = asyncio.create_task(project(log, Catalog()))
        api.log, api.base = log, f"/api/v1/clusters/{cluster}"
        yield api
        await stop(projector)


@asynccontextmanager
async def following(api, token, cursor):
    """Gives a function that returns the next event's name and data."""
    headers = {"Authorization": f"Bearer {token}"}
    async with api.http.get(f"{api.base}/changes", params={"after": cursor}, headers=headers) as response:

        async def event():
            while b"data: " not in (block := await response.content.readuntil(b"\n\n")):
                assert block, "the stream ended"
            fields = dict(line.split(": ", 1) for line in block.decode().strip().splitlines())
            return fields.get("event"), json.loads(fields["data"])

        yield event


async def test_the_feed_keeps_a_tenants_copy_and_ends_with_its_rights(live, kube, tmp_path):
    token, ask = kube.tenant("fresh"), asker(live.url)
    binding = kube.grant(token, "ml")
    assert (await ask(f"{live.base}/new", token))[0] == 403
    listing = await eventually(
        lambda: answer(ask, f"{live.base}/views/nodes", token), lambda found: found["cursor"]
    )
    nodes = {item["key"]: item for item in listing["items"]}
    async with following(live, token, listing["cursor"]) as event:
        events = [
            pod("secret-0", 8, on="n0").namespace("red").deleted(minute(10)),
            pod("secret-7", 4, on="n0").namespace("green").added(minute(10)),
            JobBuilder("secret-8", "green").added(minute(10)),
            JobBuilder("first", "fresh").added(minute(10)),
        ]
        await append(live.log, tmp_path, events)
        while (change := (await event())[1])["key"] != "fresh/first":
            assert "secret" not in json.dumps(change)
            if change["view"] == "nodes":
                apply_change(nodes, msgspec.convert(change, Change))
        assert (
            [*nodes.values()]
            == (await answer(ask, f"{live.base}/views/nodes", token))["items"]
            != listing["items"]
        )
        kube.request("DELETE", binding)
        await eventually(lambda: ask(f"{live.base}/why/job/ml/train", token), lambda found: found[0] == 403)
        await append(live.log, tmp_path, [JobBuilder("second", "ml").added(minute(11))])
        while not (last := await event())[0]:
            assert last[1]["key"] != "ml/second"
        assert last[0] == "list-again"


def test_every_opening_is_of_a_route():
    handlers = {each.handler_name for route in Litestar(ROUTES).routes for each in route.route_handlers}
    assert gate.OPENINGS.keys() - handlers == {"get_openapi"}


async def test_tls_takes_a_renewed_certificate(caplog, tmp_path):
    def issue(name):
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
        )
        command = [
            kube_program("openssl"),
            *request.split(),
            "-subj",
            f"/CN={name}",
            "-out",
            "crt",
            "-keyout",
            "key",
        ]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return ssl.create_default_context(cafile=tmp_path / "crt")

    async def reached(trusted):
        async with aiohttp.ClientSession() as http, http.get(f"{api.url}/healthz", ssl=trusted) as response:
            return response.status

    first, target = issue("first"), Target(file=str(saved_file(tmp_path / "events", story())))
    async with started(caplog, target, tls=Certificate(tmp_path / "crt", tmp_path / "key").context) as api:
        assert api.url.startswith("https://") and await reached(first) == 200
        second = issue("second")
        assert await reached(second) == 200
        (tmp_path / "key").write_text("half written")
        assert await reached(second) == 200
        with pytest.raises(aiohttp.ClientConnectorCertificateError):
            await reached(first)
    with pytest.raises(BadInput, match="no PEM certificate"):
        Certificate(tmp_path / "crt", tmp_path / "key")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tls-cert", "crt"], "give both --tls-cert and --tls-key"),
        (["--auth-context", "a=b"], "needs --auth kubernetes"),
        (["--auth", "kubernetes", "--auth-context", "a"], "CLUSTER=CONTEXT"),
    ],
)
def test_options_that_would_leave_it_open_are_refused(options, message):
    result = schedlog("serve", "-f", recording("kube-a"), *options)
    assert result.returncode == 2 and message in result.stderr
