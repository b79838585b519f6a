"""The questions. The command line and the client ask them, and do not know who answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ...events.record import AnyRecord
    from ...projections.change import Item
    from ...projections.simulator import Change
    from ...projections.submissions import Submission
    from ..feed.entries import FeedEntry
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
    from ..replay.folding import Listing
    from .records import RecordQuery

# Some by name, "*" for all, or None for the one that other questions are about.
Clusters = tuple[str, ...] | Literal["*"] | None


class Questions(ABC):
    """They are about the cluster that was named, or else `default`, or else the only one."""

    catalog: Catalog

    @abstractmethod
    async def get(self, view: str, key: str | None, at: When) -> Listing: ...

    @abstractmethod
    async def why(self, view: str, key: str | None, until: When) -> Why:
        """Without a `key`, `view` is a job's name."""

    @abstractmethod
    async def history(self, view: str, key: str | None, until: When) -> History:
        """Without a `key`, `view` is a job's name."""

    @abstractmethod
    async def diff(self, view: str, since: When, until: When) -> Diff: ...

    @abstractmethod
    async def check(self, at: When, grace: float, disable: Sequence[str], since: When) -> Report: ...

    @abstractmethod
    async def jobs(self, clusters: Clusters, query: JobQuery) -> Jobs: ...

    @abstractmethod
    async def usage(
        self,
        clusters: Clusters,
        by: Sequence[str],
        since: When,
        until: When,
        namespace: Names,
        timezone: str,
        prices: GivenPrices | None,
    ) -> Usage: ...

    @abstractmethod
    async def capacity(
        self, clusters: Clusters, by: Sequence[str], since: When, until: When, timezone: str
    ) -> Capacity: ...

    @abstractmethod
    async def whatif(
        self, change: Change, since: When, until: When, seeds: int | None, sweep: str | None
    ) -> WhatIf: ...

    @abstractmethod
    async def dry_run(self, jobs: Sequence[Submission], change: Change, until: When) -> DryRun: ...

    @abstractmethod
    async def sql(self, clusters: Clusters, query: str, until: When, timeout: float) -> Rows: ...

    @abstractmethod
    async def tables(self, clusters: Clusters, folder: str | PathLike[str], until: When) -> TableFiles: ...

    @abstractmethod
    async def statuses(self) -> list[Status]:
        """Of every cluster, unless one was named."""

    @abstractmethod
    def records(self, query: RecordQuery) -> AsyncGenerator[AnyRecord, None]: ...

    @abstractmethod
    def watch(self, view: str | None, after: str | None, follow: bool) -> AsyncGenerator[FeedEntry, None]:
        """The changes for a person, who is told when the projector is missing or behind."""

    @abstractmethod
    def subscribe(self, view: str | None, after: str | None) -> AsyncGenerator[FeedEntry, None]:
        """The changes for a program, which waits out any outage."""

    @abstractmethod
    async def list_with_cursor(self, view: str) -> tuple[Listing, str | None]:
        """The cursor is None if the projector has another version of the view."""

    @abstractmethod
    async def wait_for(self, view: str, key: str, states: list[str]) -> Item: ...
