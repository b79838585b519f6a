"""The stored parts of the tables, and the manifest that lists them."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec
from msgspec import Struct, field
from platformdirs import user_cache_path

from ...projections.tables.fold import tables_version
from ..jetstream.objects import Objects
from ..replay.checkpoints import is_warm
from ..runtime.cache import Cache

PREFIX, MANIFEST = "table-", "tables"
# A smaller file is fetched as quickly as it is checked.
_CACHED_FROM_BYTES = 2**20
_CACHED_SECONDS = 2 * 86400
Span = tuple[int, int]
# The smaller ones, by their digests, in a process that stays warm.
_fetched = Cache[str, bytes](len, 32 * 2**20, most=1024)


class Part(Struct, frozen=True, order=True):
    """The rows of a table that were written at the records from `first` to `last`. Without a `size` there are none.

    `since` and `until` are the log's times just ahead of these records, and at their end. A part with a `role`
    has instead the rows that were still open at a cut: see `seams.py`.
    """

    table: str
    first: int
    last: int
    version: str
    since: str
    until: str
    size: int = 0
    digest: str = ""
    role: str = ""

    @property
    def name(self) -> str:
        table = f"{self.table}.{self.role}" if self.role else self.table
        return f"{PREFIX}{table}-{self.first:015}-{self.last:015}-{self.version}.parquet"

    @property
    def is_current(self) -> bool:
        return self.version == tables_version()


class Manifest(Struct):
    """It saves a reader the listing of the bucket. Rows up to the record `floor`, of `floor_time`, are dropped.

    `seam` is the time of the last cut from whose anchor the rows were made anew, with older rows still kept.
    `keep` is for how many seconds the archiver was last told to keep the tables.
    """

    parts: list[Part] = field(default_factory=list)
    floor: int = 0
    floor_time: str = ""
    seam: str = ""
    cuts: list[Part] = field(default_factory=list)
    keep: float = 0

    @property
    def names(self) -> set[str]:
        return {part.name for part in (*self.parts, *self.cuts) if part.size}

    def of(self, table: str, cut: int) -> list[Part]:
        """In order. One of another version counts only where there are no records left to make it from."""
        return sorted(
            each for each in self.parts if each.table == table and (each.is_current or each.first <= cut)
        )


def uncovered(parts: Iterable[Part], first: int, last: int) -> list[Span]:
    """The records from `first` to `last` that none of these parts, which are in order, stands for."""
    spans = []
    for part in parts:
        if first < part.first and first <= last:
            spans.append((first, min(part.first - 1, last)))
        first = max(first, part.last + 1)
    return [*spans, (first, last)] if first <= last else spans


def joined(spans: Iterable[Span]) -> list[Span]:
    whole: list[Span] = []
    for first, last in sorted(spans):
        if whole and first <= whole[-1][1] + 1:
            first, last = whole[-1][0], max(whole.pop()[1], last)
        whole.append((first, last))
    return whole


async def read_manifest(objects: Objects) -> Manifest:
    try:
        return msgspec.json.decode(await objects.get(MANIFEST) or b"", type=Manifest)
    except msgspec.DecodeError:
        return Manifest()


async def fetch(objects: Objects, part: Part, folder: Path) -> Path | None:
    """The part as a local file: in `folder`, or if it is large in the user's cache. None if it is gone or damaged."""
    if part.size >= _CACHED_FROM_BYTES:
        folder = user_cache_path("schedlog") / "tables"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The name is made here, so that a manifest cannot choose a path.
    path = folder / f"{sha256(part.digest.encode()).hexdigest()[:32]}.parquet"
    with suppress(FileNotFoundError):
        if path.stat().st_size == part.size:
            path.touch()
            return path
    data = _fetched.entries.get(part.digest) or await objects.get(part.name)
    if data is None or sha256(data).hexdigest() != part.digest:
        return None
    if is_warm() and part.size < _CACHED_FROM_BYTES:
        _fetched.keep(part.digest, data)
    with NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(data)
    os.replace(file.name, path)
    for other in folder.iterdir() if part.size >= _CACHED_FROM_BYTES else ():
        with suppress(FileNotFoundError):
            if other.stat().st_mtime < time.time() - _CACHED_SECONDS:
                other.unlink()
    return path
