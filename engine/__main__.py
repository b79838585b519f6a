"""The program's entry points."""

import gc
import sys

from .runtime.collector import collect_seldom
from .runtime.imports import defer_aiohttp


def main(as_plugin: bool = False) -> None:
    try:
        # What the imports make lives to the end, so collecting it only slows the start.
        gc.disable()
        defer_aiohttp()
        from .cli import main as run

        gc.freeze()
        collect_seldom()
        gc.enable()
        run(as_plugin)
    except KeyboardInterrupt:  # Also while the imports above are still running.
        sys.exit(130)


def kubectl_plugin() -> None:
    main(as_plugin=True)


def kubectl_completion() -> None:
    from .cli.plugin import print_completions

    print_completions(sys.argv[1:])


if __name__ == "__main__":
    main()
