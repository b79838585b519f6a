"""Whose each name in a log is."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import lru_cache

import msgspec
from msgspec import Struct

from ...events import kinds
from ...events.decode import decode
from ...events.record import AnyRecord, ObjectRecord
from ...projections.fold import Fold
from ...projections.recording.inventory import Inventory
from ...projections.schedulers import SCHEDULERS
from ...projections.tables.borrowings import QuotaRow
from ...projections.tables.capacity import NodeRow
from ...projections.tables.gaps import GapRow
from ...projections.tables.jobs import JobRow
from ...projections.tables.names import LINK, NameRow
from ..log.base import Log
from ..log.moments import resolve
from ..replay.checkpoints import seek
from ..tables.reading import open_tables

# In the place of a namespace: the name is of something that the whole cluster shares, such as a node or a queue.
SHARED = ""
# Beyond so many new records, the tables are quicker than reading them.
_MOST_READ = 20_000
_FEEDS = {each.feed_link for each in SCHEDULERS if each.feed_link}
_NO_ONE = frozenset[str]()


class Census(Struct):
    """A log's names up to record `seq`, by namespace. Applications that only a feed has told of are under SHARED."""

    seq: int
    names: dict[str, set[str]]
    apps: dict[str, set[str]]


async def take_census(log: Log) -> bytes:
    """The JSON of a Census. It leaves out the names of Events and of pods that are no jobs."""
    end = await resolve(log, None)
    names, apps = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    async with open_tables(log, [JobRow, NameRow, NodeRow, QuotaRow, GapRow], end) as tables:
        for (key,) in await tables.rows(f"""
            SELECT key FROM jobs UNION SELECT name FROM names WHERE kind != '{kinds.POD}' AND kind NOT LIKE '(%'"""):
            namespace, _, name = key.rpartition("/")
            (names if namespace else apps)[namespace].add(name)
        for namespace, link in await tables.rows(f"""
            SELECT DISTINCT split_part(member.name, '/', 1), link.name FROM names link JOIN names member USING (job)
            WHERE link.kind = '{LINK}' AND split_part(link.name, '/', 1) IN {list(_FEEDS)}
                AND member.kind NOT LIKE '(%' AND '/' IN member.name"""):
            apps[namespace].add(link.partition("/")[2])
        shared = "SELECT node FROM nodes UNION SELECT queue FROM quotas UNION SELECT flavor FROM quotas"
        names[SHARED].update(name for (name,) in await tables.rows(shared) if name)
        for (namespace,) in await tables.rows("SELECT DISTINCT namespace FROM gaps"):
            names.setdefault(namespace, set())
    await seek(log, Fold([inventory := Inventory()]), end.seq)
    for kind, keys in inventory.objects.items():
        for key in keys:
            namespace, name = _place(kind, key)
            names[namespace].update([name] * (kind not in (kinds.POD, kinds.EVENT)))
    return msgspec.json.encode(Census(end.seq, names, apps))


def _place(kind: str, key: str) -> tuple[str, str]:
    namespace, _, name = key.rpartition("/")
    return name if kind == kinds.NAMESPACE else namespace, name


@lru_cache(maxsize=4096)
def _joined(owners: frozenset[str], namespace: str) -> frozenset[str]:
    """Most names have the same few sets of owners, and share them this way."""
    return owners | {namespace}


class Directory:
    """`owners` has the namespaces that have had an object of a name, and `apps` those of an application's pods.

    `count` gives the result of `take_census`, for a caller that would have it run elsewhere.
    """

    def __init__(self, log: Log, count: Callable[[], Awaitable[bytes]] | None = None) -> None:
        self.namespaces: set[str] = set()
        self.owners: dict[str, frozenset[str]] = {}
        self.apps: dict[str, frozenset[str]] = {}
        self._log, self._count = log, count or (lambda: take_census(log))
        self._seq: int | None = None
        self._reading = asyncio.Lock()

    async def catch_up(self, seq: int | None = None) -> None:
        """With the record `seq`, or else with the log's end."""
        if seq is not None and self._seq is not None and seq <= self._seq:
            return
        end = await self._log.last_seq()
        async with self._reading:
            if self._seq is None or self._seq < max(end - _MOST_READ, (await self._log.cut()).seq):
                self._seq = await self._enter(msgspec.json.decode(await self._count(), type=Census))
            if self._seq < end:
                async with aclosing(self._log.numbered(self._seq + 1, end)) as stored:
                    async for number, data in stored:
                        if record := decode(data, number):
                            self._see(record)
                        self._seq = number

    async def _enter(self, census: Census) -> int:
        for namespace, names in census.names.items():
            for name in (namespace, *names):
                self._add(self.owners, name, namespace)
            await asyncio.sleep(0)  # A million names take seconds, and other requests go on meanwhile.
        for namespace, apps in census.apps.items():
            for app in apps:
                self._add_app(app, namespace)
        return census.seq

    def _see(self, record: AnyRecord) -> None:
        if isinstance(record, ObjectRecord):
            namespace, name = _place(record.kind, record.key)
            is_pod_of_a_job = record.kind == kinds.POD and record.object.metadata.owner_references
            if record.kind != kinds.EVENT and not is_pod_of_a_job:
                self._add(self.owners, name, namespace)
            for scheduler in SCHEDULERS:
                self._add_app(scheduler.app_of(record), namespace)
        else:
            namespace = record.namespace
            self._add_app(record.app, SHARED)
        for each in (namespace, *(watch.namespace for watch in record.watches)):
            self._add(self.owners, each, each)

    def _add_app(self, app: str, namespace: str) -> None:
        if app:
            self.apps.setdefault(app, _NO_ONE)
        if namespace:
            self._add(self.apps, app, namespace)

    def _add(self, table: dict[str, frozenset[str]], name: str, namespace: str) -> None:
        if name:
            table[name] = _joined(table.get(name, _NO_ONE), namespace)
        if namespace:
            self.namespaces.add(namespace)
