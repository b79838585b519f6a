"""The dialog of a record."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import tab

API = "/api/v1/clusters"


def why(page, name):
    return page.request.get(f"{API}/kube-a/why/job/{name}").json()


def labelled(page, label):
    return page.locator("#record dt", has_text=label).locator("+ dd")


def test_a_preemption_leads_to_its_preemptor_and_the_record_that_has_the_uid(page):
    [ending] = [each for each in why(page, "vision/hparam-sweep")["endings"] if each["by"]]
    page.goto(f"/#cluster=kube-a&page=jobs&record={ending['records'][-1]}&claim=preempted")
    expect(labelled(page, "Message")).to_have_text(ending["said"])
    party = page.locator("#record .party")
    party.get_by_role("link", name=re.compile(r"^record \d+$")).first.click()
    expect(labelled(page, "UID")).to_have_text(ending["said"].split()[3])
    page.go_back()
    party.get_by_role("link", name=ending["by"]).click()
    expect(page.locator("#record")).to_be_hidden()
    assert f"select=job/{ending['by']}&life=" in page.url


def test_on_a_phone_a_holder_shows_its_node_and_gpus_and_escape_is_one_step(page):
    holder = next(h for each in why(page, "ranking/fraud-retrain")["blockers"] for h in each["holders"])
    record = page.request.get(f"{API}/kube-a/records/{holder['seq']}").json()["record"]
    page.set_viewport_size({"width": 390, "height": 720})
    page.goto(f"/#cluster=kube-a&page=jobs&record={holder['seq']}&claim=holder")
    expect(labelled(page, "Node")).to_have_text(record["object"]["spec"]["nodeName"])
    expect(labelled(page, "Requests")).to_contain_text(re.compile(r"nvidia.com/gpu \d"))
    expect(labelled(page, "Requests")).to_be_in_viewport()
    change = page.locator("#record .rows > li", has_text="spec.nodeName")
    expect(change.locator("ins")).to_have_text(f'"{record["object"]["spec"]["nodeName"]}"')
    page.get_by_text("The whole record").click()
    expect(page.locator("#record .whole pre")).to_contain_text(record["prev"])
    assert page.locator("#record").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    moment = page.get_by_role("link", name="See this moment").get_attribute("href")
    assert moment == f"#cluster=kube-a&page=timeline&at={record['time']}"

    page.keyboard.press("Escape")
    expect(page.locator("#record")).to_be_hidden()
    assert page.url.endswith("#cluster=kube-a&page=jobs")
    page.go_back()
    expect(labelled(page, "Node")).to_be_visible()

    page.goto(f"/#cluster=kube-a&page=jobs&record={holder['seq']}&claim=oom")
    expect(page.locator("#record .proof")).to_contain_text("does not show that")
    expect(labelled(page, "Node")).to_be_visible()


@pytest.fixture
def refused(browser, site):
    with tab(browser, site, ["Failed to load resource"], base_url=site) as opened:
        yield opened


def test_refusals_are_explained_and_a_token_prompt_leaves_the_record_open(refused):
    """The server has no tokens and no tenants, so the browser stands in for those two refusals."""
    page, dialog = refused, refused.locator("#record")
    page.route("**/records/7", lambda route: route.fulfill(status=403, json={"error": "not yours"}))
    page.route(
        "**/records/75",
        lambda r: r.fallback() if "authorization" in r.request.headers else r.fulfill(status=401),
    )
    page.goto("/#cluster=kube-a&page=jobs&record=75&claim=drift")
    expect(page.locator("#login")).to_be_visible()
    with page.expect_request("**/records/75"):
        page.keyboard.press("Escape")
    page.locator("#token").click()
    page.keyboard.type("s3cret\n")
    expect(labelled(page, "Allocatable")).to_be_visible()
    assert "record=75" in page.url

    for record, words in (("7", "another team's"), ("99999", "no record 99999"), ("x", "not the number")):
        page.goto(f"/#cluster=kube-a&page=jobs&record={record}")
        expect(dialog).to_contain_text(words)
        expect(dialog.get_by_role("alert")).to_have_count(0 if record == "7" else 1)
    mistyped = page.request.get(f"{API}/kube-a/records/7?claim=holdr")
    assert mistyped.status == 400 and "Did you mean holder?" in mistyped.text()
