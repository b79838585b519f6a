from schedlog.projections.volcano import Jobs
from support.folding import Story


def job(type_, uid, phase="Pending", **metadata):
    meta = {"name": "train", "namespace": "ml", "uid": uid, **metadata}
    obj = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": meta}
    return {"type": type_, "object": obj | {"status": {"state": {"phase": phase}}}}


def test_a_name_that_changes_hands_in_one_update_is_a_delete_and_an_add():
    story = Story(Jobs)
    story.tell(job("ADDED", "old", "Completed"))
    changes = story.tell(job("MODIFIED", "new"))
    assert [change.op for _, change in changes] == ["delete", "add", "transition"]


def test_late_events_of_an_old_life_never_touch_the_new_one():
    story = Story(Jobs)
    story.tell(job("ADDED", "old"), job("ADDED", "new"))
    assert story.tell(job("MODIFIED", "old", "Failed"), job("DELETED", "old"), job("ADDED", "old")) == []
    assert story.items("jobs")["ml/train"]["uid"] == "new"


def test_creation_time_tells_an_old_life_that_was_never_seen():
    story = Story(Jobs)
    story.tell(job("ADDED", "new", creationTimestamp="2026-03-01T10:00:00Z"))
    assert story.tell(job("MODIFIED", "old", creationTimestamp="2026-03-01T09:00:00Z")) == []


def test_an_object_that_left_a_selector_can_come_back():
    story = Story(Jobs)
    story.tell(job("ADDED", "same"), job("DELETED", "same"), job("ADDED", "same"))
    assert list(story.items("jobs")) == ["ml/train"]


def test_a_field_of_the_wrong_type_is_one_finding_and_the_rest_applies():
    story = Story(Jobs)
    changes = story.tell(job("ADDED", "u", labels=["x"]), job("MODIFIED", "u", "Running", labels=["x"]))
    [finding] = [change for _, change in changes if change.op == "finding"]
    assert (finding.rule, finding.key) == ("malformed", "ml/train")
    assert "metadata.labels" in finding.message
    assert story.items("jobs")["ml/train"]["phase"] == "Running"
