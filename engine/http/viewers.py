"""Who asks, and which namespaces of which logs they may see."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...events.errors import BadInput, NotFound, SchedlogError
from ..errors import Forbidden, Unauthorized, Unreachable
from ..jetstream.target import Target
from ..kube.api import connect_kube
from ..kube.reviews import EVERYWHERE, Reviewer
from ..tenancy.tenant import Tenant
from .errors import WRONG_TOKEN
from .site import Site


@dataclass(frozen=True)
class KubeAuth:
    """`contexts` has, by cluster, the context whose API server judges its log. None is the current one."""

    kubeconfig: Path | None
    contexts: Mapping[str, str | None]

    @classmethod
    def parse(
        cls, kubeconfig: Path | None, cluster: str, context: str | None, pairs: list[str]
    ) -> "KubeAuth":
        named: dict[str, str] = {}
        for name, _, other in (pair.partition("=") for pair in pairs):
            if not other:
                raise BadInput("--auth-context is written CLUSTER=CONTEXT")
            if named.setdefault(Target(cluster=name).cluster, other) != other:
                raise BadInput(f"--auth-context names two contexts for {name}")
        return cls(kubeconfig, {cluster: context, **named})


@dataclass(frozen=True)
class Viewer:
    """`tenants` has the clusters that a request may ask, each with None if all of it may be seen.

    It is None itself for the holder of the server's own token.
    """

    tenants: Mapping[str, Tenant | None] | None = None

    def clusters(self, names: Collection[str]) -> list[str]:
        return [name for name in names if self.tenants is None or name in self.tenants]

    def namespaces(self, cluster: str) -> frozenset[str] | None:
        """None for all."""
        tenant = None if self.tenants is None else self.tenants[cluster]
        return tenant.namespaces if tenant else None

    def limits(self, clusters: Collection[str]) -> dict[str, frozenset[str]]:
        """The namespaces in those of the clusters in which it does not see all."""
        return {name: own for name in clusters if (own := self.namespaces(name)) is not None}


@dataclass
class Judges:
    site: Site
    reviewers: Mapping[str, Reviewer]
    secret: bytes = field(repr=False)

    async def viewer(self, token: str, clusters: Collection[str] | None, named: Collection[str]) -> Viewer:
        """The owner of a token in these clusters, or else in all in which they see something.

        The namespaces that are `named` are judged too, whether or not a log has them.
        """
        if clusters is not None:
            return Viewer({name: await self._in_one(token, name, named) for name in clusters})
        names = [name for name in await self.site.logs.names() if name in self.reviewers]
        found = await asyncio.gather(
            *(self._in_one(token, name, named) for name in names), return_exceptions=True
        )
        tenants: dict[str, Tenant | None] = {}
        failures: list[BaseException] = []
        for name, each in zip(names, found, strict=True):
            if not isinstance(each, BaseException):
                tenants[name] = each
            elif not isinstance(each, Forbidden | Unauthorized):
                failures.append(each)
        # One API server that is away closes its own log, and no other.
        if failures and not (tenants and all(isinstance(each, SchedlogError) for each in failures)):
            raise failures[0]
        if not tenants:
            await self._require_known(token)
        return Viewer(tenants)

    async def _in_one(self, token: str, cluster: str, named: Collection[str]) -> Tenant | None:
        """A token goes only to the API server of the cluster that is asked, if there is one."""
        closed = Forbidden("there is no such log in which you may see a namespace")
        if (reviewer := self.reviewers.get(cluster)) is None:
            await self._require_known(token)
            raise closed
        if (user := await reviewer.user(token)) is None:
            raise Unauthorized(WRONG_TOKEN)
        try:
            directory = (await self.site.cluster(cluster)).directory
        except NotFound:  # Its text offers the names of other clusters.
            raise NotFound(f"there is no log of the cluster {cluster} yet") from None
        if await reviewer.among(user, {EVERYWHERE}):
            return None
        await directory.catch_up()
        if not (own := await reviewer.among(user, {*directory.namespaces, *named} - {EVERYWHERE})):
            raise Forbidden(f"{user.username} may list pods in none of the namespaces of {cluster}")
        return Tenant(directory, own, self.secret)

    async def _require_known(self, token: str) -> None:
        users = await asyncio.gather(
            *(each.user(token) for each in self.reviewers.values()), return_exceptions=True
        )
        if not any(user and not isinstance(user, BaseException) for user in users):
            raise next((each for each in users if isinstance(each, Unreachable)), Unauthorized(WRONG_TOKEN))


@asynccontextmanager
async def open_judges(auth: KubeAuth | None, site: Site, token: str | None) -> AsyncIterator[Judges | None]:
    """Servers with the same `token` give the same stand-ins for names."""
    if auth is None:
        yield None
        return
    async with AsyncExitStack() as stack:
        reviewers = {
            context: Reviewer(await stack.enter_async_context(connect_kube(auth.kubeconfig, context)))
            for context in dict.fromkeys(auth.contexts.values())
        }
        secret = b"stand-ins " + token.encode() if token else secrets.token_bytes(32)
        yield Judges(site, {name: reviewers[context] for name, context in auth.contexts.items()}, secret)
