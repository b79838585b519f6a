"""What the design promises of every built-in view at once."""

import json
import random
from collections import defaultdict, deque
from itertools import product

import msgspec
import pytest

from schedlog.projections import apply_change, kueue, volcano, yunikorn
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.fold import Fold
from support.folding import damage, recorded, records
from support.recordings import ROOT, lines
from support.sampling import either

NAMES = ("volcano-a", "kueue-a", "yunikorn-synthetic", "volcano-d", "kueue-c", "kube-a")
SEEDS = range(6)


def new_fold(reporting=True):
    return Fold((view() for view in BUILTIN.values()), reporting)


def folded(story, reporting=True):
    fold = new_fold(reporting)
    for record in story:
        fold.apply(record)
    return fold


def views(fold):
    return {view: fold.items(view) for view in BUILTIN}


def prefix(name, chance):
    story = recorded(name)
    return story[: chance.randrange(len(story) // 4, len(story) + 1)]


@pytest.mark.parametrize(
    ("name", "seed"), either(list(zip(NAMES, SEEDS, strict=True)), list(product(NAMES, SEEDS)))
)
def test_interleavings_that_keep_each_kinds_order_end_in_the_same_views(name, seed):
    chance = random.Random(seed)
    story = prefix(name, chance)
    lanes = defaultdict(deque)
    for record in story:
        lanes[record.kind or record.app].append(record)
    mixed, waiting = [], list(lanes.values())
    while waiting:
        lane = chance.choice(waiting)
        mixed += [lane.popleft() for _ in range(min(len(lane), chance.choice((1, 5, 500))))]
        waiting = [lane for lane in waiting if lane]
    assert views(folded(mixed)) == views(folded(story))


@pytest.mark.parametrize(
    ("name", "seed"),
    either([("volcano-a", 0), ("kueue-a", 1), ("yunikorn-synthetic", 0)], list(product(NAMES, SEEDS[:2]))),
)
def test_repeating_a_latest_event_changes_nothing(name, seed):
    chance = random.Random(seed)
    fold, latest = new_fold(), {}
    for record in recorded(name):
        fold.apply(record)
        if record.type != "APP_EVENT":
            latest[record.app or record.object.metadata.uid] = record
        assert fold.apply(chance.choice(list(latest.values()))) == []
    assert views(fold) == views(folded(recorded(name)))


@pytest.mark.parametrize(
    ("name", "seed"),
    either(
        [("volcano-d", 0), ("kueue-a", 1), ("yunikorn-synthetic", 2), ("kube-a", 3)],
        list(product(NAMES, SEEDS)),
    ),
)
def test_a_snapshot_and_the_tail_equal_a_full_replay(name, seed):
    before = prefix(name, random.Random(seed))
    whole, resumed = folded(before), new_fold()
    resumed.restore(folded(before, reporting=False).snapshot())
    assert views(resumed) == views(whole)
    for record in recorded(name)[len(before) :]:
        assert resumed.apply(record) == whole.apply(record)
    assert resumed.digest() == whole.digest()


@pytest.mark.parametrize("name", either(NAMES[:3], NAMES))
def test_the_changes_rebuild_the_views(name):
    fold, copies = new_fold(), {view: {} for view in BUILTIN}
    for record in recorded(name):
        for view, change in fold.apply(record):
            apply_change(copies[view], change)
        if record.seq % 20 == 0:
            assert {view: [copy[key] for key in sorted(copy)] for view, copy in copies.items()} == views(fold)


@pytest.mark.parametrize("name", either(NAMES[:3], NAMES))
def test_a_batch_leaves_the_state_of_its_records_one_by_one(name):
    story = list(recorded(name))
    for flawed in range(0, len(story), 40):
        story[flawed] = msgspec.structs.replace(story[flawed], flaws=("a field is of the wrong type",))
    fold = new_fold(reporting=False)
    fold.apply_all(story)
    assert fold.snapshot() == folded(story).snapshot()


@pytest.mark.parametrize(
    ("name", "seed"),
    either(
        [("volcano-a", 0), ("kueue-a", 1), ("yunikorn-synthetic", 2), ("kube-a", 0)],
        list(product(NAMES, SEEDS[:3])),
    ),
)
def test_no_content_makes_a_fold_raise(name, seed):
    chance = random.Random(seed)
    events = [json.loads(line) for line in lines(name)]
    for obj in (event["object"] for event in events if "object" in event):
        identity = {field: obj[field] for field in ("apiVersion", "kind")}
        obj["metadata"].pop("managedFields", None)
        for _ in range(3):
            damage(obj, chance)
        obj |= identity
    fold = new_fold()
    rules = {change.rule for record in records(events) for _, change in fold.apply(record)}
    assert "malformed" in rules
    resumed = new_fold()
    resumed.restore(fold.snapshot())
    assert resumed.digest() == fold.digest()


@pytest.mark.parametrize("scheduler", [volcano, kueue, yunikorn])
def test_the_diagrams_in_the_docs_are_the_machines(scheduler):
    page = (ROOT / "docs" / f"views/{scheduler.__name__.rpartition('.')[2]}.md").read_text()
    for lifecycle in scheduler.LIFECYCLES:
        assert f"```mermaid\n{lifecycle.mermaid()}```" in page
