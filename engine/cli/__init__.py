"""The `schedlog` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import os
import sys
import traceback

from ...events.errors import SchedlogError
from . import (  # noqa: F401  (importing a module registers its commands)
    archiving,
    capacity,
    check,
    demo,
    following,
    history,
    jobs,
    logs,
    notifying,
    plugin,
    recording,
    sql,
    state,
    status,
    usage,
    whatif,
    why,
)
from .commands import app
from .output import complain


def main(as_plugin: bool = False) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        if as_plugin:
            plugin.run(sys.argv[1:])
        else:
            app(prog_name="schedlog")
    except SchedlogError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        complain(str(error))
        sys.exit(2)
    except Exception as error:
        if os.environ.get("SCHEDLOG_DEBUG"):
            traceback.print_exc()
        else:
            complain(
                f"internal error, {type(error).__name__}: {error}. Set SCHEDLOG_DEBUG=1 for the details."
            )
        sys.exit(os.EX_SOFTWARE)
