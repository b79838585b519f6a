import argparse
import os
import sys
import tempfile
import time

from . import (
    crowd,
    first_listing,
    growth,
    job_size,
    latency,
    page,
    questions,
    reading,
    release,
    waiting,
    whatif,
    writing,
    year,
)


def main():
    alone = {
        "reading": lambda: reading.run(options.records // 10),
        "crowd": lambda: crowd.run(options.records * 15 // 100),
        "writing": writing.run,
        "latency": latency.run,
        "job-size": job_size.run,
        "waiting": waiting.run,
        "first-listing": first_listing.run,
        "month": lambda: questions.run(options.records, options.keep),
        "page": lambda: page.run(options.records, options.keep),
        "whatif": lambda: whatif.run(options.records, options.keep),
        "release": lambda: release.run(options.records),
        "year": lambda: year.run(options.records),
    }
    names = [*growth.PARTS, *alone]
    parser = argparse.ArgumentParser("bench", description="Measures speed, size and memory.")
    parser.add_argument(
        "--records",
        type=int,
        default=1_000_000,
        help="the longest log; other lengths and live pods follow it",
    )
    parser.add_argument("--only", nargs="+", action="extend", choices=names, help="run only these parts")
    parser.add_argument(
        "--keep", metavar="FOLDER", help="keep the logs of month, page and whatif here, for later runs"
    )
    options = parser.parse_args()
    if options.records < 10_000:
        parser.error("--records must be at least 10000")
    parts, began = options.only or names, time.monotonic()
    sys.stdout.reconfigure(line_buffering=True)
    for name, run in alone.items():
        if name in parts:
            run()
    if set(parts) & set(growth.PARTS):
        print(f"growing a log to {options.records:,} records", file=sys.stderr)
        growth.run(options.records, parts)
    print(f"took {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    # Large parts of the tables are cached, and no run may find those of another.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        main()
