"""The range for a start: its statistics, its back-test, and when there is none."""

import math
import random

import pytest

from schedlog.projections.starts import Forecast, Wait

TIME, NOW = "2026-03-08T00:00:00.000000Z", 500_000


def waits(length, count=2000, queue="q", size="1", patience=math.inf, idle=0):
    dice = random.Random(1)
    for _ in range(count):
        began = dice.uniform(0, NOW)
        start = began + length(dice, began)
        ended = min(start, began + patience * dice.expovariate(1), NOW)
        yield Wait(queue, size, began, ended, ended == start, idle)


def memoryless(dice, _):
    return dice.expovariate(1 / 3000)


def forecast(*groups):
    return Forecast([wait for group in groups for wait in group], NOW, TIME)


@pytest.mark.parametrize("patience", [math.inf, 6000])
def test_the_range_is_that_of_the_true_distribution_even_if_a_third_give_up(patience):
    start = forecast(waits(memoryless, patience=patience)).start("q", "1", 500)
    assert start.seconds == pytest.approx((3000 * math.log(10 / 9), 3000 * math.log(10)), rel=0.15)
    assert 0.7 < start.hit_rate < 0.9
    assert start.like == "jobs of 1 GPU in queue q"
    assert TIME < start.earliest < start.latest


def test_it_goes_by_the_jobs_that_had_waited_as_long():
    known = forecast(waits(lambda dice, _: dice.uniform(0, 100) + dice.choice((0, 0, 0, 10_000))))
    assert known.start("q", "1", 1).seconds[0] < 100
    assert known.start("q", "1", 1000).seconds == pytest.approx((9010, 9090), abs=5)


def test_where_many_never_start_it_has_no_upper_end():
    known = forecast(waits(lambda dice, at: memoryless(dice, at) if dice.random() < 0.7 else math.inf))
    start = known.start("q", "1", 10)
    assert (start.latest, start.seconds[1]) == (None, None)
    assert start.span().endswith(" or later")


def test_a_thin_group_gives_way_to_a_wider_one():
    known = forecast(waits(memoryless), waits(memoryless, 5, size="2-8"))
    assert known.start("q", "2-8", 10).like == "jobs in queue q"
    other = known.start("other", "1", 10)
    assert (other.like, other.tested_on) == ("all jobs", "all jobs")


def test_the_back_test_does_not_look_ahead_so_waits_that_keep_growing_get_no_range():
    """Of all these waits, the middle 80% hold 80%. Each is longer than all that came before it."""
    growing = waits(lambda _, began: 100 + began / 100)
    assert "past ranges held for jobs in queue q" in forecast(growing).start("q", "1", 10)


def test_each_lack_of_a_range_has_its_reason():
    known = forecast(waits(memoryless))
    assert "too few jobs" in known.start("q", "1", 100_000)
    assert "too few jobs" in forecast().start("q", "1", 1)
    assert "to test a range on" in forecast(waits(lambda *_: 5, 100)).start("q", "1", 1)
    assert "nothing blocks it any more" in known.start("q", "1", 1000, idle=2)
    assert "may be down" in known.start("q", "1", 1000, idle=1000)
    assert forecast(waits(memoryless, idle=2000)).start("q", "1", 1000, idle=1000).samples
