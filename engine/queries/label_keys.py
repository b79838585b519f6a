"""The labels by which `usage` could be grouped."""

from msgspec import Struct

from ...events.times import EPOCH
from ...projections.tables.jobs import JobRow
from ..log.moments import When
from ..runtime.progress import QUIET, Reporter
from ..tables.database import literal
from .filters import NAMESPACE, Limits, visible_rows
from .windows import Fleet, open_report

_MOST = 200


class LabelKey(Struct):
    """So many `jobs` have the label, or their namespaces do, with so many different `values`."""

    label: str
    jobs: int
    values: int


class LabelKeys(Struct):
    """Those on the most jobs come first."""

    items: list[LabelKey]


async def label_keys(
    log: Fleet, since: When, until: When, limits: Limits, reporter: Reporter = QUIET
) -> LabelKeys:
    async with open_report(log, [JobRow], since, until, reporter) as report:
        opens = f"TIMESTAMP {literal(report.since or EPOCH)}"
        found = await report.tables.rows(f"""
            SELECT entry.key, count(*) AS jobs, count(DISTINCT entry.value) FROM (
                SELECT unnest(map_entries(map_concat(namespace_labels, labels))) AS entry FROM jobs
                WHERE whole IS NULL AND coalesce(ended >= {opens}, true) AND {visible_rows(limits, NAMESPACE)})
            GROUP BY ALL ORDER BY jobs DESC, entry.key LIMIT {_MOST}""")
    return LabelKeys([LabelKey(*row) for row in found])
