"""Questions asked of measured points. Nothing here interpolates or extrapolates."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from annmark.model import Estimate

ROUNDING = 1e-12  # a mean of tenths that is 0.9 may be stored as 0.8999...


class Measured(Protocol):
    @property
    def recall(self) -> Estimate: ...

    @property
    def qps(self) -> float: ...


P = TypeVar("P", bound=Measured)
T = TypeVar("T")


def pareto(items: Iterable[T], scores: Callable[[T], tuple[float, float]]) -> list[T]:
    """The items that no other beats on both scores, by rising first score. Higher is better."""
    front: list[T] = []
    for item in sorted(items, key=scores, reverse=True):
        if not front or scores(item)[1] > scores(front[-1])[1]:
            front.append(item)
    return front[::-1]


def front(points: Iterable[P]) -> list[P]:
    return pareto(points, lambda point: (point.recall.value, point.qps))


def reaches(recall: float, level: float) -> bool:
    return recall >= level - ROUNDING


def fastest_at(points: Iterable[P], level: float) -> P | None:
    enough = (point for point in points if reaches(point.recall.value, level))
    return max(enough, key=lambda point: point.qps, default=None)


def best_recall_at(points: Iterable[P], qps: float) -> P | None:
    """The NeurIPS'21 rule: the best recall among the settings that hold a throughput."""
    enough = (point for point in points if point.qps >= qps)
    return max(enough, key=lambda point: (point.recall.value, point.qps), default=None)


def projected_gain(cores: int, speedup: float | None, target_cores: int) -> tuple[float, float]:
    """How much faster `target_cores` may be than `cores`: by Amdahl's law, and linearly.

    `speedup` is what `cores` were measured to gain over one. Without it, the low end is no gain.
    """
    linear = target_cores / cores
    if speedup is None or cores == 1:
        return 1.0, linear
    speedup = min(max(speedup, 1.0), cores)
    serial_share = (cores / speedup - 1) / (cores - 1)
    return target_cores / (1 + serial_share * (target_cores - 1)) / speedup, linear
