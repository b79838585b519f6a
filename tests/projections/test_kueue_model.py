"""The model of Kueue's admission, rule by rule."""

from random import Random

import pytest

from schedlog.events.builders import LocalQueueBuilder, WorkloadBuilder
from schedlog.events.errors import BadInput
from schedlog.projections.kueue.model import world
from schedlog.projections.simulator import Change
from support.blockers import GPU
from support.endings import at
from support.models import cohort, job, played, queue, simulator, story, workload

WITHIN = {"withinClusterQueue": "LowerPriority"}
RECLAIM = {"reclaimWithinCohort": "Any"}


@pytest.mark.parametrize(("strategy", "small"), [("BestEffortFIFO", "0"), ("StrictFIFO", "180")])
def test_only_a_strict_queue_blocks_behind_its_head(strategy, small):
    jobs = job("first", "q", 6, 0), job("large", "q", 8, 10), job("small", "q", 2, 20, runs=30)
    assert played([queue("q", 8, queueingStrategy=strategy)], *jobs) == {
        "first": "0",
        "large": "90",
        "small": small,
    }


def test_priority_comes_ahead_of_age():
    jobs = job("first", "q", 8, 0), job("old", "q", 8, 10), job("urgent", "q", 8, 20, priority=9)
    assert played([queue("q", 8)], *jobs) == {"first": "0", "old": "190", "urgent": "80"}


@pytest.mark.parametrize(
    ("own", "other", "second"),
    [({}, {}, "0"), ({"borrowingLimit": 4}, {}, "90"), ({}, {"lendingLimit": 4}, "90")],
)
def test_limits_on_borrowing_and_lending(own, other, second):
    queues = [queue("a", 8, "c", own), queue("b", 8, "c", other)]
    assert played(queues, job("first", "a", 8, 0), job("second", "a", 8, 10))["second"] == second


def test_it_borrows_across_a_tree_and_never_beyond_it():
    queues = [queue("a", 4, "left"), queue("b", 4, "right"), queue("alone", 64), cohort("left", "top")]
    jobs = job("wide", "a", 8, 0), job("huge", "a", 9, 0)
    assert played(queues, *jobs) == {"wide": "never", "huge": "never"}
    assert played(queues, *jobs, apply=[cohort("right", "top")]) == {"wide": "0", "huge": "never"}


def test_the_fewest_victims_are_the_lowest_and_youngest_and_start_from_zero():
    running = (
        job("old", "q", 2, 0),
        job("young", "q", 2, 10),
        job("middle", "q", 3, 5, priority=5),
        job("tiny", "q", 1, 15),
    )
    found = played(
        [queue("q", 8, preemption=WITHIN)], *running, job("urgent", "q", 2, 20, runs=50, priority=9)
    )
    assert found == {"old": "0", "middle": "0", "young": "50!", "tiny": "0", "urgent": "0"}


@pytest.mark.parametrize(("policy", "newer"), [("LowerPriority", "0"), ("LowerOrNewerEqualPriority", "100!")])
def test_an_equal_is_preempted_only_by_that_policy(policy, newer):
    jobs = job("first", "q", 4, 0, 50, priority=1), job("older", "q", 8, 10), job("newer", "q", 4, 20)
    assert played([queue("q", 8, preemption={"withinClusterQueue": policy})], *jobs)["newer"] == newer


def test_only_what_is_borrowed_is_reclaimed():
    queues = [queue("a", 8, "c"), queue("b", 8, "c", preemption=RECLAIM)]
    jobs = (
        job("own", "a", 8, 0),
        job("borrower", "a", 8, 10),
        job("owner", "b", 8, 20, 50),
        job("greedy", "b", 8, 30, 10),
    )
    found = played(queues, *jobs)
    assert (found["own"], found["owner"], found["greedy"]) == ("0", "0", "40")
    assert found["borrower"].endswith("!")


