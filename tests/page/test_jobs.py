"""Finding a job: the search box, the list of jobs, and a job's page."""

import csv
import re

import pytest
from playwright.sync_api import expect

from schedlog.events.builders import Builder, JobBuilder, NodeBuilder, PodBuilder
from schedlog.events.times import format_duration, shifted
from support.browser import tab
from support.logs import minute, saved_file
from support.recordings import DATA
from support.servers import schedlog

MARKUP = "<img src=x onerror=alert(1)><b id=injected>#?%&\"'"
PHONE = {"width": 390, "height": 720}
GPU = "nvidia.com/gpu"


def hour(number, seconds=0):
    return shifted(minute(0), 3600 * number + seconds)


def held(name, gpus, begins, ends, life=""):
    """A pod that holds GPUs from one hour to another, and goes."""
    pod = PodBuilder(name, "lab").uid(f"{name}{life}").request(GPU, gpus).node("n").status_phase("Running")
    return [
        pod.added(hour(begins)),
        pod.status_phase("Succeeded").modified(hour(ends)),
        pod.deleted(hour(ends)),
    ]


def planted():
    """`lab/big` waits for six hours, and `lab/flapping` is suspended 100 times. 130 more jobs come and go."""
    node = NodeBuilder("n").allocatable(GPU, 8).allocatable("cpu", 64).allocatable("pods", 200)
    big = PodBuilder("big", "lab").request(GPU, 8)
    events = [node.condition("Ready", "True").added(hour(0)), *held("long", 4, 0, 7), big.added(hour(1))]
    events += [*held("again", 2, 2, 3, "1"), *held("again", 2, 5, 6, "2")]
    events += [big.node("n").modified(hour(7, 1)), big.status_phase("Running").modified(hour(7, 2))]
    events += [big.status_phase("Succeeded").modified(hour(9)), big.deleted(hour(9))]
    flapping = Builder("batch/v1", "Job", "flapping", "lab")
    events.append(flapping.added(hour(10)))
    for turn in range(1, 201):
        events.append(flapping.set("spec", "suspend", value=turn % 2 == 1).modified(hour(10, 20 * turn)))
    events.append(flapping.deleted(hour(12)))
    for number in range(130):
        events += held(f"sweep-{number:03}", 0, 13, 14)
    job = JobBuilder(MARKUP).queue(f"queue{MARKUP}").phase("Pending")
    pods = [PodBuilder(f"pod{MARKUP}{n}").volcano_job(job, f"task{MARKUP}").node("n") for n in range(30)]
    about = {"kind": "Job", "apiVersion": job.obj()["apiVersion"], **job.obj()["metadata"]}
    said = Builder("v1", "Event", "e", "default").set("message", value=f"said{MARKUP}")
    events += [each.added(hour(40)) for each in (job, *pods, said.set("involvedObject", value=about))]
    events += [each.deleted(hour(41)) for each in (job, *pods)]
    return sorted(events, key=lambda event: event["time"])


def record(nats, cluster, path):
    done = schedlog("import", path, "--nats", nats, "--cluster", cluster)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def lab(nats, tmp_path_factory):
    record(nats, "jobs-lab", saved_file(tmp_path_factory.mktemp("jobs") / "lab", planted()))
    return "jobs-lab"


def ask(page, cluster, path):
    return page.request.get(f"/api/v1/clusters/{cluster}/{path}").json()


def names(page):
    return page.locator("#job-list .job-name a")


def extent(page, locator):
    """Where it begins and ends, in shares of the bar."""
    bar, box = page.locator("#life-bar").bounding_box(), locator.bounding_box()
    return pytest.approx(
        [(x - bar["x"]) / bar["width"] for x in (box["x"], box["x"] + box["width"])], abs=0.005
    )


def test_the_keyboard_alone_finds_a_job_and_an_older_answer_is_never_shown(page):
    page.goto("/#cluster=volcano-a")
    expect(names(page).first).to_be_visible()
    options, late = page.get_by_role("listbox").get_by_role("option"), []
    page.keyboard.type("/etl-")
    expect(options.locator("strong")).to_have_text(["analytics/etl-backfill", "analytics/etl-daily"])
    expect(options.first).to_contain_text(re.compile("1m 46s old.*succeeded"))
    page.route("**/search?q=etl-x&*", lambda route: late.append(route))
    with page.expect_request("**/search?q=etl-x&*"):
        page.keyboard.type("x")
    expect(options).to_have_count(0)
    late[0].continue_()
    expect(page.locator("#search-status")).to_contain_text("No job")
    page.keyboard.press("Backspace")
    expect(options).to_have_count(2)
    page.keyboard.press("Escape")
    expect(page.locator("#search")).to_have_attribute("aria-expanded", "false")
    page.keyboard.press("ArrowDown")
    expect(options).to_have_count(2)
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("listbox").get_by_role("option", selected=True)).to_contain_text(
        "analytics/etl-daily"
    )
    page.keyboard.press("Enter")
    expect(page.locator("#job-title")).to_have_text("analytics/etl-daily")
    page.keyboard.type("/gpt-pretrain-worker-3\n")
    expect(page.locator("#job-title")).to_have_text("nlp/gpt-pretrain")
    page.fill("#search", "notebook")
    options.click()
    expect(page.locator("#job-title")).to_have_text("vision/notebook")


