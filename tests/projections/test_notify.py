"""What is due, and when, in log time."""

import random
import sys

import pytest

from schedlog.engine.queries.labels import label_terms
from schedlog.events.builders import JobBuilder
from schedlog.events.times import EPOCH
from schedlog.projections.notify.lookout import Lookout
from schedlog.projections.notify.notice import KILLS
from schedlog.projections.notify.rules import Rule, choose
from schedlog.projections.recording.coverage import Coverage
from schedlog.projections.rules.findings import Position
from support.blockers import node, pod
from support.endings import Cluster, at, owner
from support.folding import imported, recorded, records

HOUR = 3600


class Told:
    """A lookout that begins after `after` records, and the first notice of each ID that these rules take."""

    def __init__(self, story, *rules, after=0):
        self.rules, self.notices, self.lookout = rules or [Rule(waited=HOUR)], {}, Lookout()
        story = records(story) if story and isinstance(story[0], dict) else story
        coverage, ahead = Coverage(), story[:after]
        for record in story:
            coverage.apply(record)
        self.lookout.apply_all(ahead)
        start = Position(ahead[-1].seq, ahead[-1].time) if ahead else Position(0, EPOCH)
        self.lookout.begin(start, coverage, {rule.waited for rule in self.rules}, self._hear)
        self.lookout.apply_all(story[after:])

    def _hear(self, due):
        if (notice := choose(self.rules, due)) and self.notices.keys().isdisjoint(due.same):
            self.notices.setdefault(notice.id, notice)

    def idle(self, seconds, fresh=True):
        self.lookout.idle(seconds, fresh)
        return self

    @property
    def facts(self):
        return [f"{each.outcome or each.rule or each.event} {each.key}" for each in self.notices.values()]


def beat(second):
    return {"type": "HEARTBEAT", "time": at(second)}


def full():
    return [node().added(at(0)), pod("holder", 8, on="n1").added(at(1))]


def test_a_job_that_never_fits_is_told_once_although_no_record_follows():
    told = Told([node().added(at(0)), pod("huge", 16).added(at(1))])
    assert told.idle(29).facts == []
    assert told.idle(31).facts == told.idle(2 * HOUR).facts == ["never-fits ml/huge"]


def test_a_rule_that_wants_only_waits_gets_a_job_that_never_fits_as_one():
    story = [node().added(at(0)), pod("huge", 16).added(at(1))]
    assert Told(story, Rule(waited=60, events=frozenset(["waited"]))).idle(61).facts == ["waited ml/huge"]


def test_a_job_that_fits_once_its_node_has_come_is_not_told():
    story = [node().added(at(0)), pod("huge", 16).added(at(1)), node("n2", 16).added(at(20))]
    assert Told(story).idle(600).facts == []


def test_a_wait_is_told_when_it_is_long_enough_and_not_if_it_has_ended():
    story = [*full(), pod("a").added(at(2)), pod("b").added(at(2)), pod("b").deleted(at(HOUR))]
    told = Told(story)
    assert told.idle(1).facts == []
    [notice] = told.idle(3).notices.values()
    assert (notice.event, notice.key, notice.blocker, notice.time) == ("waited", "ml/a", "capacity", at(2))


def test_time_runs_on_only_while_someone_would_tell_of_a_change():
    story = [*full(), pod("a").added(at(2)), pod("huge", 16).added(at(2))]
    short, long = Rule(waited=10), Rule(waited=200)
    assert Told(story, short).idle(HOUR, fresh=False).facts == ["never-fits ml/huge"]
    assert Told([*story, beat(3)], short).idle(HOUR).facts == ["waited ml/a", "never-fits ml/huge"]
    assert Told([*story, beat(3)], long).idle(HOUR).facts == ["never-fits ml/huge"]


def test_a_job_that_started_while_the_bridge_was_away_has_not_waited():
    story = [*full(), pod("a").added(at(2)), pod("b").added(at(2)), beat(3), beat(2 * HOUR)]
    story += [pod("a", on="n1").modified(at(2 * HOUR + 5)), beat(2 * HOUR + 60)]
    assert Told(story).facts == ["waited ml/b"]


def test_gaps_hold_waits_back_and_one_outage_is_one_finding():
    story = [*full(), pod("a").added(at(2))]
    story += [
        {"type": "GAP", "time": at(9), "kind": k, "since": at(3), "open": True} for k in ("Pod", "Node")
    ]
    rule = Rule(waited=60)
    assert Told(story, rule).idle(HOUR).facts == ["gap Pod"]
    story += [{"type": "LISTED", "time": at(100), "kind": kind} for kind in ("Pod", "Node")]
    assert Told(story, rule).idle(40).facts == ["gap Pod", "waited ml/a"]


