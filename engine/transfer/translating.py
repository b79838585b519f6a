"""Translates the feed lines of a file that is being imported, going on from what the log held before it."""

from contextlib import aclosing
from functools import partial

from ...events.errors import BadInput
from ...events.redact import Redactor
from ...projections.fold import Fold
from ...projections.recording.inventory import Inventory
from ..log.files import Feeds
from ..log.prepared import Prepared
from ..log.stream import StreamLog
from ..replay.follower import Follower
from .preparing import Batches


async def translated(batches: Batches, log: StreamLog, redactor: Redactor) -> Batches:
    """An error comes after the events ahead of it."""
    feeds, start = None, ""
    async with aclosing(batches):
        async for batch in batches:
            start = start or next((line.time for line in batch if line.timed), "")
            if feeds is None and any(line.feed for line in batch):
                before = await log.retry(partial(_before, log, start))
                feeds = Feeds(before, redactor)
            if feeds is None:
                yield batch
                continue
            events: list[Prepared] = []
            try:
                for line in batch:
                    events += feeds.translate(line)
            except BadInput:
                yield events
                raise
            yield events


async def _before(log: StreamLog, time: str) -> Inventory:
    """Records from the file's first time on do not count, so that a second import gives the same events."""
    inventory = Inventory()
    await Follower.at(log, Fold([inventory]), await log.seq_at(time, inclusive=False))
    return inventory
