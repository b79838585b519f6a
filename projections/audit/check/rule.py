"""What the rules about lasting conditions share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from ...change import Item
from ...fold import Fold
from ...view import View
from .findings import Condition, Mark
from .signs import Signs


class Rule(ABC):
    """Notes when things begin, at a constant cost for each change, and words them only at the end."""

    views: ClassVar[tuple[str, ...]]

    def __init__(self, fold: Fold, signs: Signs) -> None:
        self.fold, self.signs = fold, signs

    def summary(self, view: str, key: str) -> Item | None:
        projection = self.fold.projections[view]
        assert isinstance(projection, View)
        return projection.summary(key)

    @abstractmethod
    def changed(self, view: str, key: str, item: Item | None, mark: Mark) -> None:
        """An item of one of its `views` has this summary now, or is gone."""

    @abstractmethod
    def conditions(self) -> Iterator[Condition]: ...
