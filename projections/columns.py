"""The columns of a view's table, which the command line and the page both show."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from ..events.quantity import Quantity, counts_bytes, format_quantity
from ..events.requests import readable_amounts
from .change import Item
from .ledger.devices import gpus_in_one, gpus_of

Cell = Callable[[Item], Any]


class Column(NamedTuple):
    """`value` is a field's name, or a function of the item. Of a list of members it may use only the length.

    A `wide` column gets more room on the page. A `sparse` one is left out while it is empty in every row.
    """

    title: str
    value: str | Cell
    wide: bool = False
    sparse: bool = False

    def cell(self, item: Item) -> Any:
        return item.get(self.value) if isinstance(self.value, str) else self.value(item)


class Use(Struct):
    """A cell that says how much of a limit is taken, in thousandths. The page draws it as a bar."""

    resource: str
    used: int
    limit: int | None

    def __str__(self) -> str:
        amounts = (self.used,) if self.limit is None else (self.used, self.limit)
        return "/".join(rounded(amount, self.resource) for amount in amounts)


def rounded(milli: int, resource: str) -> str:
    """A quantity for a table, to a tenth of its unit; or to two digits, if it is less than one."""
    value, suffix = milli / 1000, ""
    if counts_bytes(resource):
        for larger in ("Ki", "Mi", "Gi", "Ti", "Pi"):
            if abs(value) >= 1024:
                value, suffix = value / 1024, larger
        exact = format_quantity(milli, resource)
        if len(exact) <= len("1000Gi"):
            return exact
    return f"{value:.2g}" if abs(value) < 1 else f"{value:.1f}".removesuffix(".0") + suffix


def tabulate(columns: Iterable[Column], items: list[Item]) -> tuple[list[Column], list[list[Any]]]:
    """The columns that are shown, and a row for each item. Without any, every field is a column."""
    columns = list(columns) or [Column(name, name) for item in items[:1] for name in item if name != "key"]
    filled = [(column, [column.cell(item) for item in items]) for column in columns]
    shown = [(c, cells) for c, cells in filled if not c.sparse or any(v not in (None, "") for v in cells)]
    return [column for column, _ in shown], [[cells[row] for _, cells in shown] for row in range(len(items))]


def size(field: str) -> Cell:
    return lambda item: len(item[field])


def tally(counts: Mapping[str, int] | None) -> str:
    return ", ".join(f"{count} {name}" for name, count in (counts or {}).items() if count)


def thousandths(quantities: Mapping[str, Quantity | None]) -> dict[str, int]:
    return readable_amounts({name: q for name, q in quantities.items() if q is not None})[0]


def _amount(resource: str, named: Mapping[str, int]) -> int | None:
    """None when it is not named. `gpu` is any vendor's devices."""
    if resource != "gpu":
        return named.get(resource)
    return gpus_of(named) if any(map(gpus_in_one, named)) else None


def _gpu_resources(*amounts: Mapping[str, int]) -> list[str]:
    return sorted({name for each in amounts for name in each if gpus_in_one(name) and each[name]})


def use_in(resource: str, used: Mapping[str, int], limit: Mapping[str, int]) -> Use | str | None:
    """Of thousandths. A pod cannot have one GPU resource for another, so a sum would hide that one is used up."""
    if resource == "gpu" and (names := _gpu_resources(used, limit)):
        if len(names) > 1:
            return ", ".join(f"{Use(name, used.get(name, 0), limit.get(name))} {name}" for name in names)
        limit = {name: limit[name] for name in names if name in limit}
    taken, most = _amount(resource, used), _amount(resource, limit)
    return None if taken is None and most is None else Use(resource, taken or 0, most)


def use(
    resource: str, used: Mapping[str, Quantity], limit: Mapping[str, Quantity] | None
) -> Use | str | None:
    return use_in(resource, thousandths(used), thousandths(limit or {}))


def use_of(resource: str, used: str, limit: str) -> Cell:
    """The bar of one resource, from the two fields that have these names."""
    return lambda item: use(resource, item[used], item[limit])


def in_words(quantities: Mapping[str, Quantity | None]) -> str:
    """The amount that tells most: the GPUs, or else the CPUs, or else the first."""
    named = thousandths(quantities)
    if len(names := _gpu_resources(named)) > 1:
        return " + ".join(f"{rounded(named[name], name)} {name}" for name in names)
    for resource, unit in (("gpu", "GPU"), ("cpu", "CPU"), *((name, name) for name in quantities)):
        if (amount := _amount(resource, named)) is not None:
            return f"{rounded(amount, resource)} {unit}"
    return ""


def amounts(field: str) -> Cell:
    return lambda item: in_words(item[field] or {})
