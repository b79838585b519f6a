"""Questions on 30 days of a cluster against the same on 3."""

import asyncio
import time
from contextlib import ExitStack
from statistics import median

from schedlog.engine import connect

from .measuring import report
from .month import NIGHTLY, STARVED, Month
from .month_objects import GPU, START
from .months import TAIL, recorded
from .starts import report_starts

_TURNS = 5
_QUESTIONS = {
    "usage": lambda log: log.usage(),
    "capacity": lambda log: log.capacity(),
    "check": lambda log: log.check(),
    "the ten worst waits": lambda log: log.jobs(since=START, sort="wait", limit=10),
    "jobs, with the ranges for their starts": lambda log: log.jobs(),
    "why of the longest wait": lambda log: log.why(STARVED),
    "history of a name reused daily": lambda log: log.history(NIGHTLY),
}


async def _timed(url, question):
    began = time.perf_counter()
    async with connect(url) as log:
        found = await question(log)
    return time.perf_counter() - began, found


def run(records, kept=None):
    long = 30 * records / 1_000_000
    months, tail = (Month(long), Month(long / 10)), min(TAIL, records // 40)
    with ExitStack() as servers:
        urls, lengths = zip(
            *(servers.enter_context(recorded(each, tail, kept)) for each in months), strict=True
        )
        for name, question in _QUESTIONS.items():
            for url, month in zip(urls, months, strict=True):
                found = asyncio.run(_timed(url, question))[1]
                assert name != "usage" or abs(found.total.seconds[GPU] - month.gpu_seconds.total()) < 1
            turns = [[asyncio.run(_timed(url, question))[0] for url in urls] for _ in range(_TURNS)]
            ours, base = map(median, zip(*turns, strict=True))
            detail = f"{ours * 1000:.0f} against {base * 1000:.0f} ms, {lengths[0]:,} against {lengths[1]:,} records"
            report(f"{name}, {long:g} days against {long / 10:g}", ours / base, detail, most=2)
        report_starts(urls[0], Month(long))
