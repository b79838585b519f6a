"""The log: reading it from wherever it is kept, and appending to it."""
