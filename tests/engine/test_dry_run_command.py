"""`whatif --submit`, on a file and through a server."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

from schedlog.engine import BadInput, connect
from schedlog.engine.cli import app
from schedlog.engine.jetstream.target import Target
from schedlog.engine.questions.session import Session
from schedlog.events.builders import Builder
from support.blockers import node
from support.dry_runs import borrowed
from support.endings import at
from support.logs import saved_file
from support.serving import started

JOB = """\
apiVersion: batch/v1
kind: Job
metadata:
  generateName: train-
  labels: {kueue.x-k8s.io/queue-name: own, kueue.x-k8s.io/priority-class: high}
spec:
  parallelism: 2
  template:
    spec:
      containers:
        - command: [hunter2]
          env: [{name: PASSWORD, value: hunter2}]
          resources: {limits: {nvidia.com/gpu: 4}}
"""


@pytest.fixture
def log(tmp_path):
    high = Builder("kueue.x-k8s.io/v1beta2", "WorkloadPriorityClass", "high").set("value", value=7)
    return str(saved_file(tmp_path / "log", [high.added(at(0)), *borrowed()]))


def run(*words):
    return CliRunner().invoke(app, ["whatif", *map(str, words)], catch_exceptions=False)


def test_it_prints_victims_and_holders_of_a_file_as_windows_saves_it(log, tmp_path):
    (path := tmp_path / "jobs.yaml").write_text(f"{JOB}---\n{JOB}", "utf-16", newline="\r\n")
    done = run("--submit", path, "-n", "ml", "-f", log)
    text = " ".join(done.stdout.split())
    assert "(8 GPUs, priority 7) would be admitted after preempting 1 job" in text
    assert "red/secret-1 theirs 0 8 GPUs" in text and "would wait. Blocker: quota" in text
    assert "Admission is not placement" in text and done.exit_code == 1


def test_it_is_of_the_moment_that_is_asked(log, tmp_path):
    (path := tmp_path / "job.yaml").write_text(JOB)
    done = run("--submit", path, "-n", "ml", "-f", log, "--until", at(1), "-o", "csv")
    assert ',"own",7,8,"admitted",' in done.stdout and done.exit_code == 0


async def test_a_server_gives_the_same_answer_and_is_sent_no_secret(log, tmp_path, caplog, monkeypatch):
    (path := tmp_path / "job.yaml").write_text(JOB)
    sent, get = [], Session.get
    monkeypatch.setattr(Session, "get", lambda self, *args: sent.append(args) or get(self, *args))
    async with started(caplog, Target(file=log)) as api:
        async with connect(server=api.url) as remote, connect(file=log) as local:
            asked = (each.dry_run(path, namespace="ml", set="own:gpus=+1") for each in (remote, local))
            theirs, ours = await asyncio.gather(*asked)
        flawed = json.dumps({"name": "a", "queue": "own", "pod_sets": [{"requests": {"cpu": "lots"}}]})
        for job in ("{", "{}", flawed):
            await api.get("/api/v1/clusters/default/whatif/submit", 400, job=job)
    assert theirs == ours and ours.items[0].outcome == "preempts" and ours.changes
    assert "pod_sets" in str(sent) and "hunter2" not in str(sent)


async def test_a_log_without_kueue_is_refused(tmp_path):
    (path := tmp_path / "job.yaml").write_text(JOB)
    async with connect(file=saved_file(tmp_path / "log", [node("n1").added(at(0))])) as client:
        with pytest.raises(BadInput, match="a model of Kueue only"):
            await client.dry_run(path)
