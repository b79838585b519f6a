"""The records that `why` cites, and the fields in them that show its claims."""

import json
import re
from functools import cache, reduce
from operator import getitem

import msgspec
import pytest

from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.record_diff import record_diff
from schedlog.engine.queries.why import why
from schedlog.engine.tenancy.censor import Censor
from schedlog.engine.tenancy.directory import Directory
from schedlog.engine.tenancy.tenant import Tenant
from schedlog.events.builders import NodeBuilder, PodBuilder, WorkloadBuilder
from schedlog.projections.blockers.verdict import BLOCKERS
from schedlog.projections.endings.ending import OUTCOMES
from schedlog.projections.kubernetes.nodes import Nodes
from schedlog.projections.proof import HOLDER, PREEMPTOR, most_telling, proof_in
from schedlog.projections.schedulers import SCHEDULERS, new_ledger, proofs_of
from schedlog.projections.tables.fold import TableFold
from schedlog.projections.tables.holdings import NAMED, HoldingRow
from schedlog.projections.tables.jobs import EndingRow
from schedlog.projections.tables.waits import WaitRow
from support.blockers import pod
from support.folding import Story, imported, records
from support.logs import minute
from support.recordings import PLANTED, recording
from support.sampling import either

NAMES = either(["kube-a", "kueue-c", "volcano-d", "yunikorn-a"], PLANTED)
# What a reader would look for in the values of a proof, whatever fields were declared.
SIGNS = {
    "oom": "OOMKilled",
    "failed": r'"exitCode": [1-9]|Failed',
    "succeeded": r'"exitCode": 0|Succeeded|Complet',
    "preempted": r"(?i)preempt|reclaim|evict",
    "drained": "EvictionByEvictionAPI",
    "node-pressure": "TerminationByKubelet|Evicted",
    "rejected": "Rejected|AdmissionCheck",
    "timeout": "(?i)deadline|timeout|ExecutionTime|RequeuingLimit",
    "startup": "ImagePull|ErrImage|ConfigError|InvalidImage",
    "quota": r'nominalQuota|max:|"limit"|Capability|Weight',
    "capacity": "Allocatable.*cpu",
    "admission-check": "Pending|Retry",
}


def shown(record, claim):
    """The proof as a reader sees it, in one line."""
    stored = json.loads(record.stored)
    proof = proof_in(stored, claim, proofs_of(record))
    return proof and json.dumps({e.label: [reduce(getitem, at, stored) for at in e.paths] for e in proof})


@cache
def tables_of(name):
    log, fold = imported(name), TableFold([WaitRow, EndingRow, HoldingRow])
    fold.apply_all(log)
    fold.finish(log[-1].seq, log[-1].time)
    return fold.take()


