"""Folding to one moment after another, in any order, as a dragged cursor or a growing log asks for them.

A process that stays keeps checkpoints of the states that it has passed, closer together than the archive's snapshots.
One serves only a fold that would have begun at the same snapshot or anchor, so it changes no answer.
"""

import asyncio
from collections.abc import AsyncGenerator, Hashable
from contextlib import aclosing
from copy import deepcopy
from typing import Self

from msgspec import Struct

from ...events.chain import Tip, Verifier
from ...projections.fold import Fold
from ..log.base import Log
from ..log.snapshots import Snapshot
from ..runtime.cache import Cache
from ..runtime.progress import QUIET, Reporter
from .follower import Follower, report_foreign

STRIDE = 2048
# A larger state is saved less often, so that saving costs little next to folding.
_BYTES_PER_RECORD = 256
# Where a fold ends is saved too, if it has come this share of a stride. Only the last few such are kept.
_STOPS_IN_A_STRIDE, _MOST_STOPS = 64, 2
_is_warm = False


class _Checkpoint(Struct, eq=False):
    """The next one is `due` at that record."""

    path: Hashable
    verifier: Verifier
    parts: dict[str, bytes]
    due: int
    is_a_stop: bool

    @property
    def seq(self) -> int:
        return self.verifier.tip.seq

    @property
    def size(self) -> int:
        return sum(map(len, self.parts.values()))


_saved = Cache[_Checkpoint, _Checkpoint](lambda saved: saved.size)


def stay_warm() -> None:
    """From now on, this process keeps what later questions can use. One that answers once would only lose time."""
    global _is_warm
    _is_warm = True


def is_warm() -> bool:
    return _is_warm


class Seeker:
    """A new fold on its way from its `origin`: the last snapshot that fits, or else the cut.

    Folds of one `path` pass through the same states, if their logs agree.
    """

    def __init__(self, log: Log, fold: Fold, cut: Tip, snapshot: Snapshot | None) -> None:
        self.follower, self._snapshot = Follower(log, fold), snapshot
        self.origin, self.is_anew = snapshot.tip if snapshot else cut, snapshot is None
        self.path = log.cluster, tuple(fold.versions().items()), self.origin.head, self.is_anew
        self._stride, self._saved_at = STRIDE, self.origin.seq
        self._due = self.origin.seq + STRIDE

    @classmethod
    async def before(cls, log: Log, fold: Fold, seq: int) -> Self:
        snapshot, cut = await log.snapshot_before(seq, fold.versions()), await log.cut()
        return cls(log, fold, cut, snapshot if snapshot and snapshot.tip.seq >= cut.seq else None)

    async def has_passed(self, tip: Tip) -> bool:
        """False if another log has taken the name."""
        log = self.follower.log
        return tip.seq <= await log.last_seq() and (await log.tip(tip.seq)).head == tip.head

    async def resume(self, seq: int) -> None:
        """Brings the fold to the last checkpoint up to `seq`, or else to the origin."""
        follower, own = self.follower, [saved for saved in _saved.entries if saved.path == self.path]
        saved = max((each for each in own if each.seq <= seq), key=lambda each: each.seq, default=None)
        if saved and await self.has_passed(saved.verifier.tip):
            follower.fold.restore(_saved.keep(saved, saved).parts)
            follower.verifier = deepcopy(saved.verifier)
            self._stride, self._saved_at, self._due = _stride(saved.parts), saved.seq, saved.due
            return
        for each in own if saved else ():
            _saved.drop(each)
        if self._snapshot:
            follower.restore(self.origin, parts := self._snapshot.parts(follower.fold.versions()))
            self._stride = _stride(parts)
            self._due = self.origin.seq + self._stride
        else:
            await follower.start()

    async def tips(self, end: int, reporter: Reporter, doing: str) -> AsyncGenerator[Tip, None]:
        """Folds up to `end`, and leaves checkpoints on the way."""
        follower = self.follower
        with reporter.progress(doing, end - follower.tip.seq) as progress:
            async with aclosing(
                follower.tips(end, lambda: self._due if _is_warm else None, progress)
            ) as tips:
                async for tip in tips:
                    is_far = (tip.seq - self._saved_at) * _STOPS_IN_A_STRIDE >= self._stride
                    if _is_warm and (tip.seq == self._due or (tip.seq == end and is_far)):
                        self._save()
                    yield tip
                    await asyncio.sleep(0)
        report_foreign(follower.verifier, reporter)

    def _save(self) -> None:
        seq, parts = self.follower.tip.seq, self.follower.fold.snapshot()
        self._stride, self._saved_at, is_a_stop = _stride(parts), seq, seq != self._due
        if is_a_stop:
            stops = [each for each in _saved.entries if each.path == self.path and each.is_a_stop]
            for each in stops[: max(len(stops) + 1 - _MOST_STOPS, 0)]:
                _saved.drop(each)
        else:
            self._due = seq + self._stride
        saved = _Checkpoint(self.path, deepcopy(self.follower.verifier), parts, self._due, is_a_stop)
        _saved.keep(saved, saved)


def _stride(parts: dict[str, bytes]) -> int:
    return max(STRIDE, sum(map(len, parts.values())) // _BYTES_PER_RECORD)


async def sought(log: Log, fold: Fold, end: int, reporter: Reporter = QUIET) -> Follower:
    """Brings a new fold to record `end`, or to the cut if that is later."""
    seeker = await Seeker.before(log, fold, end)
    await seeker.resume(end)
    async for _ in seeker.tips(end, reporter, "replaying"):
        pass
    return seeker.follower


async def seek(log: Log, fold: Fold, end: int) -> Tip:
    return (await sought(log, fold, end)).tip
