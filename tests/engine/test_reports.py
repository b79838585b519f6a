"""`usage` by its further groupings, and `capacity`, on stories whose right figures are known."""

import csv
import io
from collections import Counter

import pytest
from bench.month import Month

from schedlog.engine import BadInput, connect
from schedlog.engine.queries.capacity import capacity_csv
from schedlog.engine.queries.usage import usage_csv
from schedlog.events.builders import (
    Builder,
    ClusterQueueBuilder,
    NodeBuilder,
    PodBuilder,
    WorkloadBuilder,
)
from support.logs import minute, saved_file
from support.questions import command
from support.recordings import DATA, recording
from support.sampling import either

GPU, MODEL, HOUR = "nvidia.com/gpu", "nvidia.com/gpu.product", 3600


def node(name, gpus, model="A100"):
    return NodeBuilder(name).allocatable(GPU, gpus).allocatable("cpu", 64).label(MODEL, model)


def pod(name, gpus, on="", namespace="ml"):
    built = PodBuilder(name, namespace).request(GPU, gpus)
    return built.node(on).status_phase("Running") if on else built.status_phase("Pending")


def until(number):
    return Builder("v1", "Namespace", "last").added(minute(number))


@pytest.fixture
def opened(tmp_path):
    return lambda *events: connect(file=saved_file(tmp_path / "log.jsonl", events))


def hours(row):
    parts = row.seconds
    found = {
        name: getattr(parts, name) for name in ("allocated", "down", "idle", "overcommitted")
    } | parts.stranded
    return {name: seconds / HOUR for name, seconds in found.items() if seconds}


async def test_free_gpus_are_stranded_up_to_what_waiting_jobs_could_use(opened):
    wide = pod("wide", 6).node_selector(MODEL, "A100")
    async with opened(
        *(each.added(minute(0)) for each in (node("a", 8), node("b", 8), node("h", 8, "H100"))),
        *(pod(f"on-{name}", 4, name).added(minute(0)) for name in "ab"),
        wide.added(minute(60)),
        wide.deleted(minute(120)),
        pod("huge", 20).node_selector(MODEL, "H100").added(minute(120)),
        pod("other", 1).node_selector(MODEL, "B200").added(minute(120)),
        until(180),
    ) as client:
        result, by_node = await client.capacity(), await client.capacity("node", since=minute(90))
    assert {row.key: hours(row) for row in result.items} == {
        "A100": {"allocated": 24, "idle": 18, "fragmentation": 6},
        "H100": {"idle": 16, "never-fits": 8},
    }
    assert result.complete and result.total.gpu_seconds == 72 * HOUR
    assert hours(by_node.total) == {"allocated": 12, "idle": 13, "fragmentation": 3, "never-fits": 8}
    assert [row.gpu_seconds for row in by_node.items] == [12 * HOUR] * 3
    [a100, _] = csv.DictReader(io.StringIO(capacity_csv(result)))
    assert (a100["model"], a100["stranded_fragmentation_seconds"]) == ("A100", str(6 * HOUR))


async def test_blockers_share_what_is_free_by_what_they_ask(opened):
    gated = pod("gated", 3).set("spec", "schedulingGates", value=[{"name": "example.com/hold"}])
    async with opened(
        *(each.added(minute(0)) for each in (node("a", 8), pod("runs", 4, "a"), pod("huge", 9), gated)),
        until(60),
    ) as client:
        assert hours((await client.capacity()).total) == {"allocated": 4, "never-fits": 3, "suspended": 1}


async def test_down_time_and_pods_beyond_their_nodes(opened):
    a = node("a", 4)
    async with opened(
        a.added(minute(0)),
        pod("one", 1, "a").added(minute(0)),
        a.set("spec", "unschedulable", value=True).modified(minute(60)),
        node("a", 4).condition("Ready", "Unknown").modified(minute(120)),
        node("a", 4).modified(minute(180)),
        pod("four", 4, "a").added(minute(180)),
        a.deleted(minute(240)),
        until(300),
    ) as client:
        result, used = await client.capacity(), await client.usage()
    assert [row.key for row in result.items] == ["A100"]
    assert hours(result.total) == {"allocated": 13, "down": 6, "idle": 3, "overcommitted": 6}
    assert (result.total.gpu_seconds, result.total.seconds.allocated) == (16 * HOUR, used.total.seconds[GPU])


