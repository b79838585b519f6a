"""The page in Chromium, on 30 days of a cluster and on 3."""

import asyncio
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from statistics import median
from urllib.request import ProxyHandler, build_opener

from schedlog.engine.log.append import Writer
from schedlog.engine.tenancy.directory import take_census
from schedlog.events.builders import PodBuilder
from schedlog.events.chain import encode_body
from schedlog.events.record import Event
from schedlog.events.times import shifted
from support.archives import node
from support.browser import chromium, serving, tab
from support.logs import stream_log

from .measuring import append, ask, report, seconds, server
from .month import Month
from .months import TAIL, recorded

_TURNS, _NEW_JOBS, _RECORDS_A_SECOND = 5, 9, 10
_PATIENCE = 120_000
_open = build_opener(ProxyHandler({})).open
_numbers = itertools.count()


def _first_screen(browser, site):
    """From a new browser profile, so that no file is cached."""
    with tab(browser, site) as page:
        began = time.perf_counter()
        page.goto(site)
        page.wait_for_function("() => document.querySelector('#job-list tr[data-key]')", timeout=_PATIENCE)
        return time.perf_counter() - began


def _report_first_screens(browser, urls, sites, what):
    def on_a_new_server(url):
        with serving("--nats", url) as new:
            return _first_screen(browser, new.url)

    for site in sites:
        _first_screen(browser, site)
    for how, turns in (
        ("of a new server", [list(map(on_a_new_server, urls)) for _ in range(_TURNS)]),
        ("once warm", [[_first_screen(browser, site) for site in sites] for _ in range(_TURNS)]),
    ):
        ours, base = map(median, zip(*turns, strict=True))
        report(f"the first screen {how}, {what}", ours / base, f"{ours:.2f} against {base:.2f} s", most=2)


def _pod(now, name):
    return Event("ADDED", now, "Pod", PodBuilder(name, "live").added(now)["object"])


@contextmanager
def _growing(url):
    """The log grows all the while. It gives a function that adds a job, whose name it returns."""
    asked, written = SimpleQueue(), SimpleQueue()

    async def write():
        async with stream_log(url, "default") as log:
            writer = Writer(log, await log.tip())
            while (name := "" if asked.empty() else asked.get()) is not None:
                now = shifted(writer.tip.time, 0.001)  # So that no lane slides out of the timeline's count.
                event = _pod(now, name) if name else node(now, "spare")
                await writer.append([(now, encode_body(event))])
                if name:
                    written.put(name)
                await asyncio.sleep(1 / _RECORDS_A_SECOND)

    def add_job():
        asked.put(f"new-{next(_numbers):03}")
        return written.get(timeout=30)

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(asyncio.run, write())
        try:
            yield add_job
        finally:
            asked.put(None)
            writing.result()


def _in_the_list(page, add_job):
    key = f"live/{add_job()} "
    return lambda: page.wait_for_function(f"""() => document.querySelector('tr[data-key^="{key}"]')""")


def _on_the_timeline(page, add_job):
    count = "parseInt(document.querySelector('#lane-count').textContent.replaceAll(',', ''))"
    before = page.evaluate(count)
    add_job()
    return lambda: page.wait_for_function(f"() => {count} > {before}")


def _report_live(browser, url, site, what):
    for screen, ready, new_job in (
        ("jobs", "#job-list tr[data-key]", _in_the_list),
        ("timeline", "#lane-count:not(:empty)", _on_the_timeline),
    ):
        with tab(browser, site) as page, _growing(url) as add_job:
            page.set_default_timeout(_PATIENCE)
            page.goto(f"{site}/#page={screen}&live=1")
            page.wait_for_selector(ready)
            page.wait_for_timeout(3000)
            delays = []
            for number in range(_NEW_JOBS):
                page.wait_for_timeout(137 * number)  # So that jobs come at any point of the page's round.
                delays.append(seconds(new_job(page, add_job)))
        detail = f"the slowest of {_NEW_JOBS}; median {median(delays):.2f} s"
        report(f"a new job in Live, screen {screen}, {what}", max(delays), detail, most=2, unit=" s")


def _note_names(url, site, what):
    typed = "team-3 job-12"
    texts = [typed[:length].replace(" ", "+") for length in range(1, len(typed) + 1)]
    first, *later = (
        seconds(lambda q=q: _open(f"{site}/api/v1/clusters/default/search?q={q}").read()) for q in texts
    )
    print(f"a search, {what}: {first:.2f} s for the first letter, then a median of {median(later):.2f} s")
    print(f"a tenant's directory, {what}: {min(seconds(ask, url, take_census) for _ in range(3)):.2f} s")


def run(records, kept=None):
    long = 30 * records / 1_000_000
    days, tail = (long, long / 10), min(TAIL, records // 40)
    with ExitStack() as stack:
        urls = [stack.enter_context(recorded(Month(each), tail, kept))[0] for each in days]
        append(unarchived := stack.enter_context(server()), Month(days[1]))
        *sites, other = (stack.enter_context(serving("--nats", url)).url for url in (*urls, unarchived))
        _note_names(urls[0], sites[0], f"{long:g} days")
        browser = stack.enter_context(chromium())
        _report_first_screens(browser, urls, sites, f"{long:g} days against {days[1]:g}")
        _report_live(browser, urls[0], sites[0], f"{long:g} days")
        _report_live(browser, unarchived, other, f"{days[1]:g} days with no archive")