@pytest.mark.parametrize(
    ("rule", "urgent"),
    [
        ({}, "80"),
        ({"policy": "LowerPriority"}, "0"),
        ({"policy": "LowerPriority", "maxPriorityThreshold": 0}, "80"),
    ],
)
def test_preempting_while_borrowing(rule, urgent):
    queues = [
        queue("a", 0, "c"),
        queue("b", 0, "c", preemption=RECLAIM | {"borrowWithinCohort": rule}),
        queue("pool", 8, "c"),
    ]
    assert (
        played(queues, job("low", "a", 8, 0, priority=1), job("urgent", "b", 8, 20, priority=9))["urgent"]
        == urgent
    )


def test_a_branch_takes_back_what_it_is_owed():
    branches = [cohort("left", "top"), cohort("right", "top")]
    queues = [
        queue("a", 0, "left", preemption=RECLAIM),
        queue("pool", 8, "left"),
        queue("b", 0, "right"),
        *branches,
    ]
    assert played(queues, job("stranger", "b", 8, 0), job("sibling", "a", 8, 20)) == {
        "stranger": "100!",
        "sibling": "0",
    }


@pytest.mark.parametrize(("when", "low"), [("TryNextFlavor", "0"), ("MayStopSearch", "0!")])
def test_the_next_flavor_or_a_preemption(when, low):
    made = queue("q", {"a100": 8, "h100": 8}, preemption=WITHIN, flavorFungibility={"whenCanPreempt": when})
    assert played([made], job("low", "q", 8, 0), job("high", "q", 8, 20, priority=9)) == {
        "low": low,
        "high": "0",
    }


@pytest.mark.parametrize(("when", "owner"), [("MayStopSearch", "80"), ("TryNextFlavor", "0")])
def test_the_next_flavor_or_borrowing(when, owner):
    queues = [
        queue("a", {"a100": 0, "h100": 8}, "c", flavorFungibility={"whenCanBorrow": when}),
        queue("b", 8, "c"),
    ]
    assert played(queues, job("first", "a", 8, 0), job("owner", "b", 8, 20))["owner"] == owner


@pytest.mark.parametrize("urgent", ["deep", "shallow"])
def test_borrowers_from_one_cohort_go_by_priority_however_deep_they_are(urgent):
    queues = [queue("deep", 0, "left"), queue("shallow", 0, "top"), queue("pool", 8, "top")]
    jobs = [job(name, name, 8, 20, priority=int(name == urgent)) for name in ("deep", "shallow")]
    assert played([*queues, cohort("left", "top")], job("a", "pool", 8, 0), *jobs)[urgent] == "80"


def test_it_takes_the_flavor_that_it_can_reclaim_ahead_of_one_in_which_it_preempts_its_own():
    queues = [
        queue("a", {"a100": 8, "h100": 8}, "c", preemption=WITHIN | RECLAIM),
        queue("b", {"h100": 0}, "c"),
    ]
    jobs = job("own", "a", 8, 0), job("borrower", "b", 8, 10), job("high", "a", 8, 20, 50, priority=9)
    assert played(queues, *jobs) == {"own": "0", "borrower": "50!", "high": "0"}


def test_a_stopped_queue_keeps_what_it_has_borrowed():
    stopped = queue("a", 0, "c", stopPolicy="Hold").modified(at(10))
    queues = [queue("a", 0, "c"), queue("b", 8, "c", preemption=RECLAIM), stopped]
    assert played(queues, job("borrower", "a", 8, 0), job("owner", "b", 8, 20)) == {
        "borrower": "0",
        "owner": "80",
    }


def test_an_equal_of_the_same_second_is_not_newer():
    jobs = job("first", "q", 4, 0, 50, priority=1), job("older", "q", 8, 10.1), job("newer", "q", 4, 10.6)
    assert (
        played([queue("q", 8, preemption={"withinClusterQueue": "LowerOrNewerEqualPriority"})], *jobs)[
            "newer"
        ]
        == "0"
    )


