import json
import re
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from schedlog.engine.cli.listings import print_items
from schedlog.engine.log.moments import parse_when
from schedlog.events import BadInput
from schedlog.events.builders import app_state
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.fold import Fold
from support.folding import recorded
from support.logs import answer, minute, saved_file
from support.recordings import recording
from support.servers import SCHEDLOG, clean_env, schedlog

VOLCANO = recording("volcano-a")


@pytest.mark.parametrize(
    ("args", "status", "advice"),
    [
        (("get", "job", "-f", VOLCANO), 2, "Did you mean jobs"),
        (("get", "jobs", "nlp/gpt-pretrian", "-f", VOLCANO), 1, "Did you mean nlp/gpt-pretrain"),
        (("get", "jobs", "--at", "teatime", "-f", VOLCANO), 2, "is not a moment"),
        (("get", "jobs", "--at", "9999", "-f", VOLCANO), 2, "ends at 1754"),
        (("get", "jobs", "-f", "absent.jsonl"), 2, "cannot read absent.jsonl"),
        (("get", "jobs", "-f", __file__), 2, "test_cli.py:"),
        (("get", "jobs", "--cluster", "a.b"), 2, "cannot name a cluster"),
        (("records", "--seq", "9999", "-f", VOLCANO), 1, "no record 9999"),
    ],
)
def test_mistakes_get_advice(args, status, advice):
    result = schedlog(*args)
    assert (result.returncode, result.stdout) == (status, "")
    assert advice in result.stderr


def test_an_unreachable_server_is_status_3_and_its_password_is_not_shown():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = schedlog("status", "--nats", f"nats://ann:hunter2@127.0.0.1:{closed.getsockname()[1]}")
    assert result.returncode == 3
    assert "cannot reach NATS" in result.stderr
    assert "hunter2" not in result.stderr


def test_records_picks_by_key_and_kind():
    args = ("records", "vision/embed-index", "--kind", "batch.volcano.sh/Job", "-f", VOLCANO, "-o", "json")
    found = [json.loads(line) for line in schedlog(*args).stdout.splitlines()]
    assert [record["seq"] for record in found if record["type"] != "MODIFIED"] == [104, 1212, 1324]


def test_yaml_says_what_json_says():
    args = ("get", "queues", "-f", VOLCANO, "--at", "831")
    assert yaml.safe_load(schedlog(*args, "-o", "yaml").stdout) == answer(*args)


def test_tables_fit_100_columns_and_show_no_uid(capsys):
    fold = Fold(view() for view in BUILTIN.values())
    for record in (
        *recorded("volcano-a")[:1010],
        *recorded("kueue-a")[:700],
        *recorded("yunikorn-synthetic"),
        *recorded("kai-a")[:400],
    ):
        fold.apply(record)
    for view in BUILTIN:
        print_items(view, fold.items(view))
        table = capsys.readouterr().out
        assert len(table.splitlines()) == len(fold.items(view)) + 1 > 1
        assert max(map(len, table.splitlines())) <= 100
        assert not re.search("[0-9a-f]{8}-[0-9a-f]{4}", table)


@pytest.mark.parametrize("output", ["table", "json", "yaml"])
def test_text_from_a_cluster_cannot_drive_the_terminal(tmp_path, output):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "[red]a\x1b[2J\x9b\u202e"}}
    path = saved_file(tmp_path / "events", [{"type": "ADDED", "object": node}])
    shown = schedlog("get", "nodes", "-f", path, "-o", output).stdout
    assert "[red]a" in shown
    assert not {"\x1b", "\x9b", "\u202e"} & set(shown)


def test_moments():
    assert parse_when("42") == 42
    assert parse_when("2026-03-01T04:12:00.123456789+01:00") == "2026-03-01T03:12:00.123456Z"
    before = datetime.now(UTC)
    assert before <= datetime.fromisoformat(parse_when("1h30m")) + timedelta(minutes=90) <= datetime.now(UTC)
    with pytest.raises(BadInput):
        parse_when("-5")


def test_a_local_time_is_in_the_users_zone_unless_it_is_ambiguous():
    env = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    assert answer("get", "jobs", "-f", VOLCANO, "--at", "2026-12-25 12:51:50.906934", env=env)["seq"] == 831
    assert "ambiguous" in schedlog("get", "jobs", "-f", VOLCANO, "--at", "2026-10-25 02:30", env=env).stderr


@pytest.mark.parametrize(
    ("args", "status"),
    [
        ("get jobs", 0),
        ("records", 0),
        ("watch", 0),
        ("export -", 0),
        ("usage -o csv", 0),
        ("check -o json", 1),
    ],
)
def test_a_reader_that_leaves_early_changes_no_exit_status(args, status):
    command = [SCHEDLOG, *args.split(), "-f", recording("kueue-a")]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=clean_env()
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", status)


def test_the_feeds_table_shows_which_machine_moved_and_the_whole_verdict(tmp_path):
    events = [app_state("a", state, minute(0)) for state in ("Accepted", "Running", "Completed", "Running")]
    table = schedlog("watch", "-f", saved_file(tmp_path / "events", events)).stdout
    assert "shim_state Accepted > Running" in table
    assert "Running > Completed (skipped)" in table


@pytest.mark.parametrize("command", ["get jobs", "usage", "check"])
def test_an_empty_file_is_answered_without_blanks_for_times(tmp_path, command):
    result = schedlog(*command.split(), "-f", saved_file(tmp_path / "empty", []))
    assert (result.returncode, "-" in result.stdout) == (0, False)


def test_get_jobs_points_to_jobs_where_there_is_no_volcano():
    where, advice = ("-f", recording("kube-a")), "`schedlog jobs` lists jobs of every kind"
    assert advice in schedlog("get", "jobs", *where).stdout
    assert advice in schedlog("get", "jobs", "nlp/train", *where).stderr
    as_json = schedlog("get", "jobs", *where, "-o", "json")
    assert (json.loads(as_json.stdout)["items"], advice in as_json.stderr) == ([], True)
    assert advice not in schedlog("get", "jobs", "-n", "nobody", "-f", VOLCANO).stdout
