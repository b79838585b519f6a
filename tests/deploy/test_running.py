"""The chart installed on a real API server, and its and Compose's commands run as processes."""

import json
import re
import secrets
import ssl
from contextlib import ExitStack

import pytest
import yaml
import zstandard
from deploy.charts import CHOSEN, COMPONENTS, EVERYTHING, external, with_first_values
from deploy.containers import Host
from deploy.issuer import Issuer, self_signed
from deploy.releases import PROGRAM, Release
from playwright.sync_api import expect

from schedlog.events.builders import JobBuilder, PodBuilder
from support.browser import chromium, tab
from support.kube import KubeError, KubeServer, collection
from support.logs import minute, saved_file
from support.servers import ROOT, NatsCluster, free_ports, schedlog, wait_until

STATUS = collection("yunikorn.apache.org/Application", "default") + "/app/status"
# Unquoted, NATS would read this as a number, then a comment.
AWKWARD = '10k#+/= "$x'
LISTEN = """async url => {
  window.heard = "";
  const text = (await fetch(url)).body.pipeThrough(new TextDecoderStream());
  text.pipeTo(new WritableStream({ write: (part) => { heard += part; } })).catch(() => {});
}"""


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Issuer(tmp_path_factory.mktemp("issuer")) as issuer:
        yield issuer


@pytest.fixture(scope="module")
def kube(tmp_path_factory, issuer):
    """Not the shared one, since these bridges record every namespace."""
    with KubeServer(tmp_path_factory.mktemp("kube"), *issuer.kube_flags) as server:
        server.install_crds()
        yield server


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path) as host:
        yield host


@pytest.fixture
def release(kube, host):
    return Release(kube, host)


def assert_records(kube, server, token, cluster="default"):
    """A new pod shows through the server, the feed has caught up, and no kind is in a gap."""
    node = f"node-{secrets.token_hex(4)}"
    kube.request("POST", "/api/v1/nodes", {"metadata": {"name": node}})
    kube.create(PodBuilder(f"on-{node}").node(node).obj())
    path = f"/api/v1/clusters/{cluster}/views/nodes/{node}"
    server.wait_for(8470, path, f"default/on-{node}", token)
    assert json.loads(server.get(8470, path, token)[1])["complete"]
    assert server.get(8470, path)[0] == 401
    (status,) = json.loads(server.get(8470, "/api/v1/clusters", token)[1])
    # A bridge that NATS's elections interrupt in its first listing owns up to that, and lists again.
    gaps = [gap for gap in status["gaps"] if not (gap["until"] and "no whole listing" in gap["reason"])]
    assert (status["cluster"], gaps) == (cluster, [])
    caught_up = f'schedlog_projector_lag_records{{cluster="{cluster}",lane="builtin"}} 0.0'
    return server.wait_for(8470, "/metrics", caught_up, token)


def test_the_default_install_records_with_least_privilege_through_crashes_and_an_upgrade(kube, release, host):
    assert "port-forward service/schedlog-server" in release.install()
    running = release.run("nats")
    running |= release.run("projector", "archiver", "server")  # Ready while there is no log yet.
    running |= release.run("bridge")
    standby = release.start("bridge", "standby")
    release.await_probes("bridge", standby)
    standby.wait_for(9090, "/metrics", "schedlog_bridge_writing 0.0")
    generated = release.secret()
    metrics = assert_records(kube, running["server"], generated["token"])
    limit = float(re.search(r"^schedlog_storage_limit_bytes (.*)", metrics, re.M)[1])
    assert limit == 18 * 2**30
    settings = json.loads(running["nats"].wait_for(8222, "/varz"))
    store = settings["jetstream"]["config"]
    assert (settings["max_payload"], store["sync_always"], store["max_storage"]) == (4 * 2**20, True, limit)
    assert store["store_dir"].startswith(f"{running['nats'].folder}/data")

    login = {
        "SCHEDLOG_NATS_USER": "subscriber",
        "SCHEDLOG_NATS_PASSWORD": generated["nats-subscriber-password"],
    }
    assert "node-" in schedlog("get", "nodes", f"--nats=127.0.0.1:{host.nats_port}", env=login).stdout
    assert "default" in running["server"].execute("schedlog", "status").stdout

    running["bridge"].kill()
    standby.wait_for(9090, "/metrics", "schedlog_bridge_writing 1.0")
    running["nats"].kill()
    wait_until(lambda: running["server"].get(8470, "/readyz")[0] == 503, "the server misses NATS")
    assert [running[name].get(9090, "/healthz")[0] for name in ("projector", "archiver")] == [200, 200]
    release.await_probes("nats", running["nats"].start())
    assert_records(kube, running["server"], generated["token"])
    assert [file for name in COMPONENTS for file in running[name].scratch.iterdir()] == []

    assert release.may("GET", "/api/v1/pods")
    for path in ("secrets", "secrets/schedlog", "configmaps"):
        assert not release.may("GET", f"{release.path}/{path}")
    assert not release.may("PATCH", STATUS)
    with pytest.raises(KubeError, match="violates PodSecurity"):
        release.admit(release.pod("bridge") | {"securityContext": {}})

    release.install({"nats": {"image": "nats:newer"}})
    assert release.pod("nats")["containers"][0]["image"] == "nats:newer"
    assert release.secret() == generated


