"""A named subscription: a JetStream consumer, and the proof that it has skipped nothing.

When retention drops a message, NATS moves a consumer past it as if it had been acknowledged. So the
consumer's description holds a mark up to which all was truly handled. The mark advances only while the
stream still has every message after it; once the stream does not, each worker can see that for itself.
"""

import asyncio
import re
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from ...events.errors import BadInput
from ..errors import ListAgain
from ..feed.cursor import OLDEST, Cursor
from ..feed.reading import ChangeFeed, list_again
from ..questions.outages import ask
from ..runtime.progress import QUIET

REDELIVER_SECONDS = 30.0


class SubscriptionState(Struct):
    """The subscription began `after` a cursor, at the stream sequence `start`. Up to `handled`, it is done."""

    after: Cursor
    start: int
    handled: int
    redeliver_after: float


class Durable:
    state: SubscriptionState

    def __init__(self, feed: ChangeFeed, name: str, view: str | None) -> None:
        if not re.fullmatch("[A-Za-z0-9_-]{1,64}", name):
            raise BadInput(f"{name[:80]!r} cannot name a subscription: use up to 64 letters, digits, - and _")
        self.feed, self.name = feed, name
        self._js, self._stream = feed.log.js, feed.lane.stream
        self._subject = feed.lane.subject(view) if view else None

    async def join(self, after: str | None, redeliver_after: float | None) -> None:
        """Makes it if it is new. One that has lost changes is begun anew only from a cursor."""
        seconds = REDELIVER_SECONDS if redeliver_after is None else redeliver_after
        if not seconds > 0:
            raise BadInput("redeliver_after must be a number of seconds above 0")
        while not await ask(self.feed.log, partial(self._join, after, seconds), patience=None):
            after = after or OLDEST
            await asyncio.sleep(0.25)
        exists = f"as the subscription {self.name} exists"
        if after not in (None, OLDEST, str(self.state.after)):
            QUIET.warn(f"`after` has no effect, {exists}: it goes on from its own place")
        if redeliver_after not in (None, self.state.redeliver_after):
            QUIET.warn(
                f"`redeliver_after` has no effect, {exists}: it keeps {self.state.redeliver_after:g} s"
            )

    async def _join(self, after: str | None, redeliver_after: float) -> bool:
        """Joins or makes the subscription. Returns False while no projector has begun the feed."""
        if found := await self._load():
            self.state = found[0]
            try:
                await self.check(idle=True)
                return True
            except ListAgain:
                if after in (None, OLDEST):
                    raise
        place = await self.feed.locate(after)
        if place is None:
            return False
        if found:
            with suppress(NotFoundError):
                await self._js.delete_consumer(self._stream, self.name)
        start, passed = place
        self.state = SubscriptionState(passed, start, start - 1, redeliver_after)
        try:
            await self._store()
        except APIError as error:
            if not await self._load():
                raise BadInput(
                    f"NATS cannot make the subscription {self.name}: {error.description}"
                ) from error
            return await self._join(after, redeliver_after)  # Another worker was first.
        return True

    async def check(self, idle: bool = False) -> None:
        """Raises ListAgain if a change may be lost. When `idle`, it takes the time to bring the mark up to date."""
        end, newest = await self.feed.last() if idle else (0, None)
        self.check_generation(newest or self.state.after)
        found = await self._load()
        if found is None or _origin(found[0]) != _origin(self.state):
            raise list_again(f"the subscription {self.name} was removed or begun anew")
        self.state, done = found
        if idle and self._subject and await self._last_of(self._subject) <= done:
            done = max(done, end)  # All the rest belongs to other views.
        # Read last, so that it vouches for `done`.
        first, _ = await self.feed.span()
        margin = self.state.handled + 1 - first
        if margin < 0:
            await self._check_loss(first)
        elif done - self.state.handled > (0 if idle else margin // 8):
            self.state.handled = done
            with suppress(APIError):  # It was begun anew meanwhile, which the next check reports.
                await self._store()

    def check_generation(self, cursor: Cursor) -> None:
        if cursor.generation != self.state.after.generation:
            raise list_again(f"the feed was rebuilt under the subscription {self.name}")

    async def _check_loss(self, first: int) -> None:
        """Another worker may just have advanced the state."""
        self.check_generation((await self.feed.last())[1] or self.state.after)
        found = await self._load()
        if found is None or _origin(found[0]) != _origin(self.state) or found[0].handled + 1 < first:
            raise list_again(f"the feed dropped changes that the subscription {self.name} had not handled")

    async def _last_of(self, subject: str) -> int:
        try:
            return (await self._js.get_last_msg(self._stream, subject)).seq or 0
        except NotFoundError:
            return 0

    async def _load(self) -> tuple[SubscriptionState, int] | None:
        """The state, and the stream sequence up to which NATS counts everything as acknowledged."""
        try:
            info = await self._js.consumer_info(self._stream, self.name)
        except NotFoundError:
            return None
        try:
            state = msgspec.json.decode(info.config.description or "", type=SubscriptionState)
        except msgspec.DecodeError:
            raise BadInput(f"another program's consumer is named {self.name}: choose another name") from None
        if (info.config.filter_subject or None) != self._subject:
            raise BadInput(f"the subscription {self.name} follows another view: choose another name")
        return state, max(state.handled, info.ack_floor.stream_seq if info.ack_floor else 0)

    async def _store(self) -> None:
        config = api.ConsumerConfig(
            durable_name=self.name,
            description=msgspec.json.encode(self.state).decode(),
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self.state.start,
            filter_subject=self._subject,
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=self.state.redeliver_after,
        )
        await self._js.add_consumer(self._stream, config)


def _origin(state: SubscriptionState) -> tuple[str, int]:
    return state.after.generation, state.start
