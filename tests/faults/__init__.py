"""The bridge under seeded faults; docs/fault-tests.md has the method."""