def test_the_wait_of_a_suspended_job_counts_from_its_release():
    job = owner("Job", suspend=True)
    story = [*full(), job.added(at(2)), job.set("spec", "suspend", value=False).modified(at(2 * HOUR))]
    told = Told([*story, pod("p", owner=job).added(at(2 * HOUR))])
    assert told.idle(HOUR - 1).facts == []
    assert told.idle(HOUR + 1).facts == ["waited ml/job"]


def test_a_listing_tells_of_old_waits_but_not_of_old_endings_or_of_an_old_owners_age():
    cluster, day, service = Cluster(), 86400, owner("StatefulSet", "service").creation_timestamp(at(0))
    dead = cluster.run("dead")
    cluster.oom(5, dead)
    old, new = (
        pod("old").creation_timestamp(at(0)),
        pod("new", owner=service).creation_timestamp(at(day - 60)),
    )
    listed = (node(), pod("holder", 8, on="n1"), dead, old, service, new)
    told = Told([beat(day), *(each.added(at(day)) | {"listed": True} for each in listed)])
    assert told.idle(40).facts == ["waited ml/old"]


def test_only_what_others_did_to_a_job_is_told_once_it_has_settled():
    cluster = Cluster()
    pods = {name: cluster.run(name) for name in ("done", "failed", "deleted", "oom", "drained", "preempted")}
    cluster.exit(10, pods["done"], 0)
    cluster.exit(10, pods["failed"], 1)
    cluster.oom(10, pods["oom"])
    cluster.kill(11, pods["deleted"])
    cluster.kill(11, pods["drained"], mark="EvictionByEvictionAPI")
    cluster.kill(11, pods["preempted"])
    cluster.event(20, pods["preempted"], "Preempted", "Preempted by pod 1234 on node n1")
    told = Told(sorted(cluster.events, key=lambda event: event["time"]))
    assert told.idle(15).facts == []
    assert told.lookout.resume < told.lookout.at.seq
    assert told.idle(31).facts == ["oom ml/oom", "drained ml/drained", "preempted ml/preempted"]
    assert told.lookout.resume == told.lookout.at.seq


def test_a_finding_is_told_after_its_grace_and_only_if_it_is_known_to_have_lasted():
    orphan = pod("p", on="n1").volcano_job(JobBuilder("gone", "ml"))
    story = [node().added(at(0)), JobBuilder("gone", "ml").added(at(0)), orphan.added(at(1))]
    story.append(JobBuilder("gone", "ml").deleted(at(2)))
    assert Told(story).idle(10).facts == Told(story).idle(HOUR, fresh=False).facts == []
    told = Told(story, Rule(waited=HOUR, namespaces=frozenset(["ml"]))).idle(50).idle(100)
    assert [fact.split()[0] for fact in told.facts] == ["orphan"]


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        ({"namespaces": frozenset(["other"])}, ""),
        ({"selector": label_terms(["team=a"])}, "a"),
        ({"selector": label_terms(["team!=a"])}, "b c"),
        ({"selector": label_terms(["team,team notin (a)"])}, "b"),
        ({"queues": frozenset(["root.q"])}, "c"),
        ({"events": frozenset(["killed"])}, ""),
    ],
)
def test_rules_choose(choice, names):
    pods = [pod(name, 16).label("team", name) for name in "ab"] + [pod("c", 16).app_id("c", "root.q")]
    told = Told([node().added(at(0)), *(each.added(at(1)) for each in pods)], Rule(waited=HOUR, **choice))
    assert told.idle(60).facts == [f"never-fits ml/{name}" for name in names.split()]


def test_on_a_real_recording_a_restart_anywhere_loses_no_ending_and_keeps_its_id():
    story, rule = recorded("kube-a"), Rule(waited=HOUR, events=frozenset(["preempted", "killed"]))
    whole = Told(story, rule).idle(60)
    assert {"preempted", "oom", "drained"} <= {each.outcome for each in whole.notices.values()}
    assert {each.outcome for each in whole.notices.values()} <= {"preempted", *KILLS}
    for notice in random.Random(1).sample(list(whole.notices.values()), 2):
        before = Told(story[: notice.seq - 1], rule)
        after = Told(story, rule, after=before.lookout.resume).idle(60)
        assert (before.notices | after.notices).keys() == whole.notices.keys()


def test_a_job_that_is_rejected_in_two_goes_is_told_once():
    assert Told(imported("yunikorn-a")).facts.count("rejected data/reindex") == 1


def test_a_record_costs_the_same_however_many_jobs_wait():
    def calls(waiting):
        story = [*full(), *(pod(f"w{n}").added(at(2)) for n in range(waiting))]
        story += [pod(f"x{n}").added(at(3 + n)) for n in range(30)]
        story, made = records(story), []
        told = Told(story[:-20])
        told.lookout.present()  # An inspection looks at all jobs, and the next is as many records away.
        sys.setprofile(lambda *_: made.append(None))
        try:
            told.lookout.apply_all(story[-20:])
        finally:
            sys.setprofile(None)
        return len(made)

    assert calls(1000) < 1.1 * calls(50)