def test_an_existing_cluster_gets_three_copies_over_tls(kube, release, tmp_path):
    certificate, key = self_signed(tmp_path)
    release.add_secret("login", {"username": "recorder", "password": "pa55"})
    release.add_secret("ca", {"ca.crt": certificate.read_text()})
    release.add_secret("client", {"tls.crt": certificate.read_text(), "tls.key": key.read_text()})
    nats = NatsCluster(tmp_path / "cluster")
    with ExitStack() as stack:
        for server in nats.servers:
            server.config += f"""
                authorization {{ user: recorder, password: pa55 }}
                tls {{ cert_file: "{certificate}", key_file: "{key}", ca_file: "{certificate}", verify: true }}
            """
            stack.enter_context(server)
        url = nats.url.replace("nats:", "tls:")
        release.install(external(url, userSecret="login", caSecret="ca", certSecret="client"))
        logs = [server.folder / "server.log" for server in nats.servers]
        wait_until(lambda: all("metadata leader" in log.read_text() for log in logs), "NATS has a leader", 60)
        running = release.run(*COMPONENTS)
        assert_records(kube, running["server"], release.secret()["token"])
        stored = [{path.name for path in server.folder.glob("**/streams/*")} for server in nats.servers]
        assert stored[0] & stored[1] & stored[2] >= {"SCHEDLOG_LOG_default", "SCHEDLOG_FEED_builtin_default"}


def test_an_upgrade_with_reused_values_turns_on_tenants_tls_and_notify(kube, issuer, release, tmp_path):
    certificate, key = self_signed(tmp_path)
    release.add_secret("tls", {"tls.crt": certificate.read_text(), "tls.key": key.read_text()})
    release.install(chart=with_first_values(tmp_path))
    # This API server lacks the Prometheus Operator's kinds.
    values = {
        name: part for name, part in EVERYTHING.items() if name not in ("serviceMonitor", "prometheusRule")
    }
    service = {"type": "LoadBalancer", "port": 443, "nodePort": 30443, "externalTrafficPolicy": "Local"}
    values["server"] = values["server"] | {
        "service": service | {"loadBalancerSourceRanges": ["192.0.2.0/24"]}
    }
    release.add_secret("kube", {"kubeconfig": kube.kubeconfig().read_text()})
    values["server"] |= {"kubeconfigSecret": "kube", "authContexts": {"other": "test"}}
    release.add_secret("webhook", {"url": f"{issuer.url}/all\n", "ml": f"{issuer.url}/ml"})
    variable = {"name": "ML_WEBHOOK", "valueFrom": {"secretKeyRef": {"name": "webhook", "key": "ml"}}}
    rules = [{"namespace": "ml", "webhook_env": "ML_WEBHOOK"}, {}]
    values["notify"] = values["notify"] | {
        "rules": rules,
        "env": [variable],
        "format": "slack",
        "waited": "2h",
    }
    notes = release.install(values, "--reuse-values")
    assert "service/schedlog-server 8470:443" in notes
    assert re.findall(r"WARNING: (\w+ \w+)", notes) == ["Nothing limits", "The Ingress", "The network"]

    nats = release.run("nats")["nats"]
    server = release.start("server")
    server.tls = ssl.create_default_context(cafile=certificate)
    jobs = [JobBuilder(f"of-{team}", team).added(minute(0)) for team in (release.namespace, "others")]
    assert server.execute("schedlog", "import", str(saved_file(tmp_path / "jobs", jobs))).returncode == 0
    release.await_probes("server", server)
    tenant, token = kube.tenant(release.namespace), release.secret()["token"]
    status, listing = server.get(8470, "/api/v1/clusters/default/views/jobs", tenant)
    assert (status, f"of-{release.namespace}" in listing, "of-others" in listing) == (200, True, False)
    assert not release.may("GET", "/api/v1/pods", "server")
    notifier = release.run("notify")["notify"]
    for name in ("default", "ML_WEBHOOK"):
        notifier.wait_for(9090, "/metrics", f'schedlog_notify_pending{{webhook="{name}"}}')

    nats.kill()
    server.wait_for(8470, "/metrics", "schedlog_nats_connected 0.0", token)
    for path in ("/api/v1/clusters/a/views/jobs", "/api/v1/clusters/b/views/nodes", "/absent"):
        server.get(8470, path, token)
    server.get(8470, "/api/v1/clusters")
    metrics = server.get(8470, "/metrics", token)[1]
    counts = re.findall(r'schedlog_http_requests_total{route="(/api.*|none)",status="(\d+)"} (\d+)', metrics)
    view = "/api/v1/clusters/{cluster}/views/{view}"
    assert set(counts) == {(view, "200", "1"), (view, "503", "2"), ("none", "404", "1"), ("none", "401", "1")}


