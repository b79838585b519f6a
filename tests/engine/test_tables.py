"""Stored tables and the tail answer as one fold of the whole log does, whatever happens to the stored ones."""

import random
from itertools import count

import msgspec
import pytest
from bench.month import Month

from schedlog.engine.archiver import rebuilding, sealing
from schedlog.engine.archiver.sealing import archive
from schedlog.engine.errors import NotKept, Unreachable
from schedlog.engine.jetstream.objects import Objects
from schedlog.engine.jetstream.target import Target
from schedlog.engine.log.moments import resolve
from schedlog.engine.log.opening import open_log
from schedlog.engine.queries.capacity import capacity
from schedlog.engine.queries.jobs import JobQuery, jobs
from schedlog.engine.queries.table_files import write_tables
from schedlog.engine.queries.usage import usage
from schedlog.engine.runtime.progress import Reporter
from schedlog.engine.tables import database, parts, reading, store
from schedlog.engine.tables.parts import Part, read_manifest
from schedlog.engine.tables.reading import open_tables
from schedlog.engine.tables.views import STORED
from schedlog.events.builders import NodeBuilder, PodBuilder
from schedlog.projections.ledger import jobs as ledger_jobs
from schedlog.projections.tables.fold import tables_version
from schedlog.projections.tables.jobs import JobWriter
from support.archives import anew, lose, names, put
from support.logs import export_file, saved_file, stream_log
from support.recordings import lines
from support.sampling import either

GPU = "nvidia.com/gpu"


class Warnings(Reporter, list):
    warn = list.append


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 100)
    monkeypatch.setattr(reading, "_BEING_SEALED", 0)
    monkeypatch.setattr(ledger_jobs, "_REMEMBERED_JOBS", 2)


@pytest.fixture
async def log(nats_url, cluster):
    async with stream_log(nats_url, cluster) as opened:
        yield opened


@pytest.fixture
def upgrade(monkeypatch):
    def raise_version():
        monkeypatch.setattr(JobWriter, "version", JobWriter.version + 1)
        tables_version.cache_clear()

    yield raise_version
    tables_version.cache_clear()


async def everything(log, at=None, reporter=None):
    warned = Warnings() if reporter is None else reporter
    async with open_tables(log, STORED, await resolve(log, at), reporter=warned) as tables:
        assert reporter is not None or not warned
        rows = {row.table: await tables.read(row) for row in STORED}
    return {
        table: sorted(msgspec.json.encode(row, order="sorted") for row in some)
        for table, some in rows.items()
    }


async def folded(path, at=None):
    async with open_log(Target(file=str(path))) as plain:
        return await everything(plain, at)


def part_of(tmp_path, end):
    return saved_file(tmp_path / f"{end}.jsonl", lines("kueue-a")[:end])


