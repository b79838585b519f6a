"""Putting off an import that a library makes and seldom needs."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """Unlike a module of `importlib.util.LazyLoader`, it stays unloaded through an `import` statement."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)
        return getattr(import_module(self.__name__), name)


def defer_aiohttp() -> None:
    """The NATS client imports it only for WebSockets, and that is a quarter of a command's start."""
    deferred = _Deferred("aiohttp")
    deferred.__spec__ = find_spec("aiohttp")
    sys.modules.setdefault("aiohttp", deferred)
