"""Questions that this process answers. Each imports what it needs, so that a command starts quickly."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, TypeVar

from ..feed.lane import BUILT_IN, FeedLane
from ..replay import folding
from ..runtime.progress import QUIET, Reporter
from .base import Clusters, Questions

if TYPE_CHECKING:
    from ...events.record import AnyRecord
    from ...projections.change import Item
    from ...projections.simulator import Change
    from ...projections.submissions import Submission
    from ..feed.entries import FeedEntry
    from ..log.base import Log
    from ..log.moments import When
    from ..queries.capacity import Capacity
    from ..queries.check import Report
    from ..queries.diff import Diff
    from ..queries.dry_run import DryRun
    from ..queries.filters import Names
    from ..queries.history import History
    from ..queries.jobs import JobQuery, Jobs
    from ..queries.prices import GivenPrices
    from ..queries.sql import Rows
    from ..queries.status import Status
    from ..queries.table_files import TableFiles
    from ..queries.usage import Usage
    from ..queries.whatif import WhatIf
    from ..queries.why import Why
    from ..replay.catalog import Catalog
    from .records import RecordQuery

T = TypeVar("T")


class LogQuestions(Questions):
    """Unless `log` was `chosen`, the first question may put the only cluster's log in its place.

    If it is `patient`, a question is repeated through an outage of NATS.
    """

    def __init__(
        self, log: Log, catalog: Catalog, reporter: Reporter = QUIET, *, chosen: bool, patient: bool = False
    ) -> None:
        self.log, self.catalog, self._reporter = log, catalog, reporter
        self._chosen, self._patient = chosen or not log.live, patient

    def choose(self, log: Log) -> None:
        self.log, self._chosen = log, True

    async def get(self, view: str, key: str | None, at: When) -> folding.Listing:
        return await self._read(lambda log: folding.get(log, self.catalog.new(view), key, at, self._reporter))

    async def why(self, view: str, key: str | None, until: When) -> Why:
        from ..queries.why import why

        return await self._read(lambda log: why(log, view, key, until, self._reporter))

    async def history(self, view: str, key: str | None, until: When) -> History:
        from ..queries.history import history, job_history

        if key is None:
            return await self._read(lambda log: job_history(log, view, until, self._reporter))
        return await self._read(lambda log: history(log, view, key, until, self.catalog, self._reporter))

    async def diff(self, view: str, since: When, until: When) -> Diff:
        from ..queries.diff import diff

        return await self._read(lambda log: diff(log, view, since, until, self.catalog, self._reporter))

    async def check(self, at: When, grace: float, disable: Sequence[str], since: When) -> Report:
        from ..queries.check import check

        return await self._read(lambda log: check(log, at, grace, disable, since, self._reporter))

    async def jobs(self, clusters: Clusters, query: JobQuery) -> Jobs:
        from ..queries.jobs import jobs

        return await self._report(clusters, lambda logs: jobs(logs, query, self._reporter))

    async def usage(
        self,
        clusters: Clusters,
        by: Sequence[str],
        since: When,
        until: When,
        namespace: Names,
        timezone: str,
        prices: GivenPrices | None,
    ) -> Usage:
        from ..queries.usage import usage

        question = partial(usage, namespace=namespace, timezone=timezone, prices=prices)
        return await self._report(clusters, lambda logs: question(logs, by, since, until, self._reporter))

    async def capacity(
        self, clusters: Clusters, by: Sequence[str], since: When, until: When, timezone: str
    ) -> Capacity:
        from ..queries.capacity import capacity

        return await self._report(
            clusters, lambda logs: capacity(logs, by, since, until, self._reporter, timezone=timezone)
        )

    async def whatif(
        self, change: Change, since: When, until: When, seeds: int | None, sweep: str | None
    ) -> WhatIf:
        from ..queries.whatif import whatif

        return await self._read(lambda log: whatif(log, change, since, until, seeds, sweep, self._reporter))

    async def dry_run(self, jobs: Sequence[Submission], change: Change, until: When) -> DryRun:
        from ..queries.dry_run import dry_run

        return await self._read(lambda log: dry_run(log, jobs, change, until, self._reporter))

    async def sql(self, clusters: Clusters, query: str, until: When, timeout: float) -> Rows:
        from ..queries.sql import sql

        return await self._report(clusters, lambda logs: sql(logs, query, until, timeout, self._reporter))

    async def tables(self, clusters: Clusters, folder: str | PathLike[str], until: When) -> TableFiles:
        from ..queries.table_files import write_tables

        return await self._report(clusters, lambda logs: write_tables(logs, folder, until, self._reporter))

    async def statuses(self) -> list[Status]:
        from ..log.stream import StreamLog, clusters
        from ..queries.status import or_error, status

        if self._chosen or not isinstance(self.log, StreamLog):
            return [await self._read(status)]
        client = self.log.client
        return [await or_error(name, status(StreamLog(client, name))) for name in await clusters(client)]

    async def records(self, query: RecordQuery) -> AsyncGenerator[AnyRecord, None]:
        from .records import records_in, window_of

        log = await self._open()
        async for record in records_in(log, query, *await window_of(log, query, self._reporter)):
            yield record

    async def watch(
        self, view: str | None, after: str | None, follow: bool
    ) -> AsyncGenerator[FeedEntry, None]:
        from ..feed.watching import changes

        log = await self._open()
        async with aclosing(changes(log, self.catalog, view, after, follow, self._reporter)) as entries:
            async for entry in entries:
                yield entry

    async def subscribe(self, view: str | None, after: str | None) -> AsyncGenerator[FeedEntry, None]:
        from ..feed.reading import ChangeFeed, derive
        from .outages import own_errors

        lane = await self.lane(view)
        feed = ChangeFeed.of(self.log, lane)
        batches = feed.follow(after) if feed else derive(self.log, lane.new_fold(self.catalog), after)
        with own_errors():
            async with aclosing(batches):
                async for batch in batches:
                    for entry in batch:
                        if view in (None, entry.view):
                            yield entry

    async def list_with_cursor(self, view: str) -> tuple[folding.Listing, str | None]:
        from ..feed.reading import listing_cursor

        listing = await self.get(view, None, None)
        lane = FeedLane.of(self.log.cluster, view)
        versions = lane.new_fold(self.catalog).versions()
        return listing, await self._ask(partial(listing_cursor, self.log, lane, versions, listing.seq))

    async def wait_for(self, view: str, key: str, states: list[str]) -> Item:
        from .outages import own_errors
        from .waiting import wait_for_state

        projection = self.catalog.new(view)
        present = await self._read(lambda log: log.last_seq(), for_ever=True)
        with own_errors():
            return await wait_for_state(self.log, projection, key, states, present)

    async def lane(self, view: str | None) -> FeedLane:
        """Following a custom view needs its class only where no projector has begun its feed."""
        from ..feed.reading import ChangeFeed

        async def check(log: Log) -> None:
            if view is None or view in self.catalog.names:
                return
            possible = view != BUILT_IN and re.fullmatch("[a-z0-9-]{1,40}", view)
            lane = FeedLane.of(log.cluster, view)
            if not (possible and (feed := ChangeFeed.of(log, lane)) and (await feed.span())[1]):
                self.catalog.new(view)  # Raises, with the nearest names.

        await self._read(check, for_ever=True)
        return FeedLane.of(self.log.cluster, view)

    async def _ask(self, request: Callable[[], Awaitable[T]], for_ever: bool = False) -> T:
        if not self._patient:
            return await request()
        from .outages import ask

        return await (ask(self.log, request, None) if for_ever else ask(self.log, request))

    async def _read(self, question: Callable[[Log], Awaitable[T]], for_ever: bool = False) -> T:
        """That the log exists is checked here and not on connecting, since a producer may make it."""

        async def checked() -> T:
            return await question(await self._open())

        return await self._ask(checked, for_ever)

    async def _report(self, clusters: Clusters, question: Callable[[list[Log]], Awaitable[T]]) -> T:
        if clusters is None:
            return await self._read(lambda log: question([log]))
        from ..log.fleet import logs_of

        async def of_all() -> T:
            return await question(await logs_of(self.log, None if clusters == "*" else clusters))

        return await self._ask(of_all)

    async def _open(self) -> Log:
        """The choice of a log stands once it is made, since cursors and sequence numbers belong to one."""
        if self._chosen:
            await self.log.require()
            return self.log
        from ..log.stream import StreamLog

        assert isinstance(self.log, StreamLog)
        found = await StreamLog.open_unnamed(self.log.client)
        if not self._chosen:  # Another task may have chosen meanwhile.
            self.choose(found)
        return self.log
