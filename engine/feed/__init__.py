"""The change feed: its cursors and messages, the projector that writes it, and reading it."""
