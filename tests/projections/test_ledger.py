"""What the audits rely on in the ledger."""

import json
import random
import sys
from itertools import pairwise, product

import msgspec
import pytest

from schedlog.engine.tables.database import open_database
from schedlog.events.builders import JobBuilder, PodBuilder, PodGroupBuilder, WorkloadBuilder, app_state
from schedlog.projections.fold import Fold
from schedlog.projections.ledger.facts import Listener
from schedlog.projections.ledger.ledger import Ledger
from schedlog.projections.schedulers import new_ledger
from schedlog.projections.tables.fold import TableFold
from schedlog.projections.tables.writers import ROWS
from support.folding import recorded, records
from support.logs import minute
from support.recordings import lines
from support.sampling import either

NAMES = ("volcano-a", "kueue-a", "yunikorn-synthetic")


def new_fold(story=()):
    fold = Fold([new_ledger()])
    for record in story:
        fold.apply(record)
    return fold


def told(fold, story):
    """Each call to a listener, with its fact as it stood then."""
    facts, listener = [], Listener()
    for call in (name for name in vars(Listener) if not name.startswith("_")):
        setattr(listener, call, lambda *fact, call=call: facts.append((call, msgspec.json.encode(fact))))
    Ledger.of(fold).tell(listener)
    for record in story:
        fold.apply(record)
    return facts


@pytest.mark.parametrize("name", NAMES)
def test_a_restored_snapshot_tells_the_same_later_facts(name):
    story, fold, snapshots, facts = recorded(name), new_fold(), [], []
    cuts = [0, *sorted(random.Random(name).sample(range(1, len(story)), either(5, 25))), len(story)]
    for start, stop in pairwise(cuts):
        snapshots.append((start, len(facts), fold.snapshot()))
        facts += told(fold, story[start:stop])
    assert {"bound", "released", "wait_began", "wait_ended"} <= {call for call, _ in facts}
    for cut, known, snapshot in snapshots:
        resumed = new_fold()
        resumed.restore(snapshot)
        assert told(resumed, story[cut:]) == facts[known:], cut
        assert resumed.snapshot() == fold.snapshot()


def rotten(value, chance):
    """A copy with one value in twenty, at any depth, replaced by nonsense."""
    if chance.random() < 0.05:
        return chance.choice((None, -1, 2**70, True, "", "x", "9e999", "0001-01-01T00:00:00+01:00", [1], {}))
    if isinstance(value, dict):
        return {name: rotten(part, chance) for name, part in value.items()}
    return [rotten(part, chance) for part in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("name", "seed"), either(list(zip(NAMES, range(3), strict=True)), list(product(NAMES, range(3))))
)
async def test_no_content_makes_the_ledger_or_its_tables_raise(name, seed):
    chance, events = random.Random(seed), [json.loads(line) for line in lines(name)]
    for event in (event for event in events if "object" in event):
        obj = event["object"]
        obj["metadata"].pop("managedFields", None)
        obj |= {part: rotten(obj[part], chance) for part in obj if part not in ("apiVersion", "kind")}
    story, fold, resumed = records(events), TableFold(ROWS.values()), TableFold(ROWS.values())
    fold.apply_all(story)
    resumed.restore(fold.snapshot())
    assert resumed.snapshot() == fold.snapshot()
    fold.finish(story[-1].seq, story[-1].time)
    rows = fold.take()
    assert rows["allocations"]
    async with open_database() as database:
        for table, some in rows.items():
            database.insert(table, some)
            assert await database.rows(f"SELECT count(*) FROM {table}") == [(len(some),)]


def kept(fold):
    ledger = Ledger.of(fold)
    state = json.loads(ledger.snapshot()) | {"index": ledger.pods._index, "members": ledger.pods._by_member}
    state |= state.pop("jobs") | state.pop("devices")
    parts = [*state.pop("trackers").values(), *state.pop("limits").values(), state.pop("cluster")]
    endings = state.pop("endings")
    parts += [*endings.pop("witnesses").values(), endings.pop("stops"), endings]
    state["holding"] = [case for case in endings.pop("cases")["cases"].values() if case.get("holding")]
    for part in parts:
        for inner in ("settings", "feed"):
            part |= part.pop(inner, {})
        state |= {name: value or state.get(name) for name, value in part.items()}
    # The last few jobs that are gone are remembered, for late records.
    bounded = (
        "first_time",
        "needed",
        "owner_kinds",
        "gone",
        "retired",
        "removed",
        "requoted",
        "edited",
        "kinds",
        "time",
        "seq",
    )
    return {name: value for name, value in state.items() if value and not name.endswith(bounded)}


