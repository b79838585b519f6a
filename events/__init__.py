"""The record, the objects inside it, and how to build both for tests."""

from .errors import BadInput, BrokenChain, SchedlogError
from .quantity import format_quantity, parse_quantity
from .record import Event, Record

__all__ = ["BadInput", "BrokenChain", "Event", "Record", "SchedlogError", "format_quantity", "parse_quantity"]
