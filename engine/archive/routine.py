"""Archiving by itself, as the log grows."""

import asyncio
import logging

import msgspec

from ...events.errors import SchedlogError
from ..connection import AWAY
from ..http.workers import Workers
from ..log.base import Log
from ..log.stream import StreamLog
from ..target import Target
from . import sealing

CHECK_SECONDS = 15

logger = logging.getLogger("schedlog.archive")


async def _seal_full_segments(log: Log, keep: float | None) -> sealing.Archived:
    assert isinstance(log, StreamLog)
    return await sealing.archive(log, keep, whole=False)


async def keep_archiving(log: StreamLog, target: Target, keep: float | None) -> None:
    """Runs for ever. The work is done in another process, so that it never holds up a bridge."""
    due = True  # At the start too: an upgrade may have outdated the snapshots.
    while True:
        workers = Workers(target)
        try:
            if due or (await log.info()).state.messages > sealing.SEGMENT_RECORDS:
                done = await workers.run(_seal_full_segments, target, keep)
                logger.info("archived", extra=msgspec.json.decode(done))
                due = False
        except (SchedlogError, RuntimeError, *AWAY) as error:
            logger.error("archiving failed", extra={"cause": str(error)})
        finally:
            await workers.aclose()
        await asyncio.sleep(CHECK_SECONDS)
