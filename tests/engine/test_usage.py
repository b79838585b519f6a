"""`usage`, against a sum over the raw lines that shares no code with it."""

import csv
import io
import json
import random
import re
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import cache
from itertools import pairwise

import pytest

from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.usage import usage, usage_csv
from schedlog.events.builders import JobBuilder, PodBuilder, PodGroupBuilder, WorkloadBuilder, app_state
from schedlog.events.errors import BadInput
from support.logs import answer, export_file, minute, saved_file
from support.recordings import lines, recording
from support.sampling import either
from support.servers import schedlog

GROUPINGS = ("queue", "namespace", "job")
GPU, NONE = "nvidia.com/gpu", "(none)"
GROUP = "kueue.x-k8s.io/pod-group-name"
SUFFIXES = {"": 1, "m": Fraction(1, 1000), "Mi": 2**20, "Gi": 2**30, "G": 10**9}
START = datetime(2026, 3, 1, tzinfo=UTC)


def opened(path):
    return open_log(Target(file=str(path)))


async def ask(tmp_path, events, *args, **options):
    async with opened(export_file(tmp_path / "log.jsonl", events)) as log:
        return await usage(log, *args, **options)


def rows(result):
    return {row.key: row for row in result.items}


def micros(time):
    return (datetime.fromisoformat(time) - START) // timedelta(microseconds=1)


def text(moment):
    return f"{START + timedelta(microseconds=moment):%Y-%m-%dT%H:%M:%S.%f}Z"


@cache
def amount(quantity):
    digits, suffix = re.fullmatch(r"([0-9.]+)(\w*)", str(quantity)).groups()
    return Fraction(digits) * SUFFIXES[suffix]


def asked(container):
    resources = container.get("resources", {})
    return Counter(
        {k: amount(v) for k, v in (resources.get("limits", {}) | resources.get("requests", {})).items()}
    )


def requested(spec):
    sidecars, peak = Counter(), Counter()
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            sidecars += asked(container)
        else:
            peak |= sidecars + asked(container)
    return sum(map(asked, spec["containers"]), sidecars) | peak


def name_of(meta, name=None):
    return f"{meta['namespace']}/{name or meta['name']}"


def whose(pod, workloads):
    """The pod's job, the object that names its queue, and the queue that it names itself."""
    meta = pod["metadata"]
    marks = meta.get("annotations", {}) | meta.get("labels", {})
    owners = meta.get("ownerReferences", [])
    if podgroup := marks.get("scheduling.k8s.io/group-name"):
        job = next((o["name"] for o in owners if o["apiVersion"].startswith("batch.volcano.sh")), podgroup)
        return name_of(meta, job), name_of(meta, podgroup), marks.get("volcano.sh/queue-name")
    if pod["spec"].get("schedulerName") == "yunikorn":
        app = marks.get("yunikorn.apache.org/app-id") or marks["applicationId"]
        return app, app, marks.get("yunikorn.apache.org/queue") or marks.get("queue")
    if GROUP in marks:
        return name_of(meta, marks[GROUP]), name_of(meta, marks[GROUP]), None
    workload = next((workloads[o["uid"]] for o in (meta, *owners) if o["uid"] in workloads), None)
    return workload or name_of(meta), workload, None


def brute_force(events, since=None, until=None):
    """{grouping: {key: {resource: seconds}}}: each version of each pod counts until the next one."""
    end = min(micros(events[-1]["time"]), micros(until or events[-1]["time"]))
    begin = micros(since or events[0]["time"])
    versions, queues, workloads = defaultdict(list), defaultdict(list), {}
    for event in events:
        time, obj = micros(event["time"]), event.get("object", {})
        if time > end:
            break
        if obj.get("kind") == "Pod":
            versions[name_of(obj["metadata"])].append((time, event["type"], obj))
        elif obj.get("kind") == "PodGroup":
            queues[name_of(obj["metadata"])].append((time, obj["spec"].get("queue", "default")))
        elif obj.get("kind") == "Workload":
            workloads |= {
                o["uid"]: name_of(obj["metadata"]) for o in obj["metadata"].get("ownerReferences", ())
            }
            if admission := obj.get("status", {}).get("admission"):
                queues[name_of(obj["metadata"])].append((time, admission["clusterQueue"]))
        elif event.get("queue"):
            queues[event["app"]].append((time, event["queue"]))
    sums = {by: defaultdict(Counter) for by in GROUPINGS}
    for life in versions.values():
        for (start, type_, pod), stop in zip(life, [time for time, _, _ in life[1:]] + [end], strict=True):
            done = type_ == "DELETED" or pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
            start = max(start, begin)
            if done or not pod["spec"].get("nodeName") or stop <= start:
                continue
            job, source, own = whose(pod, workloads)
            moves, request = queues[source], requested(pod["spec"])
            cuts = [start, *(time for time, _ in moves if start < time < stop), stop]
            for left, right in pairwise(cuts):
                known = [queue for time, queue in moves if time <= left]
                queue = known[-1] if known else own or (moves[0][1] if moves else None)
                for by, key in zip(GROUPINGS, (queue, pod["metadata"]["namespace"], job), strict=True):
                    for resource, size in request.items() if right > left else ():
                        sums[by][key or NONE][resource] += size * (right - left)
    return {
        by: {
            key: {name: float(Fraction(total, 10**6)) for name, total in row.items()}
            for key, row in table.items()
        }
        for by, table in sums.items()
    }


