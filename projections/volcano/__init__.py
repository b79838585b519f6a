"""volcano views."""

VIEWS = ()
