"""A real nats-server on loopback, shared by every command that uses one data folder."""

from .folder import Address
from .launch import find_nats_server
from .sharing import embedded_server

__all__ = ["Address", "embedded_server", "find_nats_server"]