def test_backups_outlast_failures_and_the_loss_of_the_log_and_are_restored(release, host, tmp_path):
    values = {"backup": {"enabled": True, "keep": 2}, "archiver": {"keep": "90d"}}
    notes = release.install(values | {"notify": EVERYTHING["notify"]}, "--dry-run=client")
    assert re.findall(r"WARNING: (\w+ \w+)", notes) == ["Notifications link"]
    assert "WARNING" not in release.install(values)
    nats = release.run("nats")["nats"]
    volume = tmp_path / "backup/backups"
    (volume / ".default.partial.killed").mkdir(parents=True)
    oldest, older = (f"default.2026010{day}T021700Z.1.jsonl.zst" for day in (1, 2))
    others = {"default-2.20250101T021700Z.1.jsonl.zst", "by-hand.jsonl.zst"}
    for name in (oldest, older, *others):
        (volume / name).touch()

    def back_up(**env):
        status, log = release.start("backup", env=env).finish()
        return status, {path.name for path in volume.iterdir()} - others, log

    def record(*names):
        saved = saved_file(tmp_path / names[0], [JobBuilder(name).added(minute(0)) for name in names])
        login = {
            "SCHEDLOG_NATS_USER": "schedlog",
            "SCHEDLOG_NATS_PASSWORD": release.secret()["nats-password"],
        }
        result = schedlog("import", saved, f"--nats=127.0.0.1:{host.nats_port}", "-o", "json", env=login)
        return json.loads(result.stdout)["head"]

    head = record("train", "tune", "test")
    status, files, _ = back_up()
    (good,) = files - {older}
    assert (status, len(files)) == (0, 2)

    with zstandard.open(volume / good) as export:
        (tmp_path / "damaged").write_bytes(export.read().replace(b"tune", b"turn"))
    status, after, log = back_up(SCHEDLOG_FILE=str(tmp_path / "damaged"))
    assert (status != 0, after, "FAILED" in log) == (True, files, True), log

    nats.kill()
    release.await_probes("nats", release.start("nats", "nats-on-a-new-disk"))
    record("anew")
    release.install({"backup": {"keep": 1}}, "--reuse-values")
    status, files, _ = back_up()
    assert (status, len(files), good in files, older in files) == (0, 2, True, False)
    assert all((volume / name).exists() for name in others)

    release.install({"backup": {"restore": "unknown"}}, "--reuse-values")
    status, log = release.start("restore", "backup").finish()
    assert (status, good in log.partition("The volume holds")[2]) == (2, True)
    release.install(
        {"cluster": "second", "bridge": {"replicas": 0}, "backup": {"restore": good}}, "--reuse-values"
    )
    status, log = release.start("restore", "backup").finish()
    assert (status, head in log.rpartition("second")[2]) == (0, True)


def test_compose_records(kube, host):
    given = {
        "SCHEDLOG_WRITER_PASSWORD": AWKWARD,
        "SCHEDLOG_SUBSCRIBER_PASSWORD": "1",
        "SCHEDLOG_TOKEN": "t0ken",
        "SCHEDLOG_KUBECONFIG": str(kube.kubeconfig()),
    }
    text = (ROOT / "deploy/compose.yaml").read_text()
    variable = re.compile(r"\$\{(\w+):([?-])([^}]*)\}")
    assert {name for name, sign, _ in variable.findall(text) if sign == "?"} == set(given)
    compose = yaml.safe_load(text)

    def filled(value):
        return variable.sub(lambda found: given[found[1]] if found[2] == "?" else found[3], value)

    def start(name, program):
        service = compose["services"][name]
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        files = {c["target"]: compose["configs"][c["source"]]["content"] for c in service.get("configs", ())}
        for volume in service["volumes"]:
            if volume["type"] == "bind":
                files[volume["target"]] = (ROOT / "deploy" / filled(volume["source"])).read_text()
        env = {name: filled(value) for name, value in service["environment"].items()}
        mounts = {*files, *(volume["target"] for volume in service["volumes"])}
        return host.run(name, program + service["command"], env, mounts, files), service["healthcheck"][
            "test"
        ]

    nats, check = start("nats", [])
    port, path = re.search(r":(\d+)(/.*)", check[-1]).groups()
    nats.wait_for(int(port), path)
    store = json.loads(nats.wait_for(8222, "/varz"))["jetstream"]["config"]
    assert (store["sync_always"], store["store_dir"]) == (True, f"{nats.folder}/data/jetstream")
    recorder, check = start("schedlog", PROGRAM)
    recorder.wait_for(8470, "/readyz")
    assert recorder.execute(*check[1:]).returncode == 0
    assert_records(kube, recorder, "t0ken")


