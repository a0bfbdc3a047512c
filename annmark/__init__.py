"""A benchmark harness for approximate nearest-neighbour search."""

import lazy_loader

# The public names stand in __init__.pyi and load on first use, to keep the commands quick to start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
