"""Why a job waited or was stopped."""

from collections.abc import Collection

from msgspec import structs

from ...events import kinds
from ...events.errors import BadInput, NotFound, suggest
from ...events.record import AnyRecord
from ...projections.audit.lookup import JOB, Found, Wanted
from ...projections.audit.why.answer import Preemption, Waited
from ...projections.audit.why.auditor import WhyAuditor
from ...projections.audit.why.causes import add_causes, search_of
from ...projections.audit.why.explanation import Explanation, explain
from ...projections.audit.why.job_subject import JobSubject
from ...projections.audit.why.prose import summary
from ...projections.audit.why.story import Story
from ...projections.audit.why.subject import UnitSubject
from ...projections.blockers.verdict import BACKOFF, INCOMPLETE, SCHEDULING, STARTUP, SUSPENDED
from ...projections.builtin import BUILTIN, WAITING_VIEWS
from ...projections.ledger.facts import ENDED, WAITING, key_of
from ...projections.starts import Start
from ...projections.tables.waits import WaitWriter
from ..log.base import Log
from ..log.moments import Moment, When, now, resolve
from ..runtime.progress import QUIET, Reporter
from ..tables.index import spans_of
from ..tables.reading import Tables, empty_tables
from .holders import find_holders
from .lookup import LOOKUP, find_lives, search
from .scan import follow_spans, window_notes
from .starts import starts_of
from .story import ROWS, read_reasons, read_story

# In a listing, Events can come this far ahead of what they are about.
_EARLY_RECORDS = 20_000
# A job's own objects show these, and a gap in another kind does not put them in doubt.
_OWN = (SUSPENDED, INCOMPLETE, BACKOFF, STARTUP, SCHEDULING)


class Why(Explanation):
    """`summary` is a few sentences for the job's owner. Unless it is `complete`, `notes` say what is uncertain.

    `view` and `key` are what was asked about; `view` is `job` for a name. Open spans last until `until`.
    A waiting job has a range for its `start`, or else `no_start` says why not.
    """

    cluster: str
    view: str
    key: str
    summary: str
    waits: list[Waited]
    preemptions: list[Preemption]
    complete: bool
    notes: list[str]
    until: str = ""
    start: Start | None = None
    no_start: str | None = None


async def why(
    log: Log,
    view: str,
    key: str | None = None,
    until: When = None,
    reporter: Reporter = QUIET,
    *,
    namespaces: Collection[str] | None = None,
    with_start: bool = True,
) -> Why:
    """Without a `key`, `view` is a job's name: `[KIND/]NAMESPACE/NAME`.

    With `namespaces`, the summary counts the jobs of other teams. Their names are still for a censor to hide.
    """
    if key is not None and view not in (*WAITING_VIEWS, JOB):
        advice = suggest(view, WAITING_VIEWS) or f" For a job of any kind, leave it out: why {key[:320]}"
        raise BadInput(f"why is about what can wait, which {view[:80]} is not.{advice}")
    name = view if key is None else key
    if key is None or view == JOB:
        view = JOB
        Wanted.named(name)  # What is no name is refused before anything is read.
    moment = await resolve(log, until)
    end = await end_of(log, moment, until is None)
    async with empty_tables([*LOOKUP, *ROWS]) as tables:
        await tables.add(log, Moment(moment.seq, end), reporter=reporter, later=ROWS)
        if view == JOB:
            found, _ = await find_lives(tables, name, moment.seq, namespaces)
            key, auditor = found.name.key, await follow_job(log, found, moment.seq, reporter)
        else:
            key, auditor = name, await _follow_unit(tables, view, name, moment.seq, reporter)
        return (await tell(tables, view, key, auditor, moment, end, reporter, namespaces, with_start))[0]


