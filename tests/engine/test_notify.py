"""The notifier, on real NATS servers, against a mock of a webhook."""

import asyncio
import json
import logging
from contextlib import asynccontextmanager
from dataclasses import replace

import aiohttp
import pytest
import zstandard
from prometheus_client import REGISTRY

from schedlog.engine import connect
from schedlog.engine.bridge.plan import Plan
from schedlog.engine.log.moments import now
from schedlog.engine.notify import explaining, notifier
from schedlog.engine.notify.notifier import notify
from schedlog.engine.notify.outbox import Saved
from schedlog.engine.notify.settings import Webhook
from schedlog.engine.notify.store import CURSOR, Cursor, Store, outbox_key
from schedlog.engine.notify.timing import Timing
from schedlog.engine.runtime.tasks import stop
from schedlog.events import kinds
from schedlog.events.builders import JobBuilder, PodBuilder
from schedlog.events.times import shifted
from schedlog.projections.notify.rules import Rule
from support.blockers import GPU, node, pod
from support.bridges import bridging
from support.endings import exited
from support.logs import eventually, stream_log
from support.servers import Daemon, NatsServer, free_ports
from support.webhooks import SECRET, webhook

QUICK = Timing(round=0.02, quiet=0.1, pace=0, first_pause=0.02, longest_pause=0.05, cursor=0.05)
PAGE = "https://schedlog.example"
DEMANDING = (
    "accounts { A { jetstream { max_file: 64MB, max_bytes_required: true }, users: [{user: a, password: b}] } }\n"
    "no_auth_user: a"
)


class Site:
    """A log whose time a test moves on, and notifiers of it. Its time begins a day ago."""

    def __init__(self, url, log):
        self.url, self.log, self.time = url, log, shifted(now(), -86400)

    async def put(self, *builders, then=40):
        """A record of no account follows, `then` seconds later."""
        events = [each.added(self.time) for each in builders]
        self.time = shifted(self.time, then)
        async with connect(nats=self.url, cluster=self.log.cluster) as client, client.producer() as producer:
            await producer.append(*events, node().modified(self.time))

    async def stored(self, key=CURSOR, kind=Cursor):
        return await (await Store.open(self.log)).read(key, kind)

    async def idle(self):
        """Waits until all that is in the log is read, and nothing is owed to `default`."""
        end = await self.log.last_seq()
        await eventually(self.stored, lambda cursor: cursor and cursor.seq == end)
        await eventually(
            lambda: self.stored(outbox_key("default"), Saved), lambda box: not (box.counts or box.sending)
        )

    @asynccontextmanager
    async def notifying(self, *hooks, timing=QUICK):
        hooks = [each if isinstance(each, Webhook) else to(each) for each in hooks]
        task = asyncio.create_task(notify(self.log, hooks, PAGE, timing=timing))
        try:
            await eventually(self.stored, lambda cursor: cursor or task.done())
            yield task
            assert not task.done(), task.exception()
        finally:
            await stop(task)


def to(hook, name="default", **choice):
    return Webhook(name, hook.url, "json", [Rule(waited=3600, **choice)])


def oom(name):
    return exited(pod(name, 0, on="n1"), 137, 0, "OOMKilled", "Failed")


async def kill(site, *names):
    await site.put(*(pod(name, 0, on="n1") for name in names), then=1)
    await site.put(*map(oom, names))


@pytest.fixture
async def site(nats_url, cluster):
    async with stream_log(nats_url, cluster) as log:
        made = Site(nats_url, log)
        await made.put(node())
        yield made


@pytest.fixture
async def hook():
    async with webhook() as made:
        yield made


async def test_a_first_start_tells_of_the_present_and_a_restart_of_what_it_missed(site, hook):
    await kill(site, "history")
    await site.put(JobBuilder("gone", "ml"), pod("orphan", 0, on="n1").volcano_job("lost"), then=1)
    await site.put(pod("holder", 8, on="n1"), pod("slow"), pod("huge", 16), then=4000)
    async with site.notifying(hook):
        await site.put()
        await hook.has(3)
        await site.idle()
    by_job = {body["job"]["key"]: body for body in hook.taken}
    assert by_job.keys() == {"ml/slow", "ml/huge", "ml/gone"}
    assert (by_job["ml/huge"]["event"], by_job["ml/slow"]["event"]) == ("never-fits", "waited")
    assert "held by ml/holder (8 GPUs)" in by_job["ml/slow"]["summary"]
    slow = by_job["ml/slow"]
    assert slow["link"] == f"{PAGE}/#cluster={site.log.cluster}&select=job/ml/slow&life={slow['time']}"
    assert [key for _, key, _ in hook.tries] == [body["id"] for body in hook.taken]

    await kill(site, "missed")
    await site.put(pod("stray", 0, on="n1").volcano_job("absent"))
    async with site.notifying(hook):
        await site.put(then=100)
        await hook.has(5)
        await site.idle()
    killed, finding = hook.taken[3:]
    assert (killed["job"]["key"], killed["outcome"]) == ("ml/missed", "oom")
    assert finding["finding"]["rule"] == "orphan"
    assert finding["link"].endswith("&tab=findings")


