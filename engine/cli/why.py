"""The `why` command."""
