"""A stand-in for a container engine: commands run as processes, on loopback and in folders of their own."""

import os
import re
import subprocess
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPSConnection

from support.servers import ROOT, SCHEDLOG, free_ports, nats_program, wait_until

_ADDRESS = re.compile(r"[\w.-]*:(4180|4222|8222|8470|9090)\b")
_PROGRAMS = {
    "nats-server": nats_program("recent"),
    "oauth2-proxy": ROOT / ".tools/oauth2-proxy/bin/oauth2-proxy",
}


class Container:
    """`shared` maps the ports that others connect to; the rest are its own. `files` are by their path."""

    tls = None  # The context to connect with, if it speaks TLS.

    def __init__(self, folder, shared, command, env, mounts, files):
        self.folder = folder
        self.ports = dict(zip((8222, 8470, 9090), free_ports(3), strict=True)) | shared
        self._mounts = re.compile(rf"(?<![\w/])({'|'.join(map(re.escape, mounts))})(?![\w.-])")
        self.scratch = folder / "scratch"
        self.scratch.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            file = folder / path.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self._mapped(text))
        program = _PROGRAMS.get(command[0], command[0])
        self._command = [program, *map(self._mapped, command[1:])]
        self._env = {name: self._mapped(value) for name, value in env.items()}
        self._env |= {"HOME": str(self.scratch), "TMPDIR": str(self.scratch)}
        self._env["PATH"] = f"{SCHEDLOG.parent}:{os.defpath}:/sbin"

    def _mapped(self, text):
        text = _ADDRESS.sub(lambda found: f"127.0.0.1:{self.ports[int(found[1])]}", text)
        return self._mounts.sub(lambda found: f"{self.folder}{found[1]}", text)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                env=self._env,
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self):
        """The exit status, and all that was printed in this folder."""
        return self.process.wait(120), (self.folder / "log").read_text()

    def execute(self, *command):
        """As `kubectl exec` would."""
        program = SCHEDLOG.with_name(command[0])
        return subprocess.run(
            [program, *map(self._mapped, command[1:])], env=self._env, capture_output=True, text=True
        )

    def get(self, port, path, token=None):
        """The status and the body. The status is None while nothing listens."""
        assert self.process.poll() is None, (self.folder / "log").read_text()
        address = {"host": "127.0.0.1", "port": self.ports[port], "timeout": 30}
        connection = HTTPSConnection(**address, context=self.tls) if self.tls else HTTPConnection(**address)
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError:
            return None, ""
        finally:
            connection.close()

    def wait_for(self, port, path, text="", token=None):
        def answer():
            status, body = self.get(port, path, token)
            return status == 200 and text in body and body

        return wait_until(answer, f"{path} of {self.folder} has {text!r}", 90, every=0.1)


class Host(ExitStack):
    """Its containers end with it."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self.nats_port = free_ports(1)[0]

    def run(self, name, command, env, mounts, files, ports=None):
        shared = {4222: self.nats_port} | (ports or {})
        container = Container(self._folder / name, shared, command, env, mounts, files).start()
        self.callback(container.kill)
        return container
