"""Questions through a server, from the command line, from Python and as kubectl's plugin.

The server is real, and speaks TLS. What stands in front of one is a mock on loopback.
"""

import asyncio
import json
import os
import subprocess
import time
from contextlib import aclosing, asynccontextmanager
from types import SimpleNamespace

import duckdb
import pytest
import yaml
from aiohttp import web
from typer.testing import CliRunner

from schedlog.engine import BadInput, BrokenChain, ListAgain, NotFound, SchedlogError, Unreachable, connect
from schedlog.engine.cli import app
from schedlog.engine.cli.ignored import PLUGIN
from schedlog.engine.feed.projector import project
from schedlog.engine.http.routes.relaying import error_with_kind
from schedlog.engine.questions.address import proxy_for, require_private, server_url
from schedlog.engine.replay.catalog import Catalog
from schedlog.engine.runtime.tasks import stop
from schedlog.events.builders import JobBuilder
from support import servers
from support.kube import kube_program
from support.logs import stream_log
from support.servers import ROOT, SCHEDLOG, Daemon, NatsServer, clean_env, free_ports

TOKEN = "a-token-that-is-never-printed"
WAITING = "2026-12-25T16:57:13Z"


def run(*words, env=None, prog_name="schedlog"):
    """The exit status, stdout and stderr. It runs in this process, which saves the imports."""
    unset = dict.fromkeys(name for name in os.environ if name.startswith("SCHEDLOG_"))
    done = CliRunner().invoke(app, list(map(str, words)), env=unset | (env or {}), prog_name=prog_name)
    if isinstance(done.exception, SchedlogError):
        return done.exception.exit_status, done.stdout, f"{done.stderr}error: {done.exception}\n"
    if not isinstance(done.exception, SystemExit | None):
        raise done.exception
    return done.exit_code, done.stdout, done.stderr


