"""volcano-c at any length, as saved events. Each copy of it has its own names, identifiers and times."""

import random
import re
from datetime import datetime, timedelta
from functools import cache
from itertools import count, islice

import msgspec

from support.recordings import lines

LASTING = ("Node", "Queue", "ResourceQuota")
_PERIOD_SECONDS = 200  # The recording and the deletions after it take 186.
_VERSIONS = 20_000  # More resourceVersions than one copy uses.
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"

_VERSION = re.compile(rb'"resourceVersion":"(\d+)"')
_TOKENS = (
    r"(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{6})?Z)"
    r"|(?P<uid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    r"|(?P<hash>\b(?:[0-9a-f]{32}){1,2}\b)"
    r"|(?P<nanoseconds>(?<=\.)[0-9a-f]{16}$)"
    r"|(?P<suffix>(?:(?<=kube-api-access-)|(?<=abortjob-))\w{5}$)"
    r"|(?P<address>\b10\.244\.\d+\.\d+)"
)


class _Metadata(msgspec.Struct):
    name: str
    uid: str
    namespace: str = ""
    deletionTimestamp: str | None = None


class _Object(msgspec.Struct):
    kind: str
    metadata: _Metadata


class Line(msgspec.Struct):
    """What tells one saved event from another."""

    time: str
    type: str
    object: _Object


glance = msgspec.json.Decoder(Line).decode


def _later(time, seconds):
    moment = datetime.fromisoformat(time) + timedelta(seconds=seconds)
    return moment.isoformat(timespec="microseconds" if "." in time else "seconds").replace("+00:00", "Z")


def _restated(line, time, type_):
    return b'{"time":"%b","type":"%b",%b' % (time.encode(), type_, line[line.index(b'"object":') :])


class _Pattern:
    """Lines with a placeholder for all that differs between copies, so that a copy needs no parsing."""

    def __init__(self, story):
        objects = [glance(line).object for line in story]
        kept = {obj.metadata.uid for obj in objects if obj.kind in ("Queue", "ResourceQuota")}
        names = {obj.metadata.name for obj in objects if obj.kind in ("Job", "Node")}
        stems = "|".join(sorted({name.rpartition("-")[0] for name in names}))
        tokens = re.compile(rf"{_TOKENS}|(?P<name>\b(?:{stems})-\d+\b)")
        self._kinds = {}

        def placeholder(text, kind):
            self._kinds[text] = kind
            return f"%({text})b"

        def token(found):
            return found[0] if found[0] in kept else placeholder(found[0], found.lastgroup)

        def version(found):
            return b'"resourceVersion":"%b"' % placeholder(found[1].decode(), "version").encode()

        @cache  # Most strings recur, and matching each only once is several times faster.
        def piece(text):
            return tokens.sub(token, text.decode().replace("%", "%%")).encode()

        self._lines = []
        for line, obj in zip(story, objects, strict=True):
            line = _VERSION.sub(version, b'"'.join(map(piece, line.split(b'"'))))
            if obj.metadata.uid in kept:
                line = re.sub(rb'("creationTimestamp":")%\((.*?)\)b', rb"\1\2", line)
            self._lines.append(line)

    def copy(self, number):
        dice = random.Random(number)
        seconds = number * _PERIOD_SECONDS + dice.random()

        def uid(_):
            text = dice.randbytes(16).hex()
            return f"{text[:8]}-{text[8:12]}-4{text[13:16]}-{dice.choice('89ab')}{text[17:20]}-{text[20:]}"

        def name(old):
            stem, _, digits = old.rpartition("-")
            return f"{stem}-{number * 100 + int(digits):0{len(digits)}}"

        fresh = {
            "time": lambda old: _later(old, seconds),
            "uid": uid,
            "hash": lambda old: dice.randbytes(len(old) // 2).hex(),
            "nanoseconds": lambda old: f"{int(old, 16) + int(seconds * 1e9):x}",
            "suffix": lambda _: "".join(dice.choices(_SUFFIX_LETTERS, k=5)),
            "address": lambda old: f"{old.rpartition('.')[0]}.{dice.randrange(2, 255)}",
            "name": name,
            "version": lambda old: str(int(old) + number * _VERSIONS),
        }
        values = {old.encode(): fresh[kind](old).encode() for old, kind in self._kinds.items()}
        return (line % values for line in self._lines)


@cache
def _parts():
    """The making of the nodes, queues and quotas, and the work that follows."""
    recorded = lines("volcano-c")
    first = next(i for i, line in enumerate(recorded) if glance(line).object.kind not in LASTING)
    return recorded[:first], recorded[first:]


def _deletions(work):
    """Removes what the work leaves behind, owners first, as the garbage collector would."""
    left = {}
    for line in work:
        seen = glance(line)
        if seen.type == "DELETED":
            del left[seen.object.metadata.uid]
        elif seen.object.kind not in LASTING:
            left[seen.object.metadata.uid] = line
    order = ["Job", "PodGroup", "Pod", "Event"]
    end, version = glance(work[-1]).time, max(int(_VERSION.search(line)[1]) for line in work)
    dice, seconds = random.Random(0), 0
    for step, line in enumerate(sorted(left.values(), key=lambda x: order.index(glance(x).object.kind)), 1):
        seconds += dice.uniform(0.001, 0.009)
        line = _VERSION.sub(b'"resourceVersion":"%d"' % (version + step), line, count=1)
        yield _restated(line, _later(end, seconds), b"DELETED")


@cache
def _churn():
    work = _parts()[1]
    return _Pattern([*work, *_deletions(work)])


def stretched():
    """Lines without end. After each copy only the nodes, queues and quotas are left."""
    yield from _parts()[0]
    for number in count():
        yield from _churn().copy(number)


def crowded(pods):
    """A cluster with this many running pods. Each copy adds its jobs and its nodes, and nothing ends."""
    setting, work = _parts()
    running = {}
    for line in (*setting, *work):
        seen = glance(line)
        kind, metadata = seen.object.kind, seen.object.metadata
        if kind == "Node" or (b'"phase":"Running"' in line and not metadata.deletionTimestamp):
            running[kind, metadata.namespace, metadata.name] = line
    end = glance(work[-1]).time
    story = [
        _restated(line, end, b"ADDED") for _, line in sorted(running.items(), key=lambda x: x[0][0] == "Pod")
    ]
    pattern, each = _Pattern(story), sum(kind == "Pod" for kind, _, _ in running)
    yield from (line for line in setting if glance(line).object.kind != "Node")
    for number, made in enumerate(range(0, pods, each)):
        yield from islice(pattern.copy(number), len(story) - each + min(each, pods - made))
