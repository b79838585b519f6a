"""Where long work tells how it is going. This one is silent but for the `schedlog` logger."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


class Reporter:
    def warn(self, message: str) -> None:
        logging.getLogger("schedlog").warning(message)

    @contextmanager
    def progress(self, doing: str, total: int | None = None, unit: str = "records") -> Iterator[Advance]:
        """Yields a function to call with the number of units done since its last call."""
        yield lambda count: None


QUIET = Reporter()
