"""Lists and watches one kind."""

import asyncio
import random
from contextlib import suppress

import msgspec

from ...events.kinds import EVENT
from ...events.record import OBJECT_EVENTS
from ...events.times import seconds_between
from ..kube.api import KubeApi, KubeError
from ..kube.discovery import Resource, discover
from ..moments import now
from .listing import infer_deletes, known_objects, relist
from .outbox import Outbox
from .source import TICK_SECONDS, Source, logger
from .wire import read_page, watched_event

# The server ends each watch after about this long, so a longer silence means a dead connection.
WATCH_SECONDS = (18, 24)
SILENCE_MARGIN_SECONDS = 5
DISCOVERY_SECONDS = 3
# An API server that is starting can deny or not know what it will serve a moment later.
_TRIES_BEFORE_BELIEVING = 3
# A watch that resumed has caught up when this many ticks pass with nothing to read.
_QUIET_TICKS = 2
# After this long without reading, what waits in the socket is old, and may not be all that happened.
_STALL_SECONDS = 2


class Lost(Exception):
    """The API server cannot continue from the resume point."""


def _reached(version: str, target: str) -> bool:
    """Versions are compared only to notice a restored etcd or the end of a backlog, and only when numeric."""
    return not (version.isdecimal() and target.isdecimal()) or int(version) >= int(target)


class Reflector(Source):
    def __init__(self, outbox: Outbox, api: KubeApi, kind: str, namespace: str) -> None:
        super().__init__(outbox, kind, namespace)
        self._api = api
        self._resource: Resource | None = None
        self._quiet_ticks: int | None = None  # None unless it is waiting for the socket.
        self._heard_at = self._ticked_at = self.current_at
        self._stalled = False
        self._refusals = self._absences = 0

    async def prepare(self) -> None:
        with suppress(KubeError):
            self._resource = await discover(self._api, self.kind)
            if self._resource is None:
                logger.info("not served; it will be recorded once it is", extra=self.about())
                return
        await super().prepare()

    async def run(self) -> None:
        """Returns only when the kind turns out to have no namespaces, so that the bridge must plan again."""
        while True:
            try:
                self._resource = self._resource or await discover(self._api, self.kind)
                if self._resource is None:
                    await self._absent()
                    continue
                if self.namespace and not self._resource.namespaced:
                    return
                self._absences = 0
                if not self.resume:
                    await self._list(self._resource)
                await self._watch(self._resource)
            except Lost as cause:
                if self.resume:
                    self.gap(str(cause), lost=True)
                await self.back_off(cause)
            except KubeError as error:
                await self._failed(error)
            except msgspec.DecodeError as error:
                await self.back_off(f"the answer is not Kubernetes' JSON: {error}")

    def tick(self) -> None:
        """A watch that was not read, as the process was frozen or the outbox full, must catch up anew."""
        time = now()
        if seconds_between(self.current_at if self.live else self._ticked_at, time) > _STALL_SECONDS:
            self.live, self._stalled = False, True
            self._quiet_ticks = self._quiet_ticks and 0
        self._ticked_at = time
        super().tick()

    def idle(self) -> None:
        if self._quiet_ticks is not None:
            self._quiet_ticks += 1
            if self.live or self._quiet_ticks > _QUIET_TICKS:
                self.caught_up()
                self._quiet_ticks = 0

    async def _list(self, resource: Resource) -> None:
        if not self.awaited:
            self.awaited = True
            # The next heartbeat says so, ahead of the listing's first record.
            await asyncio.sleep(2 * TICK_SECONDS)
        began = now()
        self.listed(await relist(self._api, self.outbox, self.kind, resource, self.namespace))
        self.current_at, self.live = began, True  # A listing shows the moment of its first page.

    async def _watch(self, resource: Resource) -> None:
        path, began, start = resource.path(self.namespace), now(), self.resume
        self.tick()
        newest, self._stalled = start, False
        if not self.live or self.kind == EVENT:
            newest = read_page(await self._api.get(path, {"limit": "1"})).metadata.resource_version
            if not _reached(newest, start):
                # A watch from a future version would be accepted, and stay silent.
                raise Lost("the API server is behind the log, as after a restore of etcd")
        seconds = random.randint(*WATCH_SECONDS)
        query = {
            "watch": "true",
            "resourceVersion": start,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        async with self._api.watch(path, query, seconds + SILENCE_MARGIN_SECONDS) as batches:
            try:
                self._heard_at, self._quiet_ticks, self._refusals = now(), 0, 0
                async for lines in batches:
                    self._quiet_ticks = None
                    self.tick()
                    if self._stalled:
                        return
                    self._record(lines, newest)
                    await self.outbox.room()
                    self._quiet_ticks = 0
            except KubeError as error:
                if error.silent:
                    self.current_at = min(self.current_at, self._heard_at)
                raise
            finally:
                self._quiet_ticks = None
        lasted = seconds_between(began, now())
        if lasted < 1:
            await self.back_off("the watch ended at once")
        elif self.kind == EVENT and self.resume == start and seconds <= lasted < seconds + 2:
            # Events get no bookmarks, so on a quiet cluster their version would age until it expired.
            self.resume = newest

    def _record(self, lines: list[bytes], newest: str) -> None:
        time = self._heard_at = now()
        for line in lines:
            event = watched_event(line, self.kind, time)
            obj = event.object or {}
            if event.type == "ERROR":
                message = str(obj.get("message"))
                if obj.get("code") == 410 or "Too large resource version" in message:
                    raise Lost(f"the watch expired: {message}")
                raise KubeError(500, message)
            version = obj.get("metadata", {}).get("resourceVersion")
            if event.type in OBJECT_EVENTS:
                self.outbox.put(event)
            self.resume = version or self.resume
        if self.live or _reached(self.resume, newest):
            self.caught_up()

    async def _failed(self, error: KubeError) -> None:
        if error.status == 410 and self.resume:
            self.gap(f"the watch expired: {error}", lost=True)
        elif error.status == 404:
            self._resource = None
        elif error.status == 403:
            self._refusals += 1
            if self._refusals == _TRIES_BEFORE_BELIEVING:
                self._forbidden(error)
        await self.back_off(error, error.retry_after)

    def _forbidden(self, error: KubeError) -> None:
        group = self.kind.rpartition("/")[0]
        plural = self._resource.plural if self._resource else self.kind
        where = f"in namespace {self.namespace}" if self.namespace else "in all namespaces"
        advice = f'forbidden: grant list and watch on {plural} in API group "{group}" {where}'
        logger.error(advice, extra=self.about() | {"cause": str(error)})
        if not self.in_gap:
            self.gap(advice, lost=not self.resume)

    async def _absent(self) -> None:
        """A kind that is not served has no objects."""
        self.live = False
        self._absences += 1
        await self.outbox.drained()
        left = known_objects(self.outbox, self.kind, lambda name: self.namespace in ("", name))
        if self._absences >= _TRIES_BEFORE_BELIEVING and (left or self.resume or self.awaited):
            if left and not self.in_gap:
                self.gap("the kind is no longer served", lost=True)
            await infer_deletes(self.outbox, self.kind, left.values())
            self.listed("")
        await asyncio.sleep(DISCOVERY_SECONDS * random.uniform(0.7, 1))
