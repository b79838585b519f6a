"""Bringing the log level with a listing: only what differs is appended."""

from collections.abc import Callable, Iterable

from ...events.decode import decode
from ...events.errors import BrokenChain
from ...events.record import ADDED, DELETED, MODIFIED, Event
from ...projections.inventory import Known
from ..kube.api import KubeApi
from ..kube.discovery import Resource
from ..moments import now
from .outbox import Outbox
from .wire import identify, listed_event, read_page

PAGE_ITEMS = 500


def known_objects(outbox: Outbox, kind: str, wanted: Callable[[str], bool]) -> dict[str, Known]:
    """The log's objects of a kind in the namespaces that `wanted` accepts."""
    known = outbox.inventory.objects.get(kind, {})
    return {key: entry for key, entry in known.items() if wanted(key.rpartition("/")[0])}


async def infer_deletes(outbox: Outbox, kind: str, gone: Iterable[Known]) -> None:
    """A tombstone holds the last state that was seen, which only the log remembers."""
    async for seq, data in outbox.writer.log.each_stored(known.seq for known in gone):
        last = decode(data, seq)
        if last is None:
            raise BrokenChain(seq, "it is no longer a record")
        outbox.put(Event(DELETED, now(), kind, last.full_object(), {"inferred": True}))
        await outbox.room()


async def relist(api: KubeApi, outbox: Outbox, kind: str, resource: Resource, namespace: str) -> str:
    """Returns the listing's resourceVersion. Absence counts as a delete only once all pages are in."""
    await outbox.drained()
    unseen = known_objects(outbox, kind, lambda name: namespace in ("", name))
    query = {"limit": str(PAGE_ITEMS)}
    while True:
        page = read_page(await api.get(resource.path(namespace), query))
        items = [(item, identify(item)) for item in page.items or ()]
        reborn = [new.key for _, new in items if new.key in unseen and unseen[new.key].uid != new.uid]
        if reborn:
            await infer_deletes(outbox, kind, map(unseen.pop, reborn))
        for item, listed in items:
            known = unseen.pop(listed.key, None)
            if known is None or known.resource_version != listed.resource_version:
                outbox.put(
                    listed_event(MODIFIED if known else ADDED, item, resource.api_version, kind, now())
                )
        await outbox.room()
        if not page.metadata.continue_:
            break
        query["continue"] = page.metadata.continue_
    await infer_deletes(outbox, kind, unseen.values())
    return page.metadata.resource_version
