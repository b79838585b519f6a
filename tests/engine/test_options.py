"""No option or filter of the command line or the client is silently ignored."""

import json
import sys
from itertools import islice

import pytest
import typer

from schedlog.engine import cli, connect
from schedlog.engine.cli import commands
from schedlog.engine.cli.ignored import _RULES, Checked
from schedlog.engine.log.files import messages_of
from schedlog.engine.queries.filters import Filter, select
from schedlog.engine.replay import folding as replay
from schedlog.engine.runtime.progress import QUIET
from schedlog.events.builders import JobBuilder, PodBuilder
from schedlog.events.chain import Verifier
from schedlog.projections.builtin import BUILTIN
from schedlog.projections.fold import Fold
from support.folding import recorded
from support.logs import answer, export_file, minute, saved_file
from support.recordings import lines, recording
from support.servers import Daemon, schedlog

VOLCANO = str(recording("volcano-a"))
COMMANDS = typer.main.get_command(commands.app).commands


@pytest.fixture
def main(monkeypatch, capsys):
    """Runs the command line in this process, and gives its status, its output and its warnings."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["schedlog", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        out, err = capsys.readouterr()
        return ended.value.code, out, [line.removeprefix("warning: ") for line in err.splitlines()]

    return run


@pytest.fixture
def parsed(main, monkeypatch):
    """The warnings that come ahead of a command's work, which is left undone."""
    monkeypatch.setattr(commands, "run_to_the_end", lambda work: work.close())
    monkeypatch.setattr("schedlog.engine.cli.ignored.configure_logging", lambda: None)
    monkeypatch.setattr("schedlog.engine.cli.ignored.QUIET", cli.output.TERMINAL)

    def run(line):
        status, _, warnings = main(*line.split())
        assert status == 0, warnings
        return warnings

    return run


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "set-server"])  # It has no log.
def test_every_command_tells_of_repeats_and_of_overruled_servers(name, parsed):
    assert isinstance(COMMANDS[name], Checked)
    start = " ".join([name, *("x" for parameter in COMMANDS[name].params if parameter.required)])
    assert parsed(start) == []
    assert parsed(f"{start} --nats a --data-dir d --nats-password=one --nats-password two") == [
        "--nats-password is given 2 times: only the last counts",
        "--data-dir has no effect with --nats",
    ]
    used = name in ("get", "history", "diff", "project", "serve", "run")
    assert len(parsed(f"{start} --projection a:B --projection c:D")) == (not used)


def test_every_rule_names_options_that_exist():
    for rule in _RULES:
        for name in rule.commands.split():
            assert set(rule.options.split()) <= {parameter.name for parameter in COMMANDS[name].params}


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("get jobs -o json --output yaml --at 1 --at 2 -n a -n b", "--at --output"),
        ("get jobs -f x --nats n --data-dir d --nats-creds c --cluster c", "--nats --data-dir --nats-creds"),
        ("watch --follow --no-follow", "--follow"),
        ("watch -f x --follow", "--follow"),
        ("watch mine -f x --no-follow --projection a:B", ""),
        ("records --seq 1 --since 1 --until 2", "--since --until"),
        ("records --since 1 --until 2", ""),
        ("export - -o json", "--output"),
        ("export x -o json", ""),
        ("verify -f x --cluster c", "--cluster"),
        ("serve --cluster default", "--cluster"),
        ("serve --cluster c -f x", ""),
        ("archive --listen :1 --rebuild -o json", "--listen"),
        ("archive --listen :1 --rebuild -o json --follow", "--rebuild --output"),
        (
            "check --grace 1s --disable drift --disable stuck --disable orphan --disable backward-move "
            "--disable never-fits",
            "--grace",
        ),
    ],
)
def test_options_without_effect(line, flags, parsed):
    assert [warning.split()[0] for warning in parsed(line)] == flags.split()


def test_variables_make_no_noise_but_are_named_when_they_overrule(parsed, monkeypatch):
    for name in ("NATS", "DATA_DIR", "PROJECTION", "CLUSTER", "LISTEN", "SINCE"):
        monkeypatch.setenv(f"SCHEDLOG_{name}", "x")
    for line in ("verify -f x", "serve", "archive", "records --seq 1", "status --cluster a"):
        assert parsed(line) == []
    assert parsed("status --data-dir d") == ["--data-dir has no effect with SCHEDLOG_NATS set"]


