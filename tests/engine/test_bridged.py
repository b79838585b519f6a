"""Every command, route and client method, on a log that a real bridge wrote. tests/samples/bridged.py made it."""

import asyncio
import json

import msgspec
import pytest

from schedlog.engine import connect
from schedlog.engine.archiver import sealing
from schedlog.engine.cli import demo
from schedlog.events.builders import JobBuilder
from schedlog.events.times import shifted
from support.folding import recorded
from support.logs import stream_log
from support.questions import NO_QUESTIONS, Asker, command
from support.recordings import recording
from support.sampling import either
from support.servers import Daemon, free_ports, schedlog, server_url, wait_until

BRIDGED = recording("bridged")


def restore(nats_url, cluster):
    """Imports it, and seals all but its end into segments."""

    async def seal():
        async with stream_log(nats_url, cluster) as log:
            return await sealing.archive(log, whole=False)

    command("import", BRIDGED, "--nats", nats_url, "--cluster", cluster)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sealing, "SEGMENT_RECORDS", 700)
        archived = asyncio.run(seal())
    assert archived.segments > 2 and 1 < archived.kept_from < archived.seq < recorded("bridged")[-1].seq


@pytest.fixture(scope="module")
def restored(nats_url):
    """A cluster for the tests that add nothing to its log."""
    restore(nats_url, "bridged")
    return "bridged"


@pytest.fixture(scope="module")
def answers(nats_url, restored):
    with (
        Daemon("project", "--nats", nats_url, "--cluster", restored) as projector,
        Daemon("serve", "--nats", nats_url, "--listen", "127.0.0.1:0") as server,
    ):
        projector.wait_for("projecting")
        return Asker(nats_url, restored, server_url(server), thorough=True).ask_everything()


def test_the_log_has_all_that_a_bridge_writes():
    records = recorded("bridged")
    assert {r.type for r in records} >= {
        "ADDED",
        "MODIFIED",
        "DELETED",
        "LISTED",
        "HEARTBEAT",
        "GAP",
        "APP_STATE",
    }
    assert {r.lost for r in records if r.type == "GAP" and r.kind == "Event"} == {True, False}
    assert any(r.listed for r in records) and any(r.inferred for r in records)
    assert {"Event", "Namespace", "ConfigMap", "apps/Deployment"} <= {r.kind for r in records if r.key}


def test_after_import_project_and_serve_every_way_gives_the_answers_of_the_file(answers):
    compared = set()
    for (way, name, arguments), found in answers.items():
        if way == "command" and name in ("why", "history", "diff", "check"):
            served = dict(answers["route", name, arguments])
            served.pop("warnings", None)  # A command has them on stderr.
            assert found == served
            assert found == json.loads(msgspec.json.encode(answers["method", name, arguments]))
            where = ("--file", BRIDGED, "--cluster", "bridged", "-o", "json")
            if name not in compared or arguments[0] == "job":  # Each reads the file anew.
                assert found == json.loads(command(name, *arguments, *where))
            compared.add(name)
    assert len(compared) == 4


async def test_why_answers_as_in_the_recordings_that_were_played():
    async with connect(file=BRIDGED) as bridged:
        for name, view in (("volcano-a", "jobs"), ("kueue-a", "workloads")):
            async with connect(file=recording(name)) as played:
                moves = await played.diff(view)
                for key in sorted(
                    {*(each.key for each in moves.transient), *(i["key"] for i in moves.added)}
                )[:: either(12, 4)]:
                    ours, theirs = await bridged.why(view, key), await played.why(view, key)
                    assert [w.outcome for w in ours.waits] == [w.outcome for w in theirs.waits], key
                    assert [p.by for p in ours.preemptions] == [p.by for p in theirs.preemptions], key


async def test_an_answer_is_incomplete_only_where_a_gap_touches_it():
    before = shifted(min(record.since for record in recorded("bridged") if record.type == "GAP"), -1)
    async with connect(file=BRIDGED) as client:
        early, late = [await client.why("jobs", "vision/vit-huge", until=until) for until in (before, None)]
    assert early.waits[0].shortage == late.waits[0].shortage == "cluster"
    assert (early.complete, early.notes) == (True, [])
    assert not late.complete and any("Event was not watched" in note for note in late.notes)


def test_each_writer_has_a_test_here():
    words = {word for name in globals() if name.startswith("test_") for word in name.split("_")}
    assert NO_QUESTIONS - words == set()


def test_the_producer_the_demo_and_archive_go_on_from_it(nats_url, cluster, monkeypatch):
    monkeypatch.setattr(demo, "_CLUSTERS", {"kueue-c": demo._CLUSTERS["kueue-c"]})  # test_demo.py has six.
    monkeypatch.setattr(
        demo, "_TOUR", [step for step in demo._TOUR if step[1] == "kueue-c"][: either(1, None)]
    )
    where, last = ("--nats", nats_url, "--cluster", cluster), recorded("bridged")[-1]
    restore(nats_url, cluster)

    async def produce():
        async with connect(nats_url, cluster=cluster) as client, client.producer() as producer:
            await producer.append(JobBuilder("produced", "ml").added(last.time))

    asyncio.run(produce())
    assert "capacity-planner" in command("demo", "--nats", nats_url)
    assert json.loads(command("archive", *where, "-o", "json"))["seq"] == last.seq + 1
    assert json.loads(command("why", "jobs", "ml/produced", *where, "-o", "json"))["waits"]


def test_notify_starts_at_its_end(nats_url, restored):
    webhook = f"http://127.0.0.1:{free_ports(1)[0]}/"
    with Daemon("notify", "--nats", nats_url, "--cluster", restored, "--webhook", webhook) as notifier:
        notifier.wait_for(f'"notifying","seq":{recorded("bridged")[-1].seq},')
        assert notifier.terminate() == 0


def test_a_bridge_of_another_cluster_leaves_it_alone(kube, nats_url, restored):
    where = ("--nats", nats_url, "--cluster", restored)
    refused = schedlog("bridge", *where, "--kubeconfig", kube.kubeconfig())
    assert refused.returncode == 2 and "kube-system" in refused.stderr
    assert json.loads(command("verify", *where, "-o", "json"))["seq"] == recorded("bridged")[-1].seq


def test_run_answers_every_question_about_a_live_cluster(kube, nats_url, cluster):
    namespace, where = kube.namespace(), ("--nats", nats_url, "--cluster", cluster)
    options = ("--kubeconfig", kube.kubeconfig(), "--namespace", namespace, "--listen", "127.0.0.1:0")
    with Daemon("run", *where, *options) as run:
        run.wait_for('"listed","kind":"batch.volcano.sh/Job"')
        job = kube.create(JobBuilder("train", namespace).task("worker", 1).obj())
        kube.patch_status(job, {"state": {"phase": "Running"}})

        def recorded_it():
            listing = json.loads(command("get", "jobs", *where, "-o", "json"))
            return listing["complete"] and [item["phase"] for item in listing["items"]] == ["Running"]

        wait_until(recorded_it, "the job runs", every=0.2)
        answers = Asker(nats_url, cluster, server_url(run)).ask_everything()
    (wait,) = answers["command", "why", ("jobs", f"{namespace}/train")]["waits"]
    assert wait["outcome"] == "ran"
