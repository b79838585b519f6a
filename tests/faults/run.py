"""One run: a namespace, its own NATS and bridges, and the faults that strike only them."""

import asyncio
import random
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, aclosing, suppress

from schedlog.engine.errors import Unreachable
from schedlog.engine.log.moments import now
from schedlog.events.errors import BadInput
from support.clock import YEAR, FakeClock
from support.logs import answer
from support.servers import ROOT, Daemon, NatsCluster, NatsServer, free_ports, server_url, wait_until

from . import storage
from .checks import Outcome, Recording
from .churn import NAMES, Churn
from .storage import CLUSTER, LIMIT

# By seed. "system" and "recent" are single servers.
SETUPS = ("system", "recent", "system", "cluster")
WRITING, STANDING_BY = "writing", "standing by"
PATIENCE_SECONDS = 90


def role(bridge):
    roles = re.findall(f'"({WRITING}|{STANDING_BY})"', bridge.output())
    return roles[-1] if roles else None


class Run(ExitStack):
    def __init__(self, kube, folder, seed):
        super().__init__()
        self.kube, self.folder, self.seed = kube, folder / f"run-{seed}", seed
        self.folder.mkdir()
        self.setup = SETUPS[seed % len(SETUPS)]
        self.churn = Churn(kube, kube.namespace(), seed)
        self.counts = Counter({"runs": 1, f"runs on NATS: {self.setup}": 1})
        self.takeovers = []
        self.failures = {}
        self._random = random.Random(f"faults {seed}")
        self._bridges = []
        self._clock = FakeClock(self.folder)
        self._backup = self.folder / "backup.jsonl"

    def start(self):
        if self.setup == "cluster":
            self.nats = self.enter_context(NatsCluster(self.folder, LIMIT))
            self._servers = self.nats.servers
        else:
            self.nats = self.enter_context(NatsServer(self.setup, self.folder, LIMIT, port=free_ports(1)[0]))
            self._servers = [self.nats]
        self._where = ("--nats", self.nats.url, "--cluster", CLUSTER)
        self._start_bridge()
        self._catch_up()

    def strike(self, fill_replicas):
        faults = {
            "bridge killed": self._kill_bridge,
            "bridge paused": self._pause_bridge,
            "NATS restarted": self._restart_nats,
            "clock jumped": self._jump_clock,
            "store filled": self._fill_store,
            "objects lost": self._lose_objects,
        } | ({"stream leader killed": self._kill_leader} if self.setup == "cluster" else {})
        for name in self._random.sample(list(faults), len(faults)):
            self._linger(2)
            if name == "store filled" and self.setup == "cluster" and not fill_replicas:
                continue
            self.note(name)
            faults[name]()

    def mark_end(self):
        self._last_uids = self.churn.mark_end()

    def check(self, last_queues):
        self._repair()
        self._catch_up(self._last_uids | last_queues)
        outcome = Outcome(
            asyncio.run(self._messages()),
            self.churn.changes,
            [obj for kind in NAMES for obj in self.kube.list(kind, self.churn.namespace)],
            {view: answer("get", view, *self._where)["complete"] for view in ("jobs", "queues")},
            now(),
        )
        self.failures |= outcome.failures()
        self.counts.update(
            {
                "answers": self._ask_everything(),
                "changes": len(outcome.changes),
                "changes covered by gaps": len(outcome.missed) - len(self.failures.get("missing", ())),
                "records": len(outcome.messages),
                "gaps": sum(not gap.initial for gap in outcome.log.coverage.gaps()),
            }
        )

    def _repair(self):
        """Until now the segment was lost, whatever other faults struck meanwhile."""
        assert answer("status", *self._where)["clusters"][0]["damage"], "status does not tell of the loss"
        assert answer("import", self._backup, *self._where)["appended"] == 0
        assert not answer("status", *self._where)["clusters"][0]["damage"], "the backup repaired nothing"

    def _ask_everything(self):
        with (
            Daemon("project", *self._where, "--feed-bytes", 2**21) as projector,
            Daemon("serve", "--nats", self.nats.url, "--listen", "127.0.0.1:0") as server,
        ):
            projector.wait_for("projecting", PATIENCE_SECONDS)
            asking = (sys.executable, "-m", "support.questions", self.nats.url, CLUSTER, server_url(server))
            done = subprocess.run(asking, cwd=ROOT / "tests", capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return int(done.stdout)

    def _linger(self, longest):
        time.sleep(self._random.uniform(0, longest))

    def note(self, fault):
        self.counts[f"faults: {fault}"] += 1
        with (self.folder / "faults.log").open("a") as log:
            print(now(), fault, file=log)

    def _wait(self, condition, what):
        def checked():
            for bridge in self._bridges:
                assert bridge.process.poll() is None, f"a bridge ended:\n{bridge.output()[-2000:]}"
            return condition()

        return wait_until(checked, what, PATIENCE_SECONDS, every=0.2)

    async def _messages(self):
        async with (
            storage.opened(self.nats.url) as log,
            aclosing(log.read(1, await log.last_seq())) as batches,
        ):
            messages = [message async for batch in batches for message in batch]
        (self.folder / "log.jsonl").write_bytes(b"".join(message + b"\n" for message in messages))
        return messages

    def _catch_up(self, uids=frozenset()):
        async def caught_up():
            return Recording(await self._messages()).has_caught_up(uids)

        self._until(caught_up, "the log has caught up, with no gap open")

    def _until(self, step, what):
        def attempt():
            with suppress(BadInput, Unreachable):  # The log is not made yet, or has no leader.
                return asyncio.run(step())
            return False

        self._wait(attempt, what)

    def _start_bridge(self):
        bridge = self.enter_context(
            Daemon(
                *("bridge", "--kubeconfig", self.kube.kubeconfig(), "--namespace", self.churn.namespace),
                *(*self._where, "--replicas", len(self._servers)),
                env=self._clock.env,
            )
        )
        self.callback(lambda: (self.folder / f"bridge-{bridge.process.pid}.log").write_text(bridge.output()))
        self._bridges.append(bridge)
        self._wait(lambda: role(bridge), "the new bridge writes or stands by")

    def _writer(self):
        def only_writer():
            writers = [bridge for bridge in self._bridges if role(bridge) == WRITING]
            return len(writers) == 1 and writers[0]

        return self._wait(only_writer, "exactly one bridge writes")

    def _await_takeover(self):
        began = time.monotonic()
        self._writer()
        self.takeovers.append(time.monotonic() - began)

    def _kill_bridge(self):
        """A standby takes over if there is one by now. Otherwise a new bridge starts from the log."""
        writer = self._writer()
        self._bridges.remove(writer)
        writer.kill()
        if self._bridges:
            self._await_takeover()
        else:
            self._start_bridge()

    def _pause_bridge(self):
        """The writer wakes to find that another has written since."""
        self._start_bridge()
        writer = self._writer()
        self._bridges.remove(writer)
        writer.pause()
        self._await_takeover()
        self._linger(2)
        writer.resume()
        self._bridges.append(writer)
        self._writer()

    def _jump_clock(self):
        """Half of the jumps stay, so that later bridges start with a wrong clock."""
        writer = self._writer()
        self._clock.jump(self._random.choice((YEAR / 2, 3600, -600)))
        self._wait(lambda: "clock jumped" in writer.output(), "the bridge notices the jump")
        self._linger(3)
        if self._random.random() < 0.5:
            self._clock.jump(-self._clock.offset)

    def _fill_store(self):
        writer, url = self._writer(), self.nats.url

        async def full():
            await storage.fill(url)
            return "is full" in writer.output()

        self._until(full, "the bridge says that the store is full")
        self._linger(3)
        self._until(lambda: storage.make_room(url), "there is room again")

    def _lose_objects(self):
        self._until(lambda: storage.back_up(self.nats.url, self._backup), "the log is archived and exported")
        self._until(lambda: storage.lose_objects(self.nats.url, self._random), "the objects are lost")

    def _restart_nats(self):
        self._crash(self._servers, 2)
        if self.setup == "cluster":
            self._leader()

    def _leader(self):
        return self.nats.leader(f"SCHEDLOG_LOG_{CLUSTER}")

    def _kill_leader(self):
        self._crash([self._leader()], 6)
        self._leader()

    def _crash(self, servers, longest):
        for server in servers:
            server.kill()
        self._linger(longest)
        for server in servers:
            server.start()
