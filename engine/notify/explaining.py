"""`why`'s sentences for a message that is about to be sent, and other teams' names out of it."""

import asyncio
import gc
import logging
from contextlib import suppress

from msgspec import structs

from ...events.errors import NotFound, SchedlogError
from ...events.times import shifted
from ...projections.notify.notice import FINDING, WAITED, Notice
from ..jetstream.connection import TRANSIENT_ERRORS
from ..log.base import Log
from ..queries.why import Why, why
from ..tenancy.directory import Directory
from ..tenancy.tenant import About, Tenant
from .outbox import Message

_MOST_NOTES = 3
_DIRECTORY_SECONDS = 10
logger = logging.getLogger("schedlog.notify")


class Explainer:
    """It asks one question at a time, as each holds a copy of the cluster's state."""

    def __init__(self, log: Log, patience: float) -> None:
        self._log, self._patience = log, patience
        self._turn = asyncio.Lock()
        self._directory = Directory(log)

    async def keep_directory(self) -> None:
        """Learning whose each name is can take longer than a team's message may wait."""
        while True:
            with suppress(SchedlogError, *TRANSIENT_ERRORS):  # A message that needs it tells of the cause.
                await self._directory.catch_up()
            await asyncio.sleep(_DIRECTORY_SECONDS)

    async def explain(self, message: Message) -> None:
        """No failure keeps a message from going out. It then goes without the text that is not censored yet."""
        try:
            async with asyncio.timeout(self._patience), self._turn:
                await self._explain(message)
        except Exception as error:
            cause = str(error) or type(error).__name__
            logger.warning("a message goes without its details", extra={"id": message.id, "cause": cause})
            message.notices = [
                structs.replace(each, message="", hint="") if each.audience else each
                for each in message.notices
            ]
            message.notes = ["the details could not be worked out: follow the link"]
        message.is_explained = True

    async def _explain(self, message: Message) -> None:
        first = message.notices[0]
        answer = None if first.event == FINDING else await self._why(first)
        gc.collect()  # `why` leaves its fold behind in cycles, which are seldom collected.
        if any(notice.audience for notice in message.notices):
            await self._directory.catch_up()
        if answer:
            message.summary = self._censored(answer.summary, first)
            message.notes = [self._censored(note, first) for note in answer.notes[:_MOST_NOTES]]
            if first.event == WAITED and answer.until < shifted(first.time, first.seconds - 1):
                message.notes.append(f"durations are counted up to the log's last record, of {answer.until}")
        message.notices = [
            structs.replace(
                each, message=self._censored(each.message, each), hint=self._censored(each.hint, each)
            )
            for each in message.notices
        ]

    def _censored(self, text: str, notice: Notice) -> str:
        if not notice.audience:
            return text
        return Tenant(self._directory, notice.audience).sentence(text, About.OWN)

    async def _why(self, notice: Notice) -> Why:
        """As of now, unless another job has taken the name since."""
        key, kind = notice.key, notice.kind.rpartition("/")[2].lower()
        for name, until in ((key, None), (key, notice.seq), (f"{kind}/{key}", notice.seq)):
            answer = await why(self._log, name, until=until, namespaces=notice.audience, with_start=False)
            if answer.job and (answer.job.key, answer.job.uid or "") == (key, notice.uid):
                return answer
        raise NotFound(f"{key} stands for another job")
