"""The rules of `check`: what is wrong with a cluster at one moment of its log."""

from .checker import Checker
from .findings import RULES, Finding, Mark
from .signs import Signs

__all__ = ["RULES", "Checker", "Finding", "Mark", "Signs"]
