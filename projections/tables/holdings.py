"""The tables `shortages` and `holdings`, whose join gives the holders of any wait."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from hashlib import blake2b

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from ..blockers.accounts import Amounts
from ..blockers.judge import Judge
from ..blockers.verdict import Scope, Verdict
from ..builtin import BUILTIN
from ..ledger.facts import JobName, Unit, key_of, view_of
from ..ledger.job import Job
from ..ledger.ledger import Ledger
from ..rollup import bump
from .rows import JobId, Row, Time

# In a holding's `units`, these stand for its job's key and UID, which would cost more than all the rest of the row.
_KEY, _UID = "\x01", "\x02"
# So begins the account of the jobs that a scope names, which are holders whatever they hold.
NAMED = "named by "
_PARTS = {name: view.part_of for name, view in BUILTIN.items() if view.part_of}


class ShortageRow(Row, kw_only=True):
    """The scope of a `source`, whenever it had this blocker. The lists have one name a line; no `resources` is any."""

    table = "shortages"
    source: int
    blocker: str
    accounts: str
    resources: str | None
    began: Time
    ended: Time | None


class HoldingRow(Row, kw_only=True):
    """What a job had in an account that was in a shortage meanwhile. `amounts` is JSON, in thousandths.

    The record `shown` shows it. `units` has the job's items in the views of schedulers, one a line.
    """

    table = "holdings"
    job: JobId
    account: str
    amounts: str
    shown: int
    units: str
    began: Time
    ended: Time | None


class _Held(Struct, array_like=True, gc=False):
    amounts: Amounts
    began: str
    shown: int
    units: str


class _Shortage(Struct, array_like=True):
    """`accounts` is a key of `lists`. `named` has what the scope's own jobs hold."""

    accounts: str
    resources: str | None
    named: list[HoldingRow]
    began: str


class Held(Struct):
    """All that `Holdings` stores."""

    by_root: dict[str, dict[str, _Held]] = field(default_factory=dict)  # And by account.
    shortages: dict[int, dict[str, _Shortage]] = field(default_factory=dict)  # By source and blocker.
    # Lists of accounts, which many shortages may share, and how many do.
    lists: dict[str, tuple[str, int]] = field(default_factory=dict)
    # When an account was last in a shortage, for as long as it has holders.
    eased: dict[str, str] = field(default_factory=dict)


