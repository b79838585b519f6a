"""What users install works away from the checkout, and the layer checks can fail."""

import compileall
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.sampling import THOROUGH, either
from support.servers import ROOT, clean_env, schedlog

LAYERS = ("engine", "events", "projections")
BIN = Path(sys.executable).parent
SHORT_DEMO = f"""#!{sys.executable}
from schedlog.engine.__main__ import main
from schedlog.engine.cli import demo

demo._TOUR = [step for step in demo._TOUR if step[1] == "kueue-a"]
demo._CLUSTERS = {{"kueue-a": demo._CLUSTERS["kueue-a"]}}
main()
"""


def run(*command, cwd, env=None, status=0):
    result = subprocess.run(command, cwd=cwd, env=clean_env(env), capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def uv(*args, cwd):
    return run(sys.executable, "-m", "uv", *args, cwd=cwd)


@pytest.fixture
def source(tmp_path):
    """A copy of the working tree, so that builds leave nothing in the real one."""
    copy = tmp_path / "source"
    for folder in (*LAYERS, "tests/namespace"):
        shutil.copytree(ROOT / folder, copy / folder, symlinks=True)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def installed(requirement, source):
    """A folder with a new environment, and nothing of the source."""
    elsewhere = source.parent / "elsewhere"
    elsewhere.mkdir()
    uv("venv", "--python", sys.executable, "env", cwd=elsewhere)
    uv("pip", "install", "--python", "env", requirement, cwd=elsewhere)
    shutil.rmtree(source)
    return elsewhere


def make_demo(programs):
    return (
        "make",
        "--no-print-directory",
        "-f",
        ROOT / "Makefile",
        "--assume-old=install",
        f"BIN={programs}",
        "demo",
    )


def assert_demo_runs(elsewhere):
    if not THOROUGH:  # test_demo.py runs all of it.
        (elsewhere / "env/bin/schedlog").write_text(
            SHORT_DEMO.replace(sys.executable, f"{elsewhere}/env/bin/python")
        )
    shown = run(
        *make_demo(elsewhere / "env/bin"), cwd=elsewhere, env={"SCHEDLOG_DATA_DIR": elsewhere / "data"}
    )
    assert "[y/N]" not in shown
    for scheduler in either(["kueue"], ["volcano", "kueue", "yunikorn"]):
        assert scheduler in shown.lower()
    assert "http://127.0.0.1:8470/" in shown.splitlines()[-2]
    assert f"{elsewhere}/env/bin/schedlog serve" in shown.splitlines()[-1]
    assert list((elsewhere / "data").rglob("*.blk")), "the demo stored nothing"


def test_a_wheel_holds_one_clean_package_and_runs_the_demo(source, tmp_path):
    compileall.compile_dir(source / "events", quiet=1)
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, cwd=source)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert {tuple(name.split("/")[:2]) for name in names} == {("schedlog", layer) for layer in LAYERS}
    assert [name for name in names if "__pycache__" in name or "/." in name] == []
    assert {f"schedlog/{layer}/py.typed" for layer in LAYERS} <= set(names)
    page = {f"schedlog/{path.relative_to(source)}" for path in (source / "engine/web").rglob("*.*")}
    assert "schedlog/engine/web/index.html" in page <= set(names)
    recordings = {f"schedlog/engine/demo/{path.name}" for path in (source / "engine/demo").glob("*.zst")}
    assert "schedlog/engine/demo/yunikorn-a.jsonl.zst" in recordings <= set(names)
    assert_demo_runs(installed(wheel, source))


def test_an_install_from_a_git_url_answers_from_the_demos_recordings(source):
    alone = {"GIT_CONFIG_GLOBAL": os.devnull}
    run("git", "init", cwd=source, env=alone)
    run("git", "add", ".", cwd=source, env=alone)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy", cwd=source, env=alone)
    elsewhere = installed(f"git+{source.as_uri()}", source)
    [recording] = elsewhere.rglob("volcano-a.jsonl.zst")
    assert "STRANDED" in run(elsewhere / "env/bin/schedlog", "capacity", "-f", recording, cwd=elsewhere)


def test_help_imports_no_server_or_kubernetes_library():
    result = schedlog("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    imported = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"nats", "litestar", "uvicorn", "aiohttp", "kubernetes", "kubernetes_asyncio"}


def test_a_question_imports_nats_without_its_websockets(nats_url):
    result = schedlog("status", "--nats", nats_url, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "nats.aio.transport" in imported and "aiohttp.client" not in imported


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("projections/kueue/bad.py", "import time", "schedlog.projections.kueue.bad -> time"),
        (
            "projections/bad.py",
            "from ..engine import embedded",
            "projections.bad -> schedlog.engine.embedded",
        ),
        ("events/bad.py", "from ..projections import fold", "events.bad -> schedlog.projections.fold"),
        ("events/bad.py", "import socket", "schedlog.events.bad -> socket"),
    ],
)
def test_the_layer_check_fails_on_a_violation(source, file, line, complaint):
    (source / file).write_text(line)
    report = run(BIN / "lint-imports", cwd=source, env={"PYTHONPATH": "tests/namespace"}, status=1)
    assert complaint in " ".join(report.split())


def test_make_demo_asks_whether_to_serve_on_a_terminal(tmp_path):
    """The wheel's test runs it with no terminal. Here the demo's six recordings are cut to one."""
    program = tmp_path / "schedlog"
    program.write_text(SHORT_DEMO)
    program.chmod(0o700)
    command = make_demo(tmp_path)
    env = {"SCHEDLOG_DATA_DIR": tmp_path / "data", "SCHEDLOG_LISTEN": "127.0.0.1:0"}
    keyboard, terminal = os.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    make = subprocess.Popen(command, cwd=ROOT, env=clean_env(env), start_new_session=True, **ends)
    os.close(terminal)
    with make, open(keyboard, "r+b", buffering=0) as screen:
        try:
            for awaited, typed in ((b"[y/N]", b"y\n"), (b"serving HTTP", b"")):
                shown = b""
                while awaited not in shown:
                    shown += screen.read(4096) or pytest.fail(shown.decode())
                screen.write(typed)
        finally:
            os.killpg(make.pid, signal.SIGINT)
