"""From a target to the one who answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..jetstream.target import Target
from ..log.opening import open_log
from ..replay.catalog import Catalog
from ..runtime.progress import QUIET, Reporter
from .base import Questions
from .on_log import LogQuestions


@asynccontextmanager
async def open_questions(
    target: Target, reporter: Reporter = QUIET, patient: bool = False
) -> AsyncIterator[Questions]:
    """If it is `patient`, a question is repeated through a short outage."""
    if target.file is not None:
        catalog = Catalog(target.projections)
        async with open_log(target, reporter) as log:
            yield LogQuestions(log, catalog, reporter, chosen=True, patient=patient)
    elif target.server is not None:
        from .on_server import ServerQuestions
        from .session import open_session

        async with open_session(target.server, target.login, target.server_ca, reporter, patient) as session:
            yield ServerQuestions(session, target.cluster if target.names_cluster else None)
    else:
        from ..jetstream.connection import connect
        from ..log.stream import StreamLog

        catalog = Catalog(target.projections)
        async with connect(target) as client:
            log = StreamLog(client, target.cluster)
            yield LogQuestions(log, catalog, reporter, chosen=target.names_cluster, patient=patient)
