"""The reports screen, against the figures of the routes and of the command line."""

import csv
import io
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from schedlog.engine.queries.spreadsheet import to_csv
from schedlog.events.builders import NodeBuilder, PodBuilder
from schedlog.events.times import format_duration
from support.browser import serving, tab
from support.logs import answer, export_file, minute

GPU = "nvidia.com/gpu"
REPORTS = "/#cluster=kueue-a&page=reports"


def ask(page, route, cluster="kueue-a", **parameters):
    response = page.request.get(f"/api/v1/clusters/{cluster}/{route}", params=parameters)
    assert response.ok, response.text()
    return response.json()


def downloaded(page, report):
    with page.expect_download() as saved:
        page.locator(f"#report-{report} header button").click()
    return list(csv.reader(io.StringIO(saved.value.path().read_text()), quoting=csv.QUOTE_NONNUMERIC))


def jobs_behind(page, link, cluster="kueue-a"):
    fields = dict(parse_qsl(link.get_attribute("href")[1:]))
    assert (fields.pop("page"), fields.pop("cluster")) == ("jobs", cluster)
    return {item["key"] for item in ask(page, "jobs", cluster, **fields)["items"]}


def test_the_figures_are_the_servers_and_take_five_queries(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url.partition("/kueue-a/")[2].partition("?")[0]))
    page.goto(REPORTS)
    use, by_queue = downloaded(page, "use"), downloaded(page, "waits-by-queue")
    worst, parts = downloaded(page, "worst-waits"), downloaded(page, "capacity")
    assert sorted(filter(None, asked)) == ["capacity", "jobs", "prices", "usage", "usage", "whatif/quotas"]

    usage = ask(page, "usage", by="namespace,minute")
    assert {(line[4], line[0]): line[5] for line in use[1:] if line[5]} == pytest.approx(
        {
            tuple(row["by"].values()): row["gpu_seconds"] / 3600
            for row in usage["items"]
            if row["gpu_seconds"]
        },
        abs=1e-8,
    )
    expect(page.locator(".column.partial")).to_have_count(2)
    expect(page.locator(".headlines b").first).to_have_text(f"{usage['total']['gpu_seconds'] / 3600:,.2f}")
    waits = {row["key"].replace("(none)", "No queue"): row["waits"] for row in ask(page, "usage")["items"]}
    assert {line[0]: line[1:] for line in by_queue[1:]} == {
        key: [each[name] for name in ("count", "still_waiting", "p50", "p90", "max")]
        for key, each in waits.items()
        if each["count"]
    }
    assert [line[-1] for line in worst[1:]] == sorted((line[-1] for line in worst[1:]), reverse=True)
    whole = ask(page, "capacity")["total"]
    assert sum(sum(line[1:5]) - line[5] for line in parts[1:]) == pytest.approx(whole["gpu_seconds"] / 3600)
    assert dict(downloaded(page, "stranded")[1:]) == pytest.approx(
        {name: seconds / 3600 for name, seconds in whole["seconds"]["stranded"].items()}, abs=1e-8
    )
    assert dict(downloaded(page, "lost")[1:]) == pytest.approx(
        {name: seconds / 3600 for name, seconds in usage["total"]["lost_gpu_seconds"].items()}, abs=1e-8
    )

    page.get_by_label("Price of a GPU-hour").fill("2,5")
    page.keyboard.press("Enter")
    cost = f"{2.5 * usage['total']['gpu_seconds'] / 3600:,.2f}"
    expect(page.locator(".headlines > div", has_text="Cost").locator("b")).to_have_text(cost)
    assert "price=2,5" in page.url


def test_what_cannot_be_read_is_said_and_stays_as_it_was_typed(page):
    page.goto(f"{REPORTS}&since=2026-02-31")
    expect(page.get_by_role("alert")).to_contain_text("“2026-02-31” is not a time")
    start = page.get_by_label("From (UTC)")
    expect(start).to_have_value("2026-02-31")
    start.fill("2999-01-01")
    start.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("outside the log")
    expect(page.locator(".panel")).to_have_count(0)


