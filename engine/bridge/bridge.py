"""A bridge's life: standing by, taking its turn, and going back to the log after any trouble."""

import asyncio
import itertools
from contextlib import aclosing, suppress
from datetime import datetime

import msgspec

from ...events.errors import BadInput
from ...events.times import EPOCH, seconds_between
from ...projections.recording.coverage import STALE_SECONDS
from ..errors import Lost, NotKept, Unreachable
from ..jetstream.connection import TRANSIENT_ERRORS
from ..kube.api import KubeApi, KubeError
from ..log.append import Conflict, LogFull, Writer
from ..log.lease import Lease
from ..log.stream import StreamLog
from ..runtime.backoff import Backoff
from ..runtime.tasks import until_one_ends
from .clock import AGREEMENT_SECONDS, Clock
from .identity import ClusterIdentity
from .metrics import WRITING
from .outbox import Outbox
from .plan import Plan
from .recorder import Recorder
from .resuming import resume_inventory
from .source import TICK_SECONDS, logger
from .yunikorn.status import write_statuses

_FIRST_CONTACT_TRIES = 4
_CONTACT_SECONDS = 3
_REPAIR_SECONDS = 3
# A standby has no watch whose answers would tell it the API server's time.
_COMPARE_CLOCKS_SECONDS = 60


class _StreamTimes(msgspec.Struct):
    """What NATS's clock says in a stream's info. Servers before 2.10 do not give `ts`, the present."""

    created: datetime = datetime.fromisoformat(EPOCH)
    ts: datetime | None = None


class Bridge:
    def __init__(self, log: StreamLog, api: KubeApi, plan: Plan, clock: Clock | None = None) -> None:
        self._log, self._api, self._plan = log, api, plan
        self._clock = clock or Clock()
        self._recorder: Recorder | None = None
        self._standing_by = False

    def ready(self) -> bool:
        return self._log.client.is_connected and (
            self._recorder.ready if self._recorder else self._standing_by
        )

    async def run(self) -> None:
        tip = await self._log.retry(self._log.tip)
        nats_time = await self._log.retry(self._nats_time)
        self._clock.note_past(datetime.fromisoformat(tip.time).timestamp(), nats_time.timestamp())
        self._api.on_date = self._clock.compare
        if not tip.seq:
            await self._first_contact()
        await until_one_ends(self._take_turns(), self._keep_time())

    async def _nats_time(self) -> datetime:
        answer = await self._log.client.request(f"$JS.API.STREAM.INFO.{self._log.stream}", timeout=5)
        times = msgspec.json.decode(answer.data, type=_StreamTimes)
        return times.ts or times.created

    async def _keep_time(self) -> None:
        while True:
            for _ in range(int(_COMPARE_CLOCKS_SECONDS / TICK_SECONDS)):
                await asyncio.sleep(TICK_SECONDS)
                if self._clock.unconfirmed:
                    break
            with suppress(KubeError, TimeoutError):
                await asyncio.wait_for(self._api.get("/api"), _CONTACT_SECONDS)

    async def _take_turns(self) -> None:
        async with Lease(self._log, "writer", "bridge") as lease:
            while True:
                pause = 0.5
                try:
                    await self._turn(lease)
                except LogFull as error:
                    logger.error("the log is full", extra={"cause": str(error)})
                    pause = 10
                except (Conflict, Lost, NotKept, Unreachable, *TRANSIENT_ERRORS) as error:
                    if self._log.client.is_closed:
                        raise
                    logger.warning("starting over from the log", extra={"cause": str(error)})
                await asyncio.sleep(pause)

    async def _first_contact(self) -> None:
        """With no recording to keep honest, a wrong address or credential is better told than retried."""
        for tries_left in reversed(range(_FIRST_CONTACT_TRIES)):
            try:
                await self._api.get("/api")
                return
            except KubeError as error:
                if error.status == 401:
                    raise BadInput(
                        f"the API server at {self._api.server} refuses the credentials: {error}"
                    ) from error
                if error.status:
                    return
                if error.silent or not tries_left:
                    raise Unreachable(
                        f"cannot reach the API server at {self._api.server}: {error}"
                    ) from error
                await asyncio.sleep(1)

    async def _contact(self, identity: ClusterIdentity, log_time: str, tries: int) -> None:
        """Learns the API server's cluster and time before anything is appended.

        With no answer, the bridge still goes on to record its gaps, but only if something vouches for its clock.
        """
        backoff = Backoff(TICK_SECONDS, _CONTACT_SECONDS)
        for tried in itertools.count(1):
            recent = abs(seconds_between(log_time, self._clock.now())) < STALE_SECONDS
            may_go_on = self._clock.compared or recent
            try:
                await asyncio.wait_for(identity.confirm(), _CONTACT_SECONDS if may_go_on else None)
                return
            except (KubeError, TimeoutError) as error:
                if may_go_on and tried >= tries:
                    return
                if tried.bit_count() == 1:
                    logger.warning("waiting for the API server", extra={"cause": str(error) or "no answer"})
            await backoff.pause()

    def _tell_if_ahead(self, log_time: str) -> None:
        if seconds_between(self._clock.now(), log_time) > AGREEMENT_SECONDS:
            logger.error(
                "the log is ahead of the clock, so new records get its last time and not their own:"
                ' see "Rescuing a log that is ahead" in docs/operate/operating.md',
                extra={"log_time": log_time, "now": self._clock.now()},
            )

    async def _turn(self, lease: Lease) -> None:
        resumed = await resume_inventory(self._log)
        inventory, follower = resumed.inventory, resumed.follower
        identity = ClusterIdentity(self._api, self._log.cluster, inventory)
        await self._contact(identity, follower.tip.time, _FIRST_CONTACT_TRIES)

        async def learn(end: int | None) -> None:
            async with aclosing(follower.tips(end)) as tips:
                async for _ in tips:
                    identity.recheck()

        try:
            # A standby keeps up with the log, so that it can take over at once.
            await until_one_ends(lease.acquire(self._stand_by), learn(None))
            await learn(await self._log.last_seq())
            await self._contact(identity, follower.tip.time, 1)
            self._tell_if_ahead(follower.tip.time)
            logger.info("writing", extra={"cluster": self._log.cluster, "seq": follower.tip.seq})
            WRITING.set(1)
            writer, plan = Writer(self._log, follower.tip, patience=None), self._plan
            outbox = Outbox(writer, inventory, plan.redactor, plan.slim, self._clock)
            self._recorder = Recorder(outbox, self._api, plan, identity, resumed)
            statuses = [write_statuses(self._api, self._log, self._clock)] if plan.write_app_status else []
            repair = [self._repaired()] if resumed.lost_from else []
            await until_one_ends(self._recorder.run(), lease.lost(), *statuses, *repair)
        finally:
            self._recorder, self._standing_by = None, False
            WRITING.set(0)

    async def _repaired(self) -> None:
        """Returns once the whole log can be read, so that the next turn finds the deletes that this one cannot."""
        logger.error("the archive has lost records: recording goes on, and `schedlog status` says which")
        while True:
            await asyncio.sleep(_REPAIR_SECONDS)
            with suppress(Unreachable, *TRANSIENT_ERRORS):
                if not await self._log.losses():
                    return

    def _stand_by(self, holder: str) -> None:
        if not self._standing_by:
            logger.info("standing by", extra={"cluster": self._log.cluster, "writer": holder})
        self._standing_by = True