async def test_a_new_model_counts_from_its_label_and_a_pod_can_lose_its_node(opened):
    async with opened(
        *(each.added(minute(0)) for each in (node("a", 8), pod("all", 8, "a"))),
        node("a", 8, "H100").modified(minute(60)),
        pod("all", 8).modified(minute(180)),
        pod("all", 8).deleted(minute(180)),
        node("a", 8).modified(minute(180)),
    ) as client:
        result = await client.capacity()
        assert not (await client.usage("month", since="9999-12-31T00:00:00Z")).items
    assert {row.key: hours(row) for row in result.items} == {
        "A100": {"allocated": 8},
        "H100": {"allocated": 16},
    }


async def test_virtual_gpus_need_a_count_and_a_price(opened):
    virtual = NodeBuilder("v").allocatable("volcano.sh/vgpu-number", 40)
    for built, gpus in ((virtual.clone(), 0), (virtual.label("nvidia.com/gpu.count", "4"), 4)):
        async with opened(built.added(minute(0)), until(60)) as client:
            result = await client.capacity()
        assert (result.total.gpu_seconds, result.complete) == (gpus * HOUR, bool(gpus))
    async with connect(file=DATA / "cases/volcano-vgpu.jsonl") as client:
        assert "the virtual GPUs" in (await client.usage(prices={"resources": {GPU: 1}})).notes[-1]


@pytest.mark.parametrize("name", either(["kube-a", "kai-a"], ["kube-a", "kai-a", "frameworks-a", "bridged"]))
async def test_the_parts_add_up_on_the_recordings(name):
    async with connect(file=recording(name)) as client:
        result, used = await client.capacity("model,node"), await client.usage("model,node")
    assert {row.key: row.seconds.allocated for row in result.items if row.seconds.allocated} == {
        row.key: row.gpu_seconds for row in used.items if row.gpu_seconds
    }
    for row in (*result.items, result.total):
        parts = hours(row)
        assert min(parts.values()) > 0
        assert sum(parts.values()) - 2 * parts.get("overcommitted", 0) == pytest.approx(
            row.gpu_seconds / HOUR
        )
    assert result.total.seconds.stranded


async def test_a_contended_cluster_is_charged_as_its_generator_counted(tmp_path):
    length = either(2, 5)
    month = Month(hours=length)
    path = saved_file(tmp_path / "log", month)
    async with connect(file=path) as client:
        used, result = await client.usage(["label:team", "model"]), await client.capacity()
    charged = {tuple(row.by.values()): row.gpu_seconds for row in used.items if row.gpu_seconds}
    truth = {key: seconds for key, seconds in month.gpu_seconds.items() if seconds}
    assert charged == pytest.approx(truth)
    assert (result.total.gpu_seconds, result.total.seconds.overcommitted) == (256 * length * HOUR, 0)
    assert used.total.borrowed[GPU] > 0


async def test_a_jobs_labels_and_annotations_come_ahead_of_its_namespaces(opened):
    namespace = Builder("v1", "Namespace", "ml").label("team", "platform").annotation("cost/centre", "7")
    job = Builder("batch/v1", "Job", "train", "ml").label("team", "nlp").annotation("cost/centre", "it's 9")
    pods = (pod("a", 1, "n").owned_by(job).label("team", "no"), pod("b", 2, "n"), pod("c", 4, "n", "other"))
    async with opened(
        *(each.added(minute(0)) for each in (namespace, *pods, job)),
        *(each.deleted(minute(60)) for each in (*pods, job, namespace)),
        until(90),
    ) as client:
        result = await client.usage("label:team,annotation:cost/centre")
        chosen = await client.usage("namespace", namespace="other,none")
    assert [(row.key, row.gpu_seconds / HOUR) for row in result.items] == [
        ("nlp, it's 9", 1),
        ("platform, 7", 2),
        ("(none), (none)", 4),
    ]
    assert result.items[0].by == {"label:team": "nlp", "annotation:cost/centre": "it's 9"}
    assert ([row.key for row in chosen.items], chosen.total.gpu_seconds) == (["other"], 4 * HOUR)