async def test_tables_and_tail_equal_a_full_fold_at_any_cut(log, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SMALL_BYTES", 3000)
    monkeypatch.setattr(parts, "_CACHED_FROM_BYTES", 4000)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    chance, month = random.Random(14), list(Month(hours=either(1, 2)))
    ends = sorted(chance.sample(range(300, len(month)), either(3, 4)))
    for end in ends:
        await put(log, saved_file(tmp_path / "part", month[:end]))
        await archive(log)
    await put(log, path := saved_file(tmp_path / "all", month))
    for at in (None, ends[1], *chance.sample(range(1, len(month)), either(1, 4))):
        assert await everything(anew(log), at) == await folded(path, at), at
    assert 1 < len(await names(log, "table-allocations")) + len(await names(log, "table-waits")) < 8
    assert list((tmp_path / "cache").rglob("*.parquet"))


class Killed(Exception):
    pass


async def test_a_kill_while_tables_are_written_or_merged_changes_no_answer(log, tmp_path, monkeypatch):
    """Each run dies at its next write to the tables, until one has nothing left to write."""
    await put(log, part_of(tmp_path, either(200, 500)))
    await archive(log)
    await put(log, path := part_of(tmp_path, either(400, 800)))
    wanted, left = await folded(path), 0

    def dying(write):
        async def run(objects, name, *args, **options):
            nonlocal left
            await write(objects, name, *args, **options)
            left -= name.startswith("table")
            if left == 0:
                raise Killed

        return run

    for name in ("put", "delete"):
        monkeypatch.setattr(Objects, name, dying(getattr(Objects, name)))
    for step in count(1):
        left = 1 + step % 4
        try:
            await archive(log)
            break
        except Killed:
            assert await everything(anew(log), reporter=Warnings()) == wanted
    assert step > 4
    assert await everything(anew(log)) == wanted
    manifest = await read_manifest(log.archive.objects)
    assert await names(log, "table-") == sorted(part.name for part in manifest.parts if part.size)


@pytest.mark.parametrize("lost", ["table-waits", "tables", "table"])
async def test_lost_tables_are_folded_for_an_answer_that_says_so_and_then_made_again(log, tmp_path, lost):
    await put(log, path := part_of(tmp_path, end := either(300, 700)))
    await archive(log)
    wanted, stored, warned = await folded(path), await names(log, "table"), Warnings()
    for name in await names(log, lost):
        await lose(log, name)
    assert await everything(anew(log), reporter=warned) == wanted
    assert len(warned) == 1 and f"lack {end} archived records" in warned[0]
    await archive(log, whole=False)
    assert await names(log, "table") == stored
    assert await everything(anew(log)) == wanted


async def test_lost_tables_are_made_again_newest_first(log, tmp_path, monkeypatch):
    await put(log, path := part_of(tmp_path, either(800, 1200)))
    await archive(log)
    for name in await names(log, "table"):
        await lose(log, name, "both")
    monkeypatch.setattr(rebuilding, "BATCH_RECORDS", 1)
    monkeypatch.setattr(sealing, "REBUILT_AT_ONCE", 1)
    monkeypatch.setattr(reading, "MOST_FOLDED", 100)
    assert (await archive(log, whole=False)).rebuilding > 100
    first = min(part.first for part in (await read_manifest(log.archive.objects)).parts)
    assert (await usage(anew(log), since=first)).total.seconds
    with pytest.raises(Unreachable, match=f"lack {first - 1:,} archived records.*ask again"):
        await usage(anew(log))
    await archive(log)
    assert await everything(anew(log)) == await folded(path)


async def test_sealing_goes_on_while_an_upgrade_is_rebuilt(log, tmp_path, monkeypatch, upgrade):
    await put(log, part_of(tmp_path, either(700, 1200)))
    await archive(log)
    old = await names(log, "table-")
    upgrade()
    monkeypatch.setattr(rebuilding, "BATCH_RECORDS", 1)
    monkeypatch.setattr(sealing, "REBUILT_AT_ONCE", 1)
    await put(log, path := part_of(tmp_path, end := either(900, 1600)))
    done, wanted = await archive(log, whole=False), await folded(path)
    assert (done.seq, done.rebuilding > 0) == (end, True)
    assert await everything(anew(log), reporter=Warnings()) == wanted
    while done.rebuilding:
        done = await archive(log, whole=False)
    assert await everything(anew(log)) == wanted
    assert not set(old) & set(await names(log))


def day(number, hour=0):
    return f"2026-03-{number:02}T{hour:02}:00:00.000000Z"


def ten_days():
    """Each day a pod holds two of four GPUs from 1:00 to 13:00. Pods are not watched for an hour on the third."""
    yield NodeBuilder("n").allocatable(GPU, 4).added(day(1))
    for number in range(1, 11):
        pod = (
            PodBuilder(f"p{number}", "ml")
            .label("team", "nlp")
            .request(GPU, 2)
            .node("n")
            .status_phase("Running")
        )
        yield pod.added(day(number, 1))
        yield pod.status_phase("Failed" if number == 5 else "Succeeded").modified(day(number, 13))
        yield pod.deleted(day(number, 14))
        if number == 3:
            yield {"type": "GAP", "time": day(3, 16), "kind": "Pod", "since": day(3, 15), "reason": "away"}
        yield NodeBuilder("n").allocatable(GPU, 4).label("day", str(number)).modified(day(number, 23))


async def test_tables_can_outlive_the_records(log, tmp_path, monkeypatch, upgrade):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 4)
    await put(log, path := export_file(tmp_path / "log", ten_days()))
    assert (await archive(log, keep=2 * 86400, keep_tables=30 * 86400)).kept_from > 25
    await archive(log)
    questions = (
        lambda log, **window: usage(log, "label:team,day", **window),
        lambda log, **window: capacity(log, "day", **window),
    )
    async with open_log(Target(file=str(path), cluster=log.cluster)) as plain:
        one_sided = either([], [{"since": day(4)}, {"until": day(8, 7)}])
        for window in ({}, {"since": day(2, 7), "until": day(5, 7)}, *one_sided):
            for ask in questions:
                assert await ask(anew(log), **window) == await ask(plain, **window)
        assert await jobs(anew(log), JobQuery(since=day(2))) == await jobs(plain, JobQuery(since=day(2)))
    with pytest.raises(NotKept):
        await jobs(anew(log), JobQuery(since=day(2), until=day(3)))

    upgrade()
    assert (await usage(anew(log))).total.gpu_seconds == 10 * 86400
    await archive(log, keep=2 * 86400, keep_tables=6 * 86400)
    kept = await usage(anew(log), "day")
    assert [(row.key, row.gpu_seconds) for row in kept.items] == [(day(n)[:10], 86400) for n in range(5, 11)]
    parts = await capacity(anew(log), since=day(5), until=day(10))
    assert (parts.total.gpu_seconds, parts.total.seconds.idle) == (20 * 86400, 15 * 86400)
    assert [row.key for row in (await usage(anew(log), "label:team")).items] == ["nlp"]
    assert "made anew from 2026-03-0" in kept.notes[0]
    assert kept.notes[1:] == [f"the tables up to {day(4, 23)} are no longer kept"]
    with pytest.raises(NotKept, match="and its tables"):
        await usage(anew(log), since=day(2))

    await archive(log, keep=2 * 86400)
    assert await usage(anew(log), "day") == kept
    cut = (await archive(log, keep=2 * 86400, keep_tables=0)).kept_from
    assert min(part.first for part in (await read_manifest(log.archive.objects)).parts) == cut


