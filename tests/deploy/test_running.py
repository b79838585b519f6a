"""The chart installed on a real API server, and its and Compose's commands run as processes."""

import base64
import copy
import json
import re
import secrets
import subprocess
from contextlib import ExitStack

import pytest
import yaml
from deploy.charts import CHOSEN, COMPONENTS, external, helm
from deploy.containers import Host

from schedlog.events.builders import PodBuilder
from support.kube import KubeError, KubeServer, collection, kube_program
from support.servers import ROOT, NatsCluster, schedlog, wait_until

ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", (ROOT / "deploy/Dockerfile").read_text(), re.M)[1])
PROGRAM = ENTRYPOINT[ENTRYPOINT.index("--") + 1 :]
STATUS = collection("yunikorn.apache.org/Application", "default") + "/app/status"
# Unquoted, NATS would read this as a number, then a comment.
AWKWARD = '10k#+/= "$x'


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    """Not the shared one, since these bridges record every namespace."""
    with KubeServer(tmp_path_factory.mktemp("kube")) as server:
        server.install_crds()
        yield server


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path) as host:
        yield host


@pytest.fixture
def release(kube, host):
    return Release(kube, host)


class Release:
    """The chart in a namespace of its own, at the restricted Pod Security level. It plays the kubelet."""

    def __init__(self, kube, host):
        self.kube, self.host, self.namespace = kube, host, kube.namespace()
        self.path = f"/api/v1/namespaces/{self.namespace}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        kube.request("PATCH", self.path, {"metadata": {"labels": labels}})

    def install(self, values=None):
        command = ("upgrade", "--install", f"--namespace={self.namespace}", "schedlog")
        result = helm(*command, values=values, kubeconfig=self.kube.kubeconfig())
        assert result.returncode == 0, result.stderr
        return result.stdout

    def add_secret(self, name, data):
        self.kube.request("POST", f"{self.path}/secrets", {"metadata": {"name": name}, "stringData": data})

    def secret(self, name="schedlog"):
        data = self.kube.request("GET", f"{self.path}/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def pod(self, component):
        kind = "statefulsets" if component == "nats" else "deployments"
        path = f"/apis/apps/v1/namespaces/{self.namespace}/{kind}/schedlog-{component}"
        return self.kube.request("GET", path)["spec"]["template"]["spec"]

    def admit(self, spec):
        self.kube.request("POST", f"{self.path}/pods?dryRun=All", {"metadata": {"name": "p"}, "spec": spec})

    def token(self):
        path = f"{self.path}/serviceaccounts/{self.pod('bridge')['serviceAccountName']}/token"
        return self.kube.request("POST", path, {"spec": {}})["status"]["token"]

    def may(self, method, path):
        """Whether the API server lets the bridge's account through, if only to find nothing."""
        account = copy.copy(self.kube)
        account.token = self.token()
        try:
            account.request(method, path, {} if method == "PATCH" else None)
        except KubeError as error:
            return {403: False, 404: True}[error.status]
        return True

    def _env(self, container):
        env = {}
        for variable in container["env"]:
            if "value" in variable:
                env[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], variable["value"])
            else:
                source = variable["valueFrom"]["secretKeyRef"]
                env[variable["name"]] = self.secret(source["name"])[source["key"]]
        return env

    def _files(self, volume):
        if "configMap" in volume:
            return self.kube.request("GET", f"{self.path}/configmaps/{volume['configMap']['name']}")["data"]
        if "secret" in volume:
            data = self.secret(volume["secret"]["secretName"])
            return {item["path"]: data[item["key"]] for item in volume["secret"]["items"]}
        return {}

    def start(self, component, name=None):
        pod = self.pod(component)
        self.admit(pod)
        (container,) = pod["containers"]
        env = self._env(container)
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        files = {
            f"{mounts[volume['name']]}/{file}": text
            for volume in pod["volumes"]
            for file, text in self._files(volume).items()
        }
        if pod["automountServiceAccountToken"]:
            env["KUBECONFIG"] = str(self.kube.kubeconfig(self.token()))
        command = container.get("command", PROGRAM) + container.get("args", [])
        folders = set(mounts.values()) - {"/tmp"} | {"/etc/schedlog"}
        return self.host.run(name or component, command, env, folders, files)

    def await_probes(self, component, running):
        (container,) = self.pod(component)["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            request = container[probe]["httpGet"]
            running.wait_for(ports[request["port"]], request["path"])

    def run(self, *components):
        running = {component: self.start(component) for component in components}
        for component, container in running.items():
            self.await_probes(component, container)
        return running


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


def test_chosen_namespaces_and_kinds_are_recorded_with_a_referenced_secret(kube, release):
    release.add_secret("own", {"token": "t0ken", "nats-password": AWKWARD, "nats-subscriber-password": "1"})
    release.install(CHOSEN)
    release.run("nats")
    running = release.run(*COMPONENTS)
    assert_records(kube, running["server"], "t0ken", "prod")
    running["bridge"].wait_for(9090, "/metrics", 'schedlog_bridge_records_total{kind="Namespace"')
    assert release.may("PATCH", STATUS)
    assert not release.may("PATCH", STATUS.removesuffix("/status"))
    assert not release.may("GET", collection("Pod", "kube-system"))


def test_an_existing_cluster_gets_three_copies_over_tls(kube, release, tmp_path):
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=nats -addext subjectAltName=IP:127.0.0.1"
    command = [kube_program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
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
