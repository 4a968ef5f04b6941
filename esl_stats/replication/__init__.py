"""The replication engine: grids, random streams, scheduling, workers and storage."""
