"""The program's entry point."""

import sys


def main() -> None:
    try:
        from .cli import main as run

        run()
    except KeyboardInterrupt:  # Also while the imports above are still running.
        sys.exit(130)


if __name__ == "__main__":
    main()
