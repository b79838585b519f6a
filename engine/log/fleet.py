"""The logs of several clusters, for one report."""

from collections.abc import Sequence

from nats.aio.client import Client

from ...events.errors import BadInput
from ..jetstream.target import Target
from .base import Log
from .stream import StreamLog, clusters


async def logs_of(source: Log | Client, names: Sequence[str] | None) -> list[Log]:
    """Those of these names, or with None all, on a connection or on that of a log."""
    source = source.client if isinstance(source, StreamLog) else source
    if isinstance(source, Log):
        if names is not None and set(names) != {source.cluster}:
            raise BadInput("files are read as the log of one cluster: import them to ask several")
        return [source]
    if not (names := await clusters(source) if names is None else names):
        raise BadInput("there is no cluster to ask. Start with `schedlog demo`, `import` or `bridge`.")
    return [await StreamLog.open(source, Target(cluster=name).cluster) for name in dict.fromkeys(names)]