def test_a_what_if_is_played_only_when_asked_and_its_link_shows_the_same(page):
    played = []
    page.on("request", lambda request: played.append(request.url) if "/whatif?" in request.url else None)
    page.set_viewport_size({"width": 390, "height": 720})
    page.goto(REPORTS)
    panel, quotas = page.locator("#report-whatif"), ask(page, "whatif/quotas")["quotas"]
    giver, *_, taker = sorted(quotas, key=quotas.get, reverse=True)
    gives, takes = (panel.locator(f'[data-key="{key}"] input') for key in (giver, taker))
    expect(gives).to_have_value(f"{quotas[giver]:g}")
    gives.fill("-999")
    gives.press("Enter")
    expect(panel.get_by_role("alert")).to_contain_text("“-999” is no quota")
    gives.fill("0")
    takes.fill(f"+{quotas[giver]:g}")
    expect(panel.locator("legend")).to_contain_text(f"{sum(quotas.values()):g} GPUs in all, as before")
    takes.fill(f"-{quotas[taker]:g}")  # With no GPU anywhere, some jobs never start, which is a caution.
    panel.get_by_role("checkbox", name="Turn preemption off").click()
    assert not played
    assert "set=" not in page.url

    with page.expect_response("**/whatif?*") as response:
        panel.get_by_role("button", name="Predict").click()
    edits = [f"{giver}=0", f"{taker}=-{quotas[taker]:g}", "*:preemption=off"]
    assert sorted(value for _, value in parse_qsl(played[0].partition("?")[2])) == sorted(edits)
    told = response.value.json()
    rows = [*told["queues"], told["total"]]
    assert told["cautions"]
    expect(panel.locator(".warning")).to_have_text(told["cautions"])
    assert " ".join(panel.locator(".warning, .sentence").all_inner_texts()) == told["summary"]
    assert {row["within_noise"] for row in rows} == {True, False}
    for row, line in zip(rows, panel.locator("tbody tr").all(), strict=True):
        waits = [row[world]["mean_wait"] for world in ("recorded", "replayed", "predicted")]
        shown = [text.partition("\n")[0] for text in line.locator(".figure").all_inner_texts()]
        assert shown == list(map(format_duration, waits))
        word = "noise" if row["within_noise"] else "shorter" if waits[2] < waits[1] else "longer"
        expect(line.locator(".verdict b")).to_contain_text(word)
    assert {line[0]: line[3:6] for line in downloaded(page, "whatif") if line[1] == "predicted"} == {
        row["key"]: [row["predicted"]["mean_wait"], *row["predicted"]["range"]["mean_wait"]] for row in rows
    }
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    with page.expect_response("**/whatif/quotas"):  # What Live does at each record.
        page.evaluate("async () => (await import('/static/core/log.js')).renew()")
    assert len(played) == 1

    link, seen = page.url, panel.inner_text()
    panel.get_by_role("button", name="Reset").click()
    expect(gives).to_have_value(f"{quotas[giver]:g}")
    expect(panel.locator(".prediction")).to_have_count(0)
    page.goto("about:blank")
    page.goto(link)
    expect(panel).to_have_text(seen, use_inner_text=True)
    expect(gives).to_have_value("0")
    expect(panel.locator("form")).to_be_in_viewport()


@pytest.fixture
def teams(tmp_path):
    """Team N holds N GPUs for the first hour and a half, and a pod of no team holds one."""
    pods = [PodBuilder("p", f"ns-{n}").label("team", f"t{n}").request(GPU, n) for n in range(1, 11)]
    pods = [
        each.node("n").status_phase("Running") for each in (*pods, PodBuilder("p", "=1+1").request(GPU, 1))
    ]
    events = [each.added(minute(0)) for each in (NodeBuilder("n").allocatable(GPU, 64), *pods)]
    return export_file(tmp_path / "log.jsonl", [*events, pods[0].modified(minute(90))])


def test_teams_by_label_at_the_operators_prices_on_a_phone(browser, teams, tmp_path):
    prices = tmp_path / "prices.yaml"
    prices.write_text("{currency: EUR, resources: {nvidia.com/gpu: 2}}")
    phone = {"width": 390, "height": 720}
    with (
        serving("-f", teams, "--prices", prices) as server,
        tab(browser, server.url, base_url=server.url, viewport=phone) as page,
    ):
        page.goto("/#page=reports&team=label&period=hour&show=cost")
        cluster, legend = "default", page.locator(".legend")
        total = answer("usage", "-f", teams, "--prices", prices)["total"]["cost"]
        expect(page.locator(".headlines")).to_contain_text(f"{total:,.2f} EUR")
        expect(page.get_by_label("Price of a GPU-hour")).to_have_count(0)
        expect(page.get_by_label("Which label")).to_have_value("label:team")
        expect(page.locator(".notes")).to_contain_text("already running")
        assert not ask(page, "whatif/quotas", cluster)["applies"]
        expect(page.locator("#report-whatif")).to_have_count(0)
        assert "cost" not in ask(page, "usage", cluster)["total"]
        assert page.evaluate("document.documentElement.scrollWidth") == phone["width"]

        assert jobs_behind(page, legend.get_by_role("link", name="3 others"), cluster) == {
            f"ns-{n}/p" for n in (1, 2, 3)
        }
        assert jobs_behind(page, legend.get_by_role("link", name="No team label"), cluster) == {"=1+1/p"}
        assert jobs_behind(page, page.locator(".column.partial a").first, cluster) == {"ns-10/p"}
        assert [line[3:] for line in downloaded(page, "use") if line[4] == "3 others"] == [
            ["no", "3 others", 6, 12, "EUR"],
            ["yes", "3 others", 3, 6, "EUR"],
        ]

        page.get_by_role("link", name="Show all 10 teams").click()
        page.get_by_role("button", name="Namespace").click()
        expect(legend.get_by_role("link", name="ns-1", exact=True)).to_be_visible()
        assert "'=1+1" in [line[4] for line in downloaded(page, "use")]

        texts = ["=1", " @a", "\uff0bb", 'a"b,c', "a\nb\x1b", "\u202ex", "\xa0-1", "فريق 😀", "\U000e0001"]
        with page.expect_download() as saved:
            page.evaluate(
                "async line => (await import('/static/reports/csv.js')).download('x', [line])", texts
            )
        assert saved.value.path().read_text() == to_csv([texts])
