"""Questions that a server answers. Moments are worked out here, so that a local time is in the asker's zone."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Raw, Struct, json

from ...events.decode import decode
from ...events.errors import BadInput, NotFound, suggest
from ...events.record import AnyRecord
from ...projections.audit.lookup import JOB, Wanted
from ...projections.builtin import BUILTIN
from ...projections.change import Item
from ...projections.simulator import Change
from ...projections.submissions import Submission
from ..feed.cursor import Cursor
from ..feed.entries import FeedEntry
from ..jetstream.target import DEFAULT_CLUSTER, Target
from ..log.moments import When, parse_when
from ..queries.capacity import Capacity
from ..queries.check import Report
from ..queries.diff import Diff
from ..queries.dry_run import DryRun
from ..queries.filters import Filter, Matcher, Names, split_names
from ..queries.history import History
from ..queries.jobs import FILTERS, JobQuery, Jobs
from ..queries.prices import GivenPrices, read_prices
from ..queries.sql import Rows
from ..queries.status import Status
from ..queries.table_files import PackedTable, PackedTables, TableFile, TableFiles
from ..queries.usage import Usage
from ..queries.whatif import WhatIf
from ..queries.why import Why
from ..replay.catalog import Catalog
from ..replay.folding import Listing
from ..tables.views import TABLES
from .base import Clusters, Questions
from .decoding import decode_answer
from .records import RecordQuery
from .session import Parameters, Session
from .waiting import check_states

T = TypeVar("T")
_NO_CLUSTER = "the server has no cluster that you may see"
_LONGEST_GRACE = 999_999_999  # What a duration can spell.


class _Page(Listing):
    next: str | None
    cursor: str | None


class _RecordPage(Struct):
    items: list[Raw]
    next: str | None


class _Head(Struct):
    """Of a record or a change."""

    seq: int
    view: str = ""


_head = json.Decoder(_Head).decode


class ServerQuestions(Questions):
    def __init__(self, session: Session, cluster: str | None) -> None:
        self._session, self._cluster = session, cluster
        self.catalog = Catalog()

    async def get(self, view: str, key: str | None, at: When) -> Listing:
        if key is None:
            return _listing(await self._ask(_Page, "views", view, at=_moment(at)))
        try:
            return _listing(await self._ask(_Page, "views", view, key, at=_moment(at)))
        except NotFound as error:
            raise await self._with_advice(error, view, key, at) from None

    async def why(self, view: str, key: str | None, until: When) -> Why:
        return await self._ask(Why, "why", *_subject(view, key), until=_moment(until))

    async def history(self, view: str, key: str | None, until: When) -> History:
        return await self._ask(History, "history", *_subject(view, key), until=_moment(until))

    async def diff(self, view: str, since: When, until: When) -> Diff:
        return await self._ask(Diff, "diff", view, **_window(since, until))

    async def check(self, at: When, grace: float, disable: Sequence[str], since: When) -> Report:
        if not grace >= 0:
            raise BadInput(f"the grace is {grace}: it must be 0 seconds or more")
        duration = f"{min(grace, _LONGEST_GRACE):.9f}s"
        return await self._ask(
            Report, "check", at=_moment(at), since=_moment(since), grace=duration, disable=disable
        )

    async def jobs(self, clusters: Clusters, query: JobQuery) -> Jobs:
        filters = {name: _names(getattr(query, name)) for name in FILTERS}
        selector = query.selector if isinstance(query.selector, str) else list(query.selector or ())
        others = {"selector": selector, "sort": query.sort, "limit": query.limit}
        return await self._report(
            Jobs, clusters, "jobs", filters | others | _window(query.since, query.until)
        )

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
        asked = _window(since, until) | {
            "by": _names(by),
            "namespace": _names(namespace),
            "timezone": timezone,
        }
        if prices is not None:
            priced = read_prices(prices)
            asked["price"] = [f"{name}={price}" for name, price in priced.resources.items()]
            asked["model_price"] = [f"{name}={price}" for name, price in priced.models.items()]
            asked["currency"] = priced.currency
        return await self._report(Usage, clusters, "usage", asked)

    async def capacity(
        self, clusters: Clusters, by: Sequence[str], since: When, until: When, timezone: str
    ) -> Capacity:
        asked = _window(since, until) | {"by": _names(by), "timezone": timezone}
        return await self._report(Capacity, clusters, "capacity", asked)

    async def whatif(
        self, change: Change, since: When, until: When, seeds: int | None, sweep: str | None
    ) -> WhatIf:
        asked = _change(change) | {"seeds": seeds, "sweep": sweep}
        return await self._ask(WhatIf, "whatif", **asked, **_window(since, until))

    async def dry_run(self, jobs: Sequence[Submission], change: Change, until: When) -> DryRun:
        asked = _change(change) | {"job": [json.encode(job).decode() for job in jobs]}
        return await self._ask(
            DryRun, "whatif/submit", **asked, namespace=jobs[0].namespace, until=_moment(until)
        )

    async def sql(self, clusters: Clusters, query: str, until: When, timeout: float) -> Rows:
        return await self._report(
            Rows, clusters, "sql", {"query": query, "until": _moment(until), "timeout": timeout}
        )

    async def tables(self, clusters: Clusters, folder: str | os.PathLike[str], until: When) -> TableFiles:
        names = await self._cluster_names() if clusters == "*" else clusters
        names = [await self._chosen()] if names is None else _checked(names)
        files, notes, asked = [], list[str](), {"until": _moment(until)}
        for name in names:
            async with self._naming([name]):
                found = decode_answer(await self._session.get(f"clusters/{name}/tables", asked), PackedTables)
            notes += [f"{name}: {note}" for note in found.notes] if names[1:] else found.notes
            # The server does not choose where a file goes.
            files += [_write(folder, name, each) for each in found.items if each.table in TABLES]
        return TableFiles(files, not notes, notes)

    async def statuses(self) -> list[Status]:
        found = decode_answer(await self._session.get("clusters"), list[Status])
        own = [each for each in found if self._cluster in (None, each.cluster)]
        if self._cluster and not own:
            await self._views(self._cluster)  # Raises, in the server's words.
        return own

    async def records(self, query: RecordQuery) -> AsyncGenerator[AnyRecord, None]:
        asked = vars(query) | _window(query.since, query.until) | {"namespace": _names(query.namespace)}
        while True:
            page = await self._ask(_RecordPage, "records", **asked)
            for stored in map(bytes, page.items):
                if (record := decode(stored, _head(stored).seq)) is None:
                    raise BadInput("the server has sent something that is no record")
                yield record
            if page.next is None:
                return
            asked["after"] = page.next

    async def watch(
        self, view: str | None, after: str | None, follow: bool
    ) -> AsyncGenerator[FeedEntry, None]:
        cluster = await self._chosen()
        events = self._session.events(f"clusters/{cluster}/changes", view, after, follow)
        async with self._naming([cluster], view), aclosing(events):
            async for cursor, data in events:
                yield FeedEntry(Cursor.parse(cursor), _head(data).view, data)

    def subscribe(self, view: str | None, after: str | None) -> AsyncGenerator[FeedEntry, None]:
        return self.watch(view, after, follow=True)

    async def list_with_cursor(self, view: str) -> tuple[Listing, str | None]:
        page = await self._ask(_Page, "views", view)
        return _listing(page), page.cursor

    async def wait_for(self, view: str, key: str, states: list[str]) -> Item:
        """The feed tells at which records to look, and the server what the item was there."""
        check_states(self.catalog.new(view) if view in self.catalog.names else None, states)
        wanted, words = Matcher(Filter(state=states), view), {state.lower() for state in states}

        async def reached(seq: int) -> Item | None:
            with suppress(NotFound):
                [item] = (await self._ask(_Page, "views", view, key, at=seq)).items
                return item if wanted.accepts(item) else None
            return None

        present = await self._ask(_Page, "views", view, limit=1)
        if item := await reached(present.seq):
            return item
        if present.cursor is None:
            raise BadInput(
                f"the projector has another version of {view} than the server: run the same in both"
            )
        async with aclosing(self.subscribe(view, present.cursor)) as entries:
            while True:
                change = (await anext(entries)).decode()
                values = (change.to, *(change.item or change.fields or {}).values())
                may_have = change.key == key and not words.isdisjoint(str(each).lower() for each in values)
                if may_have and (item := await reached(change.seq)):
                    return item

    async def _ask(
        self, kind: type[T], route: str, view: str | None = None, key: str | None = None, /, **asked: object
    ) -> T:
        cluster = await self._chosen()
        # A path is tidied on its way, and these would then name something else.
        if view is not None and (view in ("", ".", "..") or "/" in view):
            await self._require_view(cluster, view)
        if key is not None and not {"", ".", ".."}.isdisjoint(key.split("/")):
            raise NotFound(f"{view} has no {key[:320]}")
        path = "/".join(filter(None, ("clusters", cluster, route, view, key)))
        async with self._naming([cluster], None if view == JOB and route != "views" else view):
            return decode_answer(await self._session.get(path, asked), kind)

    async def _report(self, kind: type[T], clusters: Clusters, route: str, asked: Parameters) -> T:
        if clusters is None:
            return await self._ask(kind, route, **asked)
        names = [] if clusters == "*" else _checked(clusters)
        async with self._naming(names):
            return decode_answer(await self._session.get(f"fleet/{route}", {**asked, "cluster": names}), kind)

    @asynccontextmanager
    async def _naming(self, clusters: Sequence[str], view: str | None = None) -> AsyncIterator[None]:
        """The server's 404 is also for a mistyped cluster or view, which is bad input and not the answer no."""
        try:
            yield
        except NotFound:
            if not clusters:
                await self._cluster_names()
            for cluster in clusters:
                await self._require_view(cluster, view)
            raise

    async def _require_view(self, cluster: str, view: str | None) -> None:
        if view not in (None, *(names := await self._views(cluster))):
            raise BadInput(f"there is no view named {str(view)[:80]}.{suggest(str(view), names)}") from None

    async def _views(self, cluster: str) -> list[str]:
        try:
            return decode_answer(await self._session.get(f"clusters/{cluster}/views"), list[str])
        except NotFound as error:
            raise BadInput(str(error)) from None

    async def _cluster_names(self) -> list[str]:
        return _checked(
            [each.cluster for each in decode_answer(await self._session.get("clusters"), list[Status])]
        )

    async def _chosen(self) -> str:
        """The choice stands once it is made, since cursors and sequence numbers belong to one log."""
        if self._cluster is None:
            names = await self._cluster_names()
            if names[1:] and DEFAULT_CLUSTER not in names:
                raise BadInput(
                    f"there is no log of a cluster named {DEFAULT_CLUSTER}. Choose one with --cluster "
                    f"(`cluster=` in Python): {', '.join(names)}"
                )
            self._cluster = self._cluster or (DEFAULT_CLUSTER if names[1:] else names[0])
        return self._cluster

    async def _with_advice(self, error: NotFound, view: str, key: str, at: When) -> NotFound:
        """Adds the nearest keys, which the server does not offer."""
        missing, caveat, rest = str(error).partition(" The log is incomplete")
        if not missing.startswith(f"{view} has no {key} at record"):
            return error
        body = await self._session.get(
            f"clusters/{self._cluster}/views/{view}", {"at": _moment(at)}, warn=False
        )
        keys = [item["key"] for item in decode_answer(body, _Page).items]
        advice = suggest(key, keys) if keys else f" {getattr(BUILTIN.get(view), 'when_empty', '')}".rstrip()
        return NotFound(f"{missing}{advice}{caveat}{rest}")


