"""The `usage` command."""
