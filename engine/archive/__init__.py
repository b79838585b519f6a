"""The archive: old records in compressed segments, with snapshots, an index, and retention."""