def test_the_list_sorts_filters_and_downloads_as_the_route_does(page):
    page.goto("/#cluster=volcano-a")
    page.get_by_role("button", name="All").click()
    page.get_by_role("link", name="Waited").click()
    jobs = ask(page, "volcano-a", "jobs?since=0&sort=wait")["items"]
    expect(names(page)).to_have_text([job["key"] for job in jobs])
    for label, name in (("Waited", "wait_seconds"), ("Age", "age_seconds")):
        expect(page.locator(f"[data-label={label}]")).to_have_text(
            [format_duration(job[name]) for job in jobs]
        )

    expect(page.locator("#jobs-counted")).to_contain_text(re.compile("whole life.*short of pods"))
    page.get_by_text("More filters").click()
    page.get_by_label("Namespace", exact=True).fill("vision")
    page.keyboard.press("Enter")
    page.get_by_label("State", exact=True).select_option("ended")
    chosen = [job for job in jobs if job["key"].startswith("vision/") and job["state"] == "ended"]
    expect(names(page)).to_have_text([job["key"] for job in chosen])
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["uid"] for row in rows] == [job["uid"] for job in chosen]

    page.get_by_label("Until").fill("2026-02-31 11:56")
    page.keyboard.press("Enter")
    expect(page.locator("#job-list")).to_have_text(re.compile(r"^“2026-02-31 11:56” is not a time"))
    page.goto("/#cluster=volcano-a&page=jobs&since=0&ended_by=preempted")
    expect(names(page)).to_have_text(["hpc/param-sweep"])
    page.get_by_role("link", name="Had an ending: preempted").click()
    expect(names(page)).to_have_count(len(jobs))


