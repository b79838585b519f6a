"""The page in Chromium, on the real `schedlog serve` and nats-server.

Every test also fails on a request to another origin, a broken security policy or a console error.
"""

import pytest
from playwright.sync_api import expect

from support.browser import chromium, serving, tab
from support.recordings import recording
from support.servers import NatsServer, schedlog

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    """Playwright's event loop would be in the way of the async tests that a worker runs next."""
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def nats(tmp_path_factory):
    with NatsServer("system", tmp_path_factory.mktemp("nats-page")) as server:
        for name in ("volcano-a", "kueue-a", "kube-a"):
            done = schedlog("import", recording(name), "--nats", server.url, "--cluster", name)
            assert done.returncode == 0, done.stderr
        yield server.url


@pytest.fixture(scope="session")
def site(nats):
    with serving("--nats", nats) as server:
        yield server.url


@pytest.fixture
def page(browser, site):
    with tab(browser, site, base_url=site) as opened:
        yield opened
