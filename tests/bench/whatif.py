"""A run of the model of Kueue, against `verify` of the log that its jobs are from."""

import re
from datetime import date, timedelta
from random import Random

from schedlog.engine.queries.whatif import open_replay
from schedlog.projections.simulator import Change
from support.recordings import lines
from support.servers import schedlog

from .measuring import ask, best_of_three, report, seconds
from .months import TAIL, recorded

_JOBS_OF_A_COPY, _RECORDS_FOR_A_JOB = 300, 50
_UID = re.compile(rb"\b[0-9a-f]{3}(?=[0-9a-f]{5}-[0-9a-f]{4}-)")


def copies(count):
    """twins-a once a day, each time with new UIDs."""
    text = b"\n".join(lines("twins-a"))
    day = re.search(rb'"time": ?"(.{10})', text)[1]
    for number in range(count):
        later = date.fromisoformat(day.decode()) - timedelta(days=count - number)
        yield from _UID.sub(b"%03x" % number, text.replace(day, later.isoformat().encode())).splitlines()


def run(records, kept=None):
    count = -(-records // _RECORDS_FOR_A_JOB // _JOBS_OF_A_COPY)
    with recorded(copies(count), TAIL, kept) as (url, length):
        found = []
        reading = seconds(lambda: found.append(ask(url, open_replay, None, None)))
        model = found[0].simulator

        def verify():
            assert schedlog("verify", "--nats", url).returncode == 0

        ours, theirs = best_of_three(lambda: model.run(Change(), Random(0)), verify)
    jobs = f"{len(model.recorded()):,} jobs in {length:,} records"
    detail = f"{ours:.1f} against {theirs:.1f} s; reading the tables takes {reading:.1f} s, once for all runs"
    report(f"a run of the model against verify, {jobs}", ours / theirs, detail, most=1)
