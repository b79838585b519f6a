"""One log, archived as it grows, and measured at four lengths on the way."""

import random
from functools import partial
from itertools import islice
from statistics import median

from schedlog.engine.audit.history import history
from schedlog.engine.audit.why import why
from schedlog.engine.moments import resolve
from schedlog.engine.replay import get, replay
from support.logs import answer

from .measuring import append, ask, peak_memory, report, report_speed, seconds, server
from .rivals import loads_seconds
from .scaler import stretched

PARTS = ("replay", "size", "get", "audits", "memory")
_ARCHIVE_EVERY = 100_000


def _moments(url, length, count):
    """A seeded time from each of `count` equal stretches of the log."""
    dice = random.Random(count)
    return [ask(url, resolve, 1 + int((i + dice.random()) / count * length)).time for i in range(count)]


def _get_seconds(url, length):
    command = partial(answer, "get", "jobs", "--nats", url, "--at")
    return {
        "in process": [seconds(ask, url, get, "jobs", None, at) for at in _moments(url, length, 31)],
        "as a command": [seconds(command, at) for at in _moments(url, length, 11)],
    }


def _report_gets(gets, long, short):
    for how, times in gets[long].items():
        ours, base = median(times), median(gets[short][how])
        detail = f"median {ours * 1000:.0f} against {base * 1000:.0f} ms, slowest {max(times) * 1000:.0f} ms"
        report(f"get --at {how}, {long:,} records against {short:,}", ours / base, detail, most=1.5)


def _report_sizes(archived, raw):
    for what, size, least in (
        ("segments", archived["bytes"], 35),
        ("segments, snapshots and index", archived["total_bytes"], 20),
    ):
        detail = f"{raw / 1e6:,.0f} against {size / 1e6:.1f} MB, {size / archived['seq']:.0f} bytes a record"
        report(f"raw watch lines against {what}", raw / size, detail, least=least)


def _report_audits(url, length, whole):
    dice = random.Random(0)
    listings = (ask(url, get, "jobs", None, at).items for at in _moments(url, length, 5))
    keys = [dice.choice(jobs)["key"] for jobs in listings if jobs]
    for audit in (history, why):
        times = [seconds(ask, url, audit, "jobs", key) for key in keys]
        detail = f"median {median(times):.2f} against {whole:.1f} s, slowest {max(times):.2f} s"
        what = f"{audit.__name__} of one job against a full replay, {length:,} records"
        report(what, median(times) / whole, detail, most=0.1)


def run(records, parts):
    tenth = records // 10
    pairs = [(records * 3 // 10, tenth * 3 // 10), (records, tenth)]
    lengths = {length for pair in pairs for length in pair}
    lines, length, raw, gets, peaks = stretched(), 0, 0, {}, {}
    with server() as url:
        for stop in sorted({*lengths, *range(_ARCHIVE_EVERY, records, _ARCHIVE_EVERY)}):
            raw += append(url, islice(lines, stop - length))
            archived, length = answer("archive", "--nats", url), stop
            assert archived["seq"] == length, archived
            if "get" in parts and length in lengths:
                gets[length] = _get_seconds(url, length)
            if "memory" in parts and length in (tenth, records):
                peaks[length] = peak_memory(url, "replay")
        if "replay" in parts or "audits" in parts:
            whole = seconds(ask, url, replay)
        if "replay" in parts:
            loads = loads_seconds(islice(stretched(), records))
            report_speed("replay of the archive against json.loads", records, whole, loads, least=1.5)
        if "size" in parts:
            _report_sizes(archived, raw)
        if "get" in parts:
            for pair in pairs:
                _report_gets(gets, *pair)
        if "audits" in parts:
            _report_audits(url, records, whole)
        if "memory" in parts:
            what = f"peak memory of replay, {records:,} records against {tenth:,}"
            detail = f"{peaks[records]:.0f} against {peaks[tenth]:.0f} MB"
            report(what, peaks[records] / peaks[tenth], detail, most=1.3)
