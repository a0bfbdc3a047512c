"""Results, and the cache of things that can be made again."""
