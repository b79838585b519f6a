"""What keeps YuniKorn from placing a job's pods."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, field

from ...events import kinds
from ...events.objects.core import ConfigMap, Pod
from ...events.record import APP_NOTE, APP_STATE, DELETED, QUEUE_STATE, AnyRecord, ObjectRecord
from ..blockers import verdict as names
from ..blockers.accounts import Charges, Place, charge
from ..blockers.cluster import Quota
from ..blockers.limits import Limit, Limits, Review, Terms
from ..blockers.memos import NOW
from ..blockers.need import Need
from ..blockers.verdict import Scope, Verdict
from ..blockers.wants import Wants
from ..blockers.words import by_interest, counted, listed
from ..ledger.details import KubeEvent, detail
from ..ledger.facts import Membership, key_of
from ..ledger.job import Job
from ..ledger.shapes import total_of
from ..recording.feed_state import RESERVED, UNRESERVED, FeedState
from ..rollup import lineage
from .meaning import FREED, USER_APPLICATIONS, WAITING
from .pods import APPS
from .settings import ROOT, SETTINGS, declared_queues, in_force, limits_of, parent_of, path_of
from .settings import Limits as Declared

if TYPE_CHECKING:
    from ..blockers.judge import Judge

_USER_INFO = "yunikorn.apache.org/user.info"
_RUNNING = ("Starting", "Running")


class _User(Struct, frozen=True):
    user: str = ""
    groups: tuple[str, ...] = ()


class _WithReason(Struct):
    status: KubeEvent = field(default_factory=KubeEvent)


class _App(Struct, omit_defaults=True):
    who: _User = _User()
    rejected: tuple[str, int] | None = None  # The message, and its record.
    # The limit on running applications that the feed says it is at, and that record.
    capped: tuple[str, int] | None = None


class _State(Struct):
    settings: dict[str, dict[str, Declared]] = field(default_factory=dict)  # By ConfigMap.
    settings_seq: int = 0
    feed: FeedState = field(default_factory=FeedState)
    feed_seqs: dict[str, int] = field(default_factory=dict)  # By queue, or by reserved node.
    reservations: dict[str, dict[str, None]] = field(default_factory=dict)  # The requests, by node.
    apps: dict[str, _App] = field(default_factory=dict)


class _Terms(Terms, frozen=True):
    """`running`: its application counts as running already. `reserved` are the nodes that are kept for it."""

    queue: str
    who: _User
    running: bool
    capped: tuple[str, int] | None
    reserved: frozenset[str]


def _account(queue: str, whose: str = "", apps: bool = False) -> str:
    """With `apps`, it has the running applications in the place of resources."""
    return f"yunikorn{'-apps' * apps} {queue} {whose}"


class YuniKornLimits(Limits[_State, _Terms]):
    state_type = _State
    kinds = (kinds.APP_FEED, kinds.CONFIG_MAP)

    def apply(self, record: AnyRecord) -> None:
        state = self.state
        if isinstance(record, ObjectRecord):
            self._settings(record)
        elif record.type == QUEUE_STATE:
            self.revise()
            state.feed.apply(record)
            state.feed_seqs[record.queue] = record.seq
            if record.queue not in state.feed.queues:
                del state.feed_seqs[record.queue]
        elif record.type == APP_NOTE and record.reason in (RESERVED, UNRESERVED):
            self._reservation(record)
        elif record.type in (APP_NOTE, APP_STATE):
            self._app(record)

    def pod(self, membership: Membership, record: ObjectRecord[Pod]) -> None:
        name, pod = key_of(membership.unit), record.object
        if membership.unit not in self.ledger.units.states:
            self.state.apps.pop(name, None)
            return
        app = self.state.apps.get(name) or self.state.apps.setdefault(name, _App())
        if not (app.who.user or membership.placeholder):
            with suppress(msgspec.DecodeError):
                app.who = msgspec.json.decode(pod.metadata.annotations.get(_USER_INFO, "{}"), type=_User)
        if pod.spec.node_name and pod.status.phase == "Pending":
            app.rejected = app.capped = None
        elif pod.status.phase == "Failed" and b"ApplicationRejected" in record.stored and not app.rejected:
            app.rejected = detail(record, _WithReason).status.message.strip()[:1024], record.seq

    def charge(self, wants: Wants, charges: Charges) -> Place | None:
        if not self.places(wants.job):
            return None
        name, queue = self._app_of(wants.job)
        who = self.state.apps.get(name, _App()).who
        held = total_of(
            (1, (*pod.request.items(), ("pods", 1000))) for _, pod in wants.pods if pod.allocation
        )
        group = self._group_of(who, queue)
        for level in lineage(queue, parent_of) if held else ():
            for whose in ("", f"user {who.user}", f"group {group}"):
                charge(charges, _account(level, whose), held)
                charge(charges, _account(level, whose, apps=True), {name: 1})
        priority = max((pod.priority for _, pod in wants.pending), default=None)
        return None if priority is None or not queue else (f"yunikorn {queue}", (-priority, wants.job.seq))

    def review(self, wants: Wants, judge: "Judge") -> Review[_Terms] | None:
        if not self.places(wants.job):
            return None
        name, queue = self._app_of(wants.job)
        app, own = self.state.apps.get(name, _App()), {pod.uid for _, pod in wants.pending}
        reserved = (
            node for node, requests in self.state.reservations.items() if not own.isdisjoint(requests)
        )
        running = self.state.feed.apps.get(name) in _RUNNING or name in judge.accounts.total(
            _account(queue, apps=True)
        )
        review = Review(
            terms=_Terms(queue, app.who, running, None if running else app.capped, frozenset(reserved)),
            covers=(names.QUEUE_CLOSED, *((names.QUOTA,) if self._is_known(queue) or app.capped else ())),
        )
        # A gang's own pods ask for nothing while its placeholders stand in for them.
        if any(pod.placeholder for _, pod in (*wants.pending, *wants.placed)):
            review.waiting = [each for each in wants.pending if each[1].placeholder]
        if app.rejected and not wants.placed:
            message, seq = app.rejected
            too_large = "cannot fit" in message or "larger than" in message
            fault = "does not exist" if self._declared and not self._is_known(queue) else "does not take it"
            text = "its gang is larger than its queue's max" if too_large else f"its queue {queue} {fault}"
            blocker = names.NEVER_FITS if too_large else names.QUEUE_CLOSED
            text = (
                f"YuniKorn rejects it: {text if queue or too_large else 'no placement rule gives it a queue'}"
            )
            review.verdicts = [
                Verdict(blocker=blocker, text=text, advice="use another queue", records=(seq,))
            ]
        return review

    def verdicts(self, need: Need, terms: _Terms, judge: "Judge") -> Iterator[Verdict]:
        group = self._group_of(terms.who, terms.queue)
        for level in lineage(terms.queue, parent_of):
            declared, reported = self._declared.get(level), self.state.feed.queues.get(level)
            own = limits_of(declared or (self._template(level) if level == terms.queue else None), reported)
            if level == ROOT:  # Its max is the cluster.
                own = Declared(max_applications=own.max_applications)
            where = f"{'its' if level == terms.queue else 'the parent'} queue {level}"
            for whose, limits in (*_personal(declared, terms.who.user, group), ("", own)):
                named = f"the limit of its {whose} in {where}" if whose else where
                yield from self._at_level(level, whose, named, limits, need, terms, judge)
        if terms.capped:
            whose = f"user {terms.who.user}" if terms.capped[0] == USER_APPLICATIONS else ""
            who = "its user or group" if whose else f"its queue {terms.queue}"
            yield Verdict(
                blocker=names.QUOTA,
                text=f"{who} is at its limit of running applications",
                records=(terms.capped[1],),
                scope=Scope(frozenset({_account(terms.queue, whose, apps=True)})),
            )

    def stated(self, queue: str) -> dict[str, int]:
        return limits_of(self._declared.get(path_of(queue)), self.state.feed.queues.get(path_of(queue))).max

    def _at_level(
        self,
        level: str,
        whose: str,
        named: str,
        limits: Declared,
        need: Need,
        terms: _Terms,
        judge: "Judge",
    ) -> Iterator[Verdict]:
        asked, whole, held = need.total, dict(need.whole), judge.accounts.total(_account(level, whose))
        seq = self.state.settings_seq if level in self._declared else self.state.feed_seqs.get(level, 0)
        short = []
        for resource in by_interest(asked.keys() & limits.max):
            limit = Limit(
                whose=named,
                resource=resource,
                amount=limits.max[resource],
                seq=seq,
                also=self.state.settings_seq,  # A dynamic queue has its parent's template.
                set_by=(f"queue {level}",),
            )
            if whole.get(resource, 0) > limit.amount:
                yield limit.never_fits(whole[resource])
            short += [limit] if held.get(resource, 0) + asked[resource] > limit.amount else []
        leaving = total_of((1, amounts) for _, amounts in need.leaving)
        if short and all(
            held.get(each.resource, 0) + asked[each.resource] - leaving.get(each.resource, 0) <= each.amount
            for each in short
        ):
            text = f"it needs what its own earlier pods, which are still stopping, hold of {named}"
            yield Verdict(blocker=names.TEARDOWN, text=text, records=(seq,))
        for limit in short[:1]:
            scope = Scope(frozenset({_account(level, whose)}), frozenset(each.resource for each in short))
            yield limit.taken(asked[limit.resource], limit.amount - held.get(limit.resource, 0), scope)
        apps = _account(level, whose, apps=True)
        if not terms.running and 0 < limits.max_applications <= len(judge.accounts.total(apps)):
            text = (
                f"{named} allows {counted(limits.max_applications, 'running application')}, and has that many"
            )
            yield Verdict(blocker=names.QUOTA, text=text, records=(seq,), scope=Scope(frozenset({apps})))

    def if_room(self, need: Need, terms: _Terms, judge: "Judge") -> Iterator[Verdict]:
        if not self.state.reservations:
            return
        judge.memos.read(NOW)
        usable = judge.room.nodes_for(need)
        kept = sorted(usable.intersection(self.state.reservations) - terms.reserved)
        if kept and not judge.room.fits(need.wants, usable.difference(kept)):
            singles = [msgspec.structs.replace(want, count=1) for want in need.wants]
            kept = [node for node in kept if any(judge.room.fits([each], {node}) for each in singles)]
            jobs = (
                self.ledger.jobs.of(request) for node in kept for request in self.state.reservations[node]
            )
            yield Verdict(
                blocker=names.BEHIND,
                text=f"there is room for it on {listed(kept)}, but YuniKorn keeps that for a job in front",
                records=tuple(self.state.feed_seqs[f"node {node}"] for node in kept[:3]),
                scope=Scope(jobs=tuple(dict.fromkeys(filter(None, jobs)))),
                if_room=True,
            )

    @property
    def _declared(self) -> dict[str, Declared]:
        return in_force(self.state.settings)

    def _template(self, queue: str) -> Declared | None:
        above = filter(None, map(self._declared.get, lineage(queue, parent_of)))
        return next((each.template for each in above if each.template), None)

    def _group_of(self, who: _User, queue: str) -> str:
        """An application counts for one group: the first with a limit in the nearest queue, or else its `*`."""
        for declared in filter(None, map(self._declared.get, lineage(queue, parent_of))):
            for group in declared.groups if who.groups else ():
                if group in who.groups or group == "*":  # That one must come last.
                    return group
        return ""

    def _is_known(self, queue: str) -> bool:
        return queue in self._declared or queue in self.state.feed.queues

    def _app_of(self, job: Job) -> tuple[str, str]:
        """Its application's ID, and the queue that YuniKorn gave it, or else the one that it asks for."""
        route = job.placed_by
        assert route
        return key_of(route.unit), path_of(self.ledger.queue_of(route.unit) or route.queue)

    def _settings(self, record: ObjectRecord[ConfigMap]) -> None:
        text, before = record.object.data.get(SETTINGS) if record.type != DELETED else None, self._declared
        if text is None:
            self.state.settings.pop(record.key, None)
        elif (queues := declared_queues(text)) is not None:
            self.state.settings[record.key] = queues
        if self._declared != before:
            self.state.settings_seq = self.ledger.cluster.settings_seq = record.seq
            for path in sorted({*before, *self._declared}):
                limits = self._declared.get(path)
                amounts = {f"{resource} max": n for resource, n in limits.max.items()} if limits else None
                nominal = limits.max | limits.guaranteed if limits else {}
                quotas = (Quota(self.scheduler, path, "", *each) for each in nominal.items())
                self.ledger.cluster.set_limits(f"queue {path}", record, amounts, quotas)

    def _reservation(self, record: AnyRecord) -> None:
        self.revise()
        requests = self.state.reservations.setdefault(record.node, {})
        self.state.feed_seqs[f"node {record.node}"], requests[record.request] = record.seq, None
        if record.reason == UNRESERVED:
            del requests[record.request]
        if not requests:
            del self.state.reservations[record.node], self.state.feed_seqs[f"node {record.node}"]
        if job := self.ledger.jobs.of(record.request):
            self.ledger.jobs.listener.job_changed(job)

    def _app(self, record: AnyRecord) -> None:
        unit = f"{APPS}/{record.app}"
        self.state.feed.apply(record)
        if unit not in self.ledger.units.states:
            self.state.apps.pop(record.app, None)
            return
        app = self.state.apps.setdefault(record.app, _App())
        before = app.rejected, app.capped
        if record.type == APP_NOTE and "running applications" in record.message:
            app.capped = {WAITING: (record.limit, record.seq), FREED: None}.get(record.reason)
        elif record.state == "Rejected":
            app.rejected = record.message, record.seq
        elif record.state in ("Accepted", *_RUNNING):
            app.rejected, app.capped = None, app.capped if record.state == "Accepted" else None
        for _, pod in self.ledger.pods.of(unit) if before != (app.rejected, app.capped) else ():
            self.ledger.jobs.listener.job_changed(self.ledger.pods.job_of(pod))


def _personal(declared: Declared | None, user: str, group: str) -> Iterator[tuple[str, Declared]]:
    """A user's own limit replaces that for every user. That of the group holds beside it."""
    if declared and user and (own := declared.users.get(user) or declared.users.get("*")):
        yield f"user {user}", own
    if declared and group in declared.groups:
        yield f"group {group}", declared.groups[group]