async def test_a_message_keeps_its_id_through_failures_and_a_restart(site, hook, caplog):
    caplog.set_level(logging.DEBUG)
    hook.answers, hook.status = [None, (429, {"Retry-After": "3"}), 500], 503
    async with site.notifying(hook, timing=replace(QUICK, request=2)):
        await site.put(pod("huge", 16))
        await eventually(lambda: len(hook.tries) == 2)
        await asyncio.sleep(0.3)
        assert len(hook.tries) == 2
        await eventually(lambda: len(hook.tries) > 4)
    hook.status = 200
    async with site.notifying(hook):
        await hook.has(1)
        await site.idle()
    assert len(hook.taken) == 1
    assert all(each == hook.tries[0] for each in hook.tries)
    bucket = await site.log.js.key_value(f"schedlog_notify_{site.log.cluster}")
    stored = [(key, zstandard.decompress((await bucket.get(key)).value)) for key in await bucket.keys()]
    assert SECRET not in repr([stored, [*map(vars, caplog.records)], [*REGISTRY.collect()]])


@pytest.mark.parametrize("status", [404, 307])
async def test_a_refused_message_is_given_up_aloud_and_no_redirect_is_followed(site, hook, caplog, status):
    hook.answers = [(status, {"Location": "/elsewhere"})] * 3
    async with site.notifying(hook):
        await site.put(pod("first", 16), pod("second", 16))
        [body] = await hook.has(1)
    assert body["title"] == "ml/second can never fit"
    assert "refused 1 earlier" in body["notes"][-1]
    assert {path for path, _, _ in hook.tries} == {f"/{SECRET}"}
    assert [each.titles for each in caplog.records if each.levelname == "ERROR"] == [
        ["ml/first can never fit"]
    ]


async def test_a_storm_and_a_backlog_are_one_digest_each_and_a_dead_webhook_holds_up_no_other(
    site, hook, monkeypatch
):
    asked, why = [], explaining.why
    monkeypatch.setattr(explaining, "why", lambda *args, **more: asked.append(args) or why(*args, **more))
    async with webhook() as dead:
        dead.status = 503
        async with site.notifying(hook, to(dead, "dead")):
            await kill(site, "first")
            await hook.has(1)
            await eventually(lambda: dead.tries)
            pods = [pod(f"p{n}", 0, on="n1") for n in range(500)]
            await site.put(*pods, then=1)
            drained = [each.condition("DisruptionTarget", True, "EvictionByEvictionAPI") for each in pods]
            drained = [each.delete(site.time) for each in drained]
            await site.put(*drained[:250], then=20)
            await site.put(*drained[250:], then=20)
            await asyncio.sleep(3 * QUICK.quiet)
            await site.put()
            _, storm = await hook.has(2)
            await site.put(pod("huge", 16))
            await hook.has(3)
            dead.status = 200
            await dead.has(2)
    assert (storm["event"], storm["counts"], len(storm["notices"])) == ("digest", {"killed": 500}, 500)
    assert storm["summary"].startswith("ml/p0 ")
    assert dead.titles == [hook.titles[0], "1 job can never fit, 500 jobs killed"]
    assert len(asked) == 5


