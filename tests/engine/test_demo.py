"""The demo, and the manual's examples on the logs that it leaves."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from support.logs import answer
from support.recordings import ROOT, lines, recording
from support.sampling import THOROUGH
from support.servers import clean_env, schedlog

EARLIER = ("volcano-a", "kueue-a", "yunikorn-synthetic")  # What an earlier release's demo left.
_EXAMPLE = re.compile(r"```console\n\$ schedlog ([^\n]*)\n.*?```", re.DOTALL)
ONE_QUESTION = """
from schedlog.engine.__main__ import main
from schedlog.engine.cli import demo

demo._TOUR, demo._CLUSTERS = demo._TOUR[:1], {"volcano-d": demo._CLUSTERS["volcano-d"]}
main()
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The environment of a first run, and its result."""
    env = {"SCHEDLOG_DATA_DIR": tmp_path_factory.mktemp("demo")}
    for name in EARLIER:
        assert schedlog("import", recording(name), "--cluster", name, env=env).returncode == 0
    return env, schedlog("demo", env=env)


def test_it_runs_twice_on_the_embedded_server_and_leaves_its_clusters(demo, tmp_path):
    env, first = demo
    assert (first.returncode, first.stderr) == (0, "")
    if THOROUGH:
        assert schedlog("demo", env=env).stdout == first.stdout
    else:
        again = [sys.executable, "-c", ONE_QUESTION, "demo"]
        second = subprocess.check_output(again, cwd=tmp_path, env=clean_env(env), text=True)
        assert second.splitlines()[0] in first.stdout.splitlines()
        assert second.split("\n# ")[1].partition("\nThe logs stay")[0] == first.stdout.split("\n# ")[1]
    answers = [" ".join(part.split()) for part in first.stdout.split("\n# ")[1:]]
    points = (
        "5 waiting, 6 running",
        "cut from 8 to 6 GPUs by capacity-planner",
        "language has borrowed from cohort research",
        "in pieces of 8, 4 and 4",
        "0.5 of one GPU",
        "does not tolerate the taint",
        "In front of it is nlp/sft-70b",
        "preempted for nlp/llama-ablate",
        "thrown away",
        "Stranded: free while",
        "never-fits job nlp/gpt-pretrain",
    )
    for point, told in zip(points, answers, strict=True):
        assert point in told
    clusters = {found["cluster"]: found["seq"] for found in answer("status", env=env)["clusters"]}
    assert clusters.pop("yunikorn-a") == 2826  # Not each line of its feed is a record.
    assert clusters == {name: len(lines(name)) for name in (*EARLIER, "volcano-d", "kueue-c", "kai-a")}
    mistyped = schedlog("get", "jobs", "--cluster", "vulcano-a", env=env)
    assert (mistyped.returncode, "Did you mean volcano-a" in mistyped.stderr) == (2, True)


def test_the_questions_page_shows_real_output(demo):
    """With UPDATE_DOCS=1 it rewrites the page instead, for review as a diff."""
    (env, _), page = demo, ROOT / "docs" / "ask/questions.md"

    def run(example):
        return f"```console\n$ schedlog {example[1]}\n{schedlog(*shlex.split(example[1]), env=env).stdout}```"

    real, examples = _EXAMPLE.subn(run, page.read_text())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(real)
    assert examples > 5
    assert page.read_text() == real
