"""The range for a start, from a log's tables to what `why` and `jobs` show."""

import csv
import io
import random

import msgspec
import pytest

from schedlog.engine import connect
from schedlog.engine.cli.jobs import print_jobs
from schedlog.engine.cli.why import print_why
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.jobs import JobQuery, jobs, jobs_csv
from schedlog.engine.tenancy.censor import Censor
from schedlog.engine.tenancy.directory import Directory
from schedlog.engine.tenancy.tenant import Tenant
from schedlog.events.builders import NodeBuilder, PodBuilder
from schedlog.events.times import shifted
from support.logs import export_file, minute

GPU = "nvidia.com/gpu"


def at(minutes):
    return shifted(minute(0), 60 * minutes)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A pod comes every 5 minutes. It starts after 20 to 40, or is deleted after 10. Three wait at the end."""
    dice, hog = random.Random(1), PodBuilder("hog", "other").request(GPU, 8)
    node = NodeBuilder("n1").allocatable(GPU, 8).allocatable("pods", 110)
    events = [node.added(at(0)), hog.node("n1").status_phase("Running").added(at(0))]
    for n in range(1, 121):
        pod, start = PodBuilder(f"p{n}", "other").request(GPU, 1), 5 * n + dice.uniform(20, 40)
        events.append(pod.added(at(5 * n)))
        if n % 4:
            events.append(pod.node("n1").status_phase("Running").modified(at(start)))
        events.append(pod.deleted(at(start + 1 if n % 4 else 5 * n + 10)))
    events += [
        PodBuilder("old", "ml").request(GPU, 1).added(at(500)),
        PodBuilder("huge", "ml").request(GPU, 64).added(at(700)),
        PodBuilder("new", "ml").request(GPU, 1).added(at(700)),
        node.modified(at(705)),
    ]
    events.sort(key=lambda event: event["time"])
    return export_file(tmp_path_factory.mktemp("starts") / "log.jsonl", events)


async def test_why_and_jobs_give_one_range_in_which_a_deletion_is_no_start(log, capsys):
    async with connect(file=log) as client:
        why, listed = await client.why("ml/new"), await client.jobs(namespace="ml")
    assert why.start.seconds == pytest.approx((17 * 60, 33 * 60), abs=120)
    assert why.start.earliest == shifted(at(705), why.start.seconds[0])
    assert (why.start.samples, why.no_start) == (121, None)
    assert f"Expect it to start {why.start.span()}" in why.summary
    assert f"{why.start.hit_rate:.0%} held" in why.summary
    assert [item.start for item in listed.items] == [None, why.start, None]
    assert msgspec.json.decode(msgspec.json.encode(listed), type=type(listed)) == listed
    print_jobs(listed)
    assert f"{why.start.span()} ({why.start.hit_rate:.0%})" in capsys.readouterr().out
    rows = csv.DictReader(io.StringIO(jobs_csv(listed)))
    assert [row["start_latest"] for row in rows] == ["", why.start.latest, ""]


async def test_a_tenant_gets_the_range_that_the_waits_of_all_teams_give(log):
    async with open_log(Target(file=str(log))) as opened:
        await (directory := Directory(opened)).catch_up()
        listed = msgspec.to_builtins(await jobs(opened, JobQuery(), limits={opened.cluster: {"ml"}}))
        shown = Censor({opened.cluster: Tenant(directory, frozenset({"ml"}))}).value(listed)
    assert shown["items"][1]["start"] == listed["items"][1]["start"]
    assert shown["items"][1]["start"]["samples"] == 121


@pytest.mark.parametrize(
    ("name", "until", "reason"),
    [
        ("ml/huge", None, "its blocker, never-fits, needs a person"),
        ("ml/old", None, "too few jobs"),
        ("other/p10", at(55), "too few jobs"),
    ],
)
async def test_why_says_why_there_is_no_range(log, capsys, name, until, reason):
    async with connect(file=log) as client:
        why = await client.why(name, until=until)
    assert why.start is None
    print_why(why)
    assert f"No estimate of its start: {reason}" in capsys.readouterr().out


async def test_an_answer_about_the_past_is_that_of_a_log_that_ends_then(log, tmp_path):
    async with connect(file=log) as client:
        past = await client.jobs(until=at(550))
    (early := tmp_path / "early.jsonl").write_bytes(b"".join(log.read_bytes().splitlines(True)[: past.seq]))
    async with connect(file=early) as client:
        assert (await client.jobs()).items == past.items
    assert any(item.start for item in past.items)
