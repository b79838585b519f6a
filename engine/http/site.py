"""What routes share: the clusters, with their live folds and feeds, and the workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ...events.errors import NotFound, suggest
from ...projections.fold import Fold
from ..errors import Unreachable
from ..feed.lane import FeedLane
from ..feed.reading import ChangeFeed, listing_cursor
from ..jetstream.target import Target
from ..log.base import Log
from ..log.moments import Moment
from ..queries.prices import Prices
from ..replay.catalog import Catalog
from ..replay.logs import Logs
from ..replay.workers import WorkerPool
from ..runtime.cache import Cache
from ..runtime.tasks import stop
from ..tenancy.directory import Directory, take_census
from .fanout import Fanout
from .figures import Figures
from .heads import Heads
from .live import LiveFold
from .pages import Query, Table


class ServedCluster:
    """One log that is served. Its folds and feed readers start when they are first needed."""

    def __init__(
        self, target: Target, log: Log, catalog: Catalog, created: object, workers: WorkerPool
    ) -> None:
        self.target, self.log, self.catalog, self.created = target, log, catalog, created
        # The latest tables with pages left to fetch, so that a further page needs no replay.
        self.tables = Cache[tuple[Query, Moment], Table](lambda t: sum(map(len, t.items)), most=32, fewest=1)
        self.figures, self.heads = Figures(), Heads(log)
        self.ledger = LiveFold(log, self.figures.new_fold)
        self.directory = Directory(log, partial(workers.run, take_census, target))
        self._lives: dict[FeedLane, LiveFold] = {}
        self._fanouts: dict[FeedLane, Fanout] = {}

    def lane(self, view: str | None) -> FeedLane:
        if view is not None and view not in self.catalog.names:
            raise NotFound(f"there is no view named {view[:80]}.{suggest(view[:80], self.catalog.names)}")
        return FeedLane.of(self.log.cluster, view)

    def live(self, lane: FeedLane) -> LiveFold:
        if lane not in self._lives:
            self._lives[lane] = LiveFold(self.log, partial(self._quiet_fold, lane))
        return self._lives[lane]

    def fanout(self, lane: FeedLane) -> Fanout | None:
        """The lane's shared reader; None for a file, which has no feed."""
        if lane not in self._fanouts and (feed := ChangeFeed.of(self.log, lane)):
            self._fanouts[lane] = Fanout(feed)
        return self._fanouts.get(lane)

    async def cursor(self, lane: FeedLane, seq: int) -> str | None:
        """Where to follow from, given the lane's views at this record."""
        return await listing_cursor(self.log, lane, self._quiet_fold(lane).versions(), seq)

    def _quiet_fold(self, lane: FeedLane) -> Fold:
        return lane.new_fold(self.catalog, reporting=False)

    async def aclose(self) -> None:
        await stop(*(live.task for live in (self.ledger, *self._lives.values()) if live.task))


class Site:
    def __init__(
        self, target: Target, logs: Logs, catalog: Catalog, ready: Callable[[], bool], prices: Prices
    ) -> None:
        self.target, self.logs, self.catalog, self.ready = target, logs, catalog, ready
        self.prices = prices
        self.workers = WorkerPool(target)
        self.subscribers = 0
        self._clusters: dict[str, ServedCluster] = {}

    @contextmanager
    def subscriber(self, most: int) -> Iterator[None]:
        if self.subscribers >= most:
            raise Unreachable("the server has too many subscribers: try again later")
        self.subscribers += 1
        try:
            yield
        finally:
            self.subscribers -= 1

    async def cluster(self, name: str) -> ServedCluster:
        """Raises NotFound. A log that was deleted and made anew shares nothing with the old one."""
        target = replace(self.target, cluster=name)
        log = await self.logs.open(name)
        created = await log.created()
        known = self._clusters.get(name)
        if known and known.created == created:
            return known
        cluster = self._clusters[name] = ServedCluster(target, log, self.catalog, created, self.workers)
        if known:
            await known.aclose()
        return cluster

    async def aclose(self) -> None:
        await self.workers.aclose()
        for cluster in list(self._clusters.values()):
            await cluster.aclose()
