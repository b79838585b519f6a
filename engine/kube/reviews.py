"""Asks an API server whose a token is, and where its owner may list pods."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from hashlib import sha256
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from ..errors import Unreachable
from .api import KubeApi, KubeError

T = TypeVar("T")
# A token or a right that is taken away works for this long at most.
VERDICT_SECONDS = 20.0
# As a namespace, this stands for all.
EVERYWHERE = ""
_ANSWER_SECONDS = 10.0
_AT_ONCE = 16
_MOST_VERDICTS = 200_000
_TOKENS, _ACCESS = "authentication.k8s.io/v1", "authorization.k8s.io/v1"

logger = logging.getLogger("schedlog")


class User(Struct):
    username: str = ""
    uid: str = ""
    groups: list[str] | None = None
    extra: dict[str, list[str]] | None = None


class _Status(Struct):
    authenticated: bool = False
    allowed: bool = False
    user: User | None = None


class _Verdicts(Generic[T]):
    """Those who ask the same at once share one answer. A failure is not kept."""

    def __init__(self) -> None:
        self._kept: dict[bytes, tuple[float, asyncio.Future[T]]] = {}

    async def get(self, question: bytes, ask: Callable[[], Awaitable[T]]) -> T:
        now, key = time.monotonic(), sha256(question).digest()
        while self._kept and (
            self._kept[oldest := next(iter(self._kept))][0] < now or len(self._kept) > _MOST_VERDICTS
        ):
            del self._kept[oldest]
        if key not in self._kept:
            self._kept[key] = now + VERDICT_SECONDS, (asking := asyncio.ensure_future(ask()))
            asking.add_done_callback(
                lambda done: (done.cancelled() or done.exception()) and self._kept.pop(key, None)
            )
        return await asyncio.shield(self._kept[key][1])


class Reviewer:
    """Every failure to get a verdict is an Unreachable, so that nobody is let in by it."""

    def __init__(self, api: KubeApi) -> None:
        self._api = api
        self._users, self._rights = _Verdicts[User | None](), _Verdicts[bool]()
        # Strangers' tokens must not hold up the verdicts of those who are known.
        self._turns = {_TOKENS: asyncio.Semaphore(_AT_ONCE), _ACCESS: asyncio.Semaphore(_AT_ONCE)}
        self._last_failure = ""

    async def user(self, token: str) -> User | None:
        async def ask() -> User | None:
            status = await self._review(_TOKENS, "TokenReview", {"token": token})
            return status.user if status.authenticated else None

        return await self._users.get(token.encode(), ask)

    async def may_list_pods(self, user: User, namespace: str) -> bool:
        spec = {
            "user": user.username,
            "uid": user.uid,
            "groups": user.groups,
            "extra": user.extra,
            "resourceAttributes": {"verb": "list", "resource": "pods", "namespace": namespace},
        }

        async def ask() -> bool:
            return (await self._review(_ACCESS, "SubjectAccessReview", spec)).allowed

        return await self._rights.get(msgspec.json.encode(spec), ask)

    async def among(self, user: User, namespaces: Collection[str]) -> frozenset[str]:
        """Those in which the user may list pods."""
        names = list(namespaces)
        verdicts = await asyncio.gather(*(self.may_list_pods(user, name) for name in names))
        return frozenset(name for name, allowed in zip(names, verdicts, strict=True) if allowed)

    async def _review(self, group: str, kind: str, spec: dict[str, Any]) -> _Status:
        body = {"apiVersion": group, "kind": kind, "spec": spec}
        try:
            async with asyncio.timeout(_ANSWER_SECONDS), self._turns[group]:
                answer = await self._api.create(f"/apis/{group}/{kind.lower()}s", body)
            status = msgspec.convert(answer.get("status", {}), _Status)
        except (KubeError, TimeoutError, msgspec.ValidationError) as error:
            if (cause := str(error) or "no answer in time") != self._last_failure:
                logger.error("the API server cannot judge access", extra={"cause": cause})
            self._last_failure = cause
            raise Unreachable(
                "the cluster's API server cannot judge access now: see the server's log"
            ) from None
        self._last_failure = ""
        return status
