"""The columns of Kueue's queues."""

from collections import Counter

from ..change import Item
from ..columns import Cell, Column, Use, in_words, thousandths, use_in


def _total(item: Item, part: str) -> Counter[str]:
    """The sum over the queue's flavors."""
    total = Counter[str]()
    for each in item["flavors"].values():
        total.update(thousandths({name: figures[part] for name, figures in each.items()}))
    return total


def _use(resource: str) -> Cell:
    def cell(item: Item) -> Use | str | None:
        used, quota = _total(item, "used"), _total(item, "quota")
        return use_in(resource, used, {name: quota[name] for name in used})

    return cell


def _count(name: str) -> Cell:
    return lambda item: item["counts"][name]


def _limit(part: str) -> Cell:
    def cell(item: Item) -> str:
        words = {
            flavor: in_words({name: figures[part] for name, figures in each.items()})
            for flavor, each in item["flavors"].items()
        }
        return ", ".join(
            f"{text} {flavor}" if len(words) > 1 else text for flavor, text in words.items() if text
        )

    return cell


FLAVORS = Column("Flavors", lambda item: ", ".join(item["flavors"]))
COUNT_COLUMNS = (
    Column("Pending", _count("pending")),
    Column(
        "Reserved", lambda item: item["counts"]["reserving"] - item["counts"]["admitted"] or None, sparse=True
    ),
    Column("Admitted", _count("admitted")),
)
USE_COLUMNS = (Column("CPU", _use("cpu"), wide=True), Column("GPU", _use("gpu"), wide=True))
LIMIT_COLUMNS = (
    Column("Borrow", _limit("borrowing_limit"), sparse=True),
    Column("Lend", _limit("lending_limit"), sparse=True),
)
