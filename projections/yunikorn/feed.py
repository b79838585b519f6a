"""What YuniKorn's own feed has said of one application ID. No Kubernetes object affects it."""

from msgspec import Struct

from .lifecycles import CRD_STATES, ENDED, NEW, SHIM

_ACCEPT = ("SubmitApplication", "AcceptApplication")
_RUN = (*_ACCEPT, "RunApplication")
# The shim's events that lead up to each state of the core. Those that it has already had are refused.
_IMPLIED = {
    NEW: ("SubmitApplication",),
    "Accepted": _ACCEPT,
    "Resuming": (*_ACCEPT, "TryReserve", "ResumingApplication"),
    "Starting": _RUN,
    "Running": _RUN,
    "Completing": _RUN,
    "Completed": (*_RUN, "CompleteApplication"),
    "Rejected": ("SubmitApplication", "RejectApplication", "FailApplication"),
    "Failing": ("SubmitApplication", "FailApplication"),
    "Failed": ("SubmitApplication", "FailApplication", "FailApplication"),
}
_ARRIVALS = frozenset((event, dest) for _, event, dest in SHIM.edges)


class Feed(Struct, array_like=True, gc=False):
    """An empty string is something not known."""

    state: str = ""
    shim: str = NEW
    crd_state: str = ""
    queue: str = ""
    user: str = ""
    over: bool = False  # The core's life has ended, or was forgotten.
    recorded: bool = False  # The shim's events are in the log, so none is implied.
    resubmitted: bool = False  # The shim has begun the next life ahead of the core.

    @property
    def live(self) -> bool:
        return bool(self.state) and not self.over

    def report(self, state: str) -> None:
        """The core has moved to another state."""
        if self.over and state not in ENDED:
            if not self.resubmitted and (self.state or state == NEW):
                self.shim = NEW
            self.queue = self.user = ""
            self.resubmitted = False
        self.state, self.over = state, state in ENDED
        if state in CRD_STATES:
            self.crd_state = state
        if not self.recorded:
            for event in _IMPLIED.get(state, ()):
                self.shim = SHIM.fire(self.shim or NEW, event) or self.shim
            if state not in _IMPLIED and self.shim == NEW:
                self.shim = ""

    def forget(self) -> None:
        """The core no longer has the application, and how it ended is not known."""
        self.state, self.over = "", True
        if not self.recorded:
            self.shim = ""

    def fire(self, event: str) -> bool:
        """A recorded event of the shim. False when its state refuses it."""
        first, self.recorded = not self.recorded, True
        opening = SHIM.fire(NEW, event)
        if opening and (first or (self.over and not self.resubmitted)):
            self.shim, self.resubmitted = opening, self.over
            return True
        if first and (event, self.shim) in _ARRIVALS:
            return True  # The core's state had already implied it.
        after = SHIM.fire(self.shim, event)
        self.shim = after or self.shim
        return after is not None
