"""Kueue's Simulator: the Workloads of a window, as they were recorded and as the model plays them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from ....events import kinds
from ....events.record import ObjectRecord
from ....events.times import EPOCH, seconds_between
from ...blockers.words import counted
from ...simulator import Change, Dice, Fate, Simulator
from ...submissions import Submission, Trial
from ...tables.rows import Row
from .arrivals import Arrival, arrival_of
from .cache import Version, version_of
from .changes import Edits, Name, Spec, applied, edit_of, flavors_of, gpu_quotas, leaves, title
from .dry_run import DryRun
from .guesses import Guesses
from .manifests import submissions
from .surroundings import KINDS, Surroundings
from .tables import AdmissionWriter, SettingRow, WorkloadRow
from .world import Edit, World

NO_QUEUE = "(none)"
_FAIR, _SELECTOR = "fair sharing", "namespaceSelector"
# By the field of a spec that turns each on.
_FEATURES = {
    "admissionChecks": "admission checks",
    "admissionChecksStrategy": "admission checks",
    "admissionScope": "admission fair sharing",
    "concurrentAdmissionPolicy": "concurrent admission",
    "topologyName": "topology-aware scheduling",
}
# The API server fills these in, so a manifest that leaves them out changes nothing.
_DEFAULTS = ("Never", "None", "BestEffortFIFO")
_FUNGIBILITY = {
    "flavorFungibility.whenCanBorrow": ("MayStopSearch", "Borrow"),
    "flavorFungibility.whenCanPreempt": ("TryNextFlavor",),
}


class _Setting(NamedTuple):
    name: Name
    spec: Spec
    began: float
    ended: float
    inactive: bool = False


def _seconds(time: str | None) -> float:
    return seconds_between(EPOCH, time) if time else math.inf


class KueueSimulator(Simulator):
    """A job is one Workload."""

    writer, surroundings = AdmissionWriter, KINDS
    submissions = staticmethod(submissions)

    def __init__(self, rows: Mapping[str, Sequence[Row]], since: str, until: str, last: str) -> None:
        self.since, self.until = start, end = _seconds(since), _seconds(until)
        workloads = [row for row in rows[WorkloadRow.table] if isinstance(row, WorkloadRow)]
        settings = [row for row in rows[SettingRow.table] if isinstance(row, SettingRow)]
        workloads.sort(key=lambda row: (row.times[0], row.key))
        everyone = [arrival_of(row, start, _seconds(last)) for row in workloads]
        self.arrivals = [each for each in everyone if each.ended > start]
        self._counted = sum(each.created <= end for each in self.arrivals)
        self.guesses = Guesses(everyone)
        self.delays = self.guesses.medians
        self._settings = [
            _Setting((row.kind, row.key), spec, _seconds(row.began), _seconds(row.ended), row.inactive)
            for row in sorted(settings, key=lambda row: (row.began, _seconds(row.ended)))
            if _seconds(row.ended) > start and isinstance(spec := msgspec.json.decode(row.spec), dict)
        ]
        self._features = {name for row in workloads if row.began <= until for name in row.features}
        self._features |= {_FAIR for row in settings if row.fair}
        self._queues = [self._queue_of(each) for each in self.arrivals[: self._counted]]
        self.assumptions = list(self._assumptions())

    @staticmethod
    def check(change: Change) -> None:
        applied(change.manifests)
        for text in change.edits:
            edit_of(text)

    def recorded(self) -> list[Fate]:
        return [
            Fate(queue, each.waited(self.since, self.until), each.preempted(self.since, self.until))
            for each, queue in zip(self.arrivals, self._queues, strict=False)
        ]

    def world(self, change: Change, dice: Dice) -> World:
        return World(self.arrivals, self._edits(change), self.since, self.until, self.guesses, dice)

    def run(self, change: Change, dice: Dice) -> list[Fate]:
        world, fates = self.world(change, dice), []
        world.play()
        for each, queue in zip(world.workloads, self._queues, strict=False):
            stuck = each.waits_since is not None and each.horizon == math.inf
            each.stop_waiting(self.until)
            fates.append(Fate(queue, each.waited, each.preemptions, stuck))
        return fates

    def submit(
        self, jobs: Sequence[Submission], change: Change, around: Sequence[ObjectRecord[Any]], dice: Dice
    ) -> Trial:
        specs = {
            each.name: each.spec for each in self._changed(change, self._settings) if each.began <= self.since
        }
        is_changed = bool(change.manifests or change.edits)
        dry_run = DryRun(self.world(change, dice), specs, Surroundings(around), is_changed)
        return dry_run.trial(jobs, self.unmodelled(change))

    def describe(self, change: Change, is_dry_run: bool = False) -> list[str]:
        within = [each for each in self._settings if each.began <= self.until]
        before, after = (
            {s.name: s.spec for s in settings} for settings in (within, self._changed(change, within))
        )
        told, remarks, given = [], [], applied(change.manifests)
        known = {key for kind, key in after if kind == kinds.FLAVOR}.union(*map(flavors_of, before.values()))
        for name, spec in sorted(after.items()):
            remarks += [
                f"{title(name)} has the flavor {flavor}, which is neither recorded nor applied. Kueue would keep "
                "the queue inactive; the model takes it as a flavor that suits every job"
                for flavor in flavors_of(spec)
                if flavor not in known and name[0] == kinds.CLUSTER_QUEUE
            ]
            if name not in before:
                told.append(f"{title(name)} is new")
                continue
            old, new = _telling(before[name]), _telling(spec)
            differences = [
                f"{path} {old.get(path, 'unset')} -> {new.get(path, 'unset')}"
                for path in sorted(old.keys() | new.keys())
                if old.get(path) != new.get(path)
            ]
            told += [f"{title(name)}: {', '.join(differences)}"] * bool(differences)
            # A selector names other teams' namespaces, so neither its text nor whether it was guessed is told.
            if (selector := before[name].get(_SELECTOR)) or selector != spec.get(_SELECTOR):
                remark = (
                    f"{title(name)}: a replay does not try its {_SELECTOR}, and keeps to the recorded one"
                )
                told += [remark] * (name in given and not is_dry_run)
        return told + remarks + self._applied(change, within)[1].remarks

    def unmodelled(self, change: Change) -> list[str]:
        settings = [*self._settings, *self._changed(change, self._settings)]
        used = {
            _FEATURES[field]
            for each in settings
            for field in _FEATURES.keys() & each.spec.keys()
            if each.spec[field]
        }
        # A weight shows nothing in the record, where Kueue's status tells. In a manifest it asks for fair sharing.
        weights = {each.name: each.spec.get("fairSharing") for each in self._settings}
        used |= {
            _FAIR
            for name, spec in applied(change.manifests).items()
            if spec.get("fairSharing") not in (None, weights.get(name))
        }
        return sorted(self._features | used)

    def gpu_quotas(self, change: Change) -> dict[str, float]:
        return self._gpu_quotas(change, kinds.CLUSTER_QUEUE)

    def all_gpus(self, change: Change) -> float:
        return sum(
            sum(self._gpu_quotas(change, kind).values()) for kind in (kinds.CLUSTER_QUEUE, kinds.COHORT)
        )

    def _gpu_quotas(self, change: Change, kind: str) -> dict[str, float]:
        present = (
            each for each in self._changed(change, self._settings) if each.began <= self.until < each.ended
        )
        owners = sorted((each for each in present if each.name[0] == kind), key=lambda each: each.name)
        return {key: amount for each in owners for key, amount in gpu_quotas(each.name, each.spec).items()}

    def _changed(self, change: Change, recorded: list[_Setting]) -> list[_Setting]:
        settings, edits = self._applied(change, recorded)
        return [each._replace(spec=edits.made_on(each.name, each.spec)) for each in settings]

    def _applied(self, change: Change, recorded: list[_Setting]) -> tuple[list[_Setting], Edits]:
        specs = applied(change.manifests)
        settings = [each for each in recorded if each.name not in specs]
        settings += [_Setting(name, spec, -math.inf, math.inf) for name, spec in specs.items()]
        return settings, Edits(change, [(s.name, s.spec) for s in settings if s.began <= self.until])

    def _edits(self, change: Change) -> list[Edit]:
        """In the order of time. A last version outlasts the window, as its next may not have been read."""
        edits: list[Edit] = []
        ends: dict[Name, float] = {}
        for each in self._changed(change, self._settings):
            version: Version | None = None
            with suppress(msgspec.ValidationError):  # Kueue could not have used it either.
                version = version_of(each.spec, each.inactive)
            if (ended := ends.get(each.name, math.inf)) < each.began:
                edits.append((ended, each.name, None))
            edits.append((each.began, each.name, version))
            ends[each.name] = each.ended
        edits += [(ended, name, None) for name, ended in ends.items() if ended <= self.until]
        return sorted(edits, key=lambda edit: edit[0])

    def _queue_of(self, arrival: Arrival) -> str:
        if arrival.spells:
            return arrival.spells[-1].quota()[0]
        local = (
            each for each in reversed(self._settings) if each.name == (kinds.LOCAL_QUEUE, arrival.local_queue)
        )
        return str(next((each.spec.get("clusterQueue") for each in local), None) or NO_QUEUE)

    def _assumptions(self) -> Iterator[str]:
        jobs = self.arrivals[: self._counted]
        unfinished = Counter(
            "deleted" if each.withdrawn < math.inf else "open"
            for each in jobs
            if each.runs[-1].length in (None, math.inf)
        )
        if count := unfinished["deleted"]:
            yield (
                f"{counted(count, 'job')} never finished and {'was' if count == 1 else 'were'} deleted: each is "
                "deleted at the same moment, and one that was waiting then gets the length of a like job"
            )
        if count := unfinished["open"]:
            yield (
                f"{counted(count, 'job')} had not finished when the log ends: each gets the length of a finished job "
                "that ran for longer than it has, or else runs for ever"
            )
        if count := sum(each.ended > self.until for each in jobs):
            yield f"{counted(count, 'job')} outlasted the window, and a wait of theirs counts only up to its end"
        if count := sum(each.runs[-1].resumes for each in jobs):
            yield (
                f"{counted(count, 'job')} finished in less time than an earlier run had lasted, as from a "
                "checkpoint: each runs for the sum of its runs, and keeps its progress when it is preempted"
            )
        which = "any other job" if count else "a job"
        yield f"{which} runs for as long as it did, in any flavor, and starts from zero after a preemption"


def _telling(spec: Spec) -> dict[str, str]:
    return {"flavors": " then ".join(flavors_of(spec)) or "none"} | {
        path.replace("cohortName", "cohort").replace("parentName", "parent"): value
        for path, value in leaves(spec).items()
        if value not in _FUNGIBILITY.get(path, _DEFAULTS) and not path.startswith(_SELECTOR)
    }
