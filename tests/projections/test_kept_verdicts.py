"""A Judge keeps its verdicts, and they must be those that it would work out anew."""

import json

import pytest
from bench.month import Month

from schedlog.projections.blockers.judge import Judge
from schedlog.projections.blockers.memos import Memos
from schedlog.projections.blockers.room import Room
from schedlog.projections.fold import Fold
from schedlog.projections.ledger.facts import Listener
from schedlog.projections.schedulers import new_ledger
from support.folding import imported, records
from support.recordings import PLANTED
from support.sampling import either


class Twins(Listener):
    """One judge keeps all that it can, and the other forgets all ahead of each second's verdicts."""

    def __init__(self, ledger):
        self.keeping, self.forgetting, self.needs = Judge(ledger), Judge(ledger), {}
        self.verdicts = self.kept = 0

    def job_changed(self, job):
        self.keeping.changed(job)
        self.forgetting.changed(job)

    job_gone = job_merged = job_changed

    def second_passed(self):
        keeping, forgetting = self.keeping, self.forgetting
        for job in keeping.refresh():
            self.needs.pop(job, None)
            if (case := keeping.case(job)) and case.need:
                self.needs[job] = case.need
        forgetting.room = Room(forgetting.accounts, forgetting.memos)
        forgetting.refresh()
        forgetting.room.recount(forgetting.accounts.totals)
        for need in set(self.needs.values()):
            self.verdicts, self.kept = self.verdicts + 1, self.kept + (need in keeping.memos.results)
            assert keeping.of_need(need) == forgetting.of_need(need), keeping.ledger.seq


def compared(story):
    ledger = new_ledger()
    ledger.tell(twins := Twins(ledger))
    Fold([ledger], reporting=False).apply_all(story)
    return twins


@pytest.mark.parametrize("name", list(PLANTED)[:: either(3, 1)])
def test_on_the_recordings(name):
    assert compared(imported(name)).kept


def test_on_a_sparse_log_few_are_worked_out_anew():
    twins = compared(records(map(json.loads, Month(hours=1))))
    assert twins.kept > 0.7 * twins.verdicts


def test_a_result_goes_with_any_that_it_was_worked_out_from():
    memos, counts = Memos(), {"a": 1, "b": 10}

    def count(name):
        memos.read(name)
        return counts[name]

    def total():
        return sum(memos.get(("count", name), count, name) for name in counts)

    assert memos.get("total", total) == 11
    counts |= {"a": 2, "b": 20}
    memos.changed("a")
    assert memos.get("total", total) == 12
