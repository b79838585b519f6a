"""Telling a full store from a server that is away."""

import shutil
from pathlib import Path

from nats.js.errors import APIError

from ...events.errors import SchedlogError

# Out of memory, storage or the stream's own limits, or over its largest message.
STORAGE_ERRORS = (10002, 10023, 10028, 10047, 10054, 10077)
REMEDY = "Drop old records with `schedlog archive --keep`, free disk space, or raise the limit in NATS."
# On a full disk NATS gives no reason: 2.9 turns JetStream off, and later ones leave a write unanswered.
SUSPICION = "If the server runs, its disk may be full: see its log."
_FULL_BELOW = 256 * 2**10


class LogFull(SchedlogError):
    """The stream, the account, the server's store or the disk takes no more."""

    stored = 0  # Of an append's messages, how many went in before that.


def full_disk(data_dir: Path) -> LogFull | None:
    if shutil.disk_usage(data_dir).free >= _FULL_BELOW:
        return None
    return LogFull(f"the disk that holds {data_dir} is full. Free some space: what was stored is safe.")


def as_full(error: BaseException) -> LogFull | None:
    """The error in schedlog's words, if NATS refused for lack of room."""
    if isinstance(error, APIError) and error.err_code in STORAGE_ERRORS:
        return LogFull(f"the store of NATS is full ({error.description}). {REMEDY}")
    return None
