"""The server's private folder: its token, its port, its configuration and its log."""

import hashlib
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

HOST = "127.0.0.1"

# The server runs inside the folder, so no path of the user's has to survive NATS's quoting rules.
_CONFIG = """\
server_name: "{name}"
listen: "{host}:{port}"
max_payload: 4MB
authorization {{ token: "{token}" }}
jetstream {{ store_dir: ".", max_file_store: $SCHEDLOG_STORE_LIMIT }}
"""


@dataclass(frozen=True)
class Address:
    """Where the embedded server listens, and the token that it asks for."""

    port: int
    token: str = field(repr=False)

    @property
    def url(self) -> str:
        return f"nats://{HOST}:{self.port}"

    @property
    def server_name(self) -> str:
        """Tells this folder's server from any other program that has come to hold the port."""
        return "schedlog-" + hashlib.sha256(self.token.encode()).hexdigest()[:16]


def private(path: str, flags: int) -> int:
    """An opener for files that only the user can read."""
    return os.open(path, flags, 0o600)


class Folder:
    """`nats/` in the data folder."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir.absolute() / "nats"
        self.config = self.path / "server.conf"
        self.log = self.path / "server.log"
        self.users_lock = self.path / "users.lock"
        self.start_lock = self.path / "start.lock"
        self.server_lock = self.path / "server.lock"
        self._address = self.path / "address"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def address(self) -> Address | None:
        """The address last configured. A damaged file is as good as none: it is written again."""
        try:
            port, token = self._address.read_text("ascii").split()
            return Address(int(port), token) if 0 < int(port) < 65536 and token.isalnum() else None
        except (FileNotFoundError, ValueError):
            return None

    def configure(self, port: int) -> None:
        """Keeps the token, so that connected commands can reconnect to a restarted server."""
        last = self.address()
        address = Address(port, last.token if last else secrets.token_hex(32))
        _write(self._address, f"{port} {address.token}\n")
        _write(
            self.config, _CONFIG.format(name=address.server_name, host=HOST, port=port, token=address.token)
        )

    def last_log_lines(self) -> str:
        return "\n".join(self.log.read_text("utf-8", "replace").splitlines()[-8:])


def _write(path: Path, text: str) -> None:
    """Replaces a file whole, and only if it differs: a log on a full disk stays readable."""
    content = text.encode()
    if path.exists() and path.read_bytes() == content:
        return
    draft = path.with_suffix(".new")
    with open(draft, "wb", opener=private) as file:
        file.write(content)
    draft.replace(path)
