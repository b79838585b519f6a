"""Starts `schedlog` by forking a process that has imported its libraries, which saves half a second each time.

The command still has a process of its own, with its own streams, signals and exit. Of schedlog's modules only those
that every command begins with are imported ahead, so the others load in the order that the command gives them.
"""

import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from itertools import cycle

_IMPORTED_AHEAD = (
    "schedlog.engine.__main__",
    "schedlog.engine.cli",
    "aiohttp.web",
    "duckdb",
    "litestar",
    "nats",
    "prometheus_client",
    "pydantic.type_adapter",
    "uvicorn",
    "yaml",
    "zstandard",
)


def _lasting(env):
    """The variables that may act while the interpreter starts or a library is imported."""
    return {name: value for name, value in env.items() if not name.startswith(("SCHEDLOG_", "PYTEST_"))}


class Forker(ExitStack):
    """Two processes take turns, so that a command and the next one differ in the seed of their hashes."""

    def __init__(self, env):
        super().__init__()
        self._env, self._lock = env, threading.Lock()
        self._servers = cycle(self._serve() for _ in range(2))

    def _serve(self):
        ours, theirs = socket.socketpair()
        with theirs:
            # Python sets up its streams by what they are at its start, and a command's are mostly pipes.
            ends = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            server = subprocess.Popen([sys.executable, "-P", __file__], env=self._env, **ends)
        self.enter_context(server)
        return self.enter_context(ours)

    def start(self, command, env, stdin, stdout, stderr):
        """As `subprocess.Popen`, with open files. With another environment than the forker's, it is that."""
        if _lasting(env) != _lasting(self._env):
            return subprocess.Popen(command, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
        ours, theirs = socket.socketpair()
        with theirs, self._lock:
            files = [each.fileno() for each in (stdin, stdout, stderr, theirs)]
            socket.send_fds(next(self._servers), [b"."], files)
        ours.sendall(json.dumps([list(map(str, command)), env, os.getcwd()]).encode() + b"\n")
        return Forked(command, ours)


class Forked:
    """What the tests use of a `subprocess.Popen`. The channel tells the process's id, and at last its status."""

    def __init__(self, command, channel):
        self.args, self._channel, self._lock = command, channel, threading.Lock()
        self.pid, self.returncode = self._hear(), None

    def _hear(self):
        told = self._channel.recv(4, socket.MSG_WAITALL)
        assert told, "the process that forks has ended: `schedlog --help` may tell why"
        return int.from_bytes(told, signed=True)

    def poll(self):
        with self._lock:
            if self.returncode is None and _readable(self._channel, 0):
                self.returncode = self._hear()
                self._channel.close()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll() is None and not _readable(self._channel, timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _readable(channel, seconds):
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    return poller.poll(None if seconds is None else seconds * 1000)


def _fork_when_asked():
    """Returns in each new process, with its streams in place. The one that forks ends when the tests do."""
    channels = {}

    def tell(channel, number):
        with suppress(ConnectionError):
            channel.sendall(number.to_bytes(4, signed=True))

    def reap():
        while channels and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with channels.pop(ended[0]) as channel:
                tell(channel, os.waitstatus_to_exitcode(ended[1]))

    # A signal that came just ahead of a blocking call would have its handler wait for that call.
    woken, waking = socket.socketpair()
    waking.setblocking(False)
    signal.set_wakeup_fd(waking.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    with socket.socket(fileno=os.dup(0)) as tests, woken, waking:
        while True:
            if woken in select.select([tests, woken], [], [])[0]:
                woken.recv(4096)
                reap()
                continue
            if not (files := socket.recv_fds(tests, 1, 4)[1]):
                os._exit(0)
            *streams, channel = *files[:3], socket.socket(fileno=files[3])
            with channel.makefile("rb") as lines:
                request = json.loads(lines.readline())
            pid = os.fork()
            for number, stream in enumerate(streams):
                if not pid:
                    os.dup2(stream, number)
                os.close(stream)
            channels[pid] = channel
            if not pid:
                break
            tell(channel, pid)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for channel in channels.values():
        channel.close()
    return request


if __name__ == "__main__":
    gc.disable()
    for module in _IMPORTED_AHEAD:
        import_module(module)
    typer = sys.modules["typer.main"]
    typer.get_command = cache(typer.get_command)
    typer.get_command(sys.modules["schedlog.engine.cli"].app)
    gc.freeze()
    sys.argv, env, folder = _fork_when_asked()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.exit(sys.modules["schedlog.engine.__main__"].main())