def test_with_no_job_now_the_list_leads_to_the_past_ones_and_markup_stays_text(page, lab):
    page.set_viewport_size(PHONE)
    page.goto(f"/#cluster={lab}")
    page.get_by_role("link", name="See the past jobs").click()
    expect(page.locator("#jobs-summary")).to_contain_text("136 jobs in all of the log")
    page.get_by_role("button", name="Show 36 more").click()
    expect(names(page)).to_have_count(136)
    page.fill("#search", "sweep")
    expect(page.locator("#search-status")).to_contain_text("12 of 130")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="24 h").click()
    expect(names(page)).to_have_text([f"default/{MARKUP}"])
    assert "since=2026-03-01T17:00:00Z" in page.evaluate("location.hash")

    names(page).click()
    expect(page.locator("#job-summary")).to_contain_text(MARKUP)
    expect(page.locator("#job-about")).to_contain_text(f"queue{MARKUP}")
    expect(page.locator("#job-pods h4")).to_have_text(f"task{MARKUP}")
    page.get_by_text("22 more").click()
    expect(page.locator("#job-pods").get_by_text(f"pod{MARKUP}29")).to_be_visible()
    page.get_by_text("History, record by record").click()
    expect(page.locator("#job-history")).to_contain_text(f"said{MARKUP}")
    expect(page.locator("#injected, img[onerror]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_job_tells_why_and_leads_to_its_records_and_to_the_other_job(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto("/#cluster=volcano-a&select=job/hpc/param-sweep")
    why = ask(page, "volcano-a", "why/job/hpc/param-sweep")
    expect(page.locator("#job-summary")).to_have_text(why["summary"])
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == why["summary"]
    waits = [f"{each['blocker']} waited {format_duration(each['seconds'])}" for each in why["blockers"]]
    expect(page.locator("#story .blocker h4")).to_have_text(waits)
    expect(page.locator("#life-bar .life-mark")).to_have_count(len(why["endings"]))
    expect(page.locator("#job-pods li").first).to_contain_text(re.compile(r"param-sweep-\S+ on "))

    blocked = page.locator("#story .blocker", has_text="capacity")
    expect(blocked).to_contain_text("nlp/llama-3.1-8b.sft 16 GPUs for 5.0s")
    cites = {
        "record=537&claim=holder": blocked.get_by_role("link", name="record 537"),
        "record=1208&claim=succeeded": page.locator("#job-summary").get_by_role("link", name="1208"),
    }
    for fields, link in cites.items():
        expect(link).to_have_attribute("href", re.compile(f"{fields}$"))
    place = page.get_by_role("link", name="Show on the timeline").get_attribute("href")
    assert re.search(r"page=timeline&select=job/job/hpc/param-sweep&life=833&from=.+&to=.+&at=.+", place)
    page.locator("#story .ending", has_text="most likely").get_by_role(
        "link", name="vision/hotfix-retrain"
    ).click()
    expect(page.locator("#story .aside", has_text="it preempted 1 job")).to_contain_text("hpc/param-sweep")


def test_a_holder_is_drawn_just_while_it_held_and_its_link_lands_on_that_life(page, lab):
    page.goto(f"/#cluster={lab}&select=job/lab/big")
    expect(page.locator("#life-legend li")).to_have_text(
        ["capacity 6h", "scheduling 2.0s", "running 1h 59m", "succeeded"]
    )
    rows = page.locator("#life-holders li")
    expect(rows).to_have_text(["lab/long 4 GPUs for 6h", *["lab/again 2 GPUs for 1h"] * 2])
    drawn = [extent(page, row.locator(".life-span")) for row in rows.all()]
    assert drawn == [[0, 6 / 8], [1 / 8, 2 / 8], [4 / 8, 5 / 8]]
    brief = page.locator("#life-bar .life-span", has_text="scheduling")
    brief.click()
    expect(page.get_by_role("link", name="Show the whole life")).to_be_visible()
    assert extent(page, brief) == [0.1, 0.9]

    page.go_back()
    rows.nth(1).get_by_role("link").click()
    expect(page.locator("#job-summary")).to_contain_text("lab/again ended at 2026-03-01 03:00:00")
    page.get_by_role("link", name="A later job has had this name").click()
    expect(page.locator("#job-summary")).to_contain_text("lab/again ended at 2026-03-01 06:00:00")
    for when, uid in ((hour(2, 1), "again1"), (hour(4), "again1"), (hour(5, 1), "again2")):
        assert ask(page, lab, f"job/lab/again?life={when}")["why"]["job"]["uid"] == uid
    assert "yet at" in ask(page, lab, f"job/lab/again?life={hour(1)}")["error"]


def test_two_hundred_spans_are_all_drawn_and_their_story_is_folded(page, lab):
    page.goto(f"/#cluster={lab}&select=job/lab/flapping")
    expect(page.locator("#life-bar .life-span")).to_have_count(201)
    expect(page.locator("#story .blocker")).to_have_count(201)
    assert page.locator("#story .story-card:visible").count() < 20


def test_a_wrong_name_leads_to_the_nearest(browser, site):
    with tab(browser, site, ["status of 404"], base_url=site) as page:
        page.goto("/#cluster=volcano-a&select=job/vision/vit-hug")
        page.locator("#no-job").get_by_role("link", name="vision/vit-huge").click()
        expect(page.locator("#story .blocker h4")).to_have_text("never-fits waited 1m 46s so far")
        expect(page.locator("#job-summary")).to_contain_text("has been waiting for 1m 46s")
        expect(page.locator("#life-legend")).to_have_text("never-fits 1m 46s")


def test_with_live_on_the_page_follows_the_job(page, nats, cluster, tmp_path):
    pod = PodBuilder("p")
    record(nats, cluster, saved_file(tmp_path / "first", [pod.added(minute(0))]))
    page.goto(f"/#cluster={cluster}&select=job/default/p&live=1")
    expect(page.locator("#job-summary")).to_contain_text("has been waiting")
    pod.node("n").status_phase("Running")
    record(nats, cluster, saved_file(tmp_path / "second", [pod.modified(minute(1))]))
    expect(page.locator("#job-summary")).to_contain_text("has been running")
    expect(page.locator("#job-pods li")).to_have_text("p on nRunning")
    page.goto(f"/#cluster={cluster}&select=job/default/p&at={minute(5)}")
    expect(page.locator("#job-pods")).to_contain_text("00:05:00 UTC is outside the log")
    expect(page.locator("#job-pods li")).to_have_count(0)


def test_a_listing_does_not_say_for_how_long_a_holder_held(page, nats, cluster):
    record(nats, cluster, DATA / "volcano-a.kubectl-get.json.zst")
    page.goto(f"/#cluster={cluster}&select=job/analytics/etl-backfill")
    holder = page.locator("#waits .story-card", has_text="Waited at least").locator(
        "li", has_text="etl-daily"
    )
    expect(holder.locator(".muted")).to_have_text(re.compile(r"(CPUs|iB)$"))
    expect(page.locator("#life-holders")).to_have_count(0)


def test_pods_have_readable_roles_and_a_podgroup_has_those_of_its_job(page):
    found = ask(page, "kueue-a", "pods/job/vision/resnet-train")
    assert list(found["tasks"]) == ["resnet-train"] and found["complete"]
    job = ask(page, "volcano-a", "pods/job/nlp/gpt-pretrain")["tasks"]
    group = "nlp/gpt-pretrain-f9b1ae0c-d5a7-41bd-9e61-03ea356c9a55"
    assert (
        list(job) == ["master", "worker"]
        and ask(page, "volcano-a", f"pods/podgroups/{group}")["tasks"] == job
    )
    early = ask(page, "volcano-a", "pods/job/nlp/gpt-pretrain?at=0")
    assert (early["tasks"], early["notes"]) == ({}, ["the recording had not begun"])
