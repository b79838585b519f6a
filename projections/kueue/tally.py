"""Running sums that forget a key once it is back at zero."""

from typing import TypeVar

K = TypeVar("K")


def bump(tally: dict[K, int], key: K, step: int) -> None:
    if total := tally.get(key, 0) + step:
        tally[key] = total
    else:
        tally.pop(key, None)