async def test_periods_begin_at_midnight_in_the_zone(opened):
    """Berlin's clocks go forward on 29 March 2026, a Sunday."""
    running = pod("a", 1, "n")
    async with opened(
        running.added("2026-03-28T12:00:00Z"), running.deleted("2026-04-01T00:00:00Z")
    ) as client:

        async def by(period, **options):
            return {row.key: row.gpu_seconds / HOUR for row in (await client.usage(period, **options)).items}

        days = {"2026-03-28": 11, "2026-03-29": 23, "2026-03-30": 24, "2026-03-31": 24, "2026-04-01": 2}
        assert await by("day", timezone="Europe/Berlin") == days
        assert await by("week", timezone="Europe/Berlin") == {"2026-W13": 34, "2026-W14": 50}
        assert await by("month", since="2001-01-01T00:00:00Z") == {"2026-03": 84}
        for options, cause in (
            ({"timezone": "../x"}, "no time zone"),
            ({"by": "day,week"}, "only one of"),
            ({"by": "label:"}, "cannot be grouped"),
        ):
            with pytest.raises(BadInput, match=cause):
                await client.usage(**options)


async def test_the_newest_pods_borrow_what_is_beyond_the_quota_of_their_flavor(opened):
    def admitted(name, gpus, flavor, time):
        workload = (
            WorkloadBuilder(name, name).queue("q").pod_set(count=1, requests={GPU: gpus}).admit("cq", flavor)
        )
        member = pod(name, gpus, "n", name).queue("q").group(name).group_total_count(1)
        return workload.added(minute(time)), member.added(minute(time))

    def queue(nominal):
        return ClusterQueueBuilder("cq").quota("a100", {GPU: nominal}).quota("h100", {GPU: 8})

    old, new = admitted("old", 3, "a100", 0), admitted("new", 3, "a100", 60)
    async with opened(
        queue(4).added(minute(0)),
        *old,
        *admitted("apart", 1, "h100", 0),
        *reversed(new),
        queue(2).modified(minute(120)),
        old[1] | {"type": "DELETED", "time": minute(180)},
        until(240),
    ) as client:
        result = await client.usage("namespace")
        quotas = await client.sql("SELECT nominal, ended FROM quotas WHERE flavor = 'a100' ORDER BY began")
    split = {
        row.key: [each.get(GPU, 0) / HOUR for each in (row.within_quota, row.borrowed)]
        for row in result.items
    }
    assert split == {"old": [8, 1], "new": [3, 2 + 3 + 1], "apart": [4, 0]}
    assert quotas.rows == [{"nominal": 4, "ended": minute(120)}, {"nominal": 2, "ended": None}]


async def test_goodput_and_the_node_that_cost_a_gang_its_work(opened):
    job = Builder("batch/v1", "Job", "train", "ml")
    drained, peer, fine = (
        pod("a", 2, "bad").owned_by(job),
        pod("b", 2, "good").owned_by(job),
        pod("c", 4, "good"),
    )
    evicted = drained.clone().condition("DisruptionTarget", "True", reason="EvictionByEvictionAPI")
    async with opened(
        *(
            each.added(minute(0))
            for each in (node("bad", 8), node("good", 8, "H100"), job, drained, peer, fine)
        ),
        evicted.delete(minute(60)).modified(minute(60)),
        evicted.deleted(minute(60)),
        peer.status_phase("Failed").modified(minute(60)),
        fine.status_phase("Succeeded").modified(minute(180)),
    ) as client:
        result = await client.usage("node")
        assert (await client.usage("node,model")).total.kills == {"drained": 1}
    bad, good = result.items[:2]
    assert (bad.kills, bad.killed_gpu_seconds, good.kills) == ({"drained": 1}, 4 * HOUR, {})
    assert (result.total.goodput, result.total.lost_gpu_seconds) == (0.75, {"drained": 4 * HOUR})
    assert (bad.goodput, good.lost_by_outcome) == (0, {"drained": {GPU: 2 * HOUR}})


async def test_waits_by_blocker_and_by_size(opened):
    first, second = pod("first", 8, "a"), pod("second", 8)
    async with opened(
        *(each.added(minute(0)) for each in (node("a", 8), first, second, pod("huge", 16))),
        first.deleted(minute(30)),
        second.node("a").status_phase("Running").modified(minute(30)),
        until(60),
    ) as client:
        total = (await client.usage(since=minute(10))).total
    assert total.waits_by_blocker == {"capacity": 20 * 60, "never-fits": 50 * 60}
    assert {size: (each.max, each.still_waiting) for size, each in total.waits_by_size.items()} == {
        "2-8": (1800, 0),
        "9-64": (HOUR, 1),
    }


