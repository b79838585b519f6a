"""How often the range for a start holds: `python -m bench.starts NATS_URL FILE [MOMENTS]`, for an imported file.

The real starts are read from the file's pods, with none of schedlog's code.
"""

import asyncio
import json
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

from schedlog.engine import connect

MOMENTS = 100


def real_starts(lines):
    """The times at which a pod of each job began to run, and those of the first and last line."""
    starts, running, times = defaultdict(list), set(), []
    for line in lines:
        event = json.loads(line)
        times[1:] = [time := datetime.fromisoformat(event["time"])]
        meta, status = event["object"]["metadata"], event["object"].get("status", {})
        if (
            event["object"]["kind"] == "Pod"
            and status.get("phase") == "Running"
            and meta["uid"] not in running
        ):
            running.add(meta["uid"])
            starts[f"{meta['namespace']}/{meta['ownerReferences'][0]['name']}"].append(time)
    return starts, times[0], times[-1]


async def score(url, lines, moments=MOMENTS):
    """Asks at evenly spaced moments, and counts what became of each waiting job."""
    starts, first, last = real_starts(lines)
    counts = Counter()
    async with connect(url) as log:
        for n in range(moments):
            moment = first + (last - first) * (n + 0.37) / moments
            for job in (await log.jobs(state="waiting", until=moment)).items:
                real = starts[job.key][bisect_right(starts[job.key], moment) :]
                if not (job.start and real):
                    counts["never started" if job.start else "no range"] += 1
                    continue
                is_early = real[0] < datetime.fromisoformat(job.start.earliest)
                is_late = job.start.latest and real[0] > datetime.fromisoformat(job.start.latest)
                counts["early" if is_early else "late" if is_late else "held"] += 1
                counts["or later"] += job.start.latest is None
                counts["claimed"] += job.start.hit_rate
    return counts


def report_starts(url, lines, moments=MOMENTS):
    counts = asyncio.run(score(url, lines, moments))
    if not (total := counts["held"] + counts["early"] + counts["late"]):
        print("real starts within their 80% range: the log is too short for a range")
        return
    rate = counts["held"] / total
    rest = ", ".join(
        f"{counts[name]} {name}" for name in ("early", "late", "or later", "never started", "no range")
    )
    print(
        f"real starts within their 80% range: {rate:.1%} (of {total}; {rest}; the back-test said "
        f"{counts['claimed'] / total:.1%}); target 70% to 90%: {'met' if 0.7 <= rate <= 0.9 else 'MISSED'}"
    )


if __name__ == "__main__":
    with Path(sys.argv[2]).open("rb") as file:
        report_starts(sys.argv[1], file, *map(int, sys.argv[3:]))
