"""Bringing the log level with a listing: only what differs is appended."""

from collections.abc import Callable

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


async def infer_delete(outbox: Outbox, kind: str, known: Known) -> None:
    """A tombstone holds the last state that was seen, which only the log remembers."""
    last = decode(await outbox.writer.log.stored(known.seq), known.seq)
    if last is None:
        raise BrokenChain(known.seq, "it is no longer a record")
    outbox.put(Event(DELETED, now(), kind, last.full_object(), {"inferred": True}))
    await outbox.room()


async def relist(api: KubeApi, outbox: Outbox, kind: str, resource: Resource, namespace: str) -> str:
    """Returns the listing's resourceVersion. Absence counts as a delete only once all pages are in."""
    await outbox.drained()
    unseen = known_objects(outbox, kind, lambda name: namespace in ("", name))
    query = {"limit": str(PAGE_ITEMS)}
    while True:
        page = read_page(await api.get(resource.path(namespace), query))
        for item in page.items or ():
            listed = identify(item)
            known = unseen.pop(listed.key, None)
            if known and known.uid != listed.uid:
                await infer_delete(outbox, kind, known)
                known = None
            if known is None or known.resource_version != listed.resource_version:
                outbox.put(
                    listed_event(MODIFIED if known else ADDED, item, resource.api_version, kind, now())
                )
        await outbox.room()
        if not page.metadata.continue_:
            break
        query["continue"] = page.metadata.continue_
    for known in sorted(unseen.values(), key=lambda known: known.seq):  # Each segment is then read once.
        await infer_delete(outbox, kind, known)
    return page.metadata.resource_version