@pytest.mark.parametrize("name", NAMES)
def test_cited_records_show_their_blockers_and_endings(name):
    log, tables = imported(name), tables_of(name)
    cited = [(row.blocker, row) for row in tables["waits"] if row.blocker != "scheduling"]
    cited += [(row.outcome, row) for row in tables["endings"]]
    unshown = []
    for claim, row in cited:
        proofs = [text for seq in row.records or [row.first] if (text := shown(log[seq - 1], claim))]
        if not any(re.search(SIGNS.get(claim, ""), text) for text in proofs):
            unshown.append((claim, row.first))
        for node in [row.node] if claim in ("drained", "node-failure", "node-pressure") else []:
            assert node is None or node in "".join(proofs)
    assert len(unshown) <= 0.04 * len(cited), unshown
    assert {claim for claim, _ in unshown} <= {"teardown", "timeout", "queue-closed", "admission-check"}, (
        unshown
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_holders_record_shows_where_it_holds_and_its_gpus(name):
    holdings = [row for row in tables_of(name)["holdings"] if not row.account.startswith(NAMED)]
    for row in holdings:
        text = shown(imported(name)[row.shown - 1], HOLDER)
        assert text, row
        assert not row.account.startswith("node ") or f'"Node": ["{row.account[5:]}"]' in text
        assert "gpu" not in row.amounts or re.search("(?i)gpu|Device claims", text), (row, text)
    assert holdings


def test_a_record_that_does_not_show_a_claim_has_no_proof_of_it():
    [record] = records([pod("train", 8).added(minute(0))])
    assert not any(shown(record, claim) for claim in ("startup", "teardown", *OUTCOMES))
    assert "Requests" in [each.label for each in most_telling(json.loads(record.stored), proofs_of(record))]


def test_every_declared_claim_exists():
    declared = (proof for each in SCHEDULERS for proofs in each.proofs.values() for proof in proofs)
    claims = {claim for proof in declared for claim in f"{proof.shows} {proof.beside}".split()}
    assert claims == {HOLDER, PREEMPTOR, *BLOCKERS, *OUTCOMES}


def test_a_cohorts_limit_cites_the_queue_whose_quota_it_is():
    log = imported("kueue-c")
    borrowed = [row for row in tables_of("kueue-c")["waits"] if "borrowed from" in row.text]
    assert borrowed and all(
        any(log[s - 1].kind.endswith("ClusterQueue") for s in r.records) for r in borrowed
    )


def test_a_disagreement_cites_a_pod_of_each_side():
    log = imported("kueue-c")
    [row] = [row for row in tables_of("kueue-c")["waits"] if "they say 3 and 4" in row.text]
    sizes = [json.loads(shown(log[seq - 1], "incomplete"))["Size of its group"] for seq in row.records]
    assert sorted(sizes) == [["3"], ["4"]]


def test_a_quote_has_no_word_that_its_record_lacks():
    waiting = {
        "type": "WaitingForReplacementPods",
        "status": "True",
        "message": "Some Failed pods need replacement",
    }
    status = {
        "conditions": [waiting],
        "admissionChecks": [{"name": "budget", "state": "Retry", "message": "Later"}],
    }
    [record] = records([WorkloadBuilder("w", "ml").set("status", value=status).added(minute(0))])
    quotes = [each.message for each in new_ledger().wordings.conditions_of(record)]
    assert len(quotes) == 2
    assert all(
        word.lower() in record.stored.decode().lower() for word in re.findall(r"\w+", " ".join(quotes))
    )


async def test_a_rejection_that_only_the_feed_explains_is_the_ending():
    async with open_log(Target(file=str(recording("yunikorn-synthetic")))) as log:
        answer = await why(log, "team-vision/ad-hoc-eval")
    [ending] = answer.endings
    assert (ending.outcome, ending.records) == ("rejected", [53])
    assert ending.said == "queue root.no-such-queue does not exist" and "nothing stood" not in answer.summary


async def test_a_pod_group_without_a_workload_is_ahead_of_nobody():
    async with open_log(Target(file=str(recording("kueue-a")))) as log:
        assert (await why(log, "groups", "nlp/llama-sft")).waits[0].ahead == []


def test_a_node_shows_each_of_its_gpu_resources():
    story, [column] = Story(Nodes), (each for each in Nodes.columns if each.title == "GPU")
    mixed = NodeBuilder("n1").allocatable("nvidia.com/gpu", 4).allocatable("nvidia.com/mig-1g.10gb", 14)
    plain = NodeBuilder("n2").allocatable("nvidia.com/gpu", 4).allocatable("nvidia.com/gpu.shared", 0)
    full = PodBuilder("p", "ml").request("nvidia.com/gpu", 4).node("n1")
    story.tell(*(each.added(minute(0)) for each in (mixed, plain, full)))
    cells = [str(column.cell(item)) for item in story.items("nodes").values()]
    assert cells == ["4/4 nvidia.com/gpu, 0/14 nvidia.com/mig-1g.10gb", "0/4"]


async def test_a_tenant_has_the_proof_of_its_preemption_without_the_preemptors_name():
    async with open_log(Target(file=str(recording("kube-a")))) as log:
        await (directory := Directory(log)).catch_up()
        whole = msgspec.to_builtins(await record_diff(log, 653, "preempted"))
    censored = Censor({"kube-a": Tenant(directory, frozenset(["vision"]))}).value(whole)
    assert whole["preemptions"][0]["by"] == "ranking/fraud-retrain"
    assert censored["proof"] == whole["proof"] and censored["preemptions"][0]["by"].startswith("(other)")
    assert not re.search("fraud|ranking", json.dumps(censored))
