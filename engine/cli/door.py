"""The options of `serve` and `run` that are the server's: where it listens, whom it lets in, and its prices."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from ...events.errors import BadInput
from ..jetstream.target import Target
from .commands import option

ADDRESS = "127.0.0.1:8470"


class Auth(StrEnum):
    KUBERNETES = "kubernetes"


def _option(name: str, text: str, metavar: str) -> Any:
    return option(name, text, metavar=metavar, rich_help_panel="Who may ask")


@dataclass
class Door:
    listen: Annotated[
        str, _option("--listen", "Any address but loopback needs a token or --auth.", "HOST:PORT")
    ] = ADDRESS
    token: Annotated[
        str | None,
        _option("--token", "A bearer token that sees everything. Safer in SCHEDLOG_TOKEN.", "TEXT"),
    ] = field(default=None, repr=False)
    auth: Annotated[
        Auth | None,
        _option("--auth", "Show each user the namespaces where they may list pods.", "kubernetes"),
    ] = None
    auth_context: Annotated[
        list[str] | None, _option("--auth-context", "Whose API server judges another log.", "CLUSTER=CONTEXT")
    ] = None
    tls_cert: Annotated[Path | None, _option("--tls-cert", "Speak TLS, with this certificate.", "FILE")] = (
        None
    )
    tls_key: Annotated[Path | None, _option("--tls-key", "The certificate's key.", "FILE")] = None
    prices: Annotated[
        Path | None, option("--prices", "For the costs in the page's reports.", metavar="FILE")
    ] = None

    def server(
        self, target: Target, kubeconfig: Path | None, context: str | None
    ) -> Callable[..., Coroutine[Any, Any, None]]:
        """`serve`, with these options checked and given."""
        from ..http.server import serve
        from ..http.tls import Certificate
        from ..http.viewers import KubeAuth
        from ..queries.prices import read_prices

        # Ignoring either would leave the server more open than was meant.
        if bool(self.tls_cert) != bool(self.tls_key):
            raise BadInput("give both --tls-cert and --tls-key, or neither")
        if self.auth_context and not self.auth:
            raise BadInput("--auth-context needs --auth kubernetes")
        auth = (
            KubeAuth.parse(kubeconfig, target.cluster, context, self.auth_context or [])
            if self.auth
            else None
        )
        tls = Certificate(self.tls_cert, self.tls_key).context if self.tls_cert and self.tls_key else None
        prices = read_prices(self.prices) if self.prices else None
        return partial(serve, target, self.listen, self.token, auth=auth, tls=tls, prices=prices)