PRICES = "currency: EUR\nresources:\n  nvidia.com/gpu: 2\n  memory: 1e-2\nmodels:\n  H100: 4.5\n"


@pytest.fixture
def priced(opened):
    nodes = (node("a", 8), node("h", 8, "H100"))
    pods = (pod("a", 2, "a").request("memory", "100Gi"), pod("h", 2, "h"))
    return opened(*(each.added(minute(0)) for each in (*nodes, *pods)), until(60))


@pytest.mark.parametrize(
    "data",
    [
        PRICES.encode(),
        PRICES.replace("\n", "\r\n").encode("utf-8-sig"),
        PRICES.encode("utf-16"),
        b'{\n\t"currency": "EUR", "resources": {"nvidia.com/gpu": 2, "memory": 0.01}, "models": {"H100": "4.5"}}',
    ],
)
async def test_costs_go_by_model_and_then_by_resource(priced, tmp_path, data):
    (path := tmp_path / "prices").write_bytes(data)
    async with priced as client:
        result = await client.usage("model", prices=path)
    assert ([row.cost for row in result.items], result.total.cost, result.currency) == ([5, 9], 14, "EUR")
    assert Counter(row["cost"] for row in csv.DictReader(io.StringIO(usage_csv(result)))) == {
        "5.0": 1,
        "9.0": 1,
    }


async def test_gpus_without_a_price_are_noted_and_bad_prices_refused(priced, tmp_path):
    async with priced as client:
        result = await client.usage(prices={"models": {"H100": 1}})
        assert (result.total.cost, result.complete) == (2, False)
        assert result.notes[-1] == f"no price is given for {GPU} of model A100: its cost is left out"
        for text, cause in (
            ("cpu: 1", "unknown field `cpu`"),
            ("resources: {cpu: -1}", ">= 0"),
            ("resources: {cpu: '0,5'}", "Expected `float`"),
            ("resources: {cpu: 1, cpu: 2}", "cpu is given twice"),
            ("resources: [", "cannot be read"),
            ("[" * 100_000, "cannot be read"),
            ("{}", "no price is given"),
        ):
            (path := tmp_path / "prices").write_text(text)
            with pytest.raises(BadInput, match=cause):
                await client.usage(prices=path)


def test_the_commands_print_each_part():
    where = ("-f", recording("kube-a"))
    printed = command("usage", "--by", "node", "--by", "day", *where)
    assert all(each in printed for each in ("Goodput", "2 node-failure", "by the job's size", "by blocker"))
    assert "THE JOB'S BLOCKER" in command("capacity", *where)


async def test_hours_keep_their_order_when_clocks_go_back_and_cut_ones_are_partial(opened):
    held = pod("p", 2, "a")
    async with opened(
        node("a", 8).added("2026-10-24T23:30:00Z"),
        held.added("2026-10-24T23:30:00Z"),
        held.deleted("2026-10-25T01:45:00Z"),
    ) as client:
        result = await client.usage("hour", timezone="Europe/Berlin", prices={"models": {"any": 3}})
        minutes = await client.capacity("minute", since="2026-10-25T01:43:30Z", timezone="Asia/Kolkata")
    assert [(row.key, row.gpu_seconds / HOUR, row.cost) for row in result.items] == [
        ("2026-10-25T01:00+02:00", 1, 3),
        ("2026-10-25T02:00+02:00", 2, 6),
        ("2026-10-25T02:00+01:00", 1.5, 4.5),
    ]
    assert [(each.since[11:16], each.until[11:16], each.partial) for each in result.periods] == [
        ("23:30", "00:00", True),
        ("00:00", "01:00", False),
        ("01:00", "01:45", True),
    ]
    assert not [note for note in result.notes if "price" in note]
    assert [(row.key, row.gpu_seconds) for row in minutes.items] == [
        ("2026-10-25T07:13+05:30", 8 * 30),
        ("2026-10-25T07:14+05:30", 8 * 60),
    ]