@pytest.mark.parametrize(("cpus", "sibling"), [(0, "0"), (8, "80")])
def test_a_branch_that_borrows_another_resource_of_the_job_is_owed_nothing(cpus, sibling):
    def with_cpus(made, amount):
        return made.set("spec", "resourceGroups", value=[]).quota("a100", amount)

    def asking(name, into, requests, arrives):
        made = WorkloadBuilder(name, "ml").queue(into).pod_set(requests=requests)
        return [
            made.added(at(arrives)),
            made.admit(into, "a100").modified(at(arrives)),
            made.finish().modified(at(100)),
        ]

    queues = [
        with_cpus(queue("a", 0, "left", preemption=RECLAIM), {GPU: 0, "cpu": 4}),
        with_cpus(queue("pool", 0, "left"), {GPU: 8, "cpu": 0}),
        with_cpus(queue("b", 0, "top"), {GPU: 0, "cpu": 64}),
        cohort("left", "top"),
    ]
    jobs = (
        job("stranger", "b", 8, 0),
        asking("cpus", "pool", {"cpu": cpus}, 0),
        asking("sibling", "a", {GPU: 8, "cpu": 4}, 20),
    )
    assert played(queues, *jobs)["sibling"] == sibling


def test_a_job_that_resumed_from_a_checkpoint_runs_for_the_sum_of_its_runs():
    made = workload("trained", "q", 8)
    events = [made.added(at(0)), made.admit("q", "a100").modified(at(0.01))]
    events += [made.evict().modified(at(40)), made.release().modified(at(40.5))]
    events += [
        made.condition("Evicted", False).admit("q", "a100").modified(at(60)),
        made.finish().modified(at(80)),
    ]
    given = (
        [queue("q", 8, preemption=WITHIN)],
        events,
        job("urgent", "q", 8, 40, 20, priority=9),
        job("late", "q", 8, 30),
    )
    assert played(*given) == played(*given, since=10) == {"trained": "20!", "urgent": "0", "late": "50"}
    assert played(*given, edits=["q:preemption=off"]) == {"trained": "0", "urgent": "20", "late": "50"}


def test_a_loop_of_preemptions_comes_to_an_end():
    """The victim borrows less than its preemptor, and so gets its own quota back first."""
    borrowing = RECLAIM | {"borrowWithinCohort": {"policy": "LowerPriority"}}
    queues = [queue("a", 0, "left"), queue("b", 4, "left", preemption=borrowing), queue("pool", 4, "top")]
    jobs = job("low", "a", 4, 0), job("high", "b", 8, 20, priority=9)
    assert played([*queues, cohort("left", "top")], *jobs) == {"low": "100" + "!" * 10, "high": "10"}


def listed(made, time):
    return made.added(at(time)) | {"listed": True}


def test_a_first_listing_has_its_jobs_running_and_its_queues_there():
    running = workload("running", "q", 8).creation_timestamp(at(0)).admit("q", "a100", at(0))
    settings = [queue("q", 8), LocalQueueBuilder("q", "ml").cluster_queue("q")]
    events = [listed(running, 100), *(listed(each.creation_timestamp(at(0)), 101) for each in settings)]
    events += [running.finish().modified(at(150))]
    assert played(events, job("next", "q", 8, 110), since=100) == {"running": "0", "next": "40"}


def test_what_happened_in_a_gap_has_the_times_that_kueue_states():
    first, second, third = (workload(name, "q", 8) for name in ("first", "second", "third"))
    events = [first.admit("q", "a100").added(at(0)), second.added(at(10)), third.added(at(20))]
    second.admit("q", "a100", at(50)).finish(time=at(80))
    seen = first.finish(time=at(50)), second, third.admit("q", "a100", at(80))
    events += [each.modified(at(200)) | {"listed": True} for each in seen]
    events += [third.finish().modified(at(300))]
    assert [round(fate.wait) for fate in simulator(story([queue("q", 8)], events)).recorded()] == [0, 40, 60]
    assert played([queue("q", 8)], events) == {"first": "0", "second": "40", "third": "60"}


def test_a_queue_that_was_made_anew_in_a_gap_stays():
    again = queue("q", 8).set("metadata", "uid", value="again").creation_timestamp(at(20))
    settings = [queue("q", 8), queue("q", 8).deleted(at(50)), listed(again, 50)]
    assert played(settings, job("a", "q", 8, 60)) == {"a": "0"}


def test_a_queue_that_is_drained_from_the_start_evicts():
    drained = queue("a", 0, "c", stopPolicy="HoldAndDrain")
    jobs = job("borrower", "a", 8, 0), job("owner", "b", 8, 20)
    assert played([queue("a", 0, "c"), queue("b", 8, "c")], *jobs, since=10, apply=[drained])["owner"] == "0"


