"""Pure folds from records to views."""

from .change import Change, Item, apply_change
from .view import Projection

__all__ = ["Change", "Item", "Projection", "apply_change"]
