"""yunikorn views."""

VIEWS = ()
