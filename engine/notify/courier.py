"""Delivering to one webhook, which holds up no other."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable

import aiohttp
import msgspec
from yarl import URL

from ...projections.blockers.verdict import NEVER_FITS
from ...projections.endings.ending import PREEMPTED
from ...projections.notify.notice import KILLED, Due
from ...projections.notify.rules import choose
from ..questions.address import proxy_for
from ..runtime.backoff import Backoff, retry_after
from .metrics import DROPPED, NOTICES, PENDING, POSTS
from .outbox import MOST_SINGLE, Message, Outbox
from .settings import SLACK, Webhook
from .slack import as_slack
from .store import Store, outbox_key
from .timing import Timing
from .wording import Site, as_json, headline

ID_HEADER = "Idempotency-Key"
DELIVERED, FAILED, REFUSED = "delivered", "failed", "refused"
_MOST_REFUSALS = 3
_MOST_PER_PACE = 10
_LONGEST_RETRY_AFTER = 3600
_TRY_AGAIN = (408, 425, 429)

logger = logging.getLogger("schedlog.notify")


class Courier:
    """A message is stored before it is first posted, so each later try has the same ID and body."""

    def __init__(self, webhook: Webhook, outbox: Outbox, store: Store, site: Site, timing: Timing) -> None:
        self.webhook, self.outbox = webhook, outbox
        self._store, self._site, self._timing = store, site, timing
        self._proxy = proxy_for(URL(webhook.url))
        self._saving, self._saved = asyncio.Lock(), outbox.changes
        self._first = self._last = time.monotonic()  # When the gathered notices came.
        self._sent: deque[float] = deque(maxlen=_MOST_PER_PACE)
        PENDING.labels(webhook.name).set_function(lambda: outbox.pending)
        DROPPED.labels(webhook.name)
        for result in (DELIVERED, FAILED, REFUSED):
            POSTS.labels(webhook.name, result)

    def offer(self, due: Due) -> None:
        if (notice := choose(self.webhook.rules, due)) and self.outbox.is_news(due):
            self._last = time.monotonic()
            self._first = self._first if self.outbox.counts else self._last
            self.outbox.add(notice)
            NOTICES.labels(self.webhook.name, notice.event).inc()

    async def save(self) -> None:
        async with self._saving:
            if (changes := self.outbox.changes) != self._saved:
                await self._store.write(outbox_key(self.webhook.name), self.outbox.saved())
                self._saved = changes

    async def run(
        self, explain: Callable[[Message], Awaitable[None]], is_coming: Callable[[bool], bool]
    ) -> None:
        """`is_coming` tells whether more notices are known to be on their way: any, or also endings."""
        timeout = aiohttp.ClientTimeout(total=self._timing.request)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            while True:
                if not (message := self.outbox.sending):
                    while not self._is_ripe(is_coming):
                        await asyncio.sleep(self._timing.round)
                    message = self.outbox.seal()
                if not message.is_explained:
                    await explain(message)
                    self.outbox.changes += 1
                await self.save()
                self.outbox.settle(await self._deliver(session, message))
                self._sent.append(time.monotonic())
                await self.save()

    def _is_ripe(self, is_coming: Callable[[bool], bool]) -> bool:
        counts, timing, now = self.outbox.counts, self._timing, time.monotonic()
        if not counts or (len(self._sent) == _MOST_PER_PACE and now - self._sent[0] < timing.pace):
            return False
        can_wait = counts.total() > MOST_SINGLE and NEVER_FITS not in counts
        if now - self._first >= (timing.longest_storm if can_wait else timing.longest_hold):
            return True
        return now - self._last >= timing.quiet and not is_coming(PREEMPTED in counts or KILLED in counts)

    async def _deliver(self, session: aiohttp.ClientSession, message: Message) -> bool:
        """Tries until the webhook takes it, or has refused it a few times."""
        render = as_slack if self.webhook.format == SLACK else as_json
        body, name = msgspec.json.encode(render(message, self._site)), self.webhook.name
        backoff, refusals = Backoff(self._timing.first_pause, self._timing.longest_pause), 0
        about = {"webhook": name, "id": message.id, "notices": message.count}
        while True:
            result, cause, pause = await self._post(session, message.id, body)
            POSTS.labels(name, result).inc()
            if result == DELIVERED:
                logger.info("delivered", extra=about)
                return True
            refusals += result == REFUSED
            if refusals == _MOST_REFUSALS:
                DROPPED.labels(name).inc(message.count)
                lost = [headline(notice) for notice in message.notices]
                logger.error("giving a message up", extra=about | {"cause": cause, "titles": lost})
                return False
            logger.warning("the webhook did not take a message", extra=about | {"cause": cause})
            await backoff.pause(pause)

    async def _post(
        self, session: aiohttp.ClientSession, message_id: str, body: bytes
    ) -> tuple[str, str, float]:
        """The result, its cause, and the seconds to wait. An error's text, or an answer's, may hold the URL."""
        headers = {"Content-Type": "application/json", "User-Agent": "schedlog", ID_HEADER: message_id}
        try:
            async with session.post(
                self.webhook.url, data=body, headers=headers, allow_redirects=False, proxy=self._proxy
            ) as answer:
                status, pause = answer.status, retry_after(answer.headers, _LONGEST_RETRY_AFTER)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return FAILED, type(error).__name__, 0
        if status < 300:
            return DELIVERED, "", 0
        cause = f"HTTP {status}{', and redirects are not followed' * (status < 400)}"
        return FAILED if status >= 500 or status in _TRY_AGAIN else REFUSED, cause, pause
