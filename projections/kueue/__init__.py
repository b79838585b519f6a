"""kueue views."""

VIEWS = ()
