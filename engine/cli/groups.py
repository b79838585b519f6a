"""Options that several commands share, and that become one argument."""

import inspect
from collections.abc import Callable
from typing import Any

from .commands import Command


def option_group(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """Offers the parameters of `build` as options, and passes its result as the argument `name`."""
    grouped = inspect.signature(build).parameters

    def wrap(function: Command) -> Command:
        async def run(*args: Any, **options: Any) -> None:
            built = build(**{option: options.pop(option) for option in grouped})
            await function(*args, **options, **{name: built})

        parameters: list[inspect.Parameter] = []
        for parameter in inspect.signature(function).parameters.values():
            parameters += grouped.values() if parameter.name == name else [parameter]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__doc__ = function.__doc__
        return run

    return wrap
