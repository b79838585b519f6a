"""The model of Kueue's admission, rule by rule."""

from random import Random

import pytest

from schedlog.events.errors import BadInput
from schedlog.projections.kueue.model import world
from schedlog.projections.simulator import Change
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
