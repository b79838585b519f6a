"""Each queue's use, quota and backlog at one moment, as the series of the lanes have them."""

from msgspec import Struct

from ...events.times import EPOCH, micros
from ...projections.ledger.devices import gpus_of
from ...projections.ledger.ledger import Ledger
from ...projections.schedulers import TITLES
from ..log.base import Log
from ..log.moments import When, resolve
from ..tables.reading import open_tables
from .timeline_queues import QUEUE_ROWS, Resource, read_queues
from .timeline_window import TimelineGap, Window, gaps_in


class Level(Struct):
    used: int | float
    quota: int | float | None


class Reading(Struct):
    """Its figures include those of its `children`."""

    name: str
    scheduler: str
    resources: dict[str, Level]
    waiting: int
    children: list[str]


class Readings(Struct):
    """`time` is in epoch microseconds, and lies in the `gaps`. `has_gpus` is of the cluster at the log's end."""

    cluster: str
    seq: int
    time: int
    queues: list[Reading]
    gaps: list[TimelineGap]
    has_gpus: bool


async def readings(log: Log, at: When = None) -> Readings:
    """It reads at the log's end, as the lanes do, where it is known which parts make one job."""
    moment, end = await resolve(log, at), await resolve(log, None)
    time = min(moment.time or EPOCH, end.time or EPOCH)
    window = Window(await log.seq_at(time), micros(time), micros(time))
    async with open_tables(log, QUEUE_ROWS, end, window.after) as tables:
        queues = await read_queues(tables, window)
        has_gpus = _has_gpus(Ledger.of(tables.fold))
    found = [
        Reading(
            name=name,
            scheduler=TITLES.get(scheduler, scheduler),
            resources={resource: _level(series) for resource, series in queue.resources.items()},
            waiting=queue.waiting[-1][1],
            children=queue.children,
        )
        for (scheduler, name), queue in queues.items()
    ]
    gaps = gaps_in(await log.coverage(time), time, time)
    return Readings(log.cluster, window.after, window.start, found, gaps, has_gpus)


def _level(series: Resource) -> Level:
    return Level(series.used[-1][1], series.quota[-1][1] if series.quota else None)


def _has_gpus(ledger: Ledger) -> bool:
    """A cluster whose nodes are unknown may have some."""
    nodes = ledger.cluster.nodes.values()
    return not nodes or bool(ledger.pods.devices.cards) or any(gpus_of(node.allocatable) for node in nodes)
