"""Failures of servers, feeds and the archive. Each message names the cause and any remedy."""

from ..events.errors import BadInput, BrokenChain, NotFound, SchedlogError


class NotKept(NotFound):
    """Retention has dropped that part of the log."""

    def __init__(self, what: str, seq: int, time: str) -> None:
        super().__init__(f"{what} is no longer kept: retention has cut the log after record {seq}, at {time}")


class Unreachable(SchedlogError):
    """A server cannot be reached."""

    exit_status = 3


class Unauthorized(SchedlogError):
    """A server does not accept the token."""


class Forbidden(SchedlogError):
    """The token's owner may not see that."""


class Refused(BadInput):
    """To a client, what `Forbidden` is to the server."""


class ListAgain(SchedlogError):
    """A cursor is expired or of another generation: list the view again, and follow from the new cursor."""


class ProjectionFailed(SchedlogError):
    """A user's own projection raised, or returned what the protocol does not allow."""


class Lost(BrokenChain):
    """The archive no longer has the records from `seq` to `last`, which it should have."""

    def __init__(self, message: str, seq: int, last: int) -> None:
        SchedlogError.__init__(self, message)
        self.seq, self.last = seq, last
