"""One turn as the log's writer: the sources, their heartbeats, and a clean end."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from ...events.kinds import APP_FEED
from ...events.record import GAP, HEARTBEAT, LISTED, Event
from ...events.times import seconds_between
from ..kube.api import KubeApi, KubeError
from ..kube.discovery import discover
from ..moments import now
from ..tasks import stop, until_one_ends
from .listing import infer_deletes, known_objects
from .metrics import LAG, OPEN_GAPS
from .outbox import Outbox
from .plan import CLUSTER_WIDE, DEFAULT_KINDS, Plan
from .reflector import Reflector
from .source import TICK_SECONDS, Source
from .yunikorn.feed import Feed

HEARTBEAT_SECONDS = 60
_FLUSH_SECONDS = 2


class Recorder:
    def __init__(self, outbox: Outbox, api: KubeApi, plan: Plan) -> None:
        self._outbox, self._api, self._plan = outbox, api, plan
        self._sources: list[Source] = []
        self._told: Sequence[tuple[bool, bool]] = ()
        self._told_at = ""

    @property
    def ready(self) -> bool:
        """Something is watched, and whatever is not has a gap to say so."""
        return any(s.live for s in self._sources) and all(s.in_gap or not s.awaited for s in self._sources)

    async def run(self) -> None:
        storing = asyncio.create_task(self._outbox.run())
        try:
            await until_one_ends(self._record(), _result_of(storing))
        except asyncio.CancelledError:
            # A last heartbeat tells the next bridge how long nothing was watched.
            if self._told:
                self._beat()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._outbox.drained(), _FLUSH_SECONDS)
            raise
        finally:
            await stop(storing)

    async def _record(self) -> None:
        sources: list[Source] = [
            Reflector(self._outbox, self._api, kind, namespace)
            for kind in self._plan.kinds
            for namespace in await self._namespaces_of(kind)
        ]
        if self._plan.yunikorn:
            sources.append(Feed(self._outbox, self._plan.yunikorn))
        self._sources = sources
        self._own_up_to_changed_plan()
        await asyncio.gather(*(source.prepare() for source in sources))
        self._beat()
        for kind in self._plan.kinds:
            await self._drop_other_namespaces(kind)
        await until_one_ends(self._tick(), *(source.run() for source in sources))

    async def _namespaces_of(self, kind: str) -> Sequence[str]:
        if not self._plan.namespaces or kind in CLUSTER_WIDE:
            return ("",)
        if kind not in DEFAULT_KINDS:
            with suppress(KubeError):
                if (resource := await discover(self._api, kind)) and not resource.namespaced:
                    return ("",)
        return self._plan.namespaces

    def _own_up_to_changed_plan(self) -> None:
        inventory = self._outbox.inventory
        for source in self._sources:
            if source.new and (inventory.places.get(source.kind) or inventory.objects.get(source.kind)):
                source.current_at = inventory.time
                source.gap("the log has no whole listing of it to go on from", lost=True)
        recorded = {source.kind for source in self._sources}
        for kind, places in inventory.places.items():
            for namespace, place in places.items():
                if kind not in recorded and place.resume:
                    since = place.unwatched_since or inventory.time
                    option = "--yunikorn" if kind == APP_FEED else "this kind"
                    fields = {
                        "since": since,
                        "reason": f"the bridge runs without {option}",
                        "lost": True,
                        "open": True,
                    }
                    scope = {"namespace": namespace} if namespace else {}
                    self._outbox.put(Event(GAP, now(), kind, fields=scope | fields))

    async def _drop_other_namespaces(self, kind: str) -> None:
        """Objects that are no longer watched would otherwise stay in the views for ever, unchanged."""
        watched = {source.namespace for source in self._sources if source.kind == kind}
        if "" in watched:
            return
        others = known_objects(self._outbox, kind, lambda name: name not in watched)
        await infer_deletes(self._outbox, kind, others.values())
        for namespace, place in list(self._outbox.inventory.places.get(kind, {}).items()):
            if namespace and namespace not in watched and place.resume:
                self._outbox.put(Event(LISTED, now(), kind, fields={"namespace": namespace}))

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            for source in self._sources:
                source.tick()
                source.idle()
            due = not 0 <= seconds_between(self._told_at, now()) < HEARTBEAT_SECONDS
            if self._standing() != self._told or (due and not self._outbox.full):
                self._beat()
            LAG.set(seconds_between(self._outbox.oldest, now()) if self._outbox.oldest else 0)
            OPEN_GAPS.set(sum(source.in_gap for source in self._sources))

    def _standing(self) -> list[tuple[bool, bool]]:
        return [(source.live, source.awaited) for source in self._sources]

    def _beat(self) -> None:
        for source in self._sources:
            source.tick()
        watches = [source.watch() for source in self._sources if source.live]
        awaited = [source.watch() for source in self._sources if source.awaited]
        self._told, self._told_at = self._standing(), now()
        fields = {"watches": watches} | ({"awaited": awaited} if awaited else {})
        self._outbox.put(Event(HEARTBEAT, self._told_at, fields=fields))


async def _result_of(task: asyncio.Task[None]) -> None:
    """Ends as the task does, but cancelling this leaves the task running."""
    await asyncio.shield(task)
