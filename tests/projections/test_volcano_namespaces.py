import pytest

from schedlog.events.builders import QuotaBuilder
from schedlog.projections.volcano import Namespaces
from support.folding import Story


def quota(name):
    return QuotaBuilder(name, "ml")


def weight_after(story, *events):
    story.tell(*events)
    return story.items("namespaces")["ml"]["weight"]


def test_the_highest_weight_wins_as_quotas_change_and_go():
    story = Story(Namespaces)
    assert story.tell(quota("unseen").deleted()) == []
    assert weight_after(story, quota("plain").added()) == 1
    assert weight_after(story, quota("a").weight(50).added(), quota("b").weight(7).added()) == 50
    assert weight_after(story, quota("a").weight(9).modified()) == 9
    assert weight_after(story, quota("a").deleted(), quota("a").deleted()) == 7
    assert weight_after(story, quota("b").modified()) == 1
    story.tell(quota("b").deleted(), quota("plain").deleted())
    assert story.items("namespaces") == {}


@pytest.mark.parametrize(
    ("quantity", "weight"), [("2001m", 3), ("10m", 1), ("2k", 2000), ("2Ki", 2048), ("0", 1), ("-3", 1)]
)
def test_a_weight_is_rounded_up_and_at_least_one(quantity, weight):
    assert weight_after(Story(Namespaces), quota("a").weight(quantity).added()) == weight


def test_amounts_come_from_the_status_and_earlier_items_stay_as_they_were():
    story, limits = Story(Namespaces), quota("a").hard({"cpu": 4}).used({"cpu": "500m"})
    story.tell(limits.set("spec", "hard", "cpu", value="6").added())
    earlier = story.items("namespaces")["ml"]
    story.tell(limits.used({"cpu": 2}).modified())
    assert earlier["quotas"] == {"a": {"hard": {"cpu": "4"}, "used": {"cpu": "500m"}}}
    assert story.items("namespaces")["ml"]["quotas"]["a"]["used"] == {"cpu": "2"}


def test_a_bad_weight_is_reported_once_and_counts_as_one():
    story, heavy = Story(Namespaces), quota("a").weight("heavy")
    [finding] = [change for _, change in story.tell(heavy.added(), heavy.modified()) if change.rule]
    assert (finding.key, finding.rule) == ("ml", "malformed")
    assert "'heavy' is not a quantity" in finding.message
    assert weight_after(story) == 1
