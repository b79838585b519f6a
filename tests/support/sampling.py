"""How much of a sweep a run takes. `make test THOROUGH=1` takes all of each."""

import os

THOROUGH = bool(os.environ.get("THOROUGH"))


def either(usual, thorough):
    """A count, a stride or a list of inputs."""
    return thorough if THOROUGH else usual
