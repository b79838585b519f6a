"""The demo: real recordings go onto a real log, and real commands ask about them."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from ..target import Target
from .commands import command
from .output import TERMINAL, say
from .state import get_

_RECORDINGS = Path(__file__).parents[1] / "demo"
_CLUSTERS = {
    "volcano-a": ("volcano-a.jsonl.zst", "recorded from Volcano v1.7.0"),
    "kueue-a": ("kueue-a.jsonl.zst", "recorded from Kueue v0.19.2"),
    "yunikorn-synthetic": ("yunikorn-synthetic.jsonl", "a synthetic story, not a recording"),
}
# (question, cluster, view, moment)
_TOUR = (
    (
        "What ran while hotfix-retrain was preempting param-sweep?",
        "volcano-a",
        "jobs",
        "2026-12-25T11:52:03.5Z",
    ),
    ("Which nodes' GPUs were taken at that moment?", "volcano-a", "nodes", "2026-12-25T11:52:03.5Z"),
    ("Do the queues' counters still tell the truth at the end?", "volcano-a", "queues", None),
    ("Which pod groups were being evicted at record 466?", "kueue-a", "groups", "466"),
    ("Who was borrowing GPUs just before?", "kueue-a", "clusterqueues", "371"),
    (
        "Where did YuniKorn's applications stand at 04:00?",
        "yunikorn-synthetic",
        "apps",
        "2026-03-01T04:00:00Z",
    ),
)


def _show(target: Target, *words: str) -> None:
    where = ["--data-dir", str(target.data_dir)] if target.data_dir and not target.nats else []
    say("$ " + shlex.join(["schedlog", *words, "--cluster", target.cluster, *where]))


@command("demo", without=("file", "cluster"))
async def demo(target: Target) -> None:
    """Import the bundled recordings as clusters, and show what can be asked."""
    from ...events.redact import Redactor
    from ..connection import connect
    from ..importing import import_files
    from ..log.stream import StreamLog

    async with connect(target) as client:
        for cluster, (file, origin) in _CLUSTERS.items():
            log = await StreamLog.create(client, cluster)
            done = await import_files(log, [str(_RECORDINGS / file)], Redactor(), TERMINAL)
            say(f"Cluster {cluster}: {done.seq:,} records, {origin}")
        for question, cluster, view, at in _TOUR:
            say()
            say(f"# {question}")
            _show(replace(target, cluster=cluster), "get", view, *(("--at", at) if at else ()))
            await get_(replace(target, cluster=cluster), view, at=at)
    say()
    say(f"The logs stay: try any of these at another moment, or `{Path(sys.argv[0])} --help`.")
