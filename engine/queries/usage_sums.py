"""The queries behind `usage`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct, field

from ..tables.database import any_of
from .groupings import Grouping, Key
from .windows import Report

# Among resources, this stands for GPUs however they are asked for.
GPUS = ""
# A job's size, by the most GPUs that it can have.
SIZES = {"0": 0, "1": 1, "2-8": 8, "9-64": 64}
LARGEST = "65+"
SIZE = "CASE {} ELSE '{}' END".format(
    " ".join(f"WHEN gpus <= {1000 * most} THEN '{name}'" for name, most in SIZES.items()), LARGEST
)
_PLACES = ("node", "model")
_RESOURCES = """unnest(map_entries(
    map_concat(from_json(request, '"MAP(VARCHAR, VARCHAR)"'), MAP {'': gpus::VARCHAR})))"""


class Waiting(Struct):
    """`count` includes those `still_waiting`. The rest are seconds, and None when nothing waited."""

    count: int
    still_waiting: int
    p50: float | None
    p90: float | None
    p99: float | None
    max: float | None


class Sums(Struct):
    """Thousandths times microseconds, by resource. `held` is by model too, and `blocked` is in microseconds."""

    held: Counter[tuple[str, str]] = field(default_factory=Counter)
    lost: Counter[tuple[str, str]] = field(default_factory=Counter)  # By the ledger's cause.
    lost_to: Counter[tuple[str, str]] = field(default_factory=Counter)  # By outcome.
    borrowed: Counter[str] = field(default_factory=Counter)
    blocked: Counter[str] = field(default_factory=Counter)
    waits: dict[str | None, Waiting] = field(default_factory=dict)  # By size, and of all under None.
    kills: Counter[str] = field(default_factory=Counter)
    killed: int = 0


def queued_within(report: Report) -> str:
    """As SQL, whether a row of `queued` counts in the window."""
    after = report.by_cluster(lambda window: window.start.seq)
    inside = report.by_cluster(
        lambda window: bool(window.last and window.opens and window.opens <= window.last)
    )
    return f"{inside} AND began <= {report.closes} AND (ended IS NULL OR seq > {after} AND ended >= {report.opens})"


class Summer:
    """`rows` has the sums by group, and `total` those of all. They may rest on the kinds that own pods."""

    def __init__(self, report: Report, grouping: Grouping, namespaces: Sequence[str] | None) -> None:
        self._report, self._grouping = report, grouping
        self._chosen = (
            "true"
            if namespaces is None
            else f"namespace {any_of(namespaces)} AND {grouping.visible or 'true'}"
        )
        self.rows: defaultdict[Key, Sums] = defaultdict(Sums)
        self.total = Sums()
        self.needs_owners = any(name == "job" or ":" in name for name in grouping.names)

    async def run(self) -> None:
        await self._grouping.prepare()
        await self._allocations()
        await self._borrowings()
        await self._queued()
        await self._waits()
        if "node" in self._grouping.names:
            await self._kills()

    def _of(self, table: str, condition: str = "true") -> str:
        if table == "allocations" and any(window.clipped for window in self._report.windows):
            # What ended them after the window was not known at its end.
            known = f"NOT {self._report.by_cluster(lambda window: window.clipped)} OR ended <= {self._report.closes}"
            losses = ", ".join(
                f"if({known}, {name}, NULL) AS {name}" for name in ("lost", "lost_to", "blamed")
            )
            table = f"(SELECT * REPLACE ({losses}) FROM allocations)"
        return f"(FROM {table} WHERE {self._chosen} AND {condition})"

    async def _grouped(self, sql: str) -> Iterable[tuple[Sums, Any]]:
        """Each row of a query that begins with the groups: once with its group's sums, and once with the total."""
        width, key = len(self._grouping.names), self._grouping.key
        found = await self._report.tables.rows(sql)
        return ((sums, row[width:]) for row in found for sums in (self.rows[key(row)], self.total))

    async def _amounts(self, spans: str, columns: str) -> Iterable[tuple[Sums, Any]]:
        return await self._grouped(f"""
            SELECT {self._grouping.columns}{columns}, entry.key, sum(entry.value::HUGEINT * microseconds) AS amount
            FROM (SELECT *, {_RESOURCES} AS entry FROM {spans}) GROUP BY ALL HAVING amount > 0""")

    async def _allocations(self) -> None:
        spans = self._grouping.spans(self._of("allocations"), "model, lost, lost_to, request, gpus")
        for sums, (model, lost, lost_to, resource, amount) in await self._amounts(
            spans, ", model, lost, lost_to"
        ):
            sums.held[model, resource] += amount
            if lost:
                sums.lost[lost, resource] += amount
            if lost_to:
                sums.lost_to[lost_to, resource] += amount

    async def _borrowings(self) -> None:
        spans = f"(SELECT *, 0 AS gpus FROM {self._grouping.spans(self._of('borrowings'), 'request')})"
        for sums, (resource, amount) in await self._amounts(spans, ""):
            sums.borrowed[resource] += amount

    async def _waits(self) -> None:
        grouping = self._grouping
        spans = grouping.spans(self._of("waits", "waiting"), "blocker", _PLACES)
        # A job's other units have spans, and no rows.
        adds_rows = "job" not in grouping.names or len(grouping.names) > 1
        for *values, blocker, microseconds in await self._report.tables.rows(f"FROM {spans}"):
            self.total.blocked[blocker] += microseconds
            if adds_rows or grouping.key(values) in self.rows:
                self.rows[grouping.key(values)].blocked[blocker] += microseconds

    async def _queued(self) -> None:
        """A wait counts whole, in the period in which it ends."""
        report, grouping = self._report, self._grouping
        closes, groups, within = report.closes, grouping.columns, queued_within(report)
        more = f"""{SIZE} AS size, coalesce(ended > {closes}, true) AS is_open,
            {"true" if self.needs_owners else "starts_with(unit, '/')"} AS is_own,
            greatest(epoch_us(least(ended, {closes})) - epoch_us(began), 0) AS length"""
        waits = grouping.at(self._of("queued", within), f"least(ended, {closes})", more, _PLACES)
        # Nearest rank, so that each figure is a wait that happened.
        found = await report.tables.rows(f"""
            SELECT {groups}, grouping(g0), size, bool_or(is_own), count(*), sum(is_open::INTEGER),
                quantile_disc(length, [0.5, 0.9, 0.99, 1])
            FROM ({waits}) GROUP BY GROUPING SETS (({groups}, size), ({groups}), (size), ()) HAVING count(*) > 0""")
        for *values, is_total, size, is_own, count, still_waiting, ranked in found:
            sums = self.total if is_total else self.rows[grouping.key(values)]
            sums.waits[size] = Waiting(count, still_waiting, *(each / 10**6 for each in ranked))
            self.needs_owners |= is_own

    async def _kills(self) -> None:
        """A node that ends one pod of a gang is charged with the work of all."""
        opens, closes = self._report.opens, self._report.closes
        killed = self._of(
            "allocations", f"blamed IS NOT NULL AND began < {closes} AND coalesce(ended > {opens}, true)"
        )
        work = (
            f"gpus::HUGEINT * (epoch_us(least(ended, {closes})) - epoch_us(greatest(began, {opens}))) AS work"
        )
        first = "row_number() OVER (PARTITION BY job, ending ORDER BY node != blamed, pod, began) = 1"
        rows = self._grouping.at(
            f"(SELECT * REPLACE (blamed AS node), {first} AS counts FROM {killed})",
            f"least(ended, {closes})",
            f"lost_to, counts, {work}",
        )
        groups = self._grouping.columns
        query = f"SELECT {groups}, lost_to, sum(counts::INTEGER), sum(work) FROM ({rows}) GROUP BY ALL"
        for sums, (outcome, count, amount) in await self._grouped(query):
            sums.kills += Counter({outcome: count})
            sums.killed += amount
