"""The clusters' metrics, worked out at each scrape. No label takes its values from a cluster unbounded."""

import asyncio
from collections import Counter
from collections.abc import Awaitable
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from ...events.errors import SchedlogError
from ...events.times import seconds_between
from ...projections.blockers.verdict import BLOCKERS
from ...projections.builtin import BUILTIN, WAITING_VIEWS
from ...projections.endings.ending import OUTCOMES
from ...projections.lifecycle import WAITING
from ...projections.view import View
from ..feed.board import read_progress
from ..jetstream.connection import TRANSIENT_ERRORS
from ..log.base import Log
from ..log.clocks import age_of
from ..log.moments import now
from ..log.stream import StreamLog
from .errors import logger
from .figures import BOUNDS, Gpus
from .pages import in_turns
from .site import ServedCluster, Site
from .viewers import Viewer

MOST_QUEUES, MOST_MODELS = 200, 20
OTHER = "other"
_LONGEST_LABEL = 320
_COUNTED = [name for name in WAITING_VIEWS if not BUILTIN[name].part_of]
_SCRAPE_SECONDS = 8  # Prometheus gives up after 10 by default.
_GAUGES = {
    "queue_depth": ("Items that wait in a queue.", "cluster", "view", "queue"),
    "jobs": ("Items by phase.", "cluster", "view", "phase"),
    "jobs_waiting": ("Jobs of any kind that wait, by blocker.", "cluster", "blocker"),
    "gpus": ("The nodes' GPUs.", "cluster", "model"),
    "gpus_allocated": ("GPUs that pods hold.", "cluster", "model"),
    "gpus_stranded": (
        "Free GPUs that a waiting job could use, by its blocker.",
        "cluster",
        "model",
        "blocker",
    ),
    "projector_lag_records": ("Records whose changes are not published yet.", "cluster", "lane"),
    "projector_lag_seconds": ("Log time from the projector's record to the last.", "cluster", "lane"),
    "log_records": ("Records in the log.", "cluster"),
    "log_bytes": ("The stored size of the log.", "cluster"),
    "log_age_seconds": ("The age of the last record.", "cluster"),
    "log_ahead_seconds": ("How far the last record is stamped in the future.", "cluster"),
    "log_lost_objects": ("Segments that the archive has lost, and its anchor if that is lost.", "cluster"),
    "log_bridged": ("1 if a bridge has written the log, 0 if it was only imported.", "cluster"),
    "log_open_gaps": ("Watches that are not being recorded.", "cluster"),
    "storage_used_bytes": ("The file storage that the NATS account uses.",),
    "storage_limit_bytes": ("The file storage that the NATS account may use.",),
    "nats_connected": ("0 while the server has no connection to NATS.",),
    "scrape_complete": ("0 when some metrics are left out, as NATS is away or a log is still being read.",),
}


