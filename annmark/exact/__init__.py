"""Exact nearest neighbours: the ground truth that every recall is measured against."""

from annmark.exact.arithmetic import distances
from annmark.exact.filtered import nearest_among
from annmark.exact.search import nearest

__all__ = ["distances", "nearest", "nearest_among"]
