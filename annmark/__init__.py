"""A benchmark harness for approximate nearest-neighbour search."""
