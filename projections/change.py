"""What a projection reports about one record."""

from typing import Any

from msgspec import Struct, field

Item = dict[str, Any]
OPS = ("add", "update", "delete", "transition", "request", "finding")


class Change(Struct, omit_defaults=True, gc=False):
    """One change to one item of a view. `op` decides which other fields are set.

    - `add`: `item`, whole.
    - `update`: `fields` that differ, each with its whole new value, and the names `added` to or
      `removed` from the item's member lists, nested as they are in the item.
    - `delete`: nothing more.
    - `transition`: `from_` (`from` in JSON; None on first sight), `to` and `verdict`. `machine` names the
      field that moved when it is not the item's main state.
    - `request`: the `event` and `action` that a controller would enqueue, with any `fields` to write.
    - `finding`: `rule` and `message`.
    """

    op: str
    key: str
    item: Item | None = None
    fields: Item | None = None
    added: Item | None = None
    removed: Item | None = None
    from_: str | None = field(default=None, name="from")
    to: str | None = None
    verdict: str | None = None
    machine: str | None = None
    event: str | None = None
    action: str | None = None
    rule: str | None = None
    message: str | None = None
    trimmed: bool = False  # The feed cut long values in it, as it was too large to publish.


def apply_change(items: dict[str, Item], change: Change) -> None:
    """Keep a copy of a view, by key, in step with its changes."""
    if change.op == "add" and change.item is not None:
        items[change.key] = change.item
    elif change.op == "delete":
        items.pop(change.key, None)
    elif change.op == "update":
        item = items[change.key] | (change.fields or {})
        items[change.key] = _with_members(item, change.added or {}, change.removed or {})


def _with_members(holder: Item, added: Item, removed: Item, nested: bool = False) -> Item:
    holder = dict(holder)
    for name, names in (added | removed).items():
        if isinstance(names, dict):
            holder[name] = _with_members(
                holder[name], added.get(name, {}), removed.get(name, {}), nested=True
            )
            continue
        holder[name] = sorted({*holder.get(name, ()), *added.get(name, ())} - {*removed.get(name, ())})
        if nested and not holder[name]:
            del holder[name]
    return holder
