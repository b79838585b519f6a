"""The notifier: while it holds the lease, it follows the log and fills each webhook's outbox.

Outboxes are stored ahead of the cursor. So a crash loses nothing, and what is read twice is known to be told.
"""

import asyncio
import logging
import time
from contextlib import aclosing
from datetime import UTC, datetime

from ...events.times import seconds_between
from ...projections.notify.lookout import Lookout
from ...projections.notify.notice import WAITED, Due
from ...projections.recording.coverage import STALE_SECONDS
from ...projections.rules.findings import Position
from ..errors import Lost, NotKept, Unreachable
from ..jetstream.connection import TRANSIENT_ERRORS
from ..jetstream.guard import Conflict
from ..log.lease import Lease
from ..log.moments import now
from ..log.stream import StreamLog
from ..replay.follower import Follower
from ..runtime.backoff import Backoff
from ..runtime.storage import LogFull
from ..runtime.tasks import until_one_ends
from .courier import Courier, logger
from .explaining import Explainer
from .metrics import ACTIVE, LAG, PENDING
from .outbox import Outbox, Saved, mark_of
from .settings import Webhook
from .store import CURSOR, Cursor, Store, outbox_key
from .timing import Timing
from .wording import Site

_STUCK_SECONDS = 10  # Between two tries while the store is full, or records are lost.
_SPARE_MARKS = 1000


class _Replaced(Exception):
    """Another log has taken the name."""


async def notify(
    log: StreamLog,
    webhooks: list[Webhook],
    page: str,
    began: datetime | None = None,
    timing: Timing | None = None,
) -> None:
    """Runs until it is cancelled. All of a log that was made after it `began` is news."""
    began, timing = began or datetime.now(UTC), timing or Timing()
    standing_by = has_losses = False
    backoff = Backoff(timing.first_pause, 8 * timing.first_pause)

    def stand_by(_: str) -> None:
        nonlocal standing_by
        if not standing_by:
            logger.info("standing by")
        standing_by = True

    async with Lease(log, "notifier", "notifier") as lease:
        while True:
            try:
                await lease.acquire(stand_by)
                standing_by, turn = False, _Turn(log, webhooks, Site(log.cluster, page), timing)
                skips, has_losses = has_losses, False
                await until_one_ends(turn.run(began, skips), lease.lost())
            except (Conflict, LogFull, Lost, NotKept, Unreachable, _Replaced, *TRANSIENT_ERRORS) as error:
                if log.client.is_closed:
                    raise
                has_losses, is_stuck = isinstance(error, Lost), isinstance(error, LogFull | Lost)
                cause = str(error) or type(error).__name__
                logger.log(
                    logging.ERROR if is_stuck else logging.WARNING, "starting over", extra={"cause": cause}
                )
                await backoff.pause(_STUCK_SECONDS * is_stuck)