async def produce(nats, cluster, *events):
    async with connect(nats, cluster=cluster) as client, client.producer() as producer:
        return await producer.append(*events)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`real` is a recording. In `small`, `job` is a namespace as well as a kind."""
    folder = tmp_path_factory.mktemp("remote")
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext"
    make = [
        kube_program("openssl"),
        *request.split(),
        "subjectAltName=IP:127.0.0.1",
        "-out",
        cert,
        "-keyout",
        key,
    ]
    subprocess.run(make, check=True, capture_output=True)
    with NatsServer("recent", folder / "nats") as nats:
        options = ("--nats", nats.url, "--listen", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key)
        with Daemon("serve", *options, env={"SCHEDLOG_TOKEN": TOKEN}) as daemon:
            assert (
                run("import", ROOT / "engine/demo/kueue-c.jsonl.zst", *options[:2], "--cluster", "real")[0]
                == 0
            )
            names = (("train", "nlp"), ("tune", "nlp"), ("tune", "job"), ("probe", "vision"))
            asyncio.run(
                produce(nats.url, "small", *(JobBuilder(*each).phase("Pending").added() for each in names))
            )
            url = servers.server_url(daemon)
            env = {"SCHEDLOG_SERVER": url, "SCHEDLOG_TOKEN": TOKEN, "SCHEDLOG_SERVER_CA": str(cert)}
            login = {"server": url, "token": TOKEN, "server_ca": cert}
            yield SimpleNamespace(nats=nats.url, url=url, cert=cert, env=env, login=login)


@pytest.mark.parametrize(
    ("status", "line"),
    [
        (0, f"why nlp/llama-distill --until {WAITING} -o json --cluster real"),
        (0, "why train -n nlp -o json --cluster small"),
        (0, "why jobs nlp/train -o yaml --cluster small"),
        (1, "why nlp/trian --cluster small"),
        (2, "why nlp//train --cluster small"),
        (0, "history nlp/train -o json --cluster small"),
        (0, "history jobs train -n nlp --cluster small"),
        (0, "jobs --since 0 -n nlp,ads --sort wait --limit 4 -l !absent -o json --cluster real"),
        (0, "jobs --all-clusters -o csv"),
        (0, "jobs -n , --cluster small"),
        (2, "jobs --cluster small,typo"),
        (2, "jobs"),
        (0, "usage --by namespace,model --prices PRICES -o json --cluster real"),
        (0, "capacity --cluster real,small --by cluster --until 2026-12-25T16:56:00Z -o yaml"),
        (2, "sql SELECT(1) --timeout 11m --cluster small"),
        (0, "sql FROM(jobs) --timeout 1m -o json --cluster small"),
        (0, "check --grace 1h -o json --cluster small"),
        (0, f"get workloads --at {WAITING} --state pending,typo --cluster real"),
        (0, "get jobs -o json --cluster real"),
        (0, "get jobs train -n nlp --cluster small"),
        (1, "get jobs nlp/trian --cluster small"),
        (2, "get jbos --cluster small"),
        (2, "get jobs --cluster typo"),
        (0, "diff clusterqueues --since 300 --cluster real"),
        (0, "records --until 200 -o json --cluster real"),
        (0, "records vcjob/train -n nlp --cluster small"),
        (0, "records -n nlp --cluster small"),
        (0, "records --since 4 --until 1 --cluster small"),
        (1, "records nlp/trian --cluster small"),
        (0, "status -o json"),
        (2, "status --cluster typo"),
        (0, "watch jobs --no-follow --cluster small"),
        (2, "watch --no-follow --after typo --cluster small"),
    ],
)
def test_a_command_prints_the_same_through_a_server(site, tmp_path, status, line):
    prices = tmp_path / "prices.yaml"
    prices.write_text("{currency: €, resources: {nvidia.com/gpu: 2.5, cpu: 0.00003}, models: {a=b: 1}}")
    words = line.replace("PRICES", str(prices)).replace("(jobs)", "\tjobs").split(" ")
    local = run(*words, "--nats", site.nats)
    assert local[0] == status, local
    assert run(*words, env=site.env) == local


def test_tables_are_written_on_the_laptop(site, tmp_path):
    words = ("tables", tmp_path, "--cluster", "small", "-o", "json")
    remote = run(*words, env=site.env)
    assert duckdb.sql(f"SELECT count(*) FROM '{tmp_path}/jobs/small.parquet'").fetchall() == [(4,)]
    assert remote == run(*words, "--nats", site.nats)


def test_records_come_page_by_page(site, monkeypatch):
    from schedlog.engine.questions.session import Session

    paths, get = [], Session.get

    def by_threes(self, path, parameters):
        paths.append(path)
        return get(self, path, parameters | {"limit": 3})

    monkeypatch.setattr(Session, "get", by_threes)
    words = ("records", "ads/dino-probe", "--cluster", "real", "-o", "json")
    assert run(*words, env=site.env) == run(*words, "--nats", site.nats)
    assert len(paths) > 1


def test_a_local_time_is_in_the_laptops_zone(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        there = run("get", "workloads", "--at", "2026-12-26 01:57:13", "--cluster", "real", env=site.env)
    time.tzset()
    assert there == run("get", "workloads", "--at", WAITING, "--cluster", "real", env=site.env)


def test_the_variable_gives_way_and_breaks_nothing(site, tmp_path):
    dead = {"SCHEDLOG_SERVER": f"http://127.0.0.1:{free_ports(1)[0]}"}
    here = ("--nats", site.nats, "--cluster", "small")
    assert run("status", env=dead)[::2] == (
        3,
        f"error: cannot reach {dead['SCHEDLOG_SERVER']}: Connection refused\n",
    )
    assert run("status", *here, env=dead)[::2] == run("verify", *here, env=dead)[::2] == (0, "")
    assert run("export", tmp_path / "log", *here, env=dead)[0] == 0
    assert run("get", "jobs", "-f", tmp_path / "log", env=dead)[::2] == (0, "")
    typed = run("status", "--server", site.url, env=site.env | {"SCHEDLOG_FILE": "absent"})
    assert typed[::2] == (0, "")
    both = run("status", "--server", site.url, "--nats", site.nats, env=site.env)
    assert both[::2] == (0, "warning: --nats has no effect with --server\n")
    status, _, said = run("verify", "--server", site.url)
    assert status == 2 and "verify cannot work through a server" in said


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"SCHEDLOG_TOKEN": None}, "needs a token: set SCHEDLOG_TOKEN"),
        ({"SCHEDLOG_TOKEN": TOKEN + "x"}, "does not accept the token"),
        ({"SCHEDLOG_TOKEN": TOKEN + "\nx"}, "line break"),
        ({"SCHEDLOG_SERVER_CA": None}, "name that with --server-ca"),
        ({"SCHEDLOG_SERVER_CA": __file__}, "no PEM certificate"),
        ({"SCHEDLOG_SERVER": f"https://me:{TOKEN}@127.0.0.1"}, "can hold no login"),
        ({"SCHEDLOG_SERVER": "127.0.0.1:8470"}, "write it as https://"),
    ],
)
def test_a_failed_login_says_what_to_do(site, change, advice):
    status, printed, said = run("status", env=site.env | change)
    assert (status, printed) == (2, "") and advice in said and TOKEN not in said


def test_a_token_travels_only_in_private(monkeypatch):
    """Nothing here connects."""
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("https_proxy", "127.0.0.1:2")
    monkeypatch.setenv("no_proxy", "direct.example")
    for url in ("http://127.0.0.1:1", "http://[::1]/x", "http://LOCALHOST"):
        require_private(server_url(url))
        assert proxy_for(server_url(url)) is None
    for url in (
        "http://a.example",
        "http://localhost.example",
        "http://127.0.0.1.example",
        "http://192.0.2.1",
    ):
        with pytest.raises(BadInput, match="only over TLS"):
            require_private(server_url(url))
    require_private(server_url("https://a.example"))
    assert proxy_for(server_url("https://a.example")) == "http://127.0.0.1:2"
    assert proxy_for(server_url("https://direct.example")) is None


@asynccontextmanager
async def mock(*answers):
    """Gives these answers in turn. Yields its URL, which has a prefix, and the requests that it got."""
    requests = []

    async def handle(request):
        requests.append(request)
        return answers[len(requests) - 1]

    await (runner := web.ServerRunner(web.Server(handle))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/tools/schedlog/", requests
    finally:
        await runner.cleanup()


@pytest.mark.parametrize(
    ("answer", "kind", "text"),
    [
        ({"status": 302, "headers": {"Location": f"/login?t={TOKEN}"}}, BadInput, "redirects to /login, and"),
        ({"text": "<html>Sign in", "content_type": "text/html"}, BadInput, "a web page"),
        ({"status": 403, "text": "<html>", "content_type": "text/html"}, BadInput, "login proxy"),
        ({"status": 502, "text": "<html>", "content_type": "text/html"}, Unreachable, "answered 502"),
        ({"text": "{}", "content_type": "application/json"}, BadInput, "not as this version"),
        (
            {"status": 403, "text": f'{{"error":"no {TOKEN}"}}', "content_type": "application/json"},
            BadInput,
            "no <token>",
        ),
    ],
)
async def test_what_stands_in_front_of_a_server_gets_a_clear_error(answer, kind, text):
    async with (
        mock(web.Response(**answer)) as (url, requests),
        connect(server=url, token=TOKEN, cluster="c") as client,
    ):
        with pytest.raises(kind, match=text) as raised:
            await client.get("jobs")
    assert TOKEN not in str(raised.value)
    assert [each.path for each in requests] == ["/tools/schedlog/api/v1/clusters/c/views/jobs"]


async def test_a_broken_chain_is_one_on_the_laptop_too():
    sent = error_with_kind(None, BrokenChain(7, "it was changed"))
    answer = web.Response(
        status=sent.status_code, body=sent.content, headers=sent.headers, content_type=sent.media_type
    )
    async with mock(answer) as (url, _), connect(server=url, cluster="c") as client:
        with pytest.raises(BrokenChain, match=r"^the chain breaks at record 7: it was changed$") as raised:
            await client.check()
    assert raised.value.seq == 7


async def test_the_only_cluster_is_taken_and_a_broken_stream_resumes(site):
    [status] = json.loads(
        (await asyncio.to_thread(run, "status", "--cluster", "small", "-o", "json", env=site.env))[1]
    )["clusters"]

    def event(seq):
        change = {
            "cursor": f"1-abcdef-{seq}-1",
            "seq": seq,
            "time": WAITING,
            "view": "jobs",
            "op": "delete",
            "key": "a/b",
        }
        return f"id: {change['cursor']}\ndata: {json.dumps(change)}\n\n"

    def stream(text):
        return web.Response(text=text, content_type="text/event-stream")

    answers = (
        web.json_response([status]),
        stream(event(1) + ": keep-alive\nid: 1-abcdef-2-1\n\n" + event(3)[:-9]),
        web.Response(status=502),
        stream(event(3) + 'event: list-again\ndata: {"error":"the feed was rebuilt"}\n\n'),
    )
    seen = []
    async with mock(*answers) as (url, requests), connect(server=url) as client:
        with pytest.raises(ListAgain, match="rebuilt"):
            async for change in client.subscribe("jobs"):
                seen.append(change.seq)
    assert seen == [1, 3]
    assert requests[-1].path_qs.endswith("/clusters/small/changes?view=jobs&after=1-abcdef-2-1")


async def test_the_client_gives_the_same_answers_and_errors(site):
    async with connect(site.nats, cluster="small") as local, connect(**site.login, cluster="small") as remote:
        for ask in (
            lambda client: client.get("jobs", at=3, namespace="nlp"),
            lambda client: client.why("nlp/train"),
            lambda client: client.history("jobs", "nlp/train"),
            lambda client: client.diff("jobs", since=1),
            lambda client: client.jobs(namespace=[], clusters="*"),
            lambda client: client.usage(prices={"resources": {"cpu": 1}, "currency": "EUR"}),
            lambda client: client.check(grace=0.5, disable="gap"),
            lambda client: client.wait_for("jobs", "nlp/train", "pending"),
        ):
            assert await ask(remote) == await ask(local)
        for kind, ask in (
            (NotFound, lambda client: client.get("jobs", "nlp/train/")),
            (BadInput, lambda client: anext(client.subscribe("jbos"))),
            (BadInput, lambda client: client.wait_for("jobs", "nlp/train", "Runing")),
            (BadInput, lambda client: client.check(grace=-1)),
        ):
            for client in (local, remote):
                with pytest.raises(kind):
                    await ask(client)
        for needs_nats in (remote.producer(), remote.durable("worker")):
            with pytest.raises(BadInput, match="needs a NATS server"):
                await needs_nats.__aenter__()


async def test_the_client_follows_and_sees_a_brief_state(site):
    job = JobBuilder("train", "nlp")
    await produce(site.nats, "live", job.phase("Pending").added())
    async with stream_log(site.nats, "live") as log, connect(**site.login, cluster="live") as client:
        projector = asyncio.create_task(project(log, Catalog()))
        try:
            listing, changes = await client.list_and_follow("jobs")
            waiting = asyncio.create_task(client.wait_for("jobs", "nlp/train", "Running", timeout=60))
            await client.get("jobs", at=1)  # By now the other task has asked for its cursor.
            await produce(
                site.nats, "live", job.phase("Running").modified(), job.phase("Completed").modified()
            )
            async with aclosing(changes):
                assert (await anext(changes)).seq == listing.seq + 1
            assert (await waiting)["phase"] == "Running"
        finally:
            await stop(projector)


@pytest.fixture
def kubeconfig(site, tmp_path):
    """Its API server is never asked. Contexts `team` and `admin` name the server, and `other` does not."""
    (plugin := tmp_path / "login").write_text(f"""#!/bin/sh\necho '{{"status":{{"token":"{TOKEN}"}}}}'""")
    plugin.chmod(0o700)
    (path := tmp_path / "config").write_text(f"""
        apiVersion: v1
        kind: Config
        current-context: team
        clusters: [{{name: c, cluster: {{server: "https://127.0.0.1:1"}}}}]
        users:
        - name: sso
          user: {{exec: {{command: ./login, apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never}}}}
        - {{name: cert, user: {{client-certificate: {site.cert}, client-key: {site.cert}}}}}
        contexts:
        - {{name: team, context: &shared {{cluster: c, user: sso, namespace: nlp}}}}
        - {{name: other, context: *shared}}
        - {{name: admin, context: {{cluster: c, user: cert, extensions: [{{name: else, extension: {{n: 010}}}}]}}}}
    """)
    path.chmod(0o600)
    for context in ("team", "admin"):
        options = ("--cluster", "small", "--server-ca", site.cert, "--context", context, "--kubeconfig", path)
        assert run("set-server", site.url, *options)[0] == 0
    return path


