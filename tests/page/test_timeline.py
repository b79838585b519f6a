"""The timeline: what it draws and says, against the API and against a tab that is given its address."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from schedlog.engine.queries.timeline_window import micros
from schedlog.events.builders import (
    ClusterQueueBuilder,
    JobBuilder,
    PodBuilder,
    PodGroupBuilder,
    QueueBuilder,
    WorkloadBuilder,
)
from schedlog.events.times import EPOCH, shifted
from support.browser import tab
from support.logs import minute, saved_file
from support.servers import schedlog, wait_until

VOLCANO = "cluster=volcano-a&page=timeline"
PREEMPTED = "2026-12-25T11:52:03.5Z"
MARKUP = "<img src=x onerror=alert(1)><b id=injected>#?%&\"'"
FIRST_LANE = {"x": 100, "y": 54}
# How many of the canvas's pixels have the colour of this CSS variable.
PIXELS = """name => {
  const probe = new OffscreenCanvas(1, 1).getContext("2d");
  probe.fillStyle = getComputedStyle(document.documentElement).getPropertyValue(name);
  probe.fillRect(0, 0, 1, 1);
  const pixels = (pen) => new Uint32Array(pen.getImageData(0, 0, pen.canvas.width, pen.canvas.height).data.buffer);
  const [wanted] = pixels(probe);
  return pixels(document.getElementById("canvas").getContext("2d")).filter((each) => each === wanted).length;
}"""
# Keeps the texts of each canvas's last drawing.
SPY = """{
  const pen = CanvasRenderingContext2D.prototype, { fillText, setTransform } = pen;
  pen.setTransform = function (...given) { this.canvas.texts = []; setTransform.apply(this, given); };
  pen.fillText = function (...given) { this.canvas.texts?.push(given); fillText.apply(this, given); };
}"""


def until(condition, what):
    return wait_until(condition, what, 20, 0.05)


def record(nats, cluster, path, events):
    done = schedlog("import", saved_file(path, events), "--nats", nats, "--cluster", cluster)
    assert done.returncode == 0, done.stderr


def api(page, path, cluster="volcano-a", **parameters):
    return page.request.get(f"/api/v1/clusters/{cluster}/{path}", params=parameters).json()


def settle(page):
    expect(page.locator("#plot")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#timeline .loading")).to_have_count(0)


def visit(page, fragment, site=""):
    page.add_init_script(SPY)
    page.goto(f"{site}/#{fragment}")
    settle(page)


def texts(page, canvas="canvas"):
    return [text for text, *_ in page.evaluate(f"document.getElementById('{canvas}').texts ?? []")]


def shows(page, *wanted):
    until(lambda: set(wanted) <= set(texts(page)), f"{wanted} are drawn")


def fields(page):
    """The address, once the page has written it."""
    url = page.evaluate("dispatchEvent(new Event('blur')), location.href")
    return {name: value for name, [value] in parse_qs(urlsplit(url).fragment).items()}


def length(page):
    return micros(fields(page)["to"]) - micros(fields(page)["from"])


def row(page, key):
    return page.locator("#items tr").filter(has=page.get_by_role("link", name=key, exact=True))


def picture(page):
    return page.evaluate("""() => [
        ...["axis", "canvas"].map((id) => document.getElementById(id).toDataURL()),
        ...["legend", "status", "detail", "lower"].map((id) => document.getElementById(id).innerText),
        ...[...document.querySelectorAll("#timeline input, #timeline select")].map(({ value }) => value),
    ]""")


def assert_pastes(page, browser, site):
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur()")
    settle(page)
    with tab(browser, site, timezone_id="Asia/Tokyo") as colleague:

        def is_same():
            if fields(page) != fields(colleague):
                colleague.goto(page.evaluate("location.href"))
            return picture(colleague) == picture(page)

        until(is_same, "the pasted address shows the same")


@pytest.fixture(scope="module")
def crowd(nats, tmp_path_factory):
    """Five days: a job on the first, and 600 on the last."""
    old, end = JobBuilder("old").queue("q0"), shifted(minute(0), 5 * 86400)
    pod = PodBuilder(f"pod{MARKUP}").volcano_job(
        odd := JobBuilder(MARKUP).queue(f"a{MARKUP}"), f"task{MARKUP}"
    )
    events = [old.added(minute(0)), old.phase("Completed").modified(minute(30))]
    jobs = [JobBuilder(f"job-{number:03}").queue(f"q{number // 200}") for number in range(600)]
    events += [job.added(shifted(end, number - 3600)) for number, job in enumerate(jobs)]
    events += [odd.added(shifted(end, -60)), pod.node(f"node{MARKUP}").added(end)]
    record(nats, "timeline-crowd", tmp_path_factory.mktemp("crowd") / "log", events)
    return "cluster=timeline-crowd&page=timeline"


def test_waits_have_their_blockers_colours_and_the_cursor_reads_the_queues_and_the_tables(page):
    visit(page, "cluster=volcano-a&at=2026-12-25T11:51:30Z")
    expect(page.locator("#lane-count")).to_have_text(f"{api(page, 'lanes')['matched']} jobs")
    shows(page, "quota  59s", "never-fits  1m 46s+", "succeeded")
    assert all(page.evaluate(PIXELS, f"--{word}") > 100 for word in ("running", "quota", "never-fits"))
    expect(page.locator("#legend")).to_contain_text(re.compile("running.*never-fits.*quota.*preempted"))
    expect(row(page, "analytics/etl-backfill")).to_contain_text("Pending")
    training = next(
        q for q in api(page, "readings", at=fields(page)["at"])["queues"] if q["name"] == "training"
    )
    shows(page, f"{training['resources']['gpus']['used']} GPUs · {training['waiting']} waiting")

    held = []
    page.route(re.compile("/(readings|moment)"), lambda route: held.append(route))
    grip = page.locator("#cursor-label").bounding_box()
    page.mouse.move(grip["x"] + grip["width"] / 2, grip["y"] + 5)
    page.mouse.down()
    page.mouse.move(1395, grip["y"] + 5, steps=3)
    page.mouse.up()
    until(lambda: not any("GPU" in text for text in texts(page)), "no reading of the moment before is left")
    expect(row(page, "analytics/etl-backfill")).to_be_hidden()
    page.unroute_all()
    page.keyboard.press("ArrowLeft")
    expect(row(page, "analytics/etl-backfill")).to_contain_text("Completed")
    page.get_by_role("tab", name="Queues").click()
    expect(page.locator("#items th", has_text="GPU")).to_be_visible()


@pytest.mark.parametrize("cluster", ["volcano-a", "kueue-a"])
def test_a_reading_is_the_value_of_the_lanes_series_on_both_sides_of_a_step(page, cluster):
    def at(steps, time):
        return next((value for since, value in reversed(steps) if since <= time), None)

    queues = api(page, "lanes", cluster)["queues"]
    steps = sorted(t for q in queues for t, _ in (*q["waiting"][1:], *q["resources"]["gpus"]["used"][1:]))
    for time in [step + offset for step in steps[3 :: len(steps) // 2] for offset in (-1, 0)]:
        read = {q["name"]: q for q in api(page, "readings", cluster, at=shifted(EPOCH, time / 1e6))["queues"]}
        for queue in queues:
            series = queue["resources"]["gpus"]
            wanted = {"used": at(series["used"], time), "quota": at(series["quota"], time)}
            absent = {"waiting": 0, "resources": {"gpus": {"used": 0, "quota": None}}}
            found = read.get(queue["name"], absent)
            assert (found["waiting"], found["resources"]["gpus"]) == (at(queue["waiting"], time), wanted)


def test_no_queue_sets_one_gpu_resource_against_another_and_no_parent_reads_as_empty(
    page, nats, cluster, tmp_path
):
    nvidia, amd = "nvidia.com/gpu", "amd.com/gpu"
    parent = QueueBuilder("science").capability({nvidia: 16})
    child = QueueBuilder("genomics").set("spec", "parent", value="science").capability({nvidia: 8})
    group = PodGroupBuilder("align").queue("genomics").phase("Running")
    pod = (
        PodBuilder("p").podgroup("align").request(nvidia, 6).request(amd, 4).node("n").status_phase("Running")
    )
    pool = ClusterQueueBuilder("pool").quota("default", {nvidia: 2, amd: 8})
    workload = WorkloadBuilder("w").pod_set(requests={nvidia: 2}).admit("pool")
    objects = (parent, child, group, pod, pool, workload)
    record(nats, cluster, tmp_path / "log", [each.added(minute(n)) for n, each in enumerate(objects)])
    visit(page, f"cluster={cluster}&page=timeline&tab=queues")
    shows(page, "genomics", "science", "1 queue")
    until(lambda: texts(page).count("10 GPUs · 0 waiting") == 2, "the parent reads as its child does")
    expect(page.locator("#lane-queue option")).to_have_text(["All queues", "genomics", "pool"])
    expect(row(page, "science")).to_contain_text(f"4 {amd}, 6/16 {nvidia}")
    expect(page.locator("#tabs")).to_contain_text(re.compile("^VolcanoJobs.*Kueue.*Workloads"))
    page.get_by_role("tab", name="ClusterQueues").click()
    expect(row(page, "pool")).to_contain_text(f"0/8 {amd}, 2/2 {nvidia}")


def test_a_pasted_address_shows_the_same_at_any_zoom_and_back_undoes_each(page, browser, site):
    visit(page, f"cluster=volcano-a&at={PREEMPTED}&select=jobs/nlp/llama-3.1-8b.sft")
    page.locator("#canvas").click(position={"x": 100, "y": 14})
    assert fields(page)["folded"] == "default"
    for _ in range(4):
        page.click("#zoom-in")
    settle(page)
    shows(page, "running  53s")

    before = fields(page)
    page.locator("#axis").hover(position={"x": 600, "y": 10})
    page.mouse.wheel(0, -300)
    until(lambda: fields(page) != before, "the wheel zooms")
    page.keyboard.press("d")
    page.select_option("#lane-state", "preempted")
    shows(page, "param-sweep", "llama-3.1-8b.sft")
    assert_pastes(page, browser, site)
    while fields(page) != before:
        page.go_back()
    page.go_back()
    assert length(page) == pytest.approx(2 * (micros(before["to"]) - micros(before["from"])), abs=2)
    page.keyboard.press("[")
    expect(page.locator("#lane-status")).to_contain_text("running for 53s, 11:51:28")
    assert fields(page)["at"].startswith("2026-12-25T11:51:28") and fields(page)["from"] < fields(page)["at"]


def test_a_double_click_on_a_mark_opens_its_job_at_its_record_and_a_filter_hides_no_selection(page):
    visit(page, f"{VOLCANO}&search=param-sweep")
    answer = api(page, "lanes", search="param-sweep")
    [lane] = answer["lanes"]
    [ending] = [each for each in lane["endings"] if each["outcome"] == "preempted"]
    left, right = 298, page.locator("#canvas").bounding_box()["width"] - 8
    x = left + (right - left) * (ending["time"] - answer["start"]) / (answer["end"] - answer["start"])
    page.locator("#canvas").dblclick(position={"x": x + 3, "y": 54})
    expect(page.locator("#detail-summary")).to_have_text(api(page, "why/job/hpc/param-sweep")["summary"])
    cited = page.locator("#detail-summary").get_by_role("link", name="1208")
    expect(cited).to_have_attribute("href", re.compile("record=1208&claim=succeeded$"))
    expect(page.locator("#detail-why")).to_contain_text("As of 2026-12-25 11:52:58 UTC")
    assert (fields(page)["select"], fields(page)["life"]) == ("job/job/hpc/param-sweep", str(lane["first"]))
    assert micros(fields(page)["at"]) == ending["time"]
    expect(page.locator("#detail-pods")).to_contain_text("param-sweep-trial-0 on ")
    link = f"#cluster=volcano-a&select=job/job/hpc/param-sweep&life={lane['first']}"
    expect(page.locator("#to-job")).to_have_attribute("href", link)

    shown = page.input_value("#time")
    page.fill("#time", "11:51")
    page.keyboard.press("Tab")
    expect(page.locator("#time")).to_have_value("2026-12-25 11:51:00.000000")
    page.fill("#time", shown)
    page.keyboard.press("Enter")
    assert micros(fields(page)["at"]) == ending["time"]

    page.fill("#lane-filter", "hotfix")
    shows(page, "param-sweep", "hotfix-retrain", "preemptor")
    expect(row(page, "analytics/etl-daily")).to_be_visible()
    page.fill("#lane-filter", "llama")
    shows(page, "param-sweep", "holder")


def test_a_time_that_is_unreadable_or_outside_the_log_is_said_so_and_stays(page):
    visit(page, VOLCANO)
    for at, said in [
        *((text, "is not a time") for text in ("yesterday", "975", "2026-12-25T11:61:03Z")),
        *((text, "is outside the log") for text in ("2026-12-25", "2026-12-26T11:52:00Z")),
    ]:
        page.goto(f"/#{VOLCANO}&at={at}")
        expect(page.locator("#problems")).to_contain_text(re.compile(f"{at[:10]}.*{said}"))
        expect(page.locator("#cursor")).to_be_hidden()
        expect(page.locator("#items")).to_have_count(0)
        assert fields(page)["at"] == at
    page.goto(f"/#{VOLCANO}&at=2026-12-25T13:52:00+02:00")
    expect(page.locator("#time")).to_have_value("2026-12-25 11:52:00.000000")
    page.fill("#time", "2026-02-31 11:56")
    page.keyboard.press("Enter")
    expect(page.locator("#problems")).to_contain_text("“2026-02-31 11:56” is not a time")
    expect(page.locator("#time")).to_have_value("2026-02-31 11:56")


def test_the_keyboard_alone_finds_a_job_opens_it_and_moves_through_time(page):
    visit(page, f"{VOLCANO}&at={PREEMPTED}")
    status = page.locator("#lane-status")
    page.keyboard.type("fetl-\n")
    expect(status).to_contain_text("analytics/etl-daily")
    page.keyboard.press("ArrowDown")
    expect(status).to_contain_text("analytics/etl-backfill · waiting (quota) for 59s")
    page.keyboard.type("]]")
    expect(status).to_contain_text("running")
    page.click("#zoom-in")
    page.keyboard.press("ArrowLeft")
    expect(status).to_contain_text("waiting")
    assert 60e6 < length(page) < 70e6
    page.keyboard.type("fparam\n")
    expect(status).to_contain_text("hpc/param-sweep")
    page.keyboard.type("]]]]]]")
    expect(status).to_contain_text("succeeded at 11:52:14")
    page.keyboard.press("Enter")
    expect(page.locator("#detail-pods")).to_contain_text("8 running")
    page.keyboard.press("Escape")
    expect(page.locator("#detail")).to_be_hidden()
    page.keyboard.press("?")
    expect(page.locator("#help")).to_contain_text("previous or next change")


def test_a_finding_jumps_to_its_moment_and_the_address_brings_all_of_it_back(page, browser, site):
    visit(page, f"{VOLCANO}&tab=findings")
    page.select_option("#grace", "0s")
    finding = next(each for each in api(page, "check", grace="0s")["findings"] if each["rule"] == "drift")
    page.locator("#findings tr", has_text="drift").get_by_role("link", name=finding["key"]).first.click()
    expect(page.locator("#detail-title")).to_have_text(finding["key"])
    expect(page.locator("#detail-history li").first).to_be_visible()
    assert fields(page)["at"] == finding["time"]
    page.get_by_role("button", name="Check at the cursor").click()
    count = len(api(page, "check", grace="0s", at=finding["time"])["findings"])
    expect(page.locator("#findings-status")).to_have_text(
        re.compile(f"^{count} findings? as of .*{finding['time'][11:19]} UTC$")
    )
    assert_pastes(page, browser, site)
    page.locator("#findings tr", has_text="never-fits").get_by_role("link", name="vision/vit-huge").click()
    expect(page.locator("#detail-summary")).to_contain_text("vision/vit-huge has been waiting")


def test_a_log_of_days_says_which_part_is_shown_and_an_old_job_is_found(page, crowd):
    visit(page, f"{crowd}&search=old")
    expect(page.locator("#part")).to_have_text("the last 1d of the log's 5d")
    page.locator("#vacancy").get_by_role("link", name="1 more at other times").click()
    expect(page.locator("#part")).to_have_text("the whole log")
    shows(page, "old")
    with page.expect_request(re.compile(r"/job/default/old\?life=2026-03-01T00%3A05%3A00.000000Z")):
        page.goto(f"/#{crowd}&select=job/default/old&life=2026-03-01 00:05")
    expect(page.locator("#part")).to_have_text("1h of the log's 5d")
    expect(page.locator("#lane-status")).to_contain_text(re.compile(rf"default/old .*{minute(0)[:10]}"))
    page.click("#fit")
    expect(page.locator("#lane-count")).to_have_text("602 jobs")


def test_many_jobs_scroll_and_page_and_markup_stays_text(page, browser, site, crowd):
    visit(page, crowd)
    page.locator("#canvas").hover(position=FIRST_LANE)
    expect(page.locator("#tooltip")).to_contain_text(MARKUP)
    page.locator("#canvas").click(position=FIRST_LANE)
    expect(page.locator("#detail-summary")).to_contain_text(MARKUP)
    expect(page.locator("#detail-pods")).to_contain_text(f"pod{MARKUP} on node{MARKUP}")
    expect(row(page, f"default/{MARKUP}")).to_contain_text(f"a{MARKUP}")
    expect(page.locator("#injected, img[onerror]")).to_have_count(0)

    page.locator("#lanes").hover()
    page.mouse.wheel(0, 200_000)
    shows(page, "job-599")
    page.locator(".pager").get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("101 to 200 of 602")
    page.fill("#table-filter", "JOB 599")
    expect(page.locator("#items a")).to_have_text(["default/job-599"])
    expect(page.locator("#lane-count")).to_have_text("601 jobs")
    assert_pastes(page, browser, site)
    assert "limit" in api(page, "moment", view="jobs", limit=501)["error"]


def test_live_takes_changes_keeps_the_zoom_and_disturbs_no_typing(page, nats, cluster, tmp_path):
    def append(name, at):
        record(nats, cluster, tmp_path / name, [JobBuilder(name).added(at)])

    record(nats, cluster, tmp_path / "log", [JobBuilder(f"job-{n}").added(minute(n)) for n in (0, 80)])
    visit(page, f"cluster={cluster}&page=timeline&live=1")
    page.keyboard.type("+++")
    settle(page)
    page.fill("#time", "01:")
    with page.expect_response(re.compile("changed_after=2")) as changes:
        append("second", shifted(minute(80), 30))
    assert "default/second" in [lane["key"] for lane in changes.value.json()["lanes"]]
    expect(page.locator("#lane-count")).to_have_text("3 jobs")
    expect(row(page, "default/second")).to_be_visible()
    expect(page.locator("#part")).to_have_text("the last 10m of the log's 1h 20m")
    expect(page.locator("#cursor")).to_have_attribute("aria-valuenow", str(micros(shifted(minute(80), 30))))
    expect(page.locator("#time")).to_have_value("01:")
    page.keyboard.press("Escape")
    page.locator("#cursor").press("ArrowLeft")
    expect(page.locator("#live")).to_have_attribute("aria-pressed", "false")
    assert fields(page)["to"] == shifted(minute(80), 30) and length(page) == 600e6

    page.get_by_role("tab", name="Findings").click()
    append("third", minute(100))
    page.fill("#time", minute(100))
    page.keyboard.press("Enter")
    expect(page.locator("#lane-count")).to_have_text("4 jobs")
    expect(page.locator("#problems")).to_be_empty()
    expect(page.locator("#findings-status")).to_contain_text(minute(100)[11:19])


def test_on_a_phone_an_open_job_has_its_lane_in_sight_and_fingers_move_the_range(browser, site):
    with tab(browser, site, viewport={"width": 390, "height": 720}, has_touch=True, is_mobile=True) as page:
        visit(page, f"{VOLCANO}&select=job/hpc/param-sweep", site)
        for width, height in [(390, 720), (375, 553), (844, 340)]:
            page.set_viewport_size({"width": width, "height": height})
            page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
            shows(page, "param-sweep")
            box = page.locator("#canvas").bounding_box()
            assert box["height"] > 100 and page.evaluate("document.documentElement.scrollWidth") == width
            assert sum(text.startswith("11:5") for text in texts(page, "axis")) >= 2

        fingers, x, y = page.context.new_cdp_session(page), box["width"] - 100, box["y"] + 70

        def swipe(*paths):
            for kind, xs in zip(
                ("touchStart", "touchMove", "touchMove"), zip(*paths, strict=True), strict=True
            ):
                points = [{"x": x + each, "y": y, "id": number} for number, each in enumerate(xs)]
                fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            fingers.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        swipe((-20, -40, -60), (20, 40, 60))
        until(lambda: "to" in fields(page) and length(page) < 50e6, "the pinch zooms")
        before = fields(page)
        swipe((0, 20, 40))
        until(lambda: fields(page)["from"] < before["from"], "the swipe pans")
