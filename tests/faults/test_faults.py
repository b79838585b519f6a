"""One short round of the fault harness, and a coincidence of faults that a round seldom hits."""

import json
import os
from pathlib import Path

import pytest

from faults.rounds import api_server, play, totals
from schedlog.engine.log.moments import now
from schedlog.events.builders import PodBuilder
from support.servers import Daemon, schedlog, wait_until


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kube")) as server:
        server.install_crds()
        yield server


def test_the_log_survives_every_fault_on_one_server_and_on_three(kube, tmp_path):
    # Now and then two full replicas stall NATS itself, so only `make faults` fills three servers.
    runs = play(kube, tmp_path, seeds=(2, 3), fill_replicas=False)
    assert {(run.seed, run.setup): run.failures for run in runs} == {(2, "system"): {}, (3, "cluster"): {}}
    counts = totals(runs)
    assert len([name for name in counts if name.startswith("faults: ")]) == 9
    assert counts["gaps"] > 0
    assert counts["changes"] > counts["changes covered by gaps"]


def unread_bytes(pid, url):
    """The most that waits in any of the process's connections to this server."""
    own = {os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()}
    port = f":{int(url.rpartition(':')[2]):04X}"
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:])
    return max(int(r[4][9:], 16) for r in rows if r[2].endswith(port) and f"socket:[{r[9]}]" in own)


def test_a_bridge_that_wakes_does_not_take_old_data_in_its_socket_for_the_present(kube, nats_url, cluster):
    namespace = kube.namespace()
    where = ("--kubeconfig", kube.kubeconfig(), "--nats", nats_url, "--cluster", cluster)
    with Daemon("bridge", *where, "--namespace", namespace) as bridge:
        bridge.wait_for('"listed","kind":"Pod"')
        kube.create(PodBuilder("watched", namespace).obj())
        wait_until(
            lambda: schedlog("records", f"{namespace}/watched", *where[2:]).stdout, "the watch is open", 60
        )
        bridge.pause()
        paused = now()
        size = len(json.dumps(kube.create(PodBuilder("buffered", namespace).obj()), separators=",:"))
        wait_until(lambda: unread_bytes(bridge.process.pid, kube.url) >= size, "the event is in the socket")
        kube.expire_watches()
        bridge.resume()
        bridge.wait_for('"gap","kind":"Pod"')
        gap = next(line for line in bridge.output().splitlines() if '"gap","kind":"Pod"' in line)
    assert json.loads(gap)["since"] <= paused
