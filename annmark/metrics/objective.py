"""Is recall credibly below an objective, anywhere?"""

from typing import Literal

from annmark.metrics.slices import ALPHA, Breakdown, Slice
from annmark.model import Frozen

MONTH = 30


class Objective(Frozen, frozen=True):
    level: float
    verdict: Literal["met", "missed", "undecided"]
    below: tuple[str, ...]  # the mean, then the worst first
    undecided: tuple[str, ...]  # the sample is too small to tell


def alpha_for(audit: int) -> float:
    """After the first audit, a month of them shares the risk of one, or chance would page often."""
    return ALPHA if audit == 1 else ALPHA / MONTH


def judge(found: Breakdown, level: float) -> Objective:
    """Where nothing is below `level`, it is missed with at most half the alpha of `found`."""
    mean, *slices = everything(found).items()
    parts = [mean, *sorted(slices, key=lambda pair: pair[1].joint.high)]
    below = tuple(name for name, part in parts if part.joint.high < level)
    unsure = tuple(name for name, part in parts if part.estimate.low < level <= part.joint.high)
    return Objective(level, "missed" if below else "undecided" if unsure else "met", below, unsure)


def everything(found: Breakdown) -> dict[str, Slice]:
    return {"the mean": found.overall, **found.named()}
