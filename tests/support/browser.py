"""The real `schedlog serve`, and the system's Chromium to look at it."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from .servers import Daemon

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


class Server(Daemon):
    url = ""

    def children(self):
        table = subprocess.run(["ps", "-A", "-o", "ppid=,pid="], capture_output=True, check=True).stdout
        return {int(row.split()[1]) for row in table.splitlines() if int(row.split()[0]) == self.process.pid}


@contextmanager
def serving(*args, env=None, listen="127.0.0.1:0"):
    with Server("serve", "--listen", listen, *args, env=env) as server:
        server.wait_for("serving HTTP")
        server.url = re.search(r"http://127\.0\.0\.1:\d+", server.output())[0]
        yield server


@contextmanager
def chromium():
    program = os.environ.get("SCHEDLOG_TEST_CHROMIUM") or next(
        filter(None, map(shutil.which, _PROGRAMS)), None
    )
    assert program, "Chromium is missing: `make test` installs it, or name one in SCHEDLOG_TEST_CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab(browser, origin, expected=(), **options):
    """A page that fails its test on a request elsewhere, a broken policy, an exception or a console error.

    `expected` are parts of the console errors that the test brings about.
    """
    with browser.new_context(
        **{"viewport": {"width": 1400, "height": 900}, "timezone_id": "UTC"} | options
    ) as context:
        context.set_default_timeout(20_000)
        page, faults = context.new_page(), []
        page.add_init_script(
            "addEventListener('securitypolicyviolation', e => console.error('policy: ' + e.violatedDirective))"
        )
        page.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(f"exception: {error.stack}"))
        page.on("dialog", lambda dialog: faults.append(f"dialog: {dialog.message}") or dialog.dismiss())
        page.on(
            "request",
            lambda r: None if r.url.startswith(f"{origin}/") else faults.append(f"request: {r.url}"),
        )
        yield page
        assert [fault for fault in faults if not any(part in fault for part in expected)] == []