def test_a_service_warns_in_its_json_log():
    with Daemon("serve", "-f", VOLCANO, "--listen", "x", "--listen", "127.0.0.1:0") as server:
        server.wait_for("serving HTTP")
    first = json.loads(server.output().splitlines()[0])
    assert (first["level"], first["message"]) == (
        "warning",
        "--listen is given 2 times: only the last counts",
    )


def test_options_that_the_log_or_the_file_overrules(main, nats_url, cluster, tmp_path):
    events = [PodBuilder("a").added(minute(1))]
    where = ("--nats", nats_url, "--cluster", cluster)
    options = ("--redact", "spec.x", "--keep-env", "A", "--minimal")
    status, _, warnings = main("import", export_file(tmp_path / "export", events), *where, *options)
    assert (status, [warning.split()[0] for warning in warnings]) == (
        0,
        ["--redact", "--keep-env", "--minimal"],
    )
    more = saved_file(tmp_path / "more", [PodBuilder("b").added(minute(2))])
    assert main("import", more, *where, *options, "--replicas", "1")[::2] == (0, [])
    warning = f"--replicas has no effect on a log that exists: that of {cluster} keeps its 1"
    assert main("import", more, *where, "--replicas", "3")[::2] == (0, [warning])


def test_status_of_the_cluster_named_default(main, tmp_path):
    events, where = (
        saved_file(tmp_path / "events", [PodBuilder("a").added()]),
        ("--data-dir", tmp_path / "data"),
    )
    for name in ("default", "other"):
        assert main("import", events, *where, "--cluster", name)[0] == 0
    for options, names in (((), ["default", "other"]), (("--cluster", "default"), ["default"])):
        found = json.loads(main("status", *where, *options, "-o", "json")[1])["clusters"]
        assert [each["cluster"] for each in found] == names


@pytest.mark.parametrize("debug", ["", "1"])
def test_an_internal_error_has_a_status_of_its_own(main, monkeypatch, debug):
    monkeypatch.setenv("SCHEDLOG_DEBUG", debug)
    monkeypatch.setattr(replay, "get", None)
    status, _, said = main("get", "jobs", "-f", VOLCANO)
    assert (status, said[0].startswith("Traceback" if debug else "error: internal error")) == (70, True)


def head(main, *paths):
    status, out, warnings = main("replay", "-o", "json", *(word for path in paths for word in ("-f", path)))
    assert status == 0
    return json.loads(out)["head"], warnings


def test_files_are_merged_by_time_and_overlaps_count_once(main, tmp_path):
    events = [PodBuilder(f"p{number}").added(minute(number)) for number in range(9)]
    events[5:5] = [events[4], PodBuilder("tie").added(minute(4))]
    whole = head(main, saved_file(tmp_path / "whole", events))
    for first, second in (
        (events[6:], events[:6]),
        (events[2:], events[:8]),
        (events[:2] + events[7:], events[2:7]),
        (events, events),
        ([], events),
    ):
        assert head(main, saved_file(tmp_path / "a", first), saved_file(tmp_path / "b", second)) == whole


def test_lists_and_manifests_are_placed_as_an_import_places_them(main, nats_url, cluster, tmp_path):
    def thing(name, **metadata):
        return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, **metadata}}

    parts = (
        [thing("manifest")],
        [PodBuilder("a").added(minute(5)), PodBuilder("b").added(minute(9))],
        [{"kind": "List", "items": [thing("listed", creationTimestamp=minute(7))]}],
        [thing("another")],
        [PodBuilder("c").added(minute(10))],
    )
    paths = [saved_file(tmp_path / str(number), part) for number, part in enumerate(parts)]
    imported = answer("import", *paths, "--nats", nats_url, "--cluster", cluster)
    assert head(main, *paths) == (imported["head"], [])
    assert imported["head"] in main("verify", *(word for path in paths for word in ("-f", path)))[1]


def test_an_export_is_not_merged(main, tmp_path):
    export = export_file(tmp_path / "export", [PodBuilder("a").added(minute(1))])
    events = saved_file(tmp_path / "events", [PodBuilder("b").added(minute(2))])
    for paths in ((export, events), (events, export)):
        found, [warning] = head(main, *paths)
        assert found == head(main, paths[-1])[0]
        assert warning.startswith(f"{export} is an export, which cannot be merged")