async def tell(
    tables: Tables,
    view: str,
    key: str,
    auditor: WhyAuditor,
    moment: Moment,
    end: str,
    reporter: Reporter,
    namespaces: Collection[str] | None,
    with_start: bool = True,
) -> tuple[Why, Story]:
    """The answer about what the auditor has followed, and the story behind it. `ROWS` have yet to reach back."""
    log = tables.sources[0].log
    after = max(min(auditor.first_seq, moment.seq) - _EARLY_RECORDS, 0)
    await tables.reach_back(ROWS, after, reporter)
    auditor.gatherer.count(await read_reasons(tables, auditor.gatherer.objects, after))
    settled, preemptions = auditor.settle(tables.fold, await _record(log, moment.seq), end)
    story, own = await read_story(tables, auditor.life)
    spans = [*story.earlier, *story.spans]
    searches = [search_of(wait, spans) for wait, _ in settled]
    await find_holders(tables, [*searches, *(span.search for span in story.spans)], own, end)
    for (wait, waited), holding in zip(settled, searches, strict=True):
        add_causes(waited, wait, end, spans, holding, auditor.subject)
    waits = [waited for _, waited in settled]
    told = explain(auditor.life, story, tables.fold.writer(WaitWriter), auditor.reasons, waits, end)
    notes = [*await _notes(log, view, key, auditor, told, waits, moment), *tables.sources[0].notes]
    outlook = None
    if with_start and told.state == WAITING and (found := auditor.life.found):
        waiting = {found.id: told.blocker}
        outlook = (await starts_of(tables, tables.sources[0], waiting, end, reporter))[found.id]
    start = outlook if isinstance(outlook, Start) else None
    answer = Why(
        cluster=log.cluster,
        view=view,
        key=key,
        summary=summary(key, told, end, bool(waits and waits[-1].lower_bound), namespaces, start),
        waits=waits,
        preemptions=preemptions,
        complete=not notes,
        notes=notes,
        until=end,
        start=start,
        no_start=outlook if isinstance(outlook, str) else None,
        **structs.asdict(told),
    )
    return answer, story


async def _record(log: Log, seq: int) -> AnyRecord | None:
    """None if retention has taken it."""
    return await log.record_before(seq, seq - 1) if seq > (await log.cut()).seq else None


async def end_of(log: Log, moment: Moment, present: bool) -> str:
    """Nothing is known to have lasted beyond the last record, unless a bridge would have told of its end."""
    last, coverage = (await log.tip()).time, await log.present_coverage()
    if present and log.live and coverage.bridged and not coverage.stale(last, time := now()):
        return max(time, last)
    return min(moment.time or last, last)


async def _notes(
    log: Log, view: str, key: str, auditor: WhyAuditor, told: Explanation, waits: list[Waited], moment: Moment
) -> list[str]:
    first, last = auditor.first_seen, min(moment.time or "", (await log.tip()).time)
    since = min([first.time if first else last, *(wait.from_ for wait in waits)])
    lasts = told.state != ENDED or auditor.subject.alive
    rested = auditor.life.kinds if any(each.blocker not in _OWN for each in told.blockers) else set()
    rested |= {auditor.life.job.name.kind} if auditor.life.job else set()
    read = {*(BUILTIN[view].kinds if view in BUILTIN else ()), *rested, kinds.POD, kinds.EVENT}
    notes = await window_notes(log, read, since, moment.time if lasts else auditor.last_seen)
    unborn = view != JOB and (not waits or waits[0].cause != "created")
    if first is None or first.listed or first.type == "MODIFIED" or unborn or auditor.life.missed_start:
        notes.append(
            f"the log does not show the start of {key}: earlier waits and preemptions may be missing"
        )
    return notes


async def _follow_unit(tables: Tables, view: str, key: str, end: int, reporter: Reporter) -> WhyAuditor:
    """Every life of an item of a view. Where the log lacks the object that has its waits, it follows its job."""
    log, (found, _) = tables.sources[0].log, await search(tables, Wanted.unit(view, key))

    async def follow(subject: UnitSubject, keys: Collection[str]) -> WhyAuditor:
        spans = await spans_of(log, [*keys, *(found.keys if found else ())], end, events=False)
        await follow_spans(log, auditor := WhyAuditor(subject, found), spans, end, reporter)
        return auditor

    auditor = await follow(subject := UnitSubject(view, key), [key])
    if not subject.exists:
        raise NotFound(f"{view} has had no {key} up to record {end}.{suggest(key, subject.names)}")
    if whole := subject.stands_for:
        auditor = await follow(subject := UnitSubject(view, key, whole), [key, key_of(whole[0])])
    return await follow_job(log, found, end, reporter) if found and not subject.tracked else auditor


async def follow_job(log: Log, found: Found, end: int, reporter: Reporter) -> WhyAuditor:
    spans = await spans_of(log, found.keys, found.gone or end, found.seq - 1, events=False)
    await follow_spans(log, auditor := WhyAuditor(JobSubject(found), found), spans, end, reporter)
    return auditor
