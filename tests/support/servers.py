"""Real nats-servers on loopback, and the real command line in a subprocess."""

import asyncio
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import nats

from schedlog.engine.embedded import find_nats_server

ROOT = Path(__file__).resolve().parents[2]
VERSIONS = ("system", "recent")
SCHEDLOG = Path(sys.executable).with_name("schedlog")
# Below the ports that outgoing connections take, so that a server finds its own free when it restarts.
_PORTS = iter(random.SystemRandom().sample(range(10_000, 32_000), 22_000))
# How `schedlog` is started. The tests fork it instead, while the benchmark counts its imports too.
start_process = subprocess.Popen


def nats_program(version):
    """Version "system" is Debian's or Homebrew's server; "recent" has atomic batches (2.12 or later)."""
    if version == "system":
        return find_nats_server()
    program = {"recent": ROOT / ".tools/nats/bin/nats-server"}[version]
    assert program.exists(), f"{program} is missing: `make test` installs it"
    return program


def wait_until(condition, what, seconds=30, every=0.005):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(every)
    return value


def free_ports(count):
    ports = []
    while len(ports) < count:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            ports.append(probe.getsockname()[1])
    return ports


class NatsServer:
    """A JetStream server that stores in `folder`. Started again, it keeps its port and its data.

    `config` is added to the configuration file, and a block in it replaces the one of the same name.
    """

    def __init__(self, version, folder, config="", port=None):
        self.program = nats_program(version)
        self.folder = Path(folder)
        self.config = config
        self.port = port
        self.process = None

    @property
    def url(self):
        return f"nats://127.0.0.1:{self.port}"

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "server.conf").write_text(
            f'max_payload: 4MB\nports_file_dir: "."\njetstream {{ store_dir: "." }}\n{self.config}\n'
        )
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [self.program, "-c", "server.conf", "-a", "127.0.0.1", "-p", str(self.port or -1)],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        ports = self.folder / f"{self.program.name}_{self.process.pid}.ports"

        def listening():
            assert self.process.poll() is None, f"nats-server did not start:\n{log.read_text()}"
            return ports.exists() and ports.read_text()

        try:
            self.port = int(
                json.loads(wait_until(listening, "nats-server listens"))["nats"][0].split(":")[-1]
            )
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """Shuts down cleanly."""
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.kill()

    def kill(self):
        """Crashes."""
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class NatsCluster:
    """Three recent servers. Each of `servers` is a NatsServer, to `kill()` and `start()` again."""

    def __init__(self, folder, config=""):
        ports = free_ports(3)
        routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports)
        self.servers = [
            NatsServer(
                "recent",
                Path(folder) / f"n{number}",
                f'server_name: n{number}\ncluster {{ name: test, listen: "127.0.0.1:{port}", routes: [{routes}] }}'
                f"\n{config}",
                *free_ports(1),
            )
            for number, port in enumerate(ports)
        ]

    @property
    def url(self):
        return ",".join(server.url for server in self.servers)

    def _ask(self, subject):
        """JetStream's answer, or nothing while it has no leader."""

        async def ask():
            alive = [server.url for server in self.servers if server.process.poll() is None]
            async with await nats.connect(alive, allow_reconnect=False) as client:
                return json.loads((await client.request(f"$JS.API.{subject}", timeout=1)).data)

        # In a thread, since the caller may be inside an event loop.
        with ThreadPoolExecutor(1) as thread, suppress(nats.errors.Error):
            return thread.submit(asyncio.run, ask()).result()
        return {}

    def leader(self, stream):
        """The server that leads this stream, once one does."""
        name = wait_until(
            lambda: self._ask(f"STREAM.INFO.{stream}").get("cluster", {}).get("leader"),
            f"{stream} has a leader",
            every=0.1,
        )
        return next(server for server in self.servers if server.folder.name == name)

    def __enter__(self):
        with ExitStack() as stack:
            for server in self.servers:
                stack.enter_context(server)
            wait_until(lambda: "total" in self._ask("STREAM.NAMES"), "JetStream has a leader", 60, every=0.1)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()


def clean_env(extra=None):
    """This process's environment without the developer's own SCHEDLOG_* settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SCHEDLOG_")}
    return kept | {name: str(value) for name, value in (extra or {}).items()}


def _pipe():
    return map(open, os.pipe(), ("rb", "wb"))


def schedlog(*args, env=None, input=None):
    """Runs the installed command. `input` is text or bytes; stdout and stderr come back as text."""
    command = [SCHEDLOG, *map(str, args)]
    (stdin, typed), (printed, stdout), (complained, stderr) = (_pipe() for _ in range(3))
    with stdin, stdout, stderr:
        process = start_process(command, env=clean_env(env), stdin=stdin, stdout=stdout, stderr=stderr)

    def feed():
        with suppress(BrokenPipeError), typed:
            typed.write(input.encode() if isinstance(input, str) else input or b"")

    with printed, complained, ThreadPoolExecutor(3) as threads:
        fed, *texts = map(threads.submit, (feed, printed.read, complained.read))
        try:
            status = process.wait(120)
        finally:
            process.kill()
            process.wait()
    fed.result()
    result = subprocess.CompletedProcess(command, status, *(text.result().decode() for text in texts))
    assert "Traceback (most recent call last)" not in result.stdout + result.stderr, result.stderr
    return result


class Daemon:
    """A long-running command, from entering the block until leaving it."""

    def __init__(self, *args, env=None):
        self.command = [SCHEDLOG, *map(str, args)]
        self.env = clean_env(env)

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile()
        with open(os.devnull, "rb") as nothing:
            self.process = start_process(
                self.command, env=self.env, stdin=nothing, stdout=self._log, stderr=self._log
            )
        return self

    def __exit__(self, *_):
        self.kill()
        self._last_output = self.output()
        self._log.close()

    def output(self):
        """Its stdout and stderr so far."""
        return self._last_output if self._log.closed else Path(self._log.name).read_text(errors="replace")

    def wait_for(self, text, seconds=30):
        """Waits until the output has this text, and shows the output if it never does."""
        with suppress(AssertionError):
            wait_until(lambda: text in self.output() or self.process.poll() is not None, text, seconds, 0.05)
        assert text in self.output(), f"no {text!r} in:\n{self.output()}"

    def kill(self):
        self.process.kill()
        return self.process.wait()

    def terminate(self):
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        return self.process.wait(30)

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


def server_url(daemon):
    """Where a `serve` or `run` listens, once it does."""
    daemon.wait_for("serving HTTP")
    return next(json.loads(line)["url"] for line in daemon.output().splitlines() if "serving HTTP" in line)