async def check_sums(log, events, since=None, until=None, groupings=GROUPINGS):
    expected, totals = brute_force(events, since, until), []
    for by in groupings:
        result = await usage(log, by, since, until)
        found = {
            row.key: {k: float(v) for k, v in row.seconds.items()} for row in result.items if row.seconds
        }
        assert found == expected[by], (by, since, until)
        for row in result.items:
            assert all(lost <= row.seconds[resource] for resource, lost in row.lost.items())
        totals.append(result.total)
    assert all(total == totals[0] for total in totals)
    return expected


def window(events, chance):
    first, last = micros(events[0]["time"]), micros(events[-1]["time"])
    margin = (last - first) // 10
    moments = (chance.randrange(first - margin, last + margin), micros(chance.choice(events)["time"]))
    return map(text, sorted(moments))


@pytest.mark.parametrize("name", ["volcano-a", "kueue-a", "yunikorn-synthetic", *either([], ["volcano-c"])])
async def test_the_recordings_sum_to_the_brute_force(name):
    events, large = [json.loads(line) for line in lines(name)], name == "volcano-c"
    async with opened(recording(name)) as log:
        assert (await check_sums(log, events, groupings=["job"] if large else GROUPINGS))["job"]
        await check_sums(
            log,
            events,
            *window(events, random.Random(name)),
            ["queue"] if large else either(["queue"], GROUPINGS),
        )


def containers(chance, count, prefix):
    sizes = {"cpu": ("1m", "250m", "1.5", "64"), "memory": ("1", "300Mi", "2G", "900Gi"), GPU: ("1", "8")}
    return [
        {
            "name": f"{prefix}{index}",
            "resources": {
                chance.choice(("requests", "limits")): {
                    resource: chance.choice(sizes[resource]) for resource in chance.sample(list(sizes), 2)
                }
            },
        }
        | ({"restartPolicy": "Always"} if prefix == "init" and chance.random() < 0.4 else {})
        for index in range(count)
    ]


def life_of_a_job(chance, name, life):
    """Yields builders' methods, each to be called with the time of its event."""
    namespace, kind = f"team-{name[-1]}", chance.choice(("job", "podgroup", "group", "plain", "app", "none"))
    count, owner, app = 1 if kind == "plain" else chance.randint(1, 3), None, f"{name}-{life}"
    pods = [PodBuilder(f"{name}-pod{n}", namespace).uid(f"{app}-{n}") for n in range(count)]
    job = JobBuilder(name, namespace).uid(app)
    for pod in pods:
        pod.set("spec", "containers", value=containers(chance, chance.randint(1, 2), "main"))
        pod.set("spec", "initContainers", value=containers(chance, chance.randint(0, 3), "init"))
        if kind == "job":
            pod.volcano_job(job).podgroup(app)
        elif kind in ("podgroup", "group", "app"):
            {"podgroup": pod.podgroup, "group": pod.group, "app": pod.app_id}[kind](app)
    if kind in ("job", "podgroup"):
        owner = PodGroupBuilder(app, namespace)
    elif kind in ("group", "plain"):
        owner = WorkloadBuilder(app, namespace).pod_set()
    if kind in ("job", "plain"):
        owner.owned_by(job if kind == "job" else pods[0])

    def move(time):
        queue = chance.choice("abc")
        if kind == "app":
            return app_state(app, "Running", time, queue=queue)
        return (owner.queue(queue) if kind in ("job", "podgroup") else owner.admit(queue)).modified(time)

    opening = [pod.added for pod in pods] + [lambda t, p=pod: p.node("n1").modified(t) for pod in pods]
    if kind != "none":
        opening.insert(chance.randint(0, len(opening)), move)
    yield from opening
    for _ in range(chance.randint(0, 5)):
        pod = chance.choice(pods)
        if kind != "none" and chance.random() < 0.3:
            yield move
        elif chance.random() < 0.7:
            yield pod.set("spec", "containers", value=containers(chance, 2, "main")).modified
        else:
            yield pod.status_phase(chance.choice(("Succeeded", "Failed"))).modified
    # A pod that is not deleted runs on until a later life takes its name.
    yield from (pod.deleted for pod in pods if chance.random() < 0.8)


