"""Is recall credibly below an objective, anywhere?"""

from typing import Literal

from annmark.metrics.slices import Breakdown, Slice
from annmark.model import Frozen


class Objective(Frozen, frozen=True):
    level: float
    verdict: Literal["met", "missed", "undecided"]
    below: tuple[str, ...]  # the mean, then the worst first
    undecided: tuple[str, ...]  # the sample is too small to tell


def judge(found: Breakdown, level: float) -> Objective:
    """Where nothing is below `level`, at most 2.5% of samples miss it, however many slices."""
    mean, *slices = everything(found).items()
    parts = [mean, *sorted(slices, key=lambda pair: pair[1].joint.high)]
    below = tuple(name for name, part in parts if part.joint.high < level)
    unsure = tuple(name for name, part in parts if part.estimate.low < level <= part.joint.high)
    return Objective(level, "missed" if below else "undecided" if unsure else "met", below, unsure)


def everything(found: Breakdown) -> dict[str, Slice]:
    return {"the mean": found.overall, **found.named()}
