"""Asks an API server whose a token is, and where its owner may list pods."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Collection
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
_WHOSE = "whose"
_ANSWER_SECONDS = 10.0
_AT_ONCE = 16
_MOST_KEPT = 20_000
_LONGEST_NAMESPACE = 63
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
    """The verdicts about each token or user, by question. All of them go when the first is too old."""

    def __init__(self) -> None:
        self._kept = OrderedDict[bytes, tuple[float, dict[str, asyncio.Future[T]]]]()

    def about(self, whom: bytes) -> dict[str, asyncio.Future[T]]:
        now, kept = time.monotonic(), self._kept
        while kept and (next(iter(kept.values()))[0] < now or len(kept) > _MOST_KEPT):
            kept.popitem(last=False)
        return kept.setdefault(sha256(whom).digest(), (now + VERDICT_SECONDS, {}))[1]


def _begin(verdicts: dict[str, asyncio.Future[T]], questions: list[str], answer: Awaitable[T]) -> None:
    """Those who ask the same at once share one answer. A failure is not kept."""

    def forget_a_failure(done: asyncio.Future[T]) -> None:
        for question in questions if done.cancelled() or done.exception() else ():
            del verdicts[question]

    (asking := asyncio.ensure_future(answer)).add_done_callback(forget_a_failure)
    verdicts |= dict.fromkeys(questions, asking)


class Reviewer:
    """Every failure to get a verdict is an Unreachable, so that nobody is let in by it."""

    def __init__(self, api: KubeApi) -> None:
        self._api = api
        self._users, self._rights = _Verdicts[User | None](), _Verdicts[list[str]]()
        # Strangers' tokens must not hold up the verdicts of those who are known.
        self._turns = {_TOKENS: asyncio.Semaphore(_AT_ONCE), _ACCESS: asyncio.Semaphore(_AT_ONCE)}
        self._last_failure = ""

    async def user(self, token: str) -> User | None:
        async def ask() -> User | None:
            status = await self._review(_TOKENS, "TokenReview", {"token": token})
            return status.user if status.authenticated else None

        if not (verdicts := self._users.about(token.encode())):
            _begin(verdicts, [_WHOSE], ask())
        return await asyncio.shield(verdicts[_WHOSE])

    async def among(self, user: User, namespaces: Collection[str]) -> frozenset[str]:
        """Those in which the user may list pods. EVERYWHERE may be one of them."""
        rights = self._rights.about(msgspec.json.encode(user))
        if new := [name for name in namespaces if name not in rights and len(name) <= _LONGEST_NAMESPACE]:
            _begin(rights, new, self._allowed(user, new))
        batches = {rights[name] for name in namespaces if name in rights}
        allowed = await asyncio.gather(*map(asyncio.shield, batches))
        return frozenset(name for batch in allowed for name in batch if name in namespaces)

    async def _allowed(self, user: User, namespaces: list[str]) -> list[str]:
        """Only a few of a user's reviews wait for a turn at once, so users take turns, and none waits for long."""
        who = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}
        left, allowed = list(namespaces), []

        async def ask() -> None:
            try:
                while left:
                    what = {"verb": "list", "resource": "pods", "namespace": (name := left.pop())}
                    spec = who | {"resourceAttributes": what}
                    if (await self._review(_ACCESS, "SubjectAccessReview", spec)).allowed:
                        allowed.append(name)
            finally:
                left.clear()

        await asyncio.gather(*(ask() for _ in left[:_AT_ONCE]))
        return allowed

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