def generated(chance):
    def lives(name):
        for life in range(3):
            yield from life_of_a_job(chance, name, life)

    going, events, time = [lives(f"job{n}-{n % 3}") for n in range(6)], [], 0
    while going:
        story = chance.choice(going)
        if step := next(story, None):
            time += chance.choice((0, 1, chance.randrange(10**7), chance.randrange(10**11)))
            events.append(step(text(time)))
        else:
            going.remove(story)
    return events


@pytest.mark.parametrize("seed", range(either(2, 6)))
async def test_generated_logs_sum_to_the_brute_force(seed, tmp_path):
    chance = random.Random(seed)
    events = generated(chance)
    async with opened(saved_file(tmp_path / "log.jsonl", events)) as log:
        assert (await check_sums(log, events))["job"]
        for _ in range(2):
            await check_sums(log, events, *window(events, chance))


def time_of(name, line):
    return json.loads(lines(name)[line - 1])["time"]


def causes(result):
    return {
        row.key: [cause for cause, lost in row.lost_to.items() if lost] for row in result.items if row.lost
    }


async def test_volcano_loses_time_to_preemption_and_restarts_and_not_to_a_scale_down():
    events = [json.loads(line) for line in lines("volcano-a")]
    async with opened(recording("volcano-a")) as log:
        result = await usage(log, "job")
        before = await usage(log, "job", until=time_of("volcano-a", 480))
    assert causes(result) == {
        "hpc/param-sweep": ["preemption"],
        "nlp/flaky-eval": ["restart"],
        "nlp/llama-3.1-8b.sft": ["restart"],
    }
    assert not before.total.lost
    jobs = rows(result)
    assert jobs["analytics/feature-gen"].seconds
    for key, pods in {"hpc/param-sweep": "trial-[123]", "nlp/llama-3.1-8b.sft": "."}.items():
        first_lives = {}
        for meta in (event["object"]["metadata"] for event in events if event["object"]["kind"] == "Pod"):
            if re.match(f"{key}-.*{pods}$", name_of(meta)):
                first_lives.setdefault(meta["name"], meta["uid"])
        victims = [event for event in events if event["object"]["metadata"]["uid"] in first_lives.values()]
        assert jobs[key].lost == brute_force(victims)["job"][key]
    # It restarted three times, but the last was its end.
    assert jobs["nlp/flaky-eval"].waits.count == 3
    assert [key for key, row in jobs.items() if row.waits.still_waiting] == ["vision/vit-huge"]
    assert {row.view for row in result.items} == {"jobs", "podgroups"}


async def test_kueue_loses_time_to_preemption_and_counts_a_group_and_its_workload_once():
    async with opened(recording("kueue-a")) as log:
        result, by_queue = await usage(log, "job"), await usage(log)
    assert causes(result) == {"nlp/t5-eval": ["preemption"], "vision/hparam-sweep": ["preemption"]}
    jobs = rows(result)
    assert jobs["nlp/t5-eval"].lost == jobs["nlp/t5-eval"].seconds
    assert [jobs[key].waits.count for key in ("nlp/bert-pretrain", "vision/hparam-sweep")] == [1, 2]
    waited = micros(time_of("kueue-a", 147)) - micros(time_of("kueue-a", 131))
    assert jobs["nlp/bert-pretrain"].waits.max == waited / 10**6
    waiting = [key for key, row in jobs.items() if row.waits.still_waiting]
    assert waiting == ["nlp/llama-sft", "nlp/word2vec", "vision/detr-train"]
    assert list(rows(by_queue)) == ["cpu-batch", "production", "research", "v100-pool"]


def one_pod():
    pod = PodBuilder("p", "a").podgroup("g").request("cpu", 2)
    return [
        pod.added(minute(10)),
        pod.node("n1").modified(minute(20)),
        pod.condition("Ready", False, "Evict", "because of preempt").modified(minute(30)),
        PodBuilder("other").added(minute(40)),
    ]


