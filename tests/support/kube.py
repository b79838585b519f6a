"""A real kube-apiserver on its own etcd, on loopback. No controller, scheduler or kubelet runs."""

import http.client
import json
import secrets
import shutil
import signal
import ssl
import subprocess
import uuid
from contextlib import closing, suppress
from pathlib import Path

from schedlog.events.kinds import kind_of

from .crds import CRDS, DEFINITION, RESOURCES, definition
from .servers import ROOT, free_ports, wait_until

RBAC = "rbac.authorization.k8s.io"


def kube_program(name):
    """One of kube-apiserver, kubectl, etcd, etcdctl, helm and openssl."""
    program = ROOT / ".tools/kube/bin" / name
    assert program.exists(), f"{program} is missing: `make test` installs it"
    return program


class KubeError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


def collection(kind, namespace="", version=""):
    """The path of a `group/Kind`."""
    resource = RESOURCES[kind]
    group = kind.rpartition("/")[0]
    root = f"/apis/{group}" if group else "/api"
    scope = f"/namespaces/{namespace}" if namespace and resource.namespaced else ""
    return f"{root}/{version or resource.versions[0]}{scope}/{resource.plural}"


def _collection_of(obj):
    version = obj["apiVersion"].rpartition("/")[2]
    return collection(kind_of(obj["apiVersion"], obj["kind"]), obj["metadata"].get("namespace"), version)


def _path_of(obj):
    return f"{_collection_of(obj)}/{obj['metadata']['name']}"


