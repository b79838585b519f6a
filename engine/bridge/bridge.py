"""A bridge's life: standing by, taking its turn, and going back to the log after any trouble."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from ...events.errors import BadInput, NotKept, Unreachable
from ..archive.folds import InventoryFold
from ..connection import AWAY, PATIENCE_SECONDS, patiently
from ..kube.api import KubeApi, KubeError
from ..log.append import Conflict, LogFull, Writer
from ..log.lease import Lease
from ..log.stream import StreamLog
from ..replay import fold_log
from ..tasks import until_one_ends
from .metrics import WRITING
from .outbox import Outbox
from .plan import Plan
from .recorder import Recorder
from .source import logger
from .yunikorn.status import write_statuses

_FIRST_CONTACT_TRIES = 4


class Bridge:
    def __init__(self, log: StreamLog, api: KubeApi, plan: Plan) -> None:
        self._log, self._api, self._plan = log, api, plan
        self._recorder: Recorder | None = None
        self._standing_by = False

    def ready(self) -> bool:
        return self._log.client.is_connected and (
            self._recorder.ready if self._recorder else self._standing_by
        )

    async def run(self) -> None:
        if not await patiently(self._log.client, self._log.last_seq, PATIENCE_SECONDS):
            await self._first_contact()
        async with Lease(self._log, "writer", "bridge") as lease:
            while True:
                pause = 0.5
                try:
                    await self._turn(lease)
                except LogFull as error:
                    logger.error("the log is full", extra={"cause": str(error)})
                    pause = 10
                except (Conflict, NotKept, Unreachable, *AWAY) as error:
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

    async def _turn(self, lease: Lease) -> None:
        state = InventoryFold()
        verifier = await fold_log(self._log, state, await self._log.last_seq())
        inventory = state.inventory

        async def learn(batches: AsyncGenerator[list[bytes], None]) -> None:
            async with aclosing(batches):
                async for batch in batches:
                    for record in verifier.records(batch):
                        inventory.apply(record)

        try:
            # A standby keeps up with the log, so that it can take over at once.
            await until_one_ends(lease.acquire(self._stand_by), learn(self._log.follow(verifier.tip.seq + 1)))
            await learn(self._log.read(verifier.tip.seq + 1, await self._log.last_seq()))
            logger.info("writing", extra={"cluster": self._log.cluster, "seq": verifier.tip.seq})
            WRITING.set(1)
            outbox = Outbox(Writer(self._log, verifier.tip, patience=None), inventory, self._plan.redactor)
            self._recorder = Recorder(outbox, self._api, self._plan)
            statuses = [write_statuses(self._api, self._log)] if self._plan.write_app_status else []
            await until_one_ends(self._recorder.run(), lease.lost(), *statuses)
        finally:
            self._recorder, self._standing_by = None, False
            WRITING.set(0)

    def _stand_by(self, holder: str) -> None:
        if not self._standing_by:
            logger.info("standing by", extra={"cluster": self._log.cluster, "writer": holder})
        self._standing_by = True
