"""The log of a month on a server, which can be kept for the next run."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.servers import NatsServer

from .measuring import append, archive

# Half a segment, which is what a stream has on average.
TAIL = 4096


@contextmanager
def recorded(month, tail, kept=None):
    """The URL of a log with all but its last `tail` records archived, and how many it has.

    The archived part is made in the folder `kept`, unless it is there. The server has a copy.
    """
    lines = list(month)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(kept or scratch, f"month-{len(lines)}-{tail}")
        if is_new := not (folder / "made").exists():
            shutil.rmtree(folder, ignore_errors=True)
        with NatsServer("recent", folder) as nats:
            if is_new:
                append(nats.url, lines[:-tail])
            archive(nats.url)  # A kept log's tables may be of another version.
            nats.stop()
        (folder / "made").touch()
        with NatsServer("recent", shutil.copytree(folder, Path(scratch, "copy"))) as nats:
            append(nats.url, lines[-tail:])
            yield nats.url, len(lines)
