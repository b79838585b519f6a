"""Manifests, from wherever `kubectl apply -f` would take them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ...events.errors import BadInput
from ...events.saved import Export, read_saved
from ..log.files import display_name, is_folder, open_saved
from ..runtime.progress import Reporter

MOST_MANIFESTS = 10_000
_SUFFIXES = (".json", ".yaml", ".yml")

Applied = str | os.PathLike[str] | Mapping[str, Any]  # A place of manifests, or one.
Given = Applied | Iterable[Applied]


def given_manifests(given: Given, reporter: Reporter) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its place. One that is given as such has the place `apply`."""
    for each in [given] if isinstance(given, str | os.PathLike | Mapping) else given:
        if isinstance(each, Mapping):
            yield "apply", dict(each)
        else:
            yield from read_manifests(os.fspath(each), reporter)


def read_manifests(path: str, reporter: Reporter) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its place, as `file:line`. `path` is a file, `-`, or a folder, which is not searched in depth."""
    count = 0
    for name in _files_in(path, reporter) if is_folder(path) else [path]:
        shown = display_name(name)
        with open_saved(name) as file:
            if isinstance(events := read_saved(file, shown), Export):
                raise BadInput(f"{shown} is an export, and no manifest: a log is given with -f")
            for event in events:
                if not (event.part and event.object):
                    raise BadInput(f"{shown} is a recording, and no manifest: a log is given with -f")
                if (count := count + 1) > MOST_MANIFESTS:
                    raise BadInput(f"{display_name(path)} has over {MOST_MANIFESTS:,} manifests")
                yield f"{shown}:{event.line}", event.object
    if not count:
        raise BadInput(f"{display_name(path)} has no manifest")


def _files_in(folder: str, reporter: Reporter) -> list[str]:
    try:
        entries = [Path(folder, name) for name in sorted(os.listdir(folder)) if not name.startswith(".")]
    except OSError as error:
        raise BadInput(f"cannot read {folder}: {error.strerror}") from None
    if inner := next((each for each in entries if each.is_dir()), None):
        reporter.warn(f"the folders in {folder}, such as {inner.name}, are not read: give them by name")
    return [str(each) for each in entries if each.suffix.lower() in _SUFFIXES and not each.is_dir()]
