"""The size and health of logs."""

from collections.abc import Awaitable

from msgspec import Struct, field

from ...events.errors import SchedlogError
from ...events.times import shifted
from ...projections.recording.coverage import STALE_SECONDS, Gap
from ..errors import Lost
from ..jetstream.connection import TRANSIENT_ERRORS
from ..log.base import Log
from ..log.clocks import AHEAD_SECONDS, age_of
from ..log.moments import now

MOST_GAPS = 100


class Head(Struct):
    """A log's last record."""

    cluster: str
    seq: int
    time: str | None


async def head_of(log: Log) -> Head:
    tip = await log.tip()
    return Head(log.cluster, tip.seq, tip.time if tip.seq else None)


class Status(Struct):
    """`lag_seconds` is the age of a bridged log's last record; None for a log that was only imported.

    `gaps` has the open ones and the last that closed, and `more_gaps` tells that there are earlier ones.
    `ahead_seconds` is how far that record is stamped in the future, and `ahead_from` the first such record.
    `damage` tells what the archive has lost. With an `error`, the log could not be read, and the rest is empty.
    """

    cluster: str
    seq: int
    head: str
    kept_from: int
    first_time: str | None
    time: str | None
    bytes: int
    lag_seconds: float | None
    stale: bool
    gaps: list[Gap]
    ahead_seconds: float = 0
    ahead_from: int | None = None
    damage: list[str] = field(default_factory=list)
    error: str | None = None
    more_gaps: bool = False


async def or_error(cluster: str, asking: Awaitable[Status]) -> Status:
    """The status, or one that holds the error, since one cluster's failure must not hide the others."""
    try:
        return await asking
    except Exception as error:
        cause = str(error) if isinstance(error, SchedlogError) else f"{type(error).__name__}: {error}"
        return Status(
            cluster=cluster,
            seq=0,
            head="",
            kept_from=0,
            first_time=None,
            time=None,
            bytes=0,
            lag_seconds=None,
            stale=False,
            gaps=[],
            error=f"NATS does not answer: {str(error) or 'timeout'}"
            if isinstance(error, TRANSIENT_ERRORS)
            else cause,
        )


async def status(log: Log) -> Status:
    tip, coverage, losses = await log.tip(), await log.present_coverage(MOST_GAPS + 1), await log.losses()
    bridged, cut, present = coverage.bridged and log.live, await log.cut(), now()
    age = await age_of(log, tip.time, present)
    gaps = [gap for gap in coverage.gaps() if not gap.initial]
    closed = sorted((gap for gap in gaps if gap.end_seq), key=lambda gap: gap.end_seq or 0)
    left_out = set(map(id, closed[:-MOST_GAPS]))
    return Status(
        cluster=log.cluster,
        seq=tip.seq,
        head=tip.head,
        kept_from=cut.seq + 1,
        first_time=None if any(lost.seq == 1 for lost in losses) else await log.first_time(),
        time=tip.time if tip.seq else None,
        bytes=await log.size(),
        lag_seconds=age.seconds if bridged else None,
        stale=bridged and age.seconds > STALE_SECONDS,
        gaps=[gap for gap in gaps if id(gap) not in left_out],
        more_gaps=bool(left_out),
        ahead_seconds=age.ahead,
        ahead_from=await _first_after(log, shifted(present, AHEAD_SECONDS)) if age.ahead else None,
        damage=[str(lost) for lost in losses],
    )


async def _first_after(log: Log, time: str) -> int:
    try:
        return await log.seq_at(time) + 1
    except Lost as lost:
        return lost.seq
