"""The demo: real recordings go onto a real log, and real commands ask about them."""

import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, takewhile
from pathlib import Path

import typer

from ..jetstream.target import Target
from .capacity import capacity_
from .check import check_
from .commands import command
from .door import ADDRESS
from .jobs import jobs_
from .output import TERMINAL, say, say_wrapped
from .usage import usage_
from .why import why_

_COMMANDS = {"jobs": jobs_, "why": why_, "usage": usage_, "capacity": capacity_, "check": check_}
_RECORDINGS = Path(__file__).parents[1] / "demo"
_CLUSTERS = {
    "volcano-a": "Volcano v1.7.0",
    "kueue-a": "Kueue v0.19.2",
    "kueue-c": "Kueue v0.19.2",
    "kai-a": "KAI Scheduler v0.17.0",
    "yunikorn-a": "YuniKorn 1.9.0",
    "volcano-d": "Volcano v1.15.1",
}
# A question, its cluster, and the command that answers it.
_TOUR = (
    ("What waits, and for what?", "volcano-d", "jobs --until 2026-12-26T09:04:22Z"),
    (
        "A job ended. Why does mine still wait?",
        "kueue-c",
        "why nlp/llama-distill --until 2026-12-25T16:57:13Z",
    ),
    (
        "Our queue is empty. Who has its quota?",
        "kueue-c",
        "why vision/bert-train --until 2026-12-25T16:58:46Z",
    ),
    ("16 GPUs are free. Why can't I have 16?", "volcano-d", "why nlp/llama-sft --until 2026-12-26T09:04:21Z"),
    ("Why not even half a GPU?", "kai-a", "why sandbox/jupyter-3 --until 2026-12-26T08:57:55Z"),
    ("GPUs are idle. Why not use them?", "volcano-d", "why genomics/msa --until 2026-12-26T09:07:52Z"),
    ("My job fits. Who is the node kept for?", "yunikorn-a", "why vision/probe --until 2026-12-26T09:01:21Z"),
    ("Who preempted my job?", "kueue-c", "why ads/dino-probe --until 2026-12-25T16:57:40Z"),
    ("Who used the GPUs?", "kueue-a", "usage --by namespace"),
    ("Where did every GPU-hour go?", "kueue-c", "capacity"),
    ("What will never start?", "volcano-d", "check --at 2026-12-26T09:04:22Z --grace 5s"),
)
_IN_FULL = 2  # After so many questions, `why` is cut to its summary.


def _where(target: Target) -> list[str]:
    return ["--data-dir", str(target.data_dir)] if target.data_dir and not target.nats else []


async def _summary(target: Target, name: str, until: str) -> None:
    from ..log.opening import open_log
    from ..queries.why import why

    async with open_log(target, TERMINAL) as log:
        answer = await why(log, name, until=until)
    say_wrapped(f"{answer.summary} [...]")


async def _ask(target: Target, line: str, in_full: bool) -> None:
    """Shows a command as it would be typed, and runs it."""
    name, *words = line.split()
    say("$ " + shlex.join(["schedlog", name, *words, "--cluster", target.cluster, *_where(target)]))
    options = {flag[2:]: value for flag, value in pairwise(words) if flag.startswith("--")}
    run = _summary if name == "why" and not in_full else _COMMANDS[name]
    with suppress(typer.Exit):  # Findings are part of the tour.
        await run(target, *takewhile(lambda word: not word.startswith("--"), words), **options)


@command("demo", without=("file", "cluster"))
async def demo(target: Target) -> None:
    """Import the bundled recordings as clusters, and show what can be asked."""
    from ...events.redact import Redactor
    from ..jetstream.connection import connect
    from ..log.stream import StreamLog
    from ..transfer.importing import import_files

    async with connect(target) as client:
        for cluster, scheduler in _CLUSTERS.items():
            log = await StreamLog.create(client, cluster)
            done = await import_files(log, [str(_RECORDINGS / f"{cluster}.jsonl.zst")], Redactor(), TERMINAL)
            say(f"Cluster {cluster}: {done.seq:,} records of {scheduler}")
        say("The schedulers were real. Nodes and users were simulated, so the waits are short.")
        say("Answers that end in [...] are cut short: run their commands for the rest.")
        for index, (question, cluster, line) in enumerate(_TOUR):
            say()
            say(f"# {question}")
            await _ask(replace(target, cluster=cluster), line, index < _IN_FULL)
    say()
    say(f"The logs stay: ask your own questions, or see `{Path(sys.argv[0])} --help`.")
    say(f"To scrub through them on a page, run this and open http://{ADDRESS}/")
    say("$ " + shlex.join([sys.argv[0], "serve", *_where(target)]))