def test_it_tells_a_new_order_of_flavors_and_a_flavor_that_is_not_there():
    model = simulator(story([queue("q", {"a100": 8, "h100": 8})], job("a", "q", 8, 0)))
    assert model.describe(Change([queue("q", {"h100": 8, "a100": 8}).obj()])) == [
        "ClusterQueue q: flavors a100 then h100 -> h100 then a100"
    ]
    assert "flavor h200, which is neither" in model.describe(Change([queue("q", {"h200": 8}).obj()]))[-1]


def test_recorded_edits_happen_at_their_times_and_a_manifest_holds_throughout():
    settings, jobs = (
        [queue("q", 8), queue("q", 16).modified(at(50))],
        (job("a", "q", 8, 0), job("b", "q", 8, 10)),
    )
    assert played(settings, *jobs)["b"] == "40"
    assert played(settings, *jobs, apply=[queue("q", 8)])["b"] == "90"
    assert played(settings, *jobs, edits=["q:gpus=-8"]) == {"a": "50", "b": "140"}
    assert played(settings, *jobs, edits=["*:a100:nvidia.com/gpu=16"])["b"] == "0"


def test_a_drained_queue_evicts_and_admits_nothing_until_it_opens():
    settings = [
        queue("q", 8),
        queue("q", 8, stopPolicy="HoldAndDrain").modified(at(30)),
        queue("q", 8).modified(at(70)),
    ]
    assert played(settings, job("a", "q", 8, 0)) == {"a": "40"}


def test_the_window_starts_from_the_recorded_state_and_cuts_what_outlasts_it():
    jobs = job("gone", "q", 8, 0, 10), job("a", "q", 8, 20), job("b", "q", 8, 30), job("c", "q", 8, 60, 1000)
    assert played([queue("q", 8)], *jobs, since=50) == {"a": "0", "b": "0", "c": "70"}
    assert played([queue("q", 8)], *jobs, since=50, until=100)["c"] == "40"


def test_what_its_owner_did_to_a_job_happens_at_the_same_moment():
    deleted, paused = workload("deleted", "q", 8), workload("paused", "q", 8)
    given_up = [deleted.added(at(10)), deleted.finish("OwnerNotFound").modified(at(40))]
    held = [paused.active(False).added(at(0)), paused.active(True).modified(at(200))]
    held += [paused.admit("q", "a100").modified(at(200.01)), paused.finish().modified(at(210))]
    assert played([queue("q", 8)], job("a", "q", 8, 0), given_up, held) == {
        "a": "0",
        "paused": "200",
        "deleted": "30",
    }
    model = simulator(story([queue("q", 8)], job("a", "q", 8, 0), given_up))
    assert model.assumptions[0].startswith("1 job never finished and was deleted")


def test_a_timeout_of_its_own_happens_again():
    made = workload("slow", "q", 8)
    events = [made.added(at(0)), made.admit("q", "a100").modified(at(0.01))]
    events += [made.evict("PodsReadyTimeout").modified(at(29))]
    events += [made.release().set("status", "requeueState", "requeueAt", value=at(90)).modified(at(30))]
    events += [made.condition("Evicted", False).condition("Requeued").modified(at(90))]
    events += [made.admit("q", "a100").modified(at(90.01)), made.finish().modified(at(100))]
    assert played([queue("q", 8)], events, job("next", "q", 8, 10, 20)) == {"slow": "60", "next": "20"}