async def test_records_stay_until_the_tables_that_are_to_outlive_them_are_made(
    log, tmp_path, monkeypatch, upgrade
):
    monkeypatch.setattr(sealing, "SEGMENT_RECORDS", 4)
    await put(log, export_file(tmp_path / "log", ten_days()))
    await archive(log)
    upgrade()
    monkeypatch.setattr(rebuilding, "BATCH_RECORDS", 1)
    monkeypatch.setattr(sealing, "REBUILT_AT_ONCE", 1)
    while (await archive(log, keep=86400, whole=False, keep_tables=30 * 86400)).kept_from == 1:
        pass
    assert (await usage(anew(log))).total.gpu_seconds == 10 * 86400


async def test_a_database_has_nothing_of_the_one_before_it(tmp_path, monkeypatch):
    async def look():
        async with database.open_database() as opened:
            named = "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
            settings = "SELECT name, value FROM duckdb_settings() WHERE name != 'temp_directory'"
            return opened._instance, await opened.rows(named), await opened.rows(settings)

    monkeypatch.setattr(database, "_BRIEF_SECONDS", 3600)
    database._idle.clear()
    fresh = await look()
    async with open_log(Target(file=str(export_file(tmp_path / "log", ten_days())))) as plain:
        for ask in (usage(plain, "label:team,day"), write_tables(plain, str(tmp_path))):
            await ask
            assert await look() == fresh


def test_a_year_of_a_busy_cluster_is_a_few_dozen_files_a_table():
    """61,000 segments, each with 10 kB of one table's rows."""
    stored, written = [], 0
    for number in range(61_000):
        groups = store._groups([*stored[-12:], Part("t", number, number, "", "", "", 10_000)])
        merged = [Part("t", g[0].first, g[-1].last, "", "", "", sum(p.size for p in g)) for g in groups]
        written += sum(part.size for part, group in zip(merged, groups, strict=True) if group[1:])
        stored[-12:] = merged
    assert len(stored) < 40 and written < 40 * 61_000 * 10_000
