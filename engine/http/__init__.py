"""The HTTP API: views, the change feed and metrics."""
