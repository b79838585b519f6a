"""Hundreds of tests read the same few recordings, so the test process parses and redacts each only once.

Any other file, any redactor with rules of its own, and every command in a process of its own reads in full.
"""

from schedlog.engine.log import files
from schedlog.engine.runtime.progress import Reporter
from schedlog.engine.transfer import preparing

from .recordings import DATA, ROOT

_RECORDINGS = {str(path) for folder in (ROOT / "engine/demo", DATA) for path in folder.glob("*.jsonl.zst")}


class _Warnings(Reporter, list):
    warn = list.append


def share_recordings(patch):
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
