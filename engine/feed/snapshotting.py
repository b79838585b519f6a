"""Taking snapshots of a custom view as its projector folds it. A failure here only makes readers slower."""

import asyncio
import logging
from itertools import pairwise

import msgspec

from ...events.chain import Tip, canonical
from ...events.errors import SchedlogError
from ...projections.all_jobs import AllJobs
from ...projections.fold import Fold
from ..errors import ProjectionFailed
from ..jetstream.connection import TRANSIENT_ERRORS
from ..log.snapshots import Snapshot, label
from ..log.stream import StreamLog
from ..log.view_snapshots import Stored
from ..replay.catalog import Catalog
from ..replay.follower import Follower
from .lane import FeedLane

STRIDE = 8192
MOST_BYTES = 64 * 2**20
# A larger state is saved less often, so that its snapshots stay a small share of the log's bytes.
_BYTES_PER_RECORD = 16
_ITEMS_AT_ONCE = 200

logger = logging.getLogger("schedlog.projector")


def thinned(points: list[int]) -> set[int]:
    """The points to keep: none is further from the next than that one is from the newest, if that can be had.

    So they number about twice the logarithm of the log's length, and a moment costs at most its age in records.
    """
    kept = [0]
    for point, following in pairwise(points):
        if following - kept[-1] > points[-1] - following:
            kept.append(point)
    return {*kept[1:], *points[-1:]}


class Snapshotter:
    def __init__(self, log: StreamLog, lane: FeedLane, catalog: Catalog) -> None:
        self._log, self._lane, self._catalog = log, lane, catalog
        self._store = log.view_snapshots
        self._due: int | None = None

    async def prepare(self, fold: Fold) -> None:
        log, stored = self._log, await self._store.of(fold.versions())
        if not await log.holes():  # Else the state may be wrong, and its snapshots would outlast the repair.
            self._due = stored[-1].seq + STRIDE if stored else min(await log.sealed_seq() or STRIDE, STRIDE)

    async def follower_at(self, fold: Fold, seq: int) -> Follower:
        """`Follower.at`, leaving snapshots on a long way."""
        points = [stored.seq for stored in await self._store.of(fold.versions()) if stored.seq <= seq]
        follower = await Follower.at(self._log, fold, max(points, default=0))
        while (left := seq - follower.tip.seq) > 0:
            await follower.advance(seq - left // 2 if left > 2 * STRIDE else seq)
            await self.offer(follower)
        return follower

    async def offer(self, follower: Follower) -> None:
        """Takes one if it is due. The fold must stand still meanwhile."""
        tip = follower.tip.copy()
        if self._due is None or tip.seq < self._due:
            return
        self._due = tip.seq + STRIDE
        try:
            data = await self._encode(follower.fold, tip)
            self._due = max(self._due, tip.seq + len(data) // _BYTES_PER_RECORD)
            if len(data) > MOST_BYTES:
                raise SchedlogError(f"the state of {self._lane.name} is over {MOST_BYTES // 2**20} MiB")
            await self._keep(Stored(tip.seq, self._lane.name, label(follower.fold.versions())), data)
        except (SchedlogError, *TRANSIENT_ERRORS) as error:
            logger.warning("no snapshot is taken", extra={"lane": self._lane.name, "cause": str(error)})
            if isinstance(error, ProjectionFailed):
                self._due = None
                await self._store.drop_view(self._lane.name)

    async def _encode(self, fold: Fold, tip: Tip) -> bytes:
        parts = fold.parts()
        # schedlog's own is tested, and a twin of its ledger would double the memory.
        if not isinstance(fold.projections[self._lane.name], AllJobs):
            await self._try_out(fold, whole := dict(parts))
            parts = iter(whole.items())
        return msgspec.msgpack.encode(await asyncio.to_thread(Snapshot.of, tip, fold.versions(), parts))

    async def _try_out(self, fold: Fold, parts: dict[str, bytes]) -> None:
        """A class that cannot restore its state must be slow, and not wrong."""
        name, twin = self._lane.name, self._lane.new_fold(self._catalog, reporting=False)
        twin.restore(parts)
        own, restored = fold.projections[name], twin.projections[name]
        for count, key in enumerate({*own.keys(), *restored.keys()}):
            if canonical(own.view(key)) != canonical(restored.view(key)):
                raise ProjectionFailed(f"the projection {name} shows {key} differently after a restore")
            if not count % _ITEMS_AT_ONCE:
                await asyncio.sleep(0)

    async def _keep(self, new: Stored, data: bytes) -> None:
        objects = self._store.objects
        await objects.create((await self._log.info()).config.num_replicas or 1)
        own = [stored for stored in await self._store.all() if stored.view == new.view]
        earlier = [stored.seq for stored in own if stored.label == new.label and stored.seq < new.seq]
        kept = {new._replace(seq=seq) for seq in thinned([*earlier, new.seq])}
        for stored in set(own) - kept:
            await objects.delete(stored.name)
        await objects.put(new.name, data)
        await self._store.sweep()
