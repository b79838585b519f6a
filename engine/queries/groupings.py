"""What a report's rows stand for, and the SQL that sums spans of time by it."""

from collections.abc import Collection, Iterable, Sequence
from datetime import tzinfo
from zoneinfo import ZoneInfo

from ...events.errors import BadInput
from ...events.times import micros
from ...projections.ledger.facts import key_of, view_of
from ...projections.view import OTHER_TEAM
from ..tables.database import literal
from .filters import split_names
from .periods import PERIODS, periods_of
from .windows import Report

NONE, ANY = "(none)", "any"
MARKS = ("label:KEY", "annotation:KEY")
_SHARED = ("queue", "model", "node", "cluster")
# Sums are in thousandths of a unit times microseconds, so that their order cannot change them.
PER_SECOND = 10**9
_MOST_GROUPINGS = 8
Key = tuple[str, ...]


def seconds(amount: int) -> int | float:
    return amount / PER_SECOND if amount % PER_SECOND else amount // PER_SECOND


def parse_groupings(by: str | Iterable[str], choices: Sequence[str], report: str) -> tuple[str, ...]:
    names = split_names(by)
    for name in names or ("",):
        kind, _, key = name.partition(":")
        if (f"{kind}:KEY" if key else name) not in choices or not name.isprintable():
            advice = f" Use {', '.join(choices)}."
            raise BadInput(f"{report} cannot be grouped by {name[:60]!r}.{advice}")
    if len(set(PERIODS) & set(names)) > 1:
        raise BadInput(f"{report} can be grouped by only one of {', '.join(PERIODS)}")
    if len(names) > _MOST_GROUPINGS:
        raise BadInput(f"{report} can be grouped by at most {_MOST_GROUPINGS} things at once")
    return names


def parse_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ValueError, OSError, KeyError):
        raise BadInput(f"{name[:60]!r} is no time zone: use a name such as UTC or Europe/Berlin") from None


class Grouping:
    """Its SQL gives a column `g0`, `g1`, … for each of `names`. `visible` is SQL for the rows of a tenant's own."""

    def __init__(
        self, names: Sequence[str], zone: tzinfo, report: Report, visible: str | None = None
    ) -> None:
        self.names, self._report, self.visible = names, report, visible
        self.columns = ", ".join(f"g{index}" for index in range(len(names)))
        period = next((name for name in names if name in PERIODS), None)
        self.periods = periods_of(report, period, zone) if period else []
        self._labels = [each.key for each in self.periods] or [""]
        self._starts = {each.key: each.since for each in self.periods}
        # In microseconds. The outer two are open.
        self._edges = [-(2**62), *(micros(each.since) for each in self.periods[1:]), 2**62]

    async def prepare(self) -> None:
        edges = zip(self._edges, self._edges[1:], strict=False)
        periods = ", ".join(f"({index}, {low}, {high})" for index, (low, high) in enumerate(edges))
        statements = [f"CREATE TEMP TABLE periods AS FROM (VALUES {periods}) AS _(period, low, high)"]
        if marks := [f"{_mark(name)} AS g{index}" for index, name in enumerate(self.names) if ":" in name]:
            statements.append(f"CREATE TEMP TABLE marks AS SELECT job, {', '.join(marks)} FROM jobs")
        await self._report.tables.rows("; ".join(statements))

    def key(self, values: Sequence[object]) -> Key:
        pairs = zip(self.names, values, strict=False)
        return tuple(
            self._labels[value] if name in PERIODS and isinstance(value, int) else str(value or "")
            for name, value in pairs
        )

    def by(self, key: Key) -> dict[str, str]:
        pairs = zip(self.names, key, strict=True)
        return {name: (key_of(value) if name == "job" else value) or NONE for name, value in pairs}

    def view(self, key: Key) -> str | None:
        return (view_of(key[self.names.index("job")]) or None) if "job" in self.names else None

    def order(self, key: Key) -> tuple[object, ...]:
        values = (
            self._starts.get(value, value) if name in PERIODS else value
            for name, value in self.by(key).items()
        )
        return *((value == NONE, value) for value in values), self.view(key) or ""

    def at(self, rows: str, moment: str, more: str, lacks: Collection[str] = ()) -> str:
        """The groups and `more` columns of `rows`, each of which is in the period of its `moment`."""
        return f"SELECT {self._values(self._period(f'epoch_us({moment})'), lacks)}, {more} FROM {self._marked(rows)}"

    def spans(self, rows: str, more: str, lacks: Collection[str] = ()) -> str:
        """The groups and `more` columns of `rows`, with the `microseconds` that these had of window and period.

        Spans are summed before they are cut into periods, so that the cutting costs nothing for each.
        """
        opens, closes = self._report.opens, self._report.closes
        clipped = f"""(
            SELECT *, epoch_us(greatest(began, {opens})) AS start, epoch_us(least(ended, {closes})) AS stop
            FROM {self._marked(rows)} WHERE began < {closes} AND (ended IS NULL OR ended > {opens}))"""
        summed = f"""(
            SELECT {self._values("NULL", lacks)}, {more}, {self._period("start")} AS first_period,
                {self._period("stop", "<=")} AS last_period,
                count(*)::HUGEINT AS n, sum(start) AS starts, sum(stop) AS stops
            FROM {clipped} GROUP BY ALL)"""
        groups = (
            f"{'period' if name in PERIODS else f'g{index}'} AS g{index}"
            for index, name in enumerate(self.names)
        )
        return f"""(
            SELECT {", ".join(groups)}, {more}, sum(
                if(period = last_period, stops, n * high) - if(period = first_period, starts, n * low)) AS microseconds
            FROM {summed} JOIN periods ON period BETWEEN first_period AND last_period
            GROUP BY ALL HAVING microseconds > 0)"""

    def _marked(self, rows: str) -> str:
        return f"{rows} LEFT JOIN marks USING (job)" if any(":" in name for name in self.names) else rows

    def _values(self, period: str, lacks: Collection[str]) -> str:
        def value(index: int, name: str) -> str:
            if name in PERIODS:
                return period
            if name in lacks:
                return "''"
            column = f"coalesce(g{index}, '')" if ":" in name else name.replace("job", "unit")
            if self.visible and name not in _SHARED:
                return f"if({self.visible}, {column}, {literal('/' * (name == 'job') + OTHER_TEAM)})"
            return column

        return ", ".join(f"{value(index, name)} AS g{index}" for index, name in enumerate(self.names))

    def _period(self, moment: str, before: str = "<", first: int = 0, last: int | None = None) -> str:
        """A binary search. DuckDB's own time zones would take most of a report's time."""
        last = len(self._labels) - 1 if last is None else last
        if first == last:
            return f"{first}::INTEGER"
        middle = (first + last + 1) // 2
        early, late = (
            self._period(moment, before, first, middle - 1),
            self._period(moment, before, middle, last),
        )
        return f"CASE WHEN {moment} {before} {self._edges[middle]} THEN {early} ELSE {late} END"


def _mark(name: str) -> str:
    kind, _, key = name.partition(":")
    return f"coalesce({kind}s[{literal(key)}], namespace_{kind}s[{literal(key)}])"
