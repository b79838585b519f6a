"""The server's certificate, which may be renewed while it runs."""

import logging
import ssl
from pathlib import Path

from ...events.errors import BadInput

logger = logging.getLogger("schedlog")


class Certificate:
    """`context` is for the listening socket. Each new connection gets the newest pair of files that fit."""

    def __init__(self, certificate: Path, key: Path) -> None:
        self._files = certificate, key
        self._stamp = self._changed_at()
        self.context = self._newest = self._load()
        self.context.sni_callback = self._on_hello

    def _changed_at(self) -> list[int]:
        return [path.stat().st_mtime_ns if path.exists() else 0 for path in self._files]

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate, key = self._files
        try:
            context.load_cert_chain(certificate, key, password="")
        except ssl.SSLError:
            raise BadInput(
                f"{certificate} and {key} are no PEM certificate and its unencrypted key"
            ) from None
        except OSError as error:
            raise BadInput(f"cannot read {certificate} or {key}: {error.strerror}") from None
        return context

    def _on_hello(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        if (stamp := self._changed_at()) != self._stamp:
            self._stamp = stamp
            try:
                self._newest = self._load()
            except BadInput as error:
                logger.warning("keeping the earlier certificate", extra={"cause": str(error)})
        connection.context = self._newest
