"""How long a notifier waits."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Every field is in seconds."""

    round: float = 0.5
    # Notices gather until none has come for a while, and so a storm becomes one digest.
    quiet: float = 3
    longest_hold: float = 45
    longest_storm: float = 300
    # A webhook gets only so many messages in this time. The rest gather meanwhile.
    pace: float = 60
    why: float = 30
    request: float = 15
    # Pauses after failures double, from the first to the longest.
    first_pause: float = 1
    longest_pause: float = 60
    cursor: float = 5
