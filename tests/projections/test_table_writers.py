"""The rows of a log depend on that log alone."""

import random
from collections import defaultdict

import msgspec
import pytest

from schedlog.events.times import microseconds_between
from schedlog.projections.ledger import jobs
from schedlog.projections.tables.fold import TableFold
from schedlog.projections.tables.writers import ROWS
from support.folding import imported, recorded
from support.sampling import either


def rows_of(story, cuts=()):
    """All rows by table, from folds that each go on from the last one's snapshot."""
    fold, rows = TableFold(ROWS.values()), defaultdict(list)
    for record in story:
        fold.apply(record)
        if record is story[-1]:
            fold.finish(record.seq, record.time)
        for table, some in fold.take().items():
            rows[table] += some
        if record.seq in cuts:
            snapshot, fold = fold.snapshot(), TableFold(ROWS.values())
            fold.restore(snapshot)
    return rows


def as_sets(rows):
    return {
        table: sorted(msgspec.json.encode(row, order="sorted") for row in some)
        for table, some in rows.items()
    }


@pytest.mark.parametrize(
    "name",
    either(
        ["volcano-a", "kueue-a", "yunikorn-a"],
        ["volcano-d", "kueue-a", "kube-a", "yunikorn-a", "kai-a", "bridged"],
    ),
)
def test_any_snapshots_and_their_tails_write_the_rows_of_one_fold(name, monkeypatch):
    monkeypatch.setattr(jobs, "_REMEMBERED_JOBS", 3)
    story = recorded(name) if name == "bridged" else imported(name)
    cuts = {record.seq for record in random.Random(name).sample(story[:-1], either(6, 15))}
    whole = rows_of(story)
    assert as_sets(rows_of(story, cuts)) == as_sets(whole)

    ids = {row.job: row.whole or row.job for row in whole["jobs"]}
    assert len(ids) == len(whole["jobs"])
    assert {
        row.job for table in ("allocations", "waits", "endings", "borrowings") for row in whole[table]
    } <= set(ids)
    used = defaultdict(int)
    for row in whole["allocations"]:
        used[ids[row.job]] += row.gpus * microseconds_between(row.began, row.ended or story[-1].time)
    assert all(row.gpu_seconds == used[row.job] / 10**9 for row in whole["jobs"] if row.whole is None)