class _Turn:
    """One spell of holding the lease."""

    def __init__(self, log: StreamLog, webhooks: list[Webhook], site: Site, timing: Timing) -> None:
        self._log, self._webhooks, self._site, self._timing = log, webhooks, site, timing
        self._lookout = Lookout()
        self._couriers: list[Courier] = []
        self._is_behind = True

    async def run(self, began: datetime, skips: bool) -> None:
        """It `skips` to the log's end when the records after its cursor are lost."""
        ACTIVE.set(1)
        try:
            await self._load(began, skips)
            logger.info("notifying", extra={"seq": self._follower.tip.seq, "webhooks": self._cursor.webhooks})
            explainer = Explainer(self._log, self._timing.why)
            work = [courier.run(explainer.explain, self._is_coming) for courier in self._couriers]
            if any(rule.namespaces for hook in self._webhooks for rule in hook.rules):
                work.append(explainer.keep_directory())
            await until_one_ends(self._follow(), self._keep_time(), self._keep_state(), *work)
        finally:
            ACTIVE.set(0)
            PENDING.clear()

    async def _load(self, began: datetime, skips: bool) -> None:
        log, info = self._log, await self._log.info()
        self._store = await Store.open(log)
        created, end = str(info.created), info.state.last_seq
        stored = await self._store.read(CURSOR, Cursor)
        known = stored if stored and stored.created == created and stored.seq <= end else None
        if not known and info.created and info.created >= began:
            end = 0
        start = known.seq if known and not skips else end
        self._follower = follower = await Follower.at(log, self._lookout, start)
        if known and follower.tip.seq > known.seq:
            missed = {"first": known.seq + 1, "last": follower.tip.seq}
            logger.warning("these records are gone, and what happened in them is not told", extra=missed)
        lengths = {rule.waited for hook in self._webhooks for rule in hook.rules if WAITED in rule.events}
        at = Position(follower.tip.seq, follower.tip.time)
        self._lookout.begin(at, await log.coverage(at.time), lengths, self._tell)
        new = []
        for hook in self._webhooks:
            saved = await self._store.read(outbox_key(hook.name), Saved)
            if saved and known:
                self._add(hook, Outbox(saved))
            else:
                new.append(hook)
        await follower.advance(end)
        old = self._lookout.present() if new else []
        for hook in new:
            self._add(hook, Outbox(Saved(floor=end))).mark(old)
        names = [hook.name for hook in self._webhooks]
        for name in sorted(set(stored.webhooks if stored else ()) - set(names)):
            await self._remove(name)
        self._cursor = Cursor(created, -1, names)
        await self._save()

    def _add(self, webhook: Webhook, outbox: Outbox) -> Outbox:
        self._couriers.append(Courier(webhook, outbox, self._store, self._site, self._timing))
        return outbox

    async def _remove(self, name: str) -> None:
        saved = await self._store.read(outbox_key(name), Saved)
        if saved and (pending := Outbox(saved).pending):
            logger.warning(
                "dropping what a removed webhook was owed", extra={"webhook": name, "notices": pending}
            )
        await self._store.delete(outbox_key(name))

    def _tell(self, due: Due) -> None:
        for courier in self._couriers:
            courier.offer(due)

    def _is_coming(self, endings: bool) -> bool:
        return self._is_behind or (endings and self._lookout.has_unsettled_endings)

    async def _follow(self) -> None:
        async with aclosing(self._follower.tips(None)) as tips:
            async for _ in tips:
                await asyncio.sleep(0)

    async def _keep_time(self) -> None:
        """Lets log time run on in a quiet cluster, but only while NATS confirms that no record has come."""
        log, lookout = self._log, self._lookout
        seq, arrived = lookout.at.seq, await log.retry(log.arrived_at, None)
        since = time.monotonic() - max(seconds_between(arrived or now(), now()), 0)
        earlier_end = await log.retry(log.last_seq, None)
        since = since if earlier_end == self._follower.tip.seq == seq else time.monotonic()
        while True:
            info = await log.retry(log.info, None)
            if str(info.created) != self._cursor.created:
                raise _Replaced("the log was deleted and made anew")
            lag = max(info.state.last_seq - self._follower.tip.seq, 0)
            self._is_behind, earlier_end = self._follower.tip.seq < earlier_end, info.state.last_seq
            LAG.set(lag)
            if lag or seq != lookout.at.seq:
                seq, since = lookout.at.seq, time.monotonic()
            if not self._is_behind:
                quiet = time.monotonic() - since
                lookout.idle(quiet, seconds_between(lookout.at.time, now()) - quiet < STALE_SECONDS)
            await asyncio.sleep(self._timing.round)

    async def _keep_state(self) -> None:
        """Marks are dropped once the stored cursor is past the last record at which their facts could recur."""
        kept, swept = 0, 0
        stale: list[tuple[Outbox, set[bytes]]] = []
        while True:
            await asyncio.sleep(self._timing.cursor)
            await self._save()
            if stale and self._cursor.seq >= swept:
                for outbox, marks in stale:
                    outbox.forget(marks)
                stale = []
            boxes = [courier.outbox for courier in self._couriers]
            if not stale and max(len(box.marks) for box in boxes) > kept + _SPARE_MARKS:
                alive, swept = set(map(mark_of, self._lookout.ids())), self._lookout.at.seq
                stale, kept = [(box, box.marks.keys() - alive) for box in boxes], len(alive)

    async def _save(self) -> None:
        resume = self._lookout.resume
        for courier in self._couriers:
            await courier.save()
        if resume != self._cursor.seq:
            self._cursor.seq = resume
            await self._store.write(CURSOR, self._cursor)