def test_it_names_what_it_leaves_out():
    checked = queue("q", 8, admissionChecksStrategy={"admissionChecks": [{"name": "x"}]})
    model = simulator(
        story([checked.set("status", "fairSharing", "weightedShare", value=0)], job("a", "q", 8, 0))
    )
    assert model.unmodelled(Change()) == ["admission checks", "fair sharing"]
    plain = simulator(story([queue("q", 8)], job("a", "q", 8, 0)))
    assert plain.unmodelled(Change()) == []
    assert plain.unmodelled(Change([queue("q", 8, fairSharing={"weight": 2}).obj()])) == ["fair sharing"]
    said = "waiting for all admitted workloads to be in PodsReady condition"
    refusal = {"type": "QuotaReserved", "status": "False", "reason": "Waiting", "message": said}
    held = workload("w", "q", 1).set("status", "conditions", value=[refusal]).added(at(1))
    assert simulator(story([queue("q", 8)], [held])).unmodelled(Change()) == [
        "blockAdmission of waitForPodsReady"
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Change(edits=["q=8"]), "is no change"),
        (Change(edits=["qq:gpus=8"]), "Did you mean q"),
        (Change(edits=["q:gpus=+8"]), "several quotas for gpus: name one of q:a100:nvidia.com/gpu, q:h100"),
        (Change(edits=["q:a100:gpus=-9"]), "less than nothing"),
        (Change(edits=["q:a100:gpus=lots"]), "no amount"),
        (Change([queue("q", 8, queueingStrategy="Strict").obj()]), "use BestEffortFIFO, StrictFIFO"),
        (Change([queue("q", 8, premption=WITHIN).obj()]), "Did you mean preemption"),
        (Change([queue("q", 8, limits={"borowingLimit": 1}).obj()]), "Did you mean borrowingLimit"),
        (Change(edits=["q:a100:gpus=+-4"]), "no amount"),
        (Change(edits=["q:t4:gpus=4"]), "no quota for gpus in flavor t4"),
        (Change([queue("q", 8, limits={"nominalQuota": None}).obj()]), "needs a nominalQuota"),
        (Change([queue("q", 8, limits={"name": "nvidia.com/gpus"}).obj()]), "each of coveredResources"),
        (Change([queue("q", 8, limits={"borrowingLimit": 1}).obj()]), "needs a cohort"),
        (Change([queue("q", 8, "c", {"lendingLimit": 9}).obj()]), "over its nominalQuota"),
        (
            Change([queue("q", 8, preemption={"borrowWithinCohort": {"policy": "LowerPriority"}}).obj()]),
            "needs a reclaim",
        ),
        (Change([workload("w", "q", 1).obj()]), "Workload cannot be applied"),
    ],
)
def test_a_change_that_kueue_would_not_take_is_refused(change, message):
    with pytest.raises(BadInput, match=message):
        simulator(story([queue("q", {"a100": 8, "h100": 8})], job("a", "q", 8, 0))).describe(change)


@pytest.mark.parametrize("seed", range(8))
def test_no_quota_is_ever_exceeded_and_every_job_that_can_fit_runs(seed, monkeypatch):
    dice, limits = Random(seed), {"a": 8 + 4, "b": 24, "c": 24}
    policies = WITHIN | RECLAIM | {"borrowWithinCohort": {"policy": dice.choice(["Never", "LowerPriority"])}}
    strategy = dice.choice(["BestEffortFIFO", "StrictFIFO"])
    queues = [
        queue("a", 8, "left", {"borrowingLimit": 4}, preemption=policies, queueingStrategy=strategy),
        queue("b", 8, "left", {"lendingLimit": 4}, preemption=policies),
        queue("c", 8, "top", preemption=RECLAIM),
        cohort("left", "top"),
    ]
    jobs = [
        job(f"j{n}", dice.choice("abc"), dice.choice([1, 2, 4, 8]), 5 * n, priority=dice.randrange(3))
        for n in range(50)
    ]
    model, admit, fullest = simulator(story(queues, *jobs)), world.admit, []

    def checked(workload, into, claim):
        admit(workload, into, claim)
        # As in Kueue, a cycle counts the victims that it has just chosen as gone.
        used = {
            each.name: sum(sum(one.claim.values()) for one in each.admitted if not one.evicted) // 1000
            for each in (into, *into.peers)
        }
        assert all(used[name] <= limits[name] for name in used) and used["a"] + used["c"] <= 20, used
        fullest.append(sum(used.values()))

    monkeypatch.setattr(world, "admit", checked)
    fates = model.run(Change(), Random(seed))
    assert max(fullest) == 24 and not any(fate.stuck for fate in fates)
    assert fates == model.run(Change(), Random(seed)) != model.run(Change(), Random(seed + 1))
