"""The chart, installed on a real API server."""

import base64
import copy
import json
import re
import subprocess

from deploy.charts import CHART, helm

from support.kube import KubeError, kube_program
from support.servers import ROOT


def _without_init(command):
    return command[command.index("--") + 1 :] if command[0] == "tini" else command


PROGRAM = _without_init(
    json.loads(re.search(r"^ENTRYPOINT (.*)", (ROOT / "deploy/Dockerfile").read_text(), re.M)[1])
)


class Release:
    """The chart in a namespace of its own, at the restricted Pod Security level. It plays the kubelet."""

    def __init__(self, kube, host):
        self.kube, self.host, self.namespace = kube, host, kube.namespace()
        self.path = f"/api/v1/namespaces/{self.namespace}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        kube.request("PATCH", self.path, {"metadata": {"labels": labels}})

    def install(self, values=None, *options, chart=CHART):
        command = ("upgrade", "--install", f"--namespace={self.namespace}", *options, "schedlog")
        result = helm(*command, values=values, kubeconfig=self.kube.kubeconfig(), chart=chart)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def kubectl(self, *args, input=None):
        options = (f"--kubeconfig={self.kube.kubeconfig()}", f"--cache-dir={self.kube.folder}/cache")
        command = [kube_program("kubectl"), *options, f"--namespace={self.namespace}", *args]
        result = subprocess.run(command, input=input, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def add_secret(self, name, data):
        self.kube.request("POST", f"{self.path}/secrets", {"metadata": {"name": name}, "stringData": data})

    def secret(self, name="schedlog"):
        data = self.kube.request("GET", f"{self.path}/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def jobs(self):
        return self.kube.request("GET", f"/apis/batch/v1/namespaces/{self.namespace}/jobs")["items"]

    def pod(self, component):
        if component == "backup":
            path = f"/apis/batch/v1/namespaces/{self.namespace}/cronjobs/schedlog-backup"
            return self.kube.request("GET", path)["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        if component == "restore":
            (job,) = self.jobs()
            return job["spec"]["template"]["spec"]
        kind = "statefulsets" if component == "nats" else "deployments"
        path = f"/apis/apps/v1/namespaces/{self.namespace}/{kind}/schedlog-{component}"
        return self.kube.request("GET", path)["spec"]["template"]["spec"]

    def admit(self, spec):
        self.kube.request("POST", f"{self.path}/pods?dryRun=All", {"metadata": {"name": "p"}, "spec": spec})

    def token(self, component):
        path = f"{self.path}/serviceaccounts/{self.pod(component)['serviceAccountName']}/token"
        return self.kube.request("POST", path, {"spec": {}})["status"]["token"]

    def may(self, method, path, component="bridge"):
        """Whether the API server lets the component's account through, if only to find nothing."""
        account = copy.copy(self.kube)
        account.token = self.token(component)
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
            return {item["path"]: data[item["key"]] for item in volume["secret"].get("items", ())} or data
        return {}

    def start(self, component, name=None, program=PROGRAM, ports=None, env=None):
        pod = self.pod(component)
        self.admit(pod)
        (container,) = pod["containers"]
        env = self._env(container) | (env or {})
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        files = {
            f"{mounts[volume['name']]}/{file}": text
            for volume in pod["volumes"]
            for file, text in self._files(volume).items()
        }
        if pod["automountServiceAccountToken"]:
            env["KUBECONFIG"] = str(self.kube.kubeconfig(self.token(component)))
        command = _without_init(container.get("command", program)) + container.get("args", [])
        folders = set(mounts.values()) - {"/tmp"} | {"/etc/schedlog"}
        return self.host.run(name or component, command, env, folders, files, ports)

    def await_probes(self, component, running):
        (container,) = self.pod(component)["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            request = container[probe]["httpGet"]
            assert (request["scheme"] == "HTTPS") is bool(running.tls)
            running.wait_for(ports[request["port"]], request["path"])

    def run(self, *components):
        running = {component: self.start(component) for component in components}
        for component, container in running.items():
            self.await_probes(component, container)
        return running