class KubeServer:
    """`flags` go to kube-apiserver. Started again, it keeps its port, its certificate and its data."""

    def __init__(self, folder, *flags):
        self.folder = Path(folder)
        self.flags = flags
        self.token = secrets.token_hex(16)
        self.port, self._etcd_port, self._peer_port = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca = self.folder / "certs/apiserver.crt"
        self.process = self._etcd = self._tls = None
        self._accounts = {}

    def _spawn(self, name, *args):
        with (self.folder / f"{name}.log").open("ab") as log:
            return subprocess.Popen(
                [kube_program(name), *args], cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _run(self, name, *args):
        return subprocess.run([kube_program(name), *args], cwd=self.folder, check=True, capture_output=True)

    def _prepare(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self._run("openssl", "genrsa", "-out", "sa.key", "2048")
        self._start_etcd()

    def _start_etcd(self):
        client, peer = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self._etcd = self._spawn(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )

    def start(self):
        if not self._etcd:
            self._prepare()
        self.process = self._spawn(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--service-account-issuer={self.url}",
            "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key",
            *self.flags,
        )

        def ready():
            assert self.process.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-4000:]
            with suppress(OSError, KubeError):
                self._tls = self._tls or ssl.create_default_context(cafile=self.ca)
                return self._send("GET", "/readyz")
            return False

        try:
            wait_until(ready, "kube-apiserver is ready", 120, every=0.2)
        except BaseException:
            self.close()
            raise
        return self

    def kill(self):
        """Crashes the API server. Its etcd stays."""
        self.process.kill()
        self.process.wait()

    def restart(self):
        """This also expires the watches of cached kinds, unless they saw the very last write."""
        self.kill()
        self.start()

    def pause(self):
        """Connections stay open and say nothing."""
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def expire_watches(self):
        """Ends all watches and makes every resourceVersion so far 410 Gone. Starts a killed server too."""
        self.kill()
        etcdctl = ("etcdctl", f"--endpoints=127.0.0.1:{self._etcd_port}", "--write-out=json")
        # Twice, since a watch that has seen one revision asks for the next.
        for _ in range(2):
            written = self._run(*etcdctl, "put", "/expired", "yes")
        self._run(*etcdctl, "compact", str(json.loads(written.stdout)["header"]["revision"]))
        self.start()

    def back_up(self):
        """A snapshot of etcd, for `restore`."""
        path = self.folder / f"snapshot-{uuid.uuid4().hex[:8]}"
        self._run("etcdctl", f"--endpoints=127.0.0.1:{self._etcd_port}", "snapshot", "save", path)
        return path

    def restore(self, snapshot=None):
        """Restarts on a snapshot of etcd. With none, the same address and credentials serve a new cluster."""
        self.close()
        shutil.rmtree(self.folder / "etcd")
        if snapshot:
            peer = f"http://127.0.0.1:{self._peer_port}"
            member = (f"--initial-cluster=default={peer}", f"--initial-advertise-peer-urls={peer}")
            self._run("etcdctl", "snapshot", "restore", snapshot, "--data-dir=etcd", *member)
        self._start_etcd()
        self.start()

    def uid(self):
        """What a bridge knows this cluster by."""
        return self.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]

    def close(self):
        self.kill()
        self._etcd.kill()
        self._etcd.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def kubeconfig(self, token=None):
        """A new kubeconfig file with the one context `test`; the administrator's by default."""
        path = self.folder / f"kubeconfig-{uuid.uuid4().hex[:8]}"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [
                {"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca)}}
            ],
            "users": [{"name": "test", "user": {"token": token or self.token}}],
        }
        path.write_text(json.dumps(config))
        return path

    def _send(self, method, path, body=None):
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, timeout=30, context=self._tls)) as c:
            c.request(method, path, None if body is None else json.dumps(body), headers)
            response = c.getresponse()
            text = response.read().decode()
        if response.status >= 400:
            raise KubeError(response.status, text)
        return text

    def request(self, method, path, body=None):
        """The decoded answer to the administrator, or KubeError. A PATCH is a merge patch."""
        return json.loads(self._send(method, path, body))

    def create(self, obj):
        """Returns the object as stored. The server chooses the UID, and mostly drops a status."""
        metadata = {name: value for name, value in obj["metadata"].items() if name != "uid"}
        return self.request("POST", _collection_of(obj), obj | {"metadata": metadata})

    def get(self, obj):
        return self.request("GET", _path_of(obj))

    def patch(self, obj, patch):
        return self.request("PATCH", _path_of(obj), patch)

    def patch_status(self, obj, status):
        return self.request("PATCH", f"{_path_of(obj)}/status", {"status": status})

    def delete(self, obj):
        """Without grace or propagation, which nothing here would see to its end."""
        return self.request("DELETE", f"{_path_of(obj)}?gracePeriodSeconds=0&propagationPolicy=Background")

    def list(self, kind, namespace=""):
        """The objects of a `group/Kind`, each with its `apiVersion` and `kind`."""
        listing = self.request("GET", collection(kind, namespace))
        names = {"apiVersion": listing["apiVersion"], "kind": kind.rpartition("/")[2]}
        return [names | item for item in listing["items"]]

    def namespace(self):
        """The name of a fresh namespace."""
        name = f"n{uuid.uuid4().hex[:12]}"
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def _discovered(self, kind):
        try:
            resources = self.request("GET", collection(kind).rpartition("/")[0])["resources"]
        except KubeError:
            return False
        return any(resource["name"] == RESOURCES[kind].plural for resource in resources)

    def install_crds(self, names=None):
        """Installs these `group/Kind`s, or all, and waits until discovery has them."""
        for kind in names or CRDS:
            self.create(definition(kind))
        wait_until(lambda: all(map(self._discovered, names or CRDS)), "the CRDs are served", every=0.05)

    def remove_crd(self, kind):
        name = self.delete(definition(kind))["metadata"]["name"]
        wait_until(
            lambda: name not in [crd["metadata"]["name"] for crd in self.list(DEFINITION)],
            f"{name} is gone",
            every=0.05,
        )

    def tenant(self, *namespaces):
        """The token of a new ServiceAccount that may list pods in these namespaces, which are made if need be."""
        account = self.namespace()
        accounts = f"/api/v1/namespaces/{account}/serviceaccounts"
        self.request("POST", accounts, {"metadata": {"name": account}})
        token = self.request("POST", f"{accounts}/{account}/token", {"spec": {}})["status"]["token"]
        self._accounts[token] = account
        for namespace in namespaces:
            self.grant(token, namespace)
        return token

    def grant(self, token, namespace):
        """Lets a tenant list pods there, or everywhere if the namespace is None. Returns the binding's path."""
        account = self._accounts[token]
        metadata = {"name": account}
        rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]
        for path, name in (
            ("/api/v1/namespaces", namespace or account),
            (f"/apis/{RBAC}/v1/clusterroles", account),
        ):
            with suppress(KubeError):  # It exists.
                self.request("POST", path, {"metadata": {"name": name}, "rules": rules})
        binding = {
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", **metadata},
            "subjects": [{"kind": "ServiceAccount", "namespace": account, **metadata}],
        }
        bindings = f"/apis/{RBAC}/v1/" + (
            f"namespaces/{namespace}/rolebindings" if namespace else "clusterrolebindings"
        )
        self.request("POST", bindings, binding)
        asked = {"verb": "list", "resource": "pods", "namespace": namespace or ""}
        review = {"spec": {"user": f"system:serviceaccount:{account}:{account}", "resourceAttributes": asked}}
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_until(lambda: self.request("POST", reviews, review)["status"]["allowed"], "RBAC has the binding")
        return f"{bindings}/{account}"

    def user(self, rules, name=None):
        """The kubeconfig of a new ServiceAccount. Its rules are in the ClusterRole `name`."""
        namespace = self.namespace()
        metadata = {"name": name or namespace}
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        self.request("POST", accounts, {"metadata": metadata})
        self.request("POST", f"/apis/{RBAC}/v1/clusterroles", {"metadata": metadata, "rules": rules})
        binding = {
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", **metadata},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, **metadata}],
        }
        self.request("POST", f"/apis/{RBAC}/v1/clusterrolebindings", binding)
        issued = self.request("POST", f"{accounts}/{metadata['name']}/token", {"spec": {}})
        return self.kubeconfig(issued["status"]["token"])
