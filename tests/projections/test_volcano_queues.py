import pytest

from schedlog.events.builders import CommandBuilder, JobBuilder, PodGroupBuilder, QueueBuilder
from schedlog.projections.volcano import Queues
from schedlog.projections.volcano.lifecycles import QUEUE
from support.folding import Story

SYNC = ("gpu", "OutOfSync", "SyncQueue")


def group(name="g"):
    return PodGroupBuilder(name, "ml").queue("gpu")


def requests(story, *events):
    return [(c.key, c.event, c.action) for _, c in story.tell(*events) if c.op == "request"]


def members(story):
    return {key: item["podgroups"] for key, item in story.items("queues").items()}


@pytest.fixture
def story():
    return Story(Queues)


def test_a_queue_is_synced_when_added_or_given_another_parent(story):
    queue = QueueBuilder("gpu")
    assert requests(story, queue.added(), queue.added()) == [SYNC]
    assert requests(story, queue.state("Open").weight(3).modified()) == []
    assert requests(story, queue.set("spec", "parent", value="root").modified()) == [SYNC]
    assert requests(story, queue.deleted()) == []
    assert members(story) == {}


def test_a_podgroup_can_name_a_queue_that_does_not_exist(story):
    assert requests(story, group().added()) == [SYNC]
    item = story.items("queues")["gpu"]
    assert (item["exists"], item["state"], item["reported"], item["podgroups"]) == (
        False,
        None,
        None,
        ["ml/g"],
    )
    story.tell(group().deleted())
    assert members(story) == {}


def test_a_podgroup_update_syncs_only_for_a_new_phase(story):
    story.tell(group().phase("Pending").added())
    assert story.tell(group().phase("Pending").min_member(4).modified()) == []
    assert requests(story, group().phase("Running").modified()) == [SYNC]
    assert members(story) == {"gpu": ["ml/g"]}


@pytest.mark.parametrize("tombstone", [False, True])
def test_a_deleted_podgroup_leaves_its_queue(story, tombstone):
    story.tell(QueueBuilder("gpu").added(), group().added())
    deleted = group().deleted() | {"inferred": tombstone}
    assert requests(story, deleted, deleted) == [SYNC]
    assert members(story) == {"gpu": []}


def test_an_edit_moves_a_podgroup_at_once(story):
    story.tell(QueueBuilder("gpu").added(), group().added())
    assert requests(story, group().queue("cpu").modified()) == [SYNC, ("cpu", *SYNC[1:])]
    assert members(story) == {"cpu": ["ml/g"], "gpu": []}


def test_a_recreated_queue_keeps_its_podgroups(story):
    queue = QueueBuilder("gpu")
    story.tell(queue.added(), group().added())
    assert requests(story, queue.deleted(), queue.uid("second").added()) == [SYNC]
    assert members(story) == {"gpu": ["ml/g"]}


def test_podgroups_count_by_phase_and_other_phases_count_nowhere(story):
    phases = ("Pending", "Inqueue", "Running", "Running", "Unknown", "Completed", "", "Odd")
    story.tell(QueueBuilder("gpu").reported(inqueue=5).added())
    story.tell(*(group(f"g{i}").phase(phase).added() for i, phase in enumerate(phases)))
    item = story.items("queues")["gpu"]
    assert item["counts"] == {"pending": 1, "inqueue": 1, "running": 2, "unknown": 1, "completed": 1}
    assert item["reported"] == {"pending": 0, "inqueue": 5, "running": 0, "unknown": 0, "completed": 0}
    assert len(item["podgroups"]) == len(phases)


def test_a_command_for_a_queue_is_one_request(story):
    close = CommandBuilder("close").action("CloseQueue").target(QueueBuilder("gpu"))
    other = CommandBuilder("abort").action("AbortJob").target(JobBuilder("gpu"))
    events = (close.added(), close.modified(), close.deleted(), other.added())
    assert requests(story, *events) == [("gpu", "CommandIssued", "CloseQueue")]


def test_a_bad_capability_is_reported_once(story):
    queue = QueueBuilder("gpu").capability({"cpu": "all"})
    assert [change.rule for _, change in story.tell(queue.added(), queue.modified()) if change.rule] == [
        "malformed"
    ]


@pytest.mark.parametrize(
    ("trigger", "outcomes"),
    [
        ("OpenQueue", "Open Open Open Open"),
        ("CloseQueue", "Closing Closing Closed Closing"),
        ("CloseQueue_empty", "Closed Closed Closed Closed"),
        ("SyncQueue", "Open Closing Closed Unknown"),
        ("SyncQueue_empty", "Open Closed Closed Unknown"),
    ],
)
def test_a_queue_closes_only_once_it_is_empty(trigger, outcomes):
    assert [
        QUEUE.fire(state, trigger) for state in ("Open", "Closing", "Closed", "Unknown")
    ] == outcomes.split()
