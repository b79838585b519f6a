"""Real nats-servers on loopback, and the real command line in a subprocess."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from schedlog.engine.embedded import find_nats_server

ROOT = Path(__file__).resolve().parents[2]
VERSIONS = ("system", "recent")


def nats_program(version):
    """Version "system" is Debian's or Homebrew's server; "recent" has atomic batches (2.12 or later)."""
    if version == "system":
        return find_nats_server()
    program = {"recent": ROOT / ".tools/nats/bin/nats-server"}[version]
    assert program.exists(), f"{program} is missing: `make test` installs it"
    return program


def wait_until(condition, what, seconds=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)
    return value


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


def clean_env(extra=None):
    """This process's environment without the developer's own SCHEDLOG_* settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SCHEDLOG_")}
    return kept | {name: str(value) for name, value in (extra or {}).items()}


def schedlog(*args, env=None, input=None):
    """Runs the installed command. `input` is text or bytes; stdout and stderr come back as text."""
    result = subprocess.run(
        [Path(sys.executable).with_name("schedlog"), *map(str, args)],
        env=clean_env(env),
        input=input.encode() if isinstance(input, str) else input or b"",
        capture_output=True,
        timeout=120,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert "Traceback (most recent call last)" not in result.stdout + result.stderr, result.stderr
    return result