@pytest.mark.parametrize(
    ("name", "seed"), either(list(zip(NAMES, range(3), strict=True)), list(product(NAMES, range(3))))
)
def test_nothing_is_kept_once_all_objects_are_gone(name, seed):
    chance, events = random.Random(seed), [json.loads(line) for line in lines(name)]
    events = events[: chance.randrange(len(events) // 2, len(events))]
    time, endings = events[-1]["time"], {}
    for event in events:
        if "object" in event:
            endings[event["object"]["metadata"]["uid"]] = event | {"type": "DELETED", "time": time}
        else:
            endings[event["app"]] = app_state(event["app"], "Completed", time)
    story = records(events + chance.sample(list(endings.values()), len(endings)))
    fold = new_fold(story[: len(events)])
    assert kept(fold)
    told(fold, story[len(events) :])
    assert kept(fold) == {}


def test_a_workload_that_loses_its_owner_leaves_nothing_behind():
    workload = WorkloadBuilder("w").owned_by(PodBuilder("p"))
    events = [workload.added(), workload.unset("metadata", "ownerReferences").modified(), workload.deleted()]
    assert kept(new_fold(records(events))) == {}


def test_a_pod_that_is_resized_after_its_eviction_stays_lost():
    pod = PodBuilder("p").podgroup("g").node("n1").request("cpu", 1)
    events = [
        pod.added(),
        pod.condition("Ready", False, "Evict").modified(),
        pod.request("cpu", 2).modified(),
    ]
    assert [call for call, _ in told(new_fold(), records(events))].count("lost") == 2


def evicted_and_replaced(scheduler, size):
    """A job whose pods all run, are evicted and are replaced."""
    job, workload = JobBuilder("j"), WorkloadBuilder("j").pod_set(count=size)
    events = {
        "volcano": [job.phase("Running").added(), PodGroupBuilder("j").owned_by(job).added()],
        "kueue": [workload.admit("q").added()],
        "yunikorn": [app_state("j", "Running")],
    }[scheduler]
    for life in range(2):
        pods = [PodBuilder(f"p{n}").uid(f"{life}-{n}").request("cpu", 1) for n in range(size)]
        for pod in pods:
            {"volcano": pod.volcano_job, "kueue": pod.group, "yunikorn": pod.app_id}[scheduler](
                job if scheduler == "volcano" else "j"
            )
        events += [pod.added(minute(life)) for pod in pods]
        events += [pod.node("n1").status_phase("Running").modified(minute(life)) for pod in reversed(pods)]
        if scheduler == "volcano":
            events += [pod.condition("Ready", False, "Evict").modified(minute(life)) for pod in pods]
        elif scheduler == "kueue":
            events += [workload.clone().evict("Preempted", "").modified(minute(life))]
        else:
            note = {"type": "APP_NOTE", "time": minute(life), "app": "j", "reason": "preempted"}
            events += [note | {"request": f"{life}-{n}"} for n in range(size)]
        events += [pod.deleted(minute(life)) for pod in pods]
        events += [workload.modified(minute(life))] * (scheduler == "kueue")
    return records(events)


def steps_per_record(story):
    """Lines of Python run, which unlike time do not depend on the machine."""
    steps, tracer = 0, sys.gettrace()

    def count(*_):
        nonlocal steps
        steps += 1
        return count

    sys.settrace(count)
    try:
        new_fold(story)
    finally:
        sys.settrace(tracer)
    return steps / len(story)


@pytest.mark.parametrize("scheduler", ["volcano", "kueue", "yunikorn"])
def test_the_cost_of_a_record_does_not_grow_with_its_job(scheduler):
    size = either(120, 300)
    small, large = evicted_and_replaced(scheduler, 20), evicted_and_replaced(scheduler, size)
    assert [call for call, _ in told(new_fold(), large)].count("lost") == 2 * size
    assert steps_per_record(large) < 1.2 * steps_per_record(small)
