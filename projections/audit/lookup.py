"""Finds the jobs that have answered to a name: their own, a part's or a pod's."""

from collections.abc import Callable, Iterator

from msgspec import Struct, field

from ...events import kinds
from ...events.errors import BadInput
from ..builtin import BUILTIN
from ..ledger.facts import JobName, key_of
from ..ledger.job import Job
from ..ledger.ledger import Ledger
from ..schedulers import LINKED, SCHEDULERS
from ..tables.jobs import JobRow
from ..tables.names import LINK, PART, ROOT, NameRow

_KINDS = {name: kind for each in SCHEDULERS for name, kind in each.kinds.items()}
_LINKED = [(each, kind, each.kinds[kind].link) for kind, each in LINKED.items()]
# In the place of a view, this stands for a job of any kind.
JOB = "job"


class OtherLife(Struct):
    """Another job that has answered to the name. It is `living` if it still does, and has not been deleted."""

    name: JobName
    created: str
    ended: str | None
    state: str
    living: bool


class Found(Struct, kw_only=True):
    """One life of a job, from record `seq` to record `gone`, which is None while anything of it is left.

    `id` is its number in the tables. `roots` are the members that it has been named after, the last one first.
    `keys` are its own and its parts', for the index. `others` are oldest first.
    """

    id: int
    name: JobName
    roots: list[str]
    seq: int
    gone: int | None
    created: str
    keys: list[str]
    others: list[OtherLife] = field(default_factory=list)

    def job(self, ledger: Ledger) -> Job | None:
        """The job as the ledger knows it, from `seq` to `gone`. After that, a root may name another job."""
        return next(filter(None, map(ledger.jobs.of, self.roots)), None)


class Wanted(Struct, frozen=True, kw_only=True):
    """What is looked for: the objects with this `key` and of a kind that it `accepts`, and these units or links."""

    key: str
    accepts: Callable[[str], bool]
    links: tuple[str, ...]
    namespace: str | None = None

    @classmethod
    def named(cls, name: str) -> "Wanted":
        """`name` is `[KIND/]NAMESPACE/NAME`."""
        parts = name.split("/")
        if len(parts) > 3 or not all(parts):
            raise BadInput(f"{name[:120]!r} is no name of a job: write NAMESPACE/NAME or KIND/NAMESPACE/NAME")
        typed, key = parts[0].lower() if len(parts) == 3 else "", "/".join(parts[-2:])

        def accepts(kind: str) -> bool:
            return not typed or is_kind(typed, kind)

        # A unit that has no namespace is named within that of its pods.
        links = [
            link
            for scheduler, kind, prefix in _LINKED
            if accepts(kind)
            for link in (scheduler.link_of(kind, key), f"{prefix}/{parts[-1]}")
        ]
        return cls(key=key, accepts=accepts, links=tuple(links), namespace=key.rpartition("/")[0])

    @classmethod
    def unit(cls, view: str, key: str) -> "Wanted":
        prefix = (view in BUILTIN and BUILTIN[view].part_of) or view
        own = {kind for _, kind, link in _LINKED if link == prefix}
        return cls(key=key, accepts=own.__contains__, links=(f"{prefix}/{key}",))

    def is_own(self, name: JobName) -> bool:
        return name.key == self.key and self.accepts(name.kind)

    def is_near(self, key: str) -> bool:
        return self.namespace in (None, key.rpartition("/")[0])


def is_kind(typed: str, kind: str) -> bool:
    """Whether `typed`, in lower case, is as kubectl takes it: `NAME[[.VERSION].GROUP]`, singular, plural or short."""
    group, _, singular = kind.lower().rpartition("/")
    name, _, rest = typed.partition(".")
    version, _, after = rest.partition(".")
    if rest not in ("", group) and not (version[:1] == "v" and version[1:2].isdigit() and after == group):
        return False
    if known := _KINDS.get(kind):
        return name in (singular, known.plural, *known.short)
    return name in (singular, f"{singular}s", f"{singular}es", f"{singular.removesuffix('y')}ies")


def is_named(row: NameRow, wanted: Wanted, job: JobRow) -> bool:
    if row.kind == LINK:
        return row.name in wanted.links and wanted.is_near(job.key)
    return row.name == wanted.key and row.kind not in (ROOT, PART) and wanted.accepts(row.kind)


def found_of(job: JobRow, names: list[NameRow]) -> Found:
    """`names` are those of the job and of its parts, other than pods."""
    own = next((row.name for row in names if row.kind == ROOT and row.job == job.job), job.uid)
    parts = sorted((row.since or "", row.name) for row in names if row.kind == PART)
    keys = {
        key_of(row.name) if row.kind == LINK else row.name for row in names if row.kind not in (ROOT, PART)
    }
    return Found(
        id=job.job,
        name=_name(job),
        roots=list(dict.fromkeys([own, *(root for _, root in parts)])),
        seq=job.first,
        gone=job.gone,
        created=job.created,
        keys=sorted({job.key, *keys}),
    )


def choose(
    wanted: Wanted, lives: list[tuple[JobRow, list[NameRow]]], ledger: Ledger
) -> tuple[JobRow, list[OtherLife]]:
    """The job that the name stands for, and the others. Each comes with the rows by which it has the name.

    A living job whose own name it is comes first, then one that answers to it now, then the latest.
    """
    aliases = {f"{row.kind} {row.name}" for _, rows in lives for row in rows}
    holders = {job.name for job in _holders(wanted, aliases, ledger) if job.live and not job.deleted}
    holders |= {job.name for job in ledger.jobs if wanted.is_own(job.name) and not job.deleted}

    def is_living(job: JobRow) -> bool:
        return job.gone is None and _name(job) in holders

    def rank(life: tuple[JobRow, list[NameRow]]) -> tuple[bool, bool, str, int]:
        job, rows = life
        own = is_living(job) and wanted.namespace is not None and wanted.is_own(_name(job))
        return own, is_living(job), max([job.created, *(row.since or "" for row in rows)]), job.first

    best = max(lives, key=rank)[0]
    others = sorted((job for job, _ in lives if job is not best), key=lambda job: job.created)
    return best, [other_life(job, is_living(job)) for job in others]


def other_life(job: JobRow, living: bool) -> OtherLife:
    return OtherLife(_name(job), job.created, job.ended, job.state, living)


def _name(job: JobRow) -> JobName:
    return JobName(job.key, job.kind, job.uid)


def _holders(wanted: Wanted, aliases: set[str], ledger: Ledger) -> Iterator[Job]:
    """The jobs of which a part or a pod has the name now."""
    pods = ledger.pods
    yield from filter(None, map(ledger.jobs.of, (*aliases, *wanted.links)))
    for link in wanted.links:
        yield from (pods.job_of(pod) for _, pod in pods.of(link))
    if wanted.accepts(kinds.POD) and (pod := pods.by_key.get(wanted.key)):
        yield pods.job_of(pod)
