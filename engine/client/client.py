"""`connect`, and the client that it gives."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import asdict

from ...events.errors import BadInput
from ...events.redact import Redactor
from ...projections.change import Item
from ..feed.entries import FeedChange
from ..feed.reading import ChangeFeed
from ..jetstream.target import DEFAULT_CLUSTER, Target, fixed_login
from ..log.base import Log
from ..log.moments import When
from ..log.stream import StreamLog
from ..queries.capacity import Capacity
from ..queries.check import Report
from ..queries.diff import Diff
from ..queries.dry_run import DryRun, jobs_of
from ..queries.filters import Filter, Names, select, split_names
from ..queries.history import History
from ..queries.jobs import JobQuery, Jobs
from ..queries.manifests import Given
from ..queries.sql import Rows
from ..queries.table_files import TableFiles
from ..queries.usage import Usage
from ..queries.whatif import WhatIf
from ..queries.whatif_input import change_of, check_question
from ..queries.why import Why
from ..questions.base import Questions
from ..questions.on_log import LogQuestions
from ..questions.opening import open_questions
from ..replay.catalog import Catalog
from ..replay.folding import Listing
from ..runtime.progress import QUIET
from .durable import Durable
from .producer import Producer, producing
from .worker import Worker

AnyPath = str | PathLike[str]
# The clusters that a report is of: some by name, "*" for all, or None for the client's own.
Clusters = Names


class FeedListing(Listing):
    """A listing, with the place in the feed where the changes after it begin."""

    cursor: str


class Client:
    """One cluster's log. `connect` makes it, and any number of tasks may share it."""

    def __init__(self, log: Log | Questions, catalog: Catalog) -> None:
        self._questions = (
            log if isinstance(log, Questions) else LogQuestions(log, catalog, chosen=True, patient=True)
        )
        self._written = self._questions.log if isinstance(self._questions, LogQuestions) else None

    async def get(
        self,
        view: str,
        key: str | None = None,
        *,
        at: When = None,
        namespace: Names = None,
        queue: Names = None,
        state: Names = None,
    ) -> Listing:
        """A view, or one item of it, now or at a sequence number or a time. A filter matches any of its names."""
        listing = await self._questions.get(view, key, at)
        listing.items = select(Filter(namespace, queue, state), view, listing.items, QUIET.warn)
        return listing

    async def history(self, view: str, key: str | None = None, *, until: When = None) -> History:
        """Every life of an item, or with one argument of a job by any of its names. Raises NotFound."""
        return await self._questions.history(view, key, until)

    async def why(self, view: str, key: str | None = None, *, until: When = None) -> Why:
        """What it waits or waited for, and what ended it. Alone, `view` is a job's name. Raises NotFound."""
        return await self._questions.why(view, key, until)

    async def diff(self, view: str, *, since: When = None, until: When = None) -> Diff:
        """What changed in a view between two moments."""
        return await self._questions.diff(view, since, until)

    async def jobs(
        self,
        *,
        namespace: Names = None,
        selector: Names = None,
        queue: Names = None,
        state: Names = None,
        blocker: Names = None,
        outcome: Names = None,
        waited_for: Names = None,
        ended_by: Names = None,
        lost_to: Names = None,
        model: Names = None,
        size: Names = None,
        since: When = None,
        until: When = None,
        sort: str | None = None,
        limit: int | None = None,
        clusters: Clusters = None,
    ) -> Jobs:
        """The jobs of every kind that exist at `until`; with `since`, every life in that window."""
        query = JobQuery(
            namespace=namespace,
            selector=selector,
            queue=queue,
            state=state,
            blocker=blocker,
            outcome=outcome,
            waited_for=waited_for,
            ended_by=ended_by,
            lost_to=lost_to,
            model=model,
            size=size,
            since=since,
            until=until,
            sort=sort,
            limit=limit,
        )
        return await self._questions.jobs(_fleet(clusters), query)

    async def usage(
        self,
        by: str | Iterable[str] = "queue",
        *,
        since: When = None,
        until: When = None,
        namespace: Names = None,
        timezone: str = "UTC",
        prices: AnyPath | Mapping[str, Any] | None = None,
        clusters: Clusters = None,
    ) -> Usage:
        """Requested resources times time on a node. `prices` is a file, or a mapping as such a file has it."""
        namespace = None if namespace is None else split_names(namespace)
        return await self._questions.usage(
            _fleet(clusters), split_names(by), since, until, namespace, timezone, prices
        )

    async def capacity(
        self,
        by: str | Iterable[str] = "model",
        *,
        since: When = None,
        until: When = None,
        timezone: str = "UTC",
        clusters: Clusters = None,
    ) -> Capacity:
        """Where every GPU-hour went."""
        return await self._questions.capacity(_fleet(clusters), split_names(by), since, until, timezone)

    async def whatif(
        self,
        *,
        apply: Given = (),
        set: str | Iterable[str] = (),
        sweep: str | None = None,
        since: When = None,
        until: When = None,
        seeds: int | None = None,
    ) -> WhatIf:
        """The same jobs under other settings. `apply` takes manifests, and files and folders of them."""
        change = await asyncio.to_thread(change_of, apply, set, QUIET)
        check_question(change, since, until, seeds, sweep)
        return await self._questions.whatif(change, since, until, seeds, sweep)

    async def dry_run(
        self,
        submit: Given,
        *,
        namespace: str = "default",
        apply: Given = (),
        set: str | Iterable[str] = (),
        until: When = None,
    ) -> DryRun:
        """Whether Kueue would admit these jobs. `submit` and `apply` take manifests, and files and folders of them."""
        jobs = await asyncio.to_thread(jobs_of, submit, namespace, QUIET)
        change = await asyncio.to_thread(change_of, apply, set, QUIET)
        return await self._questions.dry_run(jobs, change, until)

    async def sql(
        self, query: str, *, until: When = None, timeout: float = 30, clusters: Clusters = None
    ) -> Rows:
        """A read-only query of the tables. `timeout` is in seconds."""
        return await self._questions.sql(_fleet(clusters), query, until, timeout)

    async def tables(self, folder: AnyPath, *, until: When = None, clusters: Clusters = None) -> TableFiles:
        """Writes the tables as `folder/TABLE/CLUSTER.parquet`."""
        return await self._questions.tables(_fleet(clusters), folder, until)

    async def check(
        self, *, at: When = None, grace: float = 30, disable: Iterable[str] = (), since: When = None
    ) -> Report:
        """What is wrong. `grace` is in seconds of log time, and `disable` names rules."""
        return await self._questions.check(at, grace, _several(disable), since)

    async def subscribe(
        self, view: str | None = None, after: str | None = None
    ) -> AsyncGenerator[FeedChange, None]:
        """The changes of one view, or of all built-in ones, each once and in order. Raises ListAgain.

        `after` is a cursor, "0" for the oldest change kept, or None for the feed's end at the first read.
        """
        async with aclosing(self._questions.subscribe(view, after)) as entries:
            async for entry in entries:
                yield entry.decode()

    async def list_and_follow(self, view: str) -> tuple[FeedListing, AsyncGenerator[FeedChange, None]]:
        """The view now, and every change to it from there on, however late they are read."""
        listing, cursor = await self._questions.list_with_cursor(view)
        if cursor is None:
            raise BadInput(
                f"the projector has another version of {view} than this program, so its changes would not "
                "fit the listing: run the same version in both"
            )
        return FeedListing(**asdict(listing), cursor=cursor), self.subscribe(view, cursor)

    async def wait_for(
        self, view: str, key: str, state: str | Iterable[str], timeout: float | None = None
    ) -> Item:
        """The item, once it is in the state or in one of the states. Raises TimeoutError."""
        async with asyncio.timeout(timeout):
            return await self._questions.wait_for(view, key, list(split_names(state)))

    @asynccontextmanager
    async def durable(
        self,
        name: str,
        view: str | None = None,
        after: str | None = None,
        *,
        redeliver_after: float | None = None,
    ) -> AsyncIterator[AsyncIterator[FeedChange]]:
        """Joins the subscription of this name, which begins at `after` if it is new. Raises ListAgain.

        A change counts as handled when the next is asked for, or when the block ends without an error.
        A new subscription's `redeliver_after` is 30 seconds if not given.
        """
        questions, _ = self._on_nats("a durable subscription")
        lane = await questions.lane(view)
        assert isinstance(questions.log, StreamLog)
        durable = Durable(ChangeFeed(questions.log, lane), name, view)
        await durable.join(after, redeliver_after)
        async with Worker(durable) as worker:
            yield worker

    @asynccontextmanager
    async def producer(
        self, *, redact: Iterable[str] = (), keep_env: Iterable[str] = (), minimal: bool = False
    ) -> AsyncIterator[Producer]:
        """Takes the turn as the log's only writer, and makes the log if there is none."""
        redactor = Redactor(_several(redact), _several(keep_env), minimal)
        questions, log = self._on_nats("a producer")
        async with producing(log, redactor) as producer:
            questions.choose(log)
            yield producer

    def _on_nats(self, user: str) -> tuple[LogQuestions, StreamLog]:
        """With the log that this client writes to."""
        if not isinstance(self._questions, LogQuestions):
            raise BadInput(f"{user} needs a NATS server: connect with `nats` in place of `server`")
        if not isinstance(self._written, StreamLog):
            raise BadInput(f"{user} needs a NATS server: connect without `file`")
        return self._questions, self._written


