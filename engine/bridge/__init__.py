"""The bridge: records a live cluster. The log is its only state."""