def plugin(kubeconfig, line, **env):
    return run(*line.split(), env={"KUBECONFIG": str(kubeconfig), **env}, prog_name=PLUGIN)


def test_real_kubectl_runs_the_plugin_and_completes(site, kubeconfig):
    def kubectl(*words):
        env = clean_env({"KUBECONFIG": kubeconfig, "PATH": f"{SCHEDLOG.parent}:{os.environ['PATH']}"})
        done = subprocess.run([kube_program("kubectl"), *words], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    kubectl("config", "set-context", "--current", "--namespace", "vision")  # It keeps the extension.
    local = run("why", "vision/probe", "--nats", site.nats, "--cluster", "small")[1]
    assert kubectl("schedlog", "--context", "team", "why", "probe") == local
    assert kubectl("__complete", "schedlog", "-n", "nlp", "wh").split()[:3] == ["why", "whatif", ":4"]
    assert kubectl("__complete", "schedlog", "jobs", "--context", "").split()[:3] == [
        "admin",
        "other",
        "team",
    ]


def test_the_plugin_has_kubectls_namespaces(kubeconfig):
    def keys(line):
        return [each["key"] for each in json.loads(plugin(kubeconfig, f"{line} -o json")[1])["items"]]

    assert keys("jobs") == keys("get jobs") == ["nlp/train", "nlp/tune"]
    assert keys("jobs -n vision") == ["vision/probe"]
    assert len(keys("jobs -A")) == 4
    assert keys("usage --by namespace") == ["nlp"]
    assert plugin(kubeconfig, "get nodes")[::2] == (0, "")
    assert "the namespace nlp alone" in plugin(kubeconfig, "jobs --state ended")[2]
    for name, key in (
        ("job/train", "nlp/train"),
        ("vision/probe", "vision/probe"),
        ("job/tune -n job", "job/tune"),
    ):
        assert json.loads(plugin(kubeconfig, f"history {name} -o json")[1])["key"] == key
    assert "job/tune is ambiguous" in plugin(kubeconfig, "why job/tune")[2]


def test_the_plugin_warns_before_it_takes_this_machines_store_for_the_servers(site, kubeconfig, tmp_path):
    said = plugin(kubeconfig, "verify", XDG_DATA_HOME=str(tmp_path))[2]
    assert "verify cannot work through a context's server" in said
    assert plugin(kubeconfig, f"verify --nats {site.nats} --cluster small")[::2] == (0, "")


def test_the_contexts_token_goes_only_to_the_contexts_server(site, kubeconfig):
    ca = {"SCHEDLOG_SERVER_CA": str(site.cert)}
    assert "needs a token" in plugin(kubeconfig, f"status --context other --server {site.url}", **ca)[2]
    assert "needs a token" in plugin(kubeconfig, "status --context other", SCHEDLOG_SERVER=site.url, **ca)[2]
    assert "needs a token" in plugin(kubeconfig, f"status --server {site.url}/else", **ca)[2]
    assert (
        "needs a token" in run("status", "--server", site.url, env={"KUBECONFIG": str(kubeconfig), **ca})[2]
    )
    assert "kubectl schedlog set-server" in plugin(kubeconfig, "status --context other")[2]
    assert "Set SCHEDLOG_TOKEN" in plugin(kubeconfig, "status --context admin")[2]
    assert plugin(kubeconfig, "status --context admin", SCHEDLOG_TOKEN=TOKEN)[0] == 0
    assert (
        plugin(kubeconfig, "status", SCHEDLOG_SERVER="http://127.0.0.1:1", SCHEDLOG_TOKEN="its own")[0] == 0
    )


def test_naming_a_server_changes_nothing_else(kubeconfig):
    assert "only over TLS" in plugin(kubeconfig, "set-server http://a.example")[2]
    assert plugin(kubeconfig, "set-server --unset --context admin")[0] == 0
    contexts = {each["name"]: each["context"] for each in yaml.safe_load(kubeconfig.read_text())["contexts"]}
    assert "extensions" not in contexts["other"] and "n: 010" in kubeconfig.read_text()
    assert [each["name"] for each in contexts["admin"]["extensions"]] == ["else"]
    assert kubeconfig.stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(kubeconfig.parent)) == ["config", "login"]


def test_bash_completes():
    lines = 'eval "$(_SCHEDLOG_COMPLETE=source_bash schedlog)"; COMP_WORDS=(schedlog get work); COMP_CWORD=2'
    script = f'{lines}; _schedlog_completion schedlog; echo "${{COMPREPLY[@]}}"'
    env = clean_env({"PATH": f"{SCHEDLOG.parent}:{os.environ['PATH']}"})
    assert (
        subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True).stdout
        == "workloads\n"
    )
