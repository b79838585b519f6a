"""The timeline's figures for a queue are those of the scheduler's own table, for parents too."""

import pytest

from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.lanes import LaneQuery, lanes
from schedlog.engine.queries.readings import readings
from schedlog.events.builders import PodBuilder, PodGroupBuilder, QueueBuilder
from schedlog.events.quantity import parse_quantity
from schedlog.events.times import micros
from support.logs import answer, export_file, minute
from support.recordings import recording

GPU = "nvidia.com/gpu"


def gpus(amounts):
    return parse_quantity(amounts[GPU]) / 1000 if GPU in amounts else None


@pytest.mark.parametrize(
    ("name", "at", "view", "limit", "parent", "terminating"),
    [
        ("volcano-d", 1500, "queues", "capability", "root", {}),
        ("yunikorn-a", 1500, "yunikorn-queues", "max", "root.research", {}),
        ("kai-a", 1900, "kai-queues", "limit", "product", {"vision": 4, "research": 4}),
    ],
)
async def test_use_and_limit_are_the_table_s(name, at, view, limit, parent, terminating):
    async with open_log(Target(file=str(recording(name)))) as log:
        read = {queue.name: queue for queue in (await readings(log, at)).queues}
    items = answer("get", view, "-f", recording(name), "--at", at)["items"]
    assert {
        key: (each.resources["gpus"].used, each.resources["gpus"].quota) for key, each in read.items()
    } == {
        item["key"]: ((gpus(item["used"]) or 0) + terminating.get(item["key"], 0), gpus(item[limit]))
        for item in items
    }
    assert read[parent].children == [item["key"] for item in items if item["parent"] == parent]
    assert read[parent].resources["gpus"].used


async def test_a_queue_counts_under_each_parent_while_it_is_there_and_once_in_a_cycle(tmp_path):
    def queue(name, parent):
        return QueueBuilder(name).set("spec", "parent", value=parent)

    top, a, b, leaf = queue("top", ""), queue("a", "top"), queue("b", ""), queue("leaf", "a")
    group = PodGroupBuilder("g").queue("leaf").phase("Running")
    pod = PodBuilder("p").podgroup("g").request(GPU, 2).node("n").status_phase("Running")
    events = [each.added(minute(0)) for each in (top, a, b, leaf, group)]
    events += [
        pod.added(minute(1)),
        leaf.set("spec", "parent", value="b").modified(minute(2)),
        b.set("spec", "parent", value="leaf").modified(minute(3)),
        pod.deleted(minute(4)),
    ]
    async with open_log(Target(file=str(export_file(tmp_path / "log", events)))) as log:
        found = await lanes(log, LaneQuery(since=0))

    def held(start, end):
        return [(micros(minute(at)), level) for at, level in ((0, 0), (start, 2), (end, 0))]

    assert {queue.name: queue.resources["gpus"].used for queue in found.queues} == {
        "top": held(1, 2),
        "a": held(1, 2),
        "b": held(2, 4),
        "leaf": held(1, 4),
    }
