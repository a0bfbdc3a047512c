"""The folders that define algorithms, datasets, sweeps and environments."""
