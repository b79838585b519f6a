"""The alert rules and the dashboard name only metrics and labels that a running schedlog serves."""

import json
import re
from urllib.request import urlopen

import yaml
from prometheus_client.parser import text_string_to_metric_families

from schedlog.events.builders import JobBuilder
from support.recordings import ROOT
from support.servers import Daemon, NatsServer, free_ports, wait_until

FOLDER = ROOT / "deploy" / "monitoring"
LIMITED = "accounts { A { jetstream { max_file: 2GB }, users: [{ user: a, password: b }] } }\nno_auth_user: a"


def expressions():
    [group] = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]
    dashboard = json.loads((FOLDER / "dashboard.json").read_text())
    yield from (rule["expr"] for rule in group["rules"])
    yield from (target["expr"] for panel in dashboard["panels"] for target in panel["targets"])
    yield from (
        variable["query"] for variable in dashboard["templating"]["list"] if variable["type"] == "query"
    )


def test_every_metric_and_label_that_they_name_exists(kube, tmp_path):
    namespace, [port] = kube.namespace(), free_ports(1)
    kube.patch_status(kube.create(JobBuilder("train", namespace).obj()), {"state": {"phase": "Pending"}})
    named = {name for expression in expressions() for name in re.findall(r"schedlog_\w+", expression)}
    served = {}

    def scrape():
        for family in text_string_to_metric_families(
            urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
        ):
            served.update({sample.name: set(sample.labels) for sample in family.samples})
        return named <= served.keys()

    options = ("--kubeconfig", kube.kubeconfig(), "-n", namespace, "--listen", f"127.0.0.1:{port}")
    with NatsServer("recent", tmp_path, LIMITED) as nats, Daemon("run", "--nats", nats.url, *options) as run:
        run.wait_for("http://")
        wait_until(scrape, f"these are served: {sorted(named)}", every=0.3)
    assert len(named) > 10
    for expression in expressions():
        grouped = re.findall(r"(?:by|on) \(([^)]*)\)", expression)
        labels = {*re.findall(r"\w+", " ".join(grouped)), *re.findall(r'(\w+)(?:=~|!=|=)"', expression)}
        assert labels <= served[re.search(r"schedlog_\w+", expression)[0]], expression
