"""What the schedulers' messages are taken to mean."""

import json
import re

import pytest

from schedlog.events import kinds
from schedlog.projections.ledger.details import KubeEvent, detail
from schedlog.projections.schedulers import SCHEDULERS, new_ledger
from support.folding import records
from support.recordings import lines

WORDINGS = new_ledger().wordings
ALL = [wording for scheduler in SCHEDULERS for wording in scheduler.wordings]


@pytest.mark.parametrize("wording", ALL, ids=lambda wording: wording.sample[:40])
def test_a_sample_has_its_wording_and_no_other_overrules_it(wording):
    assert re.search(wording.pattern, wording.sample)
    meaning, own = WORDINGS.meaning_of(wording.sample), wording.meaning
    assert meaning._replace(blockers=meaning.blockers[: len(own.blockers)]) == own


def wait_messages(name):
    for record in records(event for event in map(json.loads, lines(name)) if "object" in event):
        if record.kind == kinds.EVENT:
            event = detail(record, KubeEvent)
            if WORDINGS.is_reason(event.reason, event.message):
                yield event.message
        else:
            yield from (each.message for each in WORDINGS.conditions_of(record) if each.message)


@pytest.mark.parametrize(
    "name",
    [
        *("volcano-a", "volcano-c", "volcano-d", "kueue-a", "kueue-c", "kueue-old"),
        *("yunikorn-a", "kai-a", "kube-a", "frameworks-a"),
    ],
)
def test_every_wait_message_of_a_recording_has_a_meaning(name):
    messages = set(wait_messages(name))
    assert messages
    assert [message for message in messages if WORDINGS.meaning_of(message) is None] == []


@pytest.mark.parametrize(
    ("message", "blocker", "shortage", "vague"),
    [
        (
            "pod group is not ready, 2 Pending, 2 minAvailable; Pending: 2 Unschedulable",
            "unknown",
            None,
            True,
        ),
        (
            "pod group is ready, 1 Pending; Pending: 1 Unschedulable. Origin reason is a-0: 0/2 nodes are "
            "unavailable: 2 Insufficient cpu.",
            *("capacity", "cluster", False),
        ),
        (
            "pod set a: insufficient quota for cpu in flavor x, insufficient unused quota for cpu in flavor y",
            *("quota", "queue", False),
        ),
        (
            "pod set a: insufficient unused quota for cpu in flavor x; pod set b: insufficient quota for cpu",
            *("never-fits", "queue", False),
        ),
        ("AdmissionCheck dws Pending: Insufficient nvidia.com/gpu", "admission-check", None, False),
        ("0/3 nodes are available: 3 node(s) had untolerated taint {a: b}.", "constraints", None, False),
    ],
)
def test_the_most_decisive_clause_leads(message, blocker, shortage, vague):
    meaning = WORDINGS.meaning_of(message)
    assert (meaning.blockers[0], meaning.shortage, meaning.vague) == (blocker, shortage, vague)


def test_other_clauses_add_their_blockers():
    meaning = WORDINGS.meaning_of(
        "1 Insufficient cpu, 2 node(s) didn't find available persistent volumes to bind"
    )
    assert (meaning.blockers[0], "volume" in meaning.blockers) == ("capacity", True)


def test_unknown_words_have_no_meaning_and_only_some_events_are_reasons():
    assert WORDINGS.meaning_of("the moon is full") is None
    assert WORDINGS.is_reason("FailedScheduling", "the moon is full")
    assert not WORDINGS.is_reason("Informational", "Request 'a' has become schedulable in queue 'root.a'")
    assert not WORDINGS.is_reason("Pulled", "Insufficient cpu")


def test_the_gist_leaves_out_amounts_and_pods_but_not_names_of_resources_or_flavors():
    gist = WORDINGS.gist
    assert gist("0/9 nodes are available: 1 Insufficient cpu, 8 Too many pods.") == gist(
        "0/12 nodes are available: 10 Too many pods, 2 Insufficient cpu."
    )
    assert gist('pods "a-xk" is forbidden: used: cpu=500m') == gist('pods "a-qz" is forbidden: used: cpu=2')
    assert gist("1 Insufficient cpu") != gist("1 Insufficient memory")
    assert gist("no quota in flavor pool-1") != gist("no quota in flavor pool-2")