async def test_a_teams_webhook_names_no_job_of_another(site, hook):
    rival = PodBuilder("secret-plan", "vision").request(GPU, 8).status_phase("Running").node("n1")
    victim = pod("low", 8, on="n1")
    said = f"default-scheduler: preempting to accommodate a higher priority pod, {rival.obj()['metadata']['uid']}"
    async with webhook() as team, site.notifying(hook, to(team, "ml", namespaces=frozenset(["ml"]))):
        await site.put(victim, then=1)
        nominated = rival.clone().unset("spec", "nodeName").status_phase("Pending")
        await site.put(nominated.set("status", "nominatedNodeName", value="n1"), then=1)
        victim.condition("DisruptionTarget", True, "PreemptionByScheduler", said).delete(site.time)
        await site.put(victim, exited(victim.clone(), 143, 0, phase="Failed"), rival, then=1)
        await site.put(pod("slow"), pod("huge", 16).namespace("vision"), then=4000)
        await hook.has(3)
        await team.has(2)
    assert [body["by"] for body in hook.taken if "by" in body] == ["vision/secret-plan"]
    assert [body["event"] for body in team.taken] == ["preempted", "waited"]
    assert "8 GPUs" in team.taken[1]["summary"]
    assert not any(name in json.dumps(team.taken) for name in ("vision", "secret-plan"))


async def test_a_second_notifier_stands_by_and_takes_over(site, hook, caplog):
    caplog.set_level(logging.INFO)
    async with site.notifying(hook):
        await site.put(pod("first", 16))
        standby = asyncio.create_task(notify(site.log, [to(hook)], PAGE, timing=QUICK))
        await eventually(lambda: "standing by" in caplog.text)
        await hook.has(1)
        await site.idle()
    try:
        await site.put(pod("second", 16))
        await hook.has(2)
        await site.idle()
    finally:
        await stop(standby)
    assert hook.titles == ["ml/first can never fit", "ml/second can never fit"]


async def test_it_outlasts_an_outage_of_an_old_nats_that_wants_bounds(tmp_path, hook):
    with NatsServer("system", tmp_path, DEMANDING) as server:
        async with stream_log(server.url, "default") as log:
            site = Site(server.url, log)
            await site.put(node())
            async with site.notifying(hook):
                hook.status = 503
                await site.put(pod("before", 16))
                await eventually(lambda: hook.tries)
                server.stop()
                hook.status = 200
                await hook.has(1)
                server.start()
                await site.put(pod("after", 16))
                await hook.has(2)
    assert hook.titles == ["ml/before can never fit", "ml/after can never fit"]


async def test_it_forgets_only_what_cannot_recur(site, hook, monkeypatch):
    monkeypatch.setattr(notifier, "_SPARE_MARKS", 1)
    async with site.notifying(hook):
        await site.put(pod("stays", 16), pod("a", 16), pod("b", 16), then=0)
        await site.put()
        await hook.has(3)
        await site.put(pod("a", 0, on="n1"), pod("b", 0, on="n1"), *(pod(f"n{n}", 16) for n in range(9)))
        await hook.has(4)
        await eventually(lambda: site.stored(outbox_key("default"), Saved), lambda box: len(box.marks) == 60)
    async with site.notifying(hook):
        await site.put(pod("last", 16))
        assert (await hook.has(5))[4]["title"] == "ml/last can never fit"


async def test_a_message_goes_out_although_why_is_too_slow(site, hook):
    async with site.notifying(hook, timing=replace(QUICK, why=0)):
        await site.put(pod("huge", 16))
        [body] = await hook.has(1)
    assert body["summary"] == "ml/huge can never fit."
    assert body["notes"] == ["the details could not be worked out: follow the link"]


async def test_the_command_tells_of_a_wait_in_a_real_and_quiet_cluster(kube, nats_url, cluster, hook):
    namespace, [port] = kube.namespace(), free_ports(1)
    options = ("--nats", nats_url, "--cluster", cluster, "--waited", "1s", "--listen", f"127.0.0.1:{port}")
    with Daemon("notify", *options, "--format", "slack", env={"SCHEDLOG_WEBHOOK": f"{hook.url}\n"}) as daemon:
        async with (
            stream_log(nats_url, cluster) as log,
            bridging(log, kube.kubeconfig(), Plan((kinds.POD,), (namespace,))),
        ):
            kube.create(PodBuilder("train", namespace).obj())
            [body] = await hook.has(1)
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
            assert (await session.get("/readyz")).status == 200
            metrics = await (await session.get("/metrics")).text()
        assert daemon.terminate() == 0
    assert f"{namespace}/train has been waiting for" in body["text"]
    assert f"http://127.0.0.1:8470/#cluster={cluster}&amp;select=job/{namespace}/train" in body["text"]
    assert 'schedlog_notify_notices_total{event="waited",webhook="default"} 1.0' in metrics
    assert SECRET not in metrics + daemon.output()