def _moment(when: When) -> int | str | None:
    return None if when is None else parse_when(when)


def _window(since: When, until: When) -> dict[str, object]:
    return {"since": _moment(since), "until": _moment(until)}


def _change(change: Change) -> dict[str, object]:
    return {
        "set": change.edits,
        "apply": json.encode(change.manifests).decode() if change.manifests else None,
    }


def _names(given: Names) -> object:
    """A filter that names nothing matches nothing, so it must not be left out."""
    return None if given is None else split_names(given) or ","


def _subject(view: str, key: str | None) -> tuple[str, str]:
    view, key = (JOB, view) if key is None else (view, key)
    if view == JOB:
        Wanted.named(key)  # Refuses what is no name.
    return view, key


def _checked(clusters: Sequence[str]) -> list[str]:
    if not clusters:
        raise BadInput(_NO_CLUSTER)
    return [Target(cluster=name).cluster for name in dict.fromkeys(clusters)]


def _listing(page: _Page) -> Listing:
    return Listing(*(getattr(page, name) for name in Listing.__struct_fields__))


def _write(folder: str | os.PathLike[str], cluster: str, table: PackedTable) -> TableFile:
    path = Path(folder, table.table, f"{cluster}.parquet").absolute()
    unfinished = path.with_name(f".{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(table.parquet)
        os.replace(unfinished, path)
    except OSError as error:
        raise BadInput(f"cannot write the tables to {folder}: {error.strerror}") from None
    return TableFile(cluster, table.table, str(path), table.rows, len(table.parquet))
