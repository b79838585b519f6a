"""What all screens share: the choice of a log, the token, trying again, and Live."""

import re

import pytest
from playwright.sync_api import expect

from schedlog.events.builders import JobBuilder, NodeBuilder, PodBuilder
from support.browser import serving, tab
from support.logs import minute, saved_file
from support.servers import Daemon, NatsServer, free_ports, schedlog, server_url
from support.tenants import Strangers

GPU = "nvidia.com/gpu"
NO_SERVER = ["Failed to load resource", "ERR_INCOMPLETE_CHUNKED_ENCODING"]
HIDE = """hidden => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def record(nats, cluster, path, *jobs, at=0):
    done = schedlog(
        "import",
        saved_file(path, [JobBuilder(name).added(minute(at)) for name in jobs]),
        "--nats",
        nats,
        "--cluster",
        cluster,
    )
    assert done.returncode == 0, done.stderr


def listed(page, key):
    return page.locator("#jobs").get_by_role("link", name=key)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_until_the_other_is_chosen(page, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto("/")
    expect(page.locator("html")).to_have_attribute("data-theme", scheme)
    page.click("#theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark" if scheme == "light" else "light")


def test_it_finds_a_log_that_comes_later_and_outlives_its_server(browser, tmp_path):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with NatsServer("system", tmp_path) as nats, tab(browser, f"http://{address}", NO_SERVER) as page:
        with serving("--nats", nats.url, listen=address) as server:
            page.goto(server.url)
            expect(page.locator("#notice")).to_contain_text("schedlog import")
            record(nats.url, "late", tmp_path / "events", "first")
            expect(listed(page, "default/first")).to_be_visible()
        listed(page, "default/first").click()
        expect(page.locator("#trouble")).to_contain_text("cannot be reached")
        record(nats.url, "late", tmp_path / "events", "second", at=1)
        with serving("--nats", nats.url, listen=address):
            expect(page.locator("#job")).to_contain_text("default/first has been waiting for 1m")
            expect(page.locator("#trouble")).to_be_hidden()
            page.goto(f"{server.url}/#cluster=mistyped")
            expect(page.locator("#notice")).to_contain_text("no log of mistyped")


def test_with_live_off_it_says_that_the_log_has_grown(page, nats, cluster, tmp_path):
    record(nats, cluster, tmp_path / "events", "first")
    page.goto(f"/#cluster={cluster}")
    expect(listed(page, "default/first")).to_be_visible()
    record(nats, cluster, tmp_path / "events", "second", "third", at=1)
    news = page.get_by_role("button", name="Show 2 new records")
    expect(news).to_be_visible()
    expect(listed(page, "default/third")).to_have_count(0)
    news.click()
    expect(listed(page, "default/third")).to_be_visible()


def test_live_tabs_share_one_connection_that_hidden_ones_give_up(page, site, nats, cluster, tmp_path):
    record(nats, cluster, tmp_path / "events", "first")
    streams = set()
    page.context.on("request", lambda request: request.url.endswith("/head") and streams.add(request))
    page.context.on("requestfailed", lambda request: streams.discard(request))
    tabs = [page, page.context.new_page(), page.context.new_page()]
    for each in tabs:
        each.goto(f"{site}/#cluster={cluster}&live=1")
        expect(listed(each, "default/first")).to_be_visible()
    assert [request.frame.page for request in streams] == [page]
    page.evaluate(HIDE, True)
    record(nats, cluster, tmp_path / "events", "second", at=1)
    for each in tabs[1:]:
        expect(listed(each, "default/second")).to_be_visible()
    assert [request.frame.page for request in streams] == [tabs[1]]
    expect(listed(page, "default/second")).to_have_count(0)
    page.evaluate(HIDE, False)
    expect(listed(page, "default/second")).to_be_visible()


def test_every_screen_follows_a_real_bridge(browser, kube, nats, cluster):
    namespace = kube.namespace()
    options = ("--kubeconfig", kube.kubeconfig(), "--namespace", namespace, "--listen", "127.0.0.1:0")
    with (
        Daemon("run", "--nats", nats, "--cluster", cluster, *options) as run,
        tab(browser, server_url(run)) as page,
    ):
        run.wait_for('"listed","kind":"Pod"')
        page.goto(f"{server_url(run)}/#cluster={cluster}&live=1")
        node = kube.create(NodeBuilder(namespace).obj())
        kube.patch_status(
            node, {"allocatable": {GPU: "8"}, "conditions": [{"type": "Ready", "status": "True"}]}
        )
        pod = PodBuilder("train", namespace).set(
            "spec", "containers", 0, "resources", value={"limits": {GPU: 99}}
        )
        kube.create(pod.obj())
        listed(page, f"{namespace}/train").click()
        expect(page.locator("#job")).to_contain_text(
            re.compile(f"{namespace}/train has been waiting.*never-fits")
        )
        kube.delete(pod.obj())
        expect(page.locator("#job")).to_contain_text(f"{namespace}/train ended")
        page.get_by_role("link", name="Timeline", exact=True).click()
        expect(page.locator("#lane-count")).to_contain_text("1 job")
        kube.create(PodBuilder("next", namespace).obj())
        expect(page.locator("#lane-count")).to_contain_text("2 jobs")
        page.get_by_role("link", name="Reports").click()
        expect(page.locator("#reports")).to_contain_text(f"{namespace}/train")
        kube.delete(node)
        page.close()


def test_a_tenant_logs_in_and_finds_no_foreign_name_on_any_screen(browser, kube, nats):
    token, strangers, heard = kube.tenant("vision"), Strangers("kube-a", ["vision"]), []
    auth = ("--auth", "kubernetes", "--kubeconfig", kube.kubeconfig(), "--cluster", "kube-a")
    with serving("--nats", nats, *auth) as server, tab(browser, server.url, ["status of 40"]) as page:

        def shows(part, text):
            expect(page.locator(part)).to_contain_text(text)
            expect(page.locator(".loading:visible")).to_have_count(0)
            heard.append(page.locator("body").inner_text())

        page.goto(f"{server.url}/#record=653")
        page.fill("#token", "wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#login-error")).to_be_visible()
        page.fill("#token", token)
        page.keyboard.press("Enter")
        shows("#record", "another team's job")
        page.keyboard.press("Escape")
        expect(page.locator("#cluster option")).to_have_text(["kube-a"])
        page.fill("#search", "e")
        shows("#finder", "vision/hparam-sweep")
        page.locator("#finder").get_by_text("vision/hparam-sweep").click()
        shows("#job", "it was preempted for another team's job")
        page.reload()
        page.get_by_role("link", name="Reports").click()
        shows("#report-use .legend", "Other teams, hidden from you")
        page.get_by_role("link", name="Timeline", exact=True).click()
        shows("#lane-count", "jobs")
        page.goto(f"{server.url}/#cluster=kube-a&select=job/ranking/x")
        shows("#job", "may not list pods in that namespace")
        assert token not in page.url
    assert strangers.found_in("\n".join(heard)) - {"ranking/x"} == set()
