"""The holders of waits, as a join of their scopes with the table `holdings`."""

from collections.abc import Collection, Sequence
from itertools import groupby

from ...events.times import EPOCH, microseconds_between
from ...projections.audit.why.answer import MOST_LISTED, weight
from ...projections.audit.why.holders import Held, Search, amounts_in, amounts_of, summed
from ...projections.ledger.facts import JobName
from ...projections.tables.holdings import NAMED, units_in
from ...projections.tables.rows import Row, Time
from ..tables.reading import Tables

_HEAVIEST = 10**15


class _Window(Row, kw_only=True):
    search: int
    scope: int
    scale: int
    since: Time
    began: Time
    ended: Time


class _Account(Row, kw_only=True):
    scope: int
    account: str
    named: bool


class _Weight(Row, kw_only=True):
    """What some amounts count for, and whether any of them is short."""

    scale: int
    amounts: str
    weight: int
    short: bool


_HELD = """
CREATE TABLE folded.held AS
SELECT job, account, amounts, shown, units, began, coalesce(ended, '9999-12-31') AS ended FROM holdings
WHERE account IN (SELECT account FROM folded.accounts) AND began < (SELECT max(ended) FROM folded.windows)
    AND coalesce(ended > (SELECT min(began) FROM folded.windows), true)
"""
# The join on time comes first: one on accounts would pair each window with all that was ever held in them.
_LARGEST = """
WITH meeting AS MATERIALIZED (
    SELECT search, scope, scale, job, account, amounts, shown, units,
        epoch_us(if(h.began > w.began, h.began, w.since)) AS began,
        epoch_us(least(w.ended, h.ended)) AS ended
    FROM folded.windows w JOIN folded.held h ON h.began < w.ended AND h.ended > w.began
), pieces AS MATERIALIZED (
    SELECT search, coalesce(whole, job) AS whole, key, kind, uid, first, queue, amounts, weight, shown, units,
        began, m.ended
    FROM meeting m JOIN folded.accounts USING (scope, account) JOIN folded.weights USING (scale, amounts)
        JOIN jobs USING (job)
    WHERE (short OR named) AND job NOT IN ({own})
), largest AS (
    SELECT search, whole, count(*) OVER (PARTITION BY search) AS holders FROM pieces GROUP BY search, whole
    QUALIFY row_number() OVER (
        PARTITION BY search
        ORDER BY sum(weight::HUGEINT * greatest(least(ended, {end}) - began, 1)) DESC, min(key), whole
    ) <= {most}
)
SELECT search, whole, holders, key, kind, uid, first, queue, shown, units, began, ended, amounts
FROM pieces JOIN largest USING (search, whole) ORDER BY search, whole, began, shown, units
"""


async def find_holders(tables: Tables, searches: Sequence[Search], own: Collection[int], end: str) -> None:
    """Carries out the searches. The jobs numbered `own` are none."""
    scopes: dict[str, int] = {}
    scales: dict[tuple[str | None, frozenset[str]], int] = {}
    told = [search.told for search in searches]
    windows = [
        _Window(
            search=number,
            scope=scopes.setdefault(window.accounts, len(scopes)),
            scale=scales.setdefault((window.resources, told[number]), len(scales)),
            since=window.since,
            began=window.began,
            ended=window.ended,
        )
        for number, search in enumerate(searches)
        for window in search.windows
    ]
    accounts = [
        _Account(scope=scope, account=account, named=account.startswith(NAMED))
        for names, scope in scopes.items()
        for account in names.splitlines()
    ]
    if not accounts:
        return
    tables.database.insert("folded.windows", windows)
    tables.database.insert("folded.accounts", accounts)
    await tables.rows(_HELD)
    if not (distinct := await tables.rows("SELECT DISTINCT amounts FROM folded.held")):
        return
    weights = [_weight(scale, text, *terms) for terms, scale in scales.items() for (text,) in distinct]
    tables.database.insert("folded.weights", weights)
    last = microseconds_between(EPOCH, end)
    found = await tables.rows(_LARGEST.format(own=", ".join(map(str, own)), end=last, most=MOST_LISTED))
    for (number, _, count), group in groupby(found, key=lambda row: row[:3]):
        rows, search = list(group), searches[number]
        key, kind, uid, first, queue, shown, units = rows[0][3:10]
        name, pieces = JobName(key, kind, uid), [row[10:] for row in rows]
        most, lasted = summed(pieces, last)
        amounts = amounts_of(most, told[number])
        search.largest.append(Held(name, shown, units_in(units, name), queue, amounts, lasted, first, pieces))
        search.count = count
    for search in searches:
        search.largest.sort(
            key=lambda each: (-weight(each.most) * (each.microseconds or 10**6), each.name.key)
        )


def _weight(scale: int, text: str, short: str | None, told: frozenset[str]) -> _Weight:
    amounts = amounts_in(text)
    is_short = any(n and (short is None or name in short.splitlines()) for name, n in amounts.items())
    return _Weight(
        scale=scale,
        amounts=text,
        weight=round(min(weight(amounts_of(amounts, told)) * 10**6, _HEAVIEST)),
        short=is_short,
    )