@pytest.fixture(scope="module")
def chosen(kube, tmp_path_factory):
    """A release and its processes. They run until the module ends, so their tests come last."""
    with Host(tmp_path_factory.mktemp("chosen")) as host:
        release = Release(kube, host)
        release.add_secret(
            "own", {"token": "t0ken", "nats-password": AWKWARD, "nats-subscriber-password": "1"}
        )
        release.install(CHOSEN | {"server": CHOSEN["server"] | {"auth": "kubernetes"}})
        release.run("nats")
        yield release, release.run(*COMPONENTS)


def test_chosen_namespaces_and_kinds_are_recorded_with_a_referenced_secret(kube, chosen):
    release, running = chosen
    assert_records(kube, running["server"], "t0ken", "prod")
    running["bridge"].wait_for(9090, "/metrics", 'schedlog_bridge_records_total{kind="Namespace"')
    assert release.may("PATCH", STATUS)
    assert not release.may("PATCH", STATUS.removesuffix("/status"))
    assert not release.may("GET", collection("Pod", "kube-system"))


def test_a_tenant_logs_in_at_the_proxy_and_follows_their_own_jobs(kube, issuer, chosen):
    release, running = chosen
    own, foreign = CHOSEN["bridge"]["namespaces"]
    for namespace in (own, foreign):
        kube.create(JobBuilder(f"first-of-{namespace}", namespace).obj())
    release.kubectl("create", "role", "team", "--verb=list", "--resource=pods", "-n", own)
    release.kubectl("create", "rolebinding", "team", "--role=team", f"--group={issuer.group}", "-n", own)
    [port] = free_ports(1)
    origin = f"http://127.0.0.1:{port}"
    example = (ROOT / "deploy/oauth2-proxy/oauth2-proxy.yaml").read_text()
    example = example.replace("https://tools.example.com", origin).replace(
        "https://login.example.com", issuer.url
    )
    release.kubectl("apply", "--filename=-", input=example.replace("# caFiles", "caFiles"))
    login = {"client-secret": issuer.client_secret, "cookie-secret": secrets.token_hex(16)}
    release.add_secret("schedlog-login", login | {"ca.crt": issuer.certificate.read_text()})
    proxy = release.start(
        "login", program=["oauth2-proxy"], ports={4180: port, 8470: running["server"].ports[8470]}
    )
    for probe in ("readinessProbe", "livenessProbe"):
        proxy.wait_for(4180, release.pod("login")["containers"][0][probe]["httpGet"]["path"])

    jobs = "/schedlog/api/v1/clusters/prod/views/jobs"
    proxy.wait_for(4180, jobs, f"first-of-{own}", issuer.id_token())
    assert proxy.get(4180, jobs)[0] == 401
    asked = schedlog("get", "jobs", f"--server={origin}/schedlog", env={"SCHEDLOG_TOKEN": issuer.id_token()})
    assert f"first-of-{own}" in asked.stdout, asked.stderr
    with (
        chromium() as browser,
        tab(browser, origin, [f"request: {issuer.url}"], ignore_https_errors=True) as page,
    ):
        page.goto(f"{origin}/schedlog#cluster=prod&live=1")
        expect(page.locator("#freshness")).to_contain_text("Live, at", timeout=20_000)
        page.evaluate(LISTEN, "api/v1/clusters/prod/changes")
        for namespace in (foreign, own):
            kube.create(JobBuilder(f"second-of-{namespace}", namespace).obj())
        wait_until(
            lambda: f"second-of-{own}" in page.evaluate("heard"), "the open stream tells of it", every=0.1
        )
        page.locator("#jobs").get_by_role("link", name=f"{own}/second-of-{own}").wait_for()
        assert f"first-of-{own}" in page.content()
        assert foreign not in page.content() + page.evaluate("heard")
        assert page.locator("#login").is_hidden()