class Scrape:
    """A Prometheus collector for one scrape."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._complete = True
        self._gauges = {
            name: GaugeMetricFamily(f"schedlog_{name}", text, labels=labels)
            for name, (text, *labels) in _GAUGES.items()
        }
        self._waits = HistogramMetricFamily(
            "schedlog_wait_seconds", "Waits that ended in running, in log time.", labels=["cluster", "view"]
        )
        self._endings = CounterMetricFamily(
            "schedlog_endings", "Endings of jobs, by outcome.", labels=["cluster", "outcome"]
        )

    def collect(self) -> list[Metric]:
        return [*self._gauges.values(), self._waits, self._endings]

    async def gather(self, viewer: Viewer) -> None:
        self._deadline = asyncio.get_running_loop().time() + _SCRAPE_SECONDS
        await self._each(self._clusters(viewer), self._storage())
        if not isinstance(self._site.logs.source, Log):
            self._set("nats_connected", self._site.logs.reachable)
        self._set("scrape_complete", self._complete)

    async def _each(self, *parts: Awaitable[None]) -> None:
        """A part that fails or is late costs only its own metrics."""

        async def attempt(part: Awaitable[None]) -> bool:
            try:
                async with asyncio.timeout_at(self._deadline):
                    await part
                    return True
            except (SchedlogError, *TRANSIENT_ERRORS):
                pass
            except Exception:
                logger.exception("a part of the metrics failed")
            return False

        if not all(await asyncio.gather(*map(attempt, parts))):
            self._complete = False

    def _set(self, name: str, value: float, *labels: str) -> None:
        self._gauges[name].add_metric(labels, value)

    async def _clusters(self, viewer: Viewer) -> None:
        await self._each(*map(self._cluster, viewer.clusters(await self._site.logs.names())))

    async def _cluster(self, name: str) -> None:
        cluster = await self._site.cluster(name)
        await self._each(*(part(cluster) for part in (self._log, self._health, self._views, self._figures)))

    async def _storage(self) -> None:
        if not isinstance(source := self._site.logs.source, Log):
            account = await source.jetstream().account_info()
            self._set("storage_used_bytes", account.storage)
            if account.limits.max_storage > 0:
                self._set("storage_limit_bytes", account.limits.max_storage)

    async def _log(self, cluster: ServedCluster) -> None:
        log, name = cluster.log, cluster.log.cluster
        tip = await log.tip()
        self._set("log_records", tip.seq, name)
        self._set("log_bytes", await log.size(), name)
        if tip.seq:
            age = await age_of(log, tip.time, now())
            self._set("log_age_seconds", age.seconds, name)
            self._set("log_ahead_seconds", age.ahead, name)
        if not isinstance(log, StreamLog):
            return
        for lane in map(cluster.lane, (None, *cluster.catalog.custom)):
            progress = await read_progress(log, lane)
            behind = max(tip.seq - (progress.seq if progress else 0), 0)
            self._set("projector_lag_records", behind, name, lane.name)
            if progress and progress.seq:
                seconds = max(seconds_between(progress.time, tip.time), 0)
                self._set("projector_lag_seconds", seconds, name, lane.name)

    async def _health(self, cluster: ServedCluster) -> None:
        """What the alerts need, without any fold."""
        log = cluster.log
        self._set("log_lost_objects", len(await log.losses()), log.cluster)
        coverage = await log.present_coverage()
        self._set("log_bridged", coverage.bridged, log.cluster)
        self._set(
            "log_open_gaps", len({(gap.kind, gap.namespace, gap.name) for gap in coverage.open}), log.cluster
        )

    async def _views(self, cluster: ServedCluster) -> None:
        async with cluster.live(cluster.lane(None)).current() as live:
            for name in _COUNTED:
                view = live.fold.projections[name]
                assert isinstance(view, View)
                await self._count(cluster.log.cluster, view)

    async def _count(self, cluster: str, view: View) -> None:
        field, lifecycle = next(iter(view.lifecycles.items()))
        phases: Counter[str] = Counter()
        depths: Counter[str] = Counter()
        async for key in in_turns(view.keys()):
            if item := view.summary(key):
                phases[item[field] if item[field] in lifecycle.states else OTHER] += 1
                queue = (view.queue_label(key, item) or OTHER)[:_LONGEST_LABEL]
                depths[queue] += lifecycle.tone(item[field]) == WAITING
        for phase in (*lifecycle.states, OTHER) if phases else ():
            self._set("jobs", phases[phase], cluster, view.name, phase)
        # By name, not by depth, so that the set of series stays the same from one scrape to the next.
        for queue in sorted(depths.keys() - {OTHER})[MOST_QUEUES:]:
            depths[OTHER] += depths.pop(queue)
        for queue, depth in sorted(depths.items()):
            self._set("queue_depth", depth, cluster, view.name, queue)

    async def _figures(self, cluster: ServedCluster) -> None:
        name, figures = cluster.log.cluster, cluster.figures
        async with cluster.ledger.current():
            figures.catch_up()
            for view, histogram in figures.histograms.items():
                bounds = (*(str(float(bound)) for bound in BOUNDS), "+Inf")
                buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
                self._waits.add_metric([name, view], buckets, histogram.seconds)
            for outcome in OUTCOMES:
                self._endings.add_metric([name, outcome], figures.endings[outcome])
            waiting = figures.waiting()
            for blocker in BLOCKERS:
                self._set("jobs_waiting", waiting[blocker], name, blocker)
            self._gpus(name, figures.gpus())

    def _gpus(self, cluster: str, models: dict[str, Gpus]) -> None:
        named = set(sorted(models.keys() - {"", OTHER})[:MOST_MODELS])
        labelled: dict[str, list[Gpus]] = {OTHER: []}
        for model, gpus in sorted(models.items()):
            labelled.setdefault(model[:_LONGEST_LABEL] if model in named else OTHER, []).append(gpus)
        for label, parts in labelled.items():
            self._set("gpus", sum(each.total for each in parts) / 1000, cluster, label)
            self._set("gpus_allocated", sum(each.allocated for each in parts) / 1000, cluster, label)
            for blocker in BLOCKERS:
                stranded = sum(each.stranded[blocker] for each in parts)
                self._set("gpus_stranded", stranded / 1000, cluster, label, blocker)
