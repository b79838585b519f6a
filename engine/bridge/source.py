"""What every followed stream of events has in common: saying honestly when it was not followed."""

import asyncio
import logging
import random
from abc import ABC, abstractmethod

from ...events.record import GAP, LISTED, Event, Watch
from ...events.times import seconds_between
from ...projections.inventory import Place
from ..moments import now
from .metrics import GAPS, RELISTS
from .outbox import Outbox

# Events that come later than this after they happened are marked by a gap.
LATE_SECONDS = 30
TICK_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 8

logger = logging.getLogger("schedlog.bridge")


class Source(ABC):
    """One kind in one namespace (all of them when empty).

    A subclass moves `resume` in the same step as it puts an event, and calls `caught_up` whenever it
    knows that it has seen all there is. Heartbeats are made from `live`, `awaited` and `resume`.
    """

    def __init__(self, outbox: Outbox, kind: str, namespace: str = "") -> None:
        self.outbox, self.kind, self.namespace = outbox, kind, namespace
        place = outbox.inventory.places.get(kind, {}).get(namespace)
        # Whether the log has never held a listing of this, so that there is nothing to have missed.
        self.new = place is None
        place = place or Place()
        self.resume, self.in_gap = place.resume, place.in_gap
        self.awaited = place.in_gap
        self.live = False
        # The last moment at which this was known to be followed.
        self.current_at = place.unwatched_since or (now() if self.new else outbox.inventory.time)
        self._down_since = outbox.inventory.time if outbox.inventory.places else None
        self._failures = 0

    async def prepare(self) -> None:
        """Runs before the first heartbeat, which says what is `awaited`."""
        self.awaited = self.awaited or not self.resume
        if self.resume or self.in_gap or not self._down_since:
            return
        if seconds_between(self._down_since, now()) > LATE_SECONDS:
            self.current_at = self._down_since
            self.gap("it may have been served while no bridge ran", lost=True)

    @abstractmethod
    async def run(self) -> None:
        """Follows for ever; only a bug raises."""

    def watch(self) -> Watch:
        return Watch(self.kind, self.namespace, self.resume if self.live else "")

    def tick(self) -> None:
        """Called twice a second, and before events are put: records a gap once this has been silent too long."""
        if self.resume and not self.in_gap and seconds_between(self.current_at, now()) > LATE_SECONDS:
            self.gap(
                f"it was not followed for over {LATE_SECONDS} s, so its events are timed late", lost=False
            )

    def idle(self) -> None:  # noqa: B027
        """Called after each regular `tick`, for a source that can tell from silence that it is up to date."""

    def caught_up(self) -> None:
        self.tick()
        self.live, self.awaited, self.in_gap = True, False, False
        self.current_at, self._failures = now(), 0

    def gap(self, reason: str, lost: bool) -> None:
        """Opens a gap from `current_at`. A lost one lasts until `listed`, any other until `caught_up`."""
        fields = {"since": self.current_at, "reason": reason, "open": True} | ({"lost": True} if lost else {})
        self._put(GAP, fields)
        self.live, self.awaited, self.in_gap = False, True, True
        if lost:
            self.resume = ""
        GAPS.labels(self.kind).inc()
        logger.warning("gap", extra=self.about() | fields)

    def listed(self, resume: str) -> None:
        """A listing is complete. An empty `resume` means that the kind is not served."""
        self._put(LISTED, {"resource_version": resume} if resume else {})
        self.resume, self.current_at = resume, now()
        self.new = self.awaited = self.in_gap = False
        RELISTS.labels(self.kind).inc()
        logger.info("listed", extra=self.about())

    async def back_off(self, cause: object, at_least: float = 0) -> None:
        """Pauses after a failure: longer each time, with jitter."""
        self.live = False
        self._failures += 1
        if (
            self._failures.bit_count() == 1
        ):  # The 1st, 2nd, 4th…, so that a long outage does not flood the log.
            logger.warning("retrying", extra=self.about() | {"cause": str(cause), "failures": self._failures})
        longest = min(0.25 * 2 ** min(self._failures, 10), _LONGEST_PAUSE_SECONDS)
        await asyncio.sleep(at_least + random.uniform(longest / 2, longest))

    def about(self) -> dict[str, object]:
        return {"kind": self.kind} | ({"namespace": self.namespace} if self.namespace else {})

    def _put(self, type_: str, fields: dict[str, object]) -> None:
        scope = {"namespace": self.namespace} if self.namespace else {}
        self.outbox.put(Event(type_, now(), self.kind, fields=scope | fields))
