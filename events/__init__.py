"""The record, the objects inside it, and how to build both for tests."""

from .errors import BadInput, BrokenChain, ListAgain, NotFound, ProjectionFailed, SchedlogError, Unreachable
from .quantity import format_quantity, parse_quantity
from .record import Event, Record

__all__ = [
    "BadInput",
    "BrokenChain",
    "Event",
    "ListAgain",
    "NotFound",
    "ProjectionFailed",
    "Record",
    "SchedlogError",
    "Unreachable",
    "format_quantity",
    "parse_quantity",
]
