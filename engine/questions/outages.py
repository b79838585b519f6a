"""A program catches errors inside its `connect` block, so NATS's own become schedlog's at each call."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from nats.js.errors import APIError

from ...events.errors import BadInput
from ..errors import Unreachable
from ..jetstream.connection import PATIENCE_SECONDS, TRANSIENT_ERRORS
from ..log.base import Log
from ..runtime.storage import as_full

T = TypeVar("T")


@contextmanager
def own_errors() -> Iterator[None]:
    try:
        yield
    except TRANSIENT_ERRORS as error:
        if full := as_full(error):
            raise full from error
        if isinstance(error, APIError) and error.code == 400:
            raise BadInput(f"NATS refuses: {error.description}") from error
        raise Unreachable(f"NATS does not answer: {str(error) or 'the request timed out'}") from error


async def ask(log: Log, request: Callable[[], Awaitable[T]], patience: float | None = PATIENCE_SECONDS) -> T:
    """Repeats the request through an outage. It must be safe to repeat."""
    with own_errors():
        return await log.retry(request, patience)
