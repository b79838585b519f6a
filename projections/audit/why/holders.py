"""Who held what was short during a span or a wait."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

import msgspec
from msgspec import Struct

from ...ledger.facts import JobName, Unit
from .answer import Amounts, held_amounts

NEVER = "9999-12-31T00:00:00.000000Z"
# From one microsecond to another, these amounts were held.
Piece = tuple[int, int, str]


class Window(Struct, frozen=True):
    """A time with one scope, as a row of `shortages` has it. One that is open ends NEVER.

    A scope is found as a second ends, so those who held as it `began` count `since` its span did.
    """

    since: str
    began: str
    ended: str
    accounts: str
    resources: str | None


class Held(Struct):
    """What one job held: the `most` at once, and for how long. `life` is the job's first record."""

    name: JobName
    seq: int
    units: list[Unit]
    queue: str
    most: Amounts
    microseconds: int
    life: int
    pieces: list[Piece]


class Search(Struct):
    """Where to look for holders, and then the `largest` and the `count` of all.

    Unless it tells of `all_resources`, it tells of those that were short.
    """

    windows: list[Window] = []
    all_resources: bool = False
    largest: list[Held] = []
    count: int = 0

    @property
    def told(self) -> frozenset[str]:
        lists = () if self.all_resources else {window.resources for window in self.windows}
        return frozenset(name for each in lists if each for name in each.splitlines())


@lru_cache(maxsize=4096)
def amounts_in(text: str) -> dict[str, int]:
    return msgspec.json.decode(text, type=dict[str, int])


def amounts_of(held: Mapping[str, int], told: frozenset[str]) -> Amounts:
    return held_amounts(
        {name: n for name, n in held.items() if name in told or (not told and name != "pods")}
    )


def summed(pieces: Iterable[Piece], end: int) -> tuple[Mapping[str, int], int]:
    """The most that was held at once, and how long any was."""
    steps = sorted(
        step for began, ended, amounts in pieces for step in ((began, 1, amounts), (ended, -1, amounts))
    )
    now, most, holding, lasted, since = Counter[str](), Counter[str](), 0, 0, 0
    for time, sign, amounts in steps:
        lasted += min(time, end) - since if holding else 0
        holding, since = holding + sign, min(time, end)
        for name, amount in amounts_in(amounts).items():
            now[name] += sign * amount
            most[name] = max(most[name], now[name])
    return most, lasted


def unbroken(pieces: Iterable[Piece], end: int) -> list[tuple[int, int, Mapping[str, int]]]:
    """The times in which any was held, up to the `end`, each with the most at once."""
    runs: list[list[Piece]] = []
    reached = 0
    for piece in sorted(pieces):
        if not runs or piece[0] > reached:
            runs.append([])
        runs[-1].append(piece)
        reached = max(reached, piece[1])
    return [(run[0][0], min(max(each[1] for each in run), end), summed(run, end)[0]) for run in runs]