def test_the_variable_names_one_file(tmp_path):
    path = saved_file(tmp_path / "my events", [PodBuilder("a").added(minute(1))])
    result = schedlog("verify", env={"SCHEDLOG_FILE": path})
    assert result.stdout.startswith("ok: 1 records")


@pytest.mark.parametrize(
    "options",
    ["--state running,Pending -n nlp,vision", "--state running --state pending -n nlp -n vision -n nowhere"],
)
def test_a_filter_matches_any_of_its_names(main, options):
    _, out, warnings = main("get", "jobs", "-f", VOLCANO, "--at", "831", "-o", "json", *options.split())
    keys = [item["key"] for item in json.loads(out)["items"]]
    assert (keys, warnings) == (["nlp/llama-3.1-8b.sft", "vision/vit-huge"], [])


def test_a_filter_is_warned_of_exactly_where_no_item_has_its_field():
    fold = Fold(view() for view in BUILTIN.values())
    for record in (
        *recorded("volcano-a")[:1010],
        *recorded("kueue-a")[:700],
        *islice(Verifier().records(messages_of(str(recording("yunikorn-a")), QUIET)), 400),
        *recorded("yunikorn-synthetic"),
        *recorded("kai-a")[:400],
    ):
        fold.apply(record)
    for view in BUILTIN:
        items = fold.items(view)
        texts = {
            text
            for item in items
            for text in (*item["key"].split("/"), *item.values())
            if text and type(text) is str
        }
        for field in ("namespace", "queue", "state"):
            warnings = []
            select(Filter(**{field: "x"}), view, [], warnings.append)
            matched = select(Filter(**{field: texts}), view, items, lambda _: None)
            assert any("cannot apply" in warning for warning in warnings) == (not matched), (view, field)


def test_states_outside_the_lifecycle_and_views_of_ones_own():
    warnings = []
    items = [{"key": "a", "phase": "Novel"}]
    assert select(Filter(state="novel"), "jobs", items, warnings.append) == items
    assert select(Filter(state="novel,other"), "mine", items, warnings.append) == items
    assert warnings == []
    assert select(Filter(queue="q"), "mine", items, warnings.append) == []
    assert warnings == ["the queue filter cannot apply, as mine have no queue"]


async def test_the_clients_filters_files_and_warnings(tmp_path, caplog):
    events = lines("volcano-a")
    files = [saved_file(tmp_path / "b", events[400:]), saved_file(tmp_path / "a", events[:400])]
    async with connect(file=files, data_dir=tmp_path, nats_password="hunter2") as client:
        listing = await client.get(
            "jobs", at=831, namespace=["nlp", "vision"], state="running,pending,pendng"
        )
        await client.get("queues", namespace="nlp")
    assert [item["key"] for item in listing.items] == ["nlp/llama-3.1-8b.sft", "vision/vit-huge"]
    assert caplog.messages == [
        "`data_dir` has no effect with `file`",
        "`nats_password` has no effect with `file`",
        "jobs have no state 'pendng': use Pending, Running, Restarting, Aborting, Aborted, Completing, "
        "Completed, Terminating, Terminated, Failed",
        "the namespace filter cannot apply, as queues have no namespace: filter by queue or state",
    ]


async def test_a_subscription_that_exists_and_a_lone_path_to_redact(nats_url, cluster, caplog):
    async with connect(nats_url, cluster=cluster) as client:
        async with client.producer(redact="spec.queue") as producer:
            await producer.append(JobBuilder("j").queue("secret").phase("Pending").added())
        listing, _ = await client.list_and_follow("jobs")
        assert [item["queue"] != "secret" for item in listing.items] == [True]
        with Daemon("project", "--nats", nats_url, "--cluster", cluster):
            for options in ({"after": "0", "redeliver_after": 5}, {"after": "0"}):
                async with client.durable("work", "jobs", **options):
                    assert caplog.messages == []
            async with client.durable("work", "jobs", listing.cursor, redeliver_after=9):
                assert [message.split()[0] for message in caplog.messages] == ["`after`", "`redeliver_after`"]
