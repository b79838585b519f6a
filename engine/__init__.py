"""All of schedlog's I/O: the log, its servers, the command line and the Python client.

The exports are imported on first use, so that the command line starts without loading NATS.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .client import (
        BadInput,
        BrokenChain,
        Capacity,
        Client,
        Conflict,
        Diff,
        DryRun,
        FeedChange,
        FeedListing,
        History,
        Jobs,
        ListAgain,
        Listing,
        LogFull,
        NotFound,
        Producer,
        ProjectionFailed,
        Report,
        Rows,
        SchedlogError,
        TableFiles,
        Unreachable,
        Usage,
        WhatIf,
        Why,
        connect,
    )

__all__ = [
    "BadInput",
    "BrokenChain",
    "Capacity",
    "Client",
    "Conflict",
    "Diff",
    "DryRun",
    "FeedChange",
    "FeedListing",
    "History",
    "Jobs",
    "ListAgain",
    "Listing",
    "LogFull",
    "NotFound",
    "Producer",
    "ProjectionFailed",
    "Report",
    "Rows",
    "SchedlogError",
    "TableFiles",
    "Unreachable",
    "Usage",
    "WhatIf",
    "Why",
    "connect",
]

if not TYPE_CHECKING:  # Type checkers would let any misspelt name through.

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(".client", __name__), name)
