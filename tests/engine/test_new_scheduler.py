"""A scheduler's own package is all that it takes to record and show its objects."""

import json
import re
import shutil
import subprocess
import sys
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from schedlog.engine.replay.decoding import PROCESS_FROM_RECORDS
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.schedulers import SCHEDULERS
from support.browser import chromium, serving, tab
from support.logs import minute, saved_file
from support.servers import ROOT, Daemon, NatsServer, clean_env, schedlog


def event(kind, key, at, **spec):
    namespace, _, name = key.rpartition("/")
    meta = {"name": name, "namespace": namespace, "uid": key, "resourceVersion": str(at + 1)}
    thing = {"apiVersion": "toy.example/v1", "kind": kind, "metadata": meta, "spec": spec}
    return {"type": "MODIFIED", "time": minute(at), "object": thing}


STORY = [
    event("Line", "fast", 0, seats=8),
    event("Line", "slow", 0, seats=2),
    event("Ticket", "ml/a", 1, lineName="fast", stage="Lined"),
    event("Ticket", "ml/b", 2, lineName="slow", stage="Lined"),
    event("Ticket", "ml/a", 3, lineName="fast", stage="Served"),
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a process for which the toy is installed."""
    folder = tmp_path_factory.mktemp("toy")
    shutil.copy(ROOT / "tests/support/toy_scheduler.py", folder)
    (info := folder / "toy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[schedlog.schedulers]\ntoy = toy_scheduler:Toy\n")
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def env(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy-log")
    with NatsServer("system", folder) as nats:
        env = installed | {"SCHEDLOG_NATS": nats.url}
        assert schedlog("import", saved_file(folder / "story.jsonl", STORY), env=env).returncode == 0
        yield env


@pytest.fixture(scope="module")
def site(env):
    with serving(env=env) as server:
        yield server.url


def table(*args, env):
    return [line.split() for line in schedlog("get", *args, env=env).stdout.splitlines()[1:]]


def test_get_has_its_columns_and_filters(env):
    assert table("toy-queues", env=env) == [["NAME", "CPU"], ["fast", "0/8"], ["slow", "0/2"]]
    assert table("toy-queues", "--queue", "slow", env=env)[1] == ["slow", "0/2"]
    assert table("toy-tickets", "--state", "lined", env=env) == [
        ["NAME", "LINE", "STAGE"],
        ["ml/b", "slow", "Lined"],
    ]
    assert "toy-queues" in schedlog("get", "--help", env=env | {"COLUMNS": "300"}).stdout


def test_the_feed_has_its_changes(env):
    with Daemon("project", env=env) as projector:
        projector.wait_for("projecting")
        with Daemon("watch", "toy-tickets", "--after", "0", "-o", "json", env=env) as watcher:
            watcher.wait_for('"to":"Served"')


def test_http_and_the_metrics_have_it(site):
    with urlopen(f"{site}/api/v1/clusters/default/views/toy-queues") as reply:
        assert [item["seats"] for item in json.load(reply)["items"]] == [8, 2]
    with urlopen(f"{site}/metrics") as reply:
        lines = reply.read().decode().splitlines()
    assert 'schedlog_queue_depth{cluster="default",queue="slow",view="toy-tickets"} 1.0' in lines
    assert 'schedlog_queue_depth{cluster="default",queue="fast",view="toy-tickets"} 0.0' in lines
    assert 'schedlog_jobs{cluster="default",phase="Served",view="toy-tickets"} 1.0' in lines


def test_the_page_has_its_tabs_and_tones(site):
    with chromium() as browser, tab(browser, site) as page:
        page.goto(f"{site}/#page=timeline&tab=toy-tickets")
        expect(page.locator("#items .badge[style*=waiting]")).to_have_text("Lined", timeout=20_000)
        page.get_by_role("tab", name="Lines").click()
        expect(page.locator("#items tbody tr").first).to_have_text(re.compile("fast.*0 / 8"), timeout=20_000)


def test_a_replay_in_several_processes_decodes_its_types(installed, nats_url, cluster, tmp_path):
    many = [event("Line", f"line-{n}", 0, seats=n) for n in range(PROCESS_FROM_RECORDS + 1000)]
    path = saved_file(tmp_path / "many.jsonl", many)
    env = installed | {"SCHEDLOG_NATS": nats_url, "SCHEDLOG_CLUSTER": cluster}
    for command in (["import", path], ["archive"]):
        assert schedlog(*command, env=env).returncode == 0
    sealed = schedlog("replay", "-o", "json", env=env)
    plain = schedlog("replay", "-o", "json", "-f", path, env=installed)
    assert json.loads(sealed.stdout)["digest"] == json.loads(plain.stdout)["digest"]


def test_the_bridge_and_the_chart_take_its_kinds(installed):
    code = "from deploy.kinds import listing; print(listing())"
    listing = subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT / "tests", env=clean_env(installed), text=True
    )
    assert "- { kind: toy.example/Line, resource: lines, clusterWide: true }" in listing
    assert "    - toy-config" in listing


def test_the_page_names_no_scheduler_and_no_view():
    views = BUILTIN.keys() - {"jobs", "queues"}  # These also name a screen, a route and a chart.
    names = [scheduler.title for scheduler in SCHEDULERS[:-1]] + [f'"{view}"' for view in views]
    scripts = {path: path.read_text() for path in (ROOT / "engine/web").rglob("*.js")}
    found = [(path.name, name) for path, text in scripts.items() for name in names if name in text]
    assert found == [("whatif.js", "Kueue")]  # The only scheduler that has a model.