class Holdings:
    """A source is a class of jobs; or, negated, the number of a job whose own verdict has a scope."""

    def __init__(
        self, state: Held, judge: Judge, id_of: Callable[[Job], int], write: Callable[[Row], None]
    ) -> None:
        self._state, self._judge, self._id_of, self._write = state, judge, id_of, write
        self._scopes: dict[int, dict[str, Scope]] = {}
        # By account: in how many lists it is, and how many jobs hold in it.
        self._short: dict[str, int] = {}
        self._holders: dict[str, int] = {}
        for accounts, _ in state.lists.values():
            for account in accounts.splitlines():
                bump(self._short, account, 1)
        for held in state.by_root.values():
            for account in held:
                bump(self._holders, account, 1)

    def charged(self, job: Job, time: str) -> None:
        charges, held = self._judge.accounts.charges(job), self._state.by_root.get(job.root, {})
        for account in sorted(name for name, each in held.items() if charges.get(name) != each.amounts):
            self._release(job, account, held.pop(account), time)
        if len(held) < len(charges):
            shown, units = self._judge.evidence(job), _units(job, self._judge.ledger)
            of_pods = self._judge.pod_evidence(job)
            for account in [name for name in charges if name not in held]:
                held[account] = _Held(charges[account], time, of_pods.get(account, shown), units)
                bump(self._holders, account, 1)
        if held:
            self._state.by_root[job.root] = held
        else:
            self._state.by_root.pop(job.root, None)

    def went(self, job: Job, time: str) -> None:
        for account, each in sorted(self._state.by_root.pop(job.root, {}).items()):
            self._release(job, account, each, time)

    def judged(self, source: int, verdict: Verdict, time: str) -> None:
        scope, blocker = verdict.scope, verdict.blocker
        if scope is None or self._scopes.setdefault(source, {}).get(blocker) == scope:
            return
        self._scopes[source][blocker] = scope
        key, accounts = _listed(scope.accounts)
        resources = None if scope.resources is None else "\n".join(sorted(scope.resources))
        shortages, named = self._state.shortages.setdefault(source, {}), [*map(self._id_of, scope.jobs)]
        old = shortages.get(blocker)
        if old and (old.accounts, old.resources, [row.job for row in old.named]) == (key, resources, named):
            return
        self._share(key, accounts, 1, time)
        if old:
            self._close(source, blocker, old, time)
        rows = [self._named(job, _own_account(source, blocker), time) for job in scope.jobs]
        shortages[blocker] = _Shortage(key, resources, rows, time)

    def ended(self, source: int, time: str) -> None:
        self._scopes.pop(source, None)
        for blocker, each in sorted(self._state.shortages.pop(source, {}).items()):
            self._close(source, blocker, each, time)

    def open_rows(self) -> Iterator[Row]:
        for source, shortages in self._state.shortages.items():
            for blocker, each in shortages.items():
                yield from self._rows(source, blocker, each, None)
        jobs = self._judge.ledger.jobs.table.jobs
        for root, held in self._state.by_root.items():
            for account, one in held.items():
                if self._matters(account, one):
                    yield self._row(jobs[root], account, one, None)

    def _matters(self, account: str, held: _Held) -> bool:
        return account in self._short or self._state.eased.get(account, "") > held.began

    def _release(self, job: Job, account: str, held: _Held, time: str) -> None:
        if held.began < time and self._matters(account, held):
            self._write(self._row(job, account, held, time))
        bump(self._holders, account, -1)
        if account not in self._holders:
            self._state.eased.pop(account, None)

    def _share(self, key: str, accounts: str, step: int, time: str) -> None:
        before = self._state.lists.pop(key, ("", 0))[1]
        if before + step:
            self._state.lists[key] = accounts, before + step
        for account in () if before and before + step else accounts.splitlines():
            bump(self._short, account, step)
            if account in self._holders and account not in self._short:
                self._state.eased[account] = time

    def _close(self, source: int, blocker: str, shortage: _Shortage, time: str) -> None:
        for row in self._rows(source, blocker, shortage, time) if shortage.began < time else ():
            self._write(row)
        self._share(shortage.accounts, self._state.lists[shortage.accounts][0], -1, time)

    def _rows(self, source: int, blocker: str, shortage: _Shortage, ended: str | None) -> Iterator[Row]:
        accounts = self._state.lists[shortage.accounts][0]
        yield ShortageRow(
            source=source,
            blocker=blocker,
            accounts=f"{_own_account(source, blocker)}\n{accounts}" if shortage.named else accounts,
            resources=shortage.resources,
            began=shortage.began,
            ended=ended,
        )
        yield from (replace(row, ended=ended) for row in shortage.named)

    def _named(self, job: Job, account: str, time: str) -> HoldingRow:
        amounts = self._judge.accounts.holders(Scope(jobs=(job,)))[job]
        return self._row(
            job,
            account,
            _Held(amounts, time, self._judge.evidence(job), _units(job, self._judge.ledger)),
            None,
        )

    def _row(self, job: Job, account: str, held: _Held, ended: str | None) -> HoldingRow:
        return HoldingRow(
            job=self._id_of(job),
            account=account,
            amounts=msgspec.json.encode(held.amounts, order="deterministic").decode(),
            shown=held.shown,
            units=held.units,
            began=held.began,
            ended=ended,
        )


def _own_account(source: int, blocker: str) -> str:
    return f"{NAMED}{source} {blocker}"


@lru_cache(maxsize=64)
def _listed(accounts: frozenset[str]) -> tuple[str, str]:
    text = "\n".join(sorted(accounts))
    return blake2b(text.encode(), digest_size=8).hexdigest(), text


def _units(job: Job, ledger: Ledger) -> str:
    """Those that admit and place it, and then the items that stand for them in other views."""
    units = [route.unit for route in (job.admitted_by, job.placed_by) if route and route.unit]
    if not units:
        return ""
    placements, states = ledger.pods.placements, ledger.units.states
    links = [member for member in job.members if member in placements and placements[member][0] in units]
    parts = (
        f"{view}/{key_of(unit)}" for view, whole in _PARTS.items() for unit in units if view_of(unit) == whole
    )
    text = "\n".join(dict.fromkeys([*units, *links[:1], *filter(states.__contains__, parts)]))
    return (text.replace(job.name.uid, _UID) if job.name.uid else text).replace(job.name.key, _KEY)


def units_in(text: str, name: JobName) -> list[Unit]:
    return text.replace(_KEY, name.key).replace(_UID, name.uid).splitlines()
