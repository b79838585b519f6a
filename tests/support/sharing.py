"""Work that hundreds of tests would repeat with the same result, and that their process does only once."""

from functools import cache

import typer.testing

from schedlog.engine.log import files
from schedlog.engine.runtime.progress import Reporter
from schedlog.engine.transfer import preparing

from .recordings import DATA, ROOT

_RECORDINGS = {str(path) for folder in (ROOT / "engine/demo", DATA) for path in folder.glob("*.jsonl.zst")}


class _Warnings(Reporter, list):
    warn = list.append


def share_parser(patch):
    """Typer would build the parsers of all commands for each call."""
    build = cache(typer.main.get_command)
    patch.setattr(typer.main, "get_command", build)
    patch.setattr(typer.testing, "_get_command", build)


def share_recordings(patch):
    """Any other file, any redactor with rules of its own, and every command in its own process reads in full."""
    prepare, known = files.prepare, {}

    def prepare_once(events, name, redactor, reporter, stored=True):
        if name not in _RECORDINGS or redactor._paths or redactor._keep_env or redactor._minimal:
            yield from prepare(events, name, redactor, reporter, stored)
            return
        if (name, stored) not in known:
            warnings = _Warnings()
            known[name, stored] = tuple(prepare(events, name, redactor, warnings, stored)), warnings
        prepared, warnings = known[name, stored]
        yield from prepared
        for warning in warnings:
            reporter.warn(warning)

    for module in (files, preparing):
        patch.setattr(module, "prepare", prepare_once)
    # A child that reads a large file costs more CPU than it takes over. The tests of it set this themselves.
    patch.setattr(preparing, "PROCESS_FROM_BYTES", 2**40)
