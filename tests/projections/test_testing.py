"""The check that users run on their own projections: it passes sound ones, and each part of it can fail."""

import itertools
import json

import pytest

from schedlog.events import BadInput
from schedlog.events.builders import NodeBuilder, PodBuilder
from schedlog.projections import Change
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.testing import check_projection
from support.recordings import lines

EVENTS = [PodBuilder(f"p{number}").added() for number in range(1, 6)]


class Sound:
    name, version, kinds = "mine", 1, ("Pod",)

    def __init__(self):
        self.items = {}

    def item(self, record):
        return {"rank": len(self.items)}

    def apply(self, record):
        self.items[record.key] = self.item(record)
        yield Change("add", record.key, item=self.items[record.key])

    def keys(self):
        return self.items

    def view(self, key):
        return self.items.get(key)

    def snapshot(self):
        return json.dumps(self.items).encode()

    def restore(self, snapshot):
        self.items = json.loads(snapshot)


class Unsteady(Sound):
    ticks = itertools.count()

    def item(self, record):
        return {"rank": next(self.ticks) if record.seq == 3 else 0}


class Forgetful(Sound):
    def restore(self, snapshot):
        pass


class HiddenState(Sound):
    """Its items survive a snapshot, but what it needs for later ones does not."""

    seen = 0

    def item(self, record):
        self.seen += 1
        return {"rank": self.seen}


class Aliased(Sound):
    def __init__(self):
        super().__init__()
        self.buffer = bytearray()

    def snapshot(self):
        self.buffer[:] = super().snapshot()
        return self.buffer


class Silent(Sound):
    def apply(self, record):
        changes = list(super().apply(record))
        return [] if record.seq == 4 else changes


class UpdatesNothing(Sound):
    def apply(self, record):
        return [Change("update", record.key, fields={"rank": 1})]


class OpaqueChange(Sound):
    def item(self, record):
        return {"rank": object() if record.seq == 2 else 0}


class OpaqueItem(Sound):
    def view(self, key):
        return {"rank": object()}


class NoChange(Sound):
    def apply(self, record):
        return [Change("created", record.key)]


class TextSnapshot(Sound):
    def snapshot(self):
        return json.dumps(self.items)


class Raises(Sound):
    def item(self, record):
        return {"rank": 1 // (5 - record.seq)}


class CannotRestore(Sound):
    def restore(self, snapshot):
        raise NotImplementedError


def test_a_sound_projection_passes_and_the_events_are_left_alone():
    events = [
        *EVENTS,
        PodBuilder("p").set("spec", "containers", 0, "env", value=[{"name": "A", "value": "b"}]).added(),
    ]
    before = json.dumps(events)
    check_projection(Sound, iter(events))
    assert json.dumps(events) == before


def test_a_built_in_view_passes_on_a_recording():
    check_projection(BUILTIN["jobs"], map(json.loads, itertools.islice(lines("volcano-a"), 300)))


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (Unsteady, "record 3: it is not deterministic"),
        (Forgetful, "record 1: it differs after restoring the snapshot of record 1"),
        (HiddenState, "record 2: it differs after restoring the snapshot of record 1"),
        (Aliased, "record 0: its snapshot shares memory"),
        (Silent, "record 4: its changes do not rebuild the view"),
        (UpdatesNothing, "record 1: its changes cannot be applied"),
        (OpaqueChange, "record 2: its changes cannot be written as JSON"),
        (OpaqueItem, "record 1: its items cannot be written as JSON"),
        (NoChange, "record 1: .* is not a Change with a known op"),
        (TextSnapshot, "record 0: snapshot must give bytes"),
        (Raises, "record 5: apply failed: ZeroDivisionError"),
        (CannotRestore, "record 0: restore failed"),
    ],
)
def test_each_fault_is_named_with_its_record(cls, message):
    with pytest.raises(AssertionError, match=f"mine, at {message}"):
        check_projection(cls, EVENTS)


def test_events_that_check_nothing_do_not_pass():
    with pytest.raises(AssertionError, match="nothing would be checked"):
        check_projection(Sound, [NodeBuilder("n1").added()])
    with pytest.raises(BadInput, match="event:2"):
        check_projection(Sound, [EVENTS[0], {"type": "ADDED"}])