@pytest.mark.parametrize(
    ("since", "until", "minutes", "lost", "note"),
    [
        (None, None, 20, True, None),
        (minute(25), minute(29), 4, False, None),
        (minute(35), None, 5, True, None),
        (2, 3, 10, True, None),
        (minute(0), minute(21), 1, False, "the recording began at"),
        (None, minute(99), 20, True, "the log ends at"),
        (minute(50), None, 0, False, "the log ends at"),
        (minute(50), minute(60), 0, False, "the log ends at"),
        (None, minute(5), 0, False, "had not begun"),
        (minute(1), minute(5), 0, False, "had not begun"),
    ],
)
async def test_the_window_is_exact_and_stays_inside_the_log(tmp_path, since, until, minutes, lost, note):
    result = await ask(tmp_path, one_pod(), "queue", since, until)
    assert result.total.seconds == ({"cpu": minutes * 120} if minutes else {})
    assert result.total.lost == (result.total.seconds if lost else {})
    assert result.since <= result.until
    assert [note in found for found in result.notes] == ([True] if note else [])
    assert result.complete == (note is None)


async def test_waits_that_overlap_the_window_count_from_their_start(tmp_path):
    jobs = [JobBuilder(f"j{n}", "a").queue("q") for n in range(101)]
    events = [job.added(minute(0)) for job in jobs]
    events += [job.phase("Running").modified(minute(n)) for n, job in enumerate(jobs[1:], 1)]
    waits = (await ask(tmp_path, events)).total.waits
    assert (waits.count, waits.still_waiting) == (101, 1)
    assert (waits.p50, waits.p90, waits.p99, waits.max) == (51 * 60, 91 * 60, 6000, 6000)
    waits = (await ask(tmp_path, events, since=minute(90), until=minute(95))).total.waits
    assert (waits.count, waits.still_waiting, waits.max) == (11, 6, 95 * 60)


async def test_gaps_that_matter_and_pods_older_than_the_log_are_noted(tmp_path):
    pod = PodBuilder("p").request("cpu", 1).node("n1").creation_timestamp(minute(0))
    events = [pod.added(minute(5))]
    for kind, start in (("Pod", 10), ("Node", 30)):
        events += [
            {"type": "GAP", "time": minute(start + 5), "kind": kind, "since": minute(start)},
            {"type": "LISTED", "time": minute(start + 6), "kind": kind},
        ]
    gap, older = (await ask(tmp_path, events)).notes
    assert "Pod" in gap
    assert older.startswith("1 pod(s) were already running")
    assert (await ask(tmp_path, events, since=minute(20))).complete


async def test_an_empty_log_and_bad_questions(tmp_path):
    result = await ask(tmp_path, [])
    assert (result.items, result.complete) == ([], False)
    with pytest.raises(BadInput, match="queue, namespace, job, label:KEY"):
        await ask(tmp_path, one_pod(), "user")
    with pytest.raises(BadInput, match="ends before it begins"):
        await ask(tmp_path, one_pod(), since=minute(22), until=minute(21))


async def test_csv_holds_no_formula_and_no_control_character(tmp_path):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", 'a",=1', "a\n=1", "\x1b[2J"]
    pods = [
        PodBuilder(f"p{n}").app_id(name, name).request(name, 1).node("n1") for n, name in enumerate(names)
    ]
    events = [pod.added(minute(0)) for pod in pods] + [pods[0].deleted(minute(1))]
    for by in ("queue", "job"):
        header, *body = csv.reader(io.StringIO(usage_csv(await ask(tmp_path, events, by))))
        assert [len(line) for line in body] == [len(header)] * len(names)
        assert next(line for line in body if line[0] == "'=1+1")[header.index("'=1+1_seconds")] == "60"
        for value in (value for line in (header, *body) for value in line):
            assert value.isprintable()
            assert not value.lstrip().startswith(tuple("=+-@"))


def test_the_command_prints_hours_json_and_csv(tmp_path):
    pod = PodBuilder("p", "n" * 200).request("cpu", "500m").request("memory", "3Gi").node("n1")
    for n in range(6):
        pod.request(f"accelerators.example.com/model-{n}", 10**6)
    path = saved_file(tmp_path / "log.jsonl", [pod.added(minute(0)), pod.deleted(minute(120))])
    table = schedlog("usage", "-f", path, "--by", "namespace").stdout
    assert max(map(len, table.splitlines())) <= 100
    assert table.count("2,000,000.000") == 12
    assert re.search(r"\(total\) +1\.000 +6\.000\n", table)
    (item,) = answer("usage", "-f", path)["items"]
    assert (item["key"], item["seconds"]["cpu"], item["lost"]) == (NONE, 3600, {})
    result = schedlog("usage", "-f", path, "-o", "csv", "--until", minute(130))
    (line,) = csv.DictReader(io.StringIO(result.stdout))
    assert line["memory_seconds"] == str(3 * 2**30 * 7200)
    assert "the log ends at" in result.stderr
