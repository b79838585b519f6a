"""Pure folds from records to views."""

from .change import Change, apply_change
from .view import Projection

__all__ = ["Change", "Projection", "apply_change"]