@asynccontextmanager
async def connect(
    nats: str | None = None,
    *,
    cluster: str | None = None,
    data_dir: AnyPath | None = None,
    file: AnyPath | Iterable[AnyPath] | None = None,
    projections: Iterable[str] = (),
    nats_user: str | None = None,
    nats_password: str | None = None,
    nats_creds: AnyPath | None = None,
    nats_ca: AnyPath | None = None,
    nats_cert: AnyPath | None = None,
    nats_key: AnyPath | None = None,
    server: str | None = None,
    token: str | None = None,
    server_ca: AnyPath | None = None,
) -> AsyncIterator[Client]:
    """A client of schedlog's `server`, of NATS at `nats`, of one saved `file` or several, or else of the embedded NATS.

    Without `cluster`, it writes to `default`, and reads that or else the only cluster.
    """
    if nats and file is not None:
        raise BadInput("give `nats` or `file`, not both")
    if server is not None and (nats or file is not None):
        raise BadInput(f"give `server` or `{'nats' if nats else 'file'}`, not both")
    files = [fspath(one) for one in ([file] if isinstance(file, str | PathLike) else file or ())]
    if file is not None and not files:
        raise BadInput("`file` names no file")
    target = Target(
        nats=nats,
        data_dir=_path(data_dir),
        cluster=DEFAULT_CLUSTER if cluster is None else cluster,
        file=files[-1] if files else None,
        earlier_files=tuple(files[:-1]),
        nats_user=nats_user,
        nats_password=nats_password,
        nats_creds=_path(nats_creds),
        nats_ca=_path(nats_ca),
        nats_cert=_path(nats_cert),
        nats_key=_path(nats_key),
        cluster_given=cluster is not None,
        projections=tuple(_several(projections)),
        server=server,
        server_ca=_path(server_ca) if server else None,
        login=fixed_login(token),
    )
    for name, stronger in target.unused().items():
        QUIET.warn(f"`{name}` has no effect with `{stronger}`")
    for name, value in {"token": token, "server_ca": server_ca}.items():
        if value and server is None:
            QUIET.warn(f"`{name}` has no effect without `server`")
    async with open_questions(target, patient=True) as questions:
        yield Client(questions, questions.catalog)


def _fleet(clusters: Clusters) -> tuple[str, ...] | Literal["*"] | None:
    return None if clusters is None else "*" if clusters == "*" else split_names(clusters)


def _several(given: Iterable[str]) -> list[str]:
    """The values as a list. One text is one value, and not its letters."""
    return [given] if isinstance(given, str) else list(given)


def _path(given: AnyPath | None) -> Path | None:
    return None if given is None else Path(given)
