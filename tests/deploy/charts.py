"""The real helm, on the chart."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from support.kube import kube_program
from support.servers import ROOT, clean_env

CHART = ROOT / "deploy/helm/schedlog"
COMPONENTS = ("bridge", "projector", "archiver", "server")
CHOSEN = {
    "cluster": "prod",
    "bridge": {
        "namespaces": ["default", "kube-public"],
        "extraKinds": [
            {"kind": "apps/Deployment", "resource": "deployments"},
            {"kind": "Namespace", "resource": "namespaces", "clusterWide": True},
        ],
        "withoutKinds": ["Event"],
        "configMaps": ["own-scheduler-configmap", "kube-node-lease/yunikorn-configs"],
        "minimal": True,
        "redact": ["spec.containers.*.image"],
        "keepEnv": ["RANK"],
        "writeAppStatus": True,
    },
    "archiver": {"keep": "90d"},
    "projector": {"feedBytes": 20_000_000, "feedFromStart": True},
    "server": {"replicas": 2},
    "existingSecret": "own",
}

# Each part turned on, with as few values as it takes.
EVERYTHING = {
    "server": {"auth": "kubernetes", "tlsSecret": "tls"},
    "ingress": {"enabled": True, "host": "schedlog.example.com"},
    "notify": {"enabled": True, "webhookSecret": "webhook"},
    "backup": {"enabled": True},
    "serviceMonitor": {"enabled": True},
    "prometheusRule": {"enabled": True},
    "dashboard": {"enabled": True},
}


def with_first_values(folder):
    """The chart as `--reuse-values` sees it after the first release."""
    chart = shutil.copytree(CHART, folder / "schedlog")
    shutil.copy(Path(__file__).with_name("first-values.yaml"), chart / "values.yaml")
    return chart


def external(url="tls://nats:4222", **secrets):
    return {"nats": {"external": {"url": url, **secrets}}}


def helm(*args, values=None, kubeconfig="absent", chart=CHART):
    """Helm sees no kubeconfig, cache or plugin of the developer's."""
    with tempfile.TemporaryDirectory() as home:
        folders = {f"HELM_{kind}_HOME": home for kind in ("CACHE", "CONFIG", "DATA")}
        return subprocess.run(
            [kube_program("helm"), *args, chart, "--values=-"],
            input=json.dumps(values or {}),
            env=clean_env(folders | {"KUBECONFIG": kubeconfig}),
            cwd=home,
            capture_output=True,
            text=True,
        )


def render(values=None, release="schedlog", namespace="recorder", chart=CHART):
    result = helm("template", release, f"--namespace={namespace}", values=values, chart=chart)
    assert result.returncode == 0, result.stderr
    return [manifest for manifest in yaml.safe_load_all(result.stdout) if manifest]


def by_name(manifests, *kinds):
    """The manifests of these kinds, by their name less the release's."""
    return {m["metadata"]["name"].removeprefix("schedlog-"): m for m in manifests if m["kind"] in kinds}


def pod_templates(manifests):
    workloads = by_name(manifests, "Deployment", "StatefulSet")
    workloads |= {name: job["spec"]["jobTemplate"] for name, job in by_name(manifests, "CronJob").items()}
    return {name: workload["spec"]["template"] for name, workload in workloads.items()}
