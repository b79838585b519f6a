"""The alerts fire when they should, and they and the dashboard name only what a running schedlog serves."""

import json
import re
import subprocess
from contextlib import suppress
from urllib.error import URLError
from urllib.request import urlopen

import yaml
from deploy.charts import EVERYTHING, by_name, render
from prometheus_client.parser import text_string_to_metric_families

from schedlog.events.builders import JobBuilder
from support.recordings import ROOT
from support.servers import Daemon, NatsServer, free_ports, wait_until

FOLDER = ROOT / "deploy" / "monitoring"
LIMITED = "accounts { A { jetstream { max_file: 2GB }, users: [{ user: a, password: b }] } }\nno_auth_user: a"

REQUESTS = 'http_requests_total{route="%s", status="%s"}'
PENDING, DELIVERED = 'notify_pending{webhook="a"}', 'notify_posts_total{webhook="a", result="delivered"}'
# A value a minute, in promtool's notation.
HEALTHY = {
    "scrape_complete": "1x30",
    "nats_connected": "1x30",
    'log_bridged{cluster="a"}': "1x30",
    'log_age_seconds{cluster="a"}': "50x30",
    "storage_limit_bytes": "100x30",
    "storage_used_bytes": "70x30",
    REQUESTS % ("/a", 200): "0+1000x30",
}
# What differs from that, and the alerts that fire after 20 minutes.
CASES = [
    ({}, ""),
    ({"nats_connected": "1x16 0x10"}, "NatsAway"),
    ({"nats_connected": "1x18 0 0 1x10"}, ""),
    ({"nats_connected": "0x30", "scrape_complete": "0x30"}, "NatsAway Unobserved"),
    ({REQUESTS % ("/b", 500): "0+1x30"}, "RequestsFailing"),
    ({REQUESTS % ("/a", 503): "0+200x30"}, "RequestsFailing"),
    ({REQUESTS % ("/a", 503): "0+20x30"}, ""),
    ({REQUESTS % ("/b", 500): "0x12 9x20"}, ""),
    ({REQUESTS % ("/readyz", 503): "0+12x30", REQUESTS % ("none", 401): "0+900x30"}, ""),
    ({'log_age_seconds{cluster="a"}': "0+60x30"}, "RecorderDown"),
    ({'log_age_seconds{cluster="a"}': "0+60x30", 'log_bridged{cluster="a"}': "0x30"}, ""),
    ({'log_open_gaps{cluster="a"}': "2x30"}, "GapOpen"),
    ({'log_ahead_seconds{cluster="a"}': "3600x30"}, "LogAhead"),
    ({"bridge_clock_offset_seconds": "-90x30"}, "ClockWrong"),
    ({'log_lost_objects{cluster="a"}': "1x30"}, "ArchiveDamaged"),
    ({"bridge_lag_seconds": "0+60x30"}, "BridgeLag"),
    ({'projector_lag_seconds{cluster="a", lane="builtin"}': "0+60x30"}, "ProjectorLag"),
    ({"storage_used_bytes": "81x30"}, "StorageFilling"),
    ({PENDING: "3x30", DELIVERED: "8x30"}, "NotificationsFailing"),
    ({PENDING: "3x30", DELIVERED: "8+1x30"}, ""),
    ({PENDING: "0x18 1x12", DELIVERED: "8x30"}, ""),
    ({'notify_dropped_total{webhook="a"}': "0x9 1x20"}, "NotificationsDropped"),
]


def test_the_charts_rules_are_the_folders_and_fire_when_they_should(tmp_path):
    manifests = render(EVERYTHING)
    rules = by_name(manifests, "PrometheusRule")["schedlog"]["spec"]
    assert rules == yaml.safe_load((FOLDER / "alerts.yaml").read_text())
    dashboard = by_name(manifests, "ConfigMap")["dashboard"]
    assert json.loads(dashboard["data"]["schedlog.json"]) == json.loads(
        (FOLDER / "dashboard.json").read_text()
    )
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    covered = {f"Schedlog{name}" for _, names in CASES for name in names.split()}
    assert covered == {rule["alert"] for rule in rules["groups"][0]["rules"]}

    def case(series, names):
        firing = [{"labels": f'{{alertname="Schedlog{name}"}}', "value": 1} for name in names.split()]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "name": str(series),
            "interval": "1m",
            "input_series": [{"series": f"schedlog_{s}", "values": v} for s, v in (HEALTHY | series).items()],
            "promql_expr_test": [{"expr": query, "eval_time": "20m", "exp_samples": firing}],
        }

    tests = {"rule_files": [str(FOLDER / "alerts.yaml")], "tests": [case(*each) for each in CASES]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    command = [ROOT / ".tools/promtool/bin/promtool", "test", "rules", tmp_path / "tests.yaml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def expressions():
    [group] = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]
    dashboard = json.loads((FOLDER / "dashboard.json").read_text())
    yield from (rule["expr"] for rule in group["rules"])
    yield from (target["expr"] for panel in dashboard["panels"] for target in panel["targets"])
    yield from (
        variable["query"] for variable in dashboard["templating"]["list"] if variable["type"] == "query"
    )


def test_every_metric_and_label_that_they_name_exists(kube, tmp_path):
    namespace, ports = kube.namespace(), free_ports(2)
    kube.patch_status(kube.create(JobBuilder("train", namespace).obj()), {"state": {"phase": "Pending"}})
    named = {name for expression in expressions() for name in re.findall(r"schedlog_\w+", expression)}
    served = {}
    server, notifier = (f"127.0.0.1:{port}" for port in ports)

    def scrape():
        for address in (server, notifier):
            with suppress(URLError), urlopen(f"http://{address}/metrics") as answer:
                for family in text_string_to_metric_families(answer.read().decode()):
                    served.update({sample.name: set(sample.labels) for sample in family.samples})
        return named <= served.keys()

    options = ("--kubeconfig", kube.kubeconfig(), "-n", namespace, "--listen", server)
    with NatsServer("recent", tmp_path, LIMITED) as nats, Daemon("run", "--nats", nats.url, *options) as run:
        run.wait_for("http://")
        with Daemon("notify", "--nats", nats.url, "--webhook", f"http://{server}", "--listen", notifier):
            wait_until(scrape, f"these are served: {sorted(named)}", every=0.3)
    assert len(named) > 10
    for expression in expressions():
        grouped = re.findall(r"(?:by|on) \(([^)]*)\)", expression)
        labels = {*re.findall(r"\w+", " ".join(grouped)), *re.findall(r'(\w+)(?:[=!]~|!=|=)"', expression)}
        known = {label for name in re.findall(r"schedlog_\w+", expression) for label in served[name]}
        assert labels <= known, expression
