"""What a client needs to give a local answer's warnings and errors."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from litestar import Response

from ....events.errors import BadInput, BrokenChain, NotFound
from ...errors import ListAgain, ProjectionFailed, Unreachable
from ...jetstream.target import Target
from ...log.base import Log
from ...runtime.progress import Reporter
from ...runtime.storage import LogFull
from ..errors import error_response
from ..site import Site
from ..warnings import warn

_KINDS = (BadInput, NotFound, BrokenChain, ListAgain, ProjectionFailed, Unreachable, LogFull)


class Collector(Reporter):
    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        self.warnings.append(message)


async def run_with_warnings(
    site: Site, function: Callable[..., Awaitable[object]], target: Target, *args: Any
) -> bytes:
    """As `site.workers.run`, of a function that takes a `reporter`. Its warnings become the answer's."""
    warnings, _, answer = (await site.workers.run(_collecting, target, function, *args)).partition(b"\n")
    for message in msgspec.json.decode(warnings):
        warn(message)
    return answer


async def _collecting(log: Log, function: Callable[..., Awaitable[object]], *args: Any) -> bytes:
    result = await function(log, *args, reporter=(reporter := Collector()))
    answer = result if isinstance(result, bytes) else msgspec.json.encode(result)
    return msgspec.json.encode(reporter.warnings) + b"\n" + answer


def kind_of(error: Exception) -> str:
    """The name of the public exception, since several share a status. A broken chain adds its record."""
    name = next((kind.__name__ for kind in _KINDS if isinstance(error, kind)), "")
    return f"{name} {error.seq}" if isinstance(error, BrokenChain) else name


def error_with_kind(request: object, error: Exception) -> Response[bytes]:
    response = error_response(request, error)
    if kind := kind_of(error):
        response.set_header("Schedlog-Error", kind)
    return response
