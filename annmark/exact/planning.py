"""Which screen is fastest for this data on this CPU. Every choice gives the same answer."""

import math
import time
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from annmark.exact import kernel
from annmark.exact.pilot import Pilot
from annmark.exact.projected import REST_COLUMNS, ProjectedScreen, principal_axes
from annmark.exact.quantised import ByteScreen
from annmark.exact.screens import FloatScreen, Screen

WORTH_PLANNING = 4e10  # multiplications: about what loading onnxruntime and the trials take
MANY_QUERIES = 256  # fewer do not repay preparing the rows
TRIAL_QUERIES = 96
WIDTHS = (512, 384, 256, 192, 160, 128, 96, 80, 64, 48, 32, 16)
# Work is counted in float32 multiplications within a matrix product.
QUANTISING_A_VALUE = 100
KEEPING_A_CANDIDATE = 14_000
MEASURING_A_VALUE = 60


def choose_screen(pilot: Pilot, queries: NDArray) -> Screen:
    """Tries screens on the pilot's sample, and counts the candidates that each lets through."""
    dimension, count = pilot.space.dimension, len(queries)
    whole = count * pilot.total * dimension
    if count < MANY_QUERIES or whole < WORTH_PLANNING or dimension > kernel.MOST_COLUMNS:
        return FloatScreen()
    trial = queries[:: math.ceil(count / TRIAL_QUERIES)]
    points = pilot.space.queries(trial)
    rank = math.ceil(pilot.k * len(pilot.sample) / pilot.total)
    limits = pilot.space.cost(pilot.distance_at(trial, rank))

    def work(screen: Screen, multiplications: float) -> float:
        """For one query and one row."""
        tiles = screen.sift(screen.rows(pilot.points), screen.queries(points), limits)
        admitted = sum(int((tile.bounds <= limits[tile.owners]).sum()) for tile in tiles)
        share = admitted / (len(trial) * len(pilot.sample))
        return multiplications + share * (KEEPING_A_CANDIDATE + MEASURING_A_VALUE * dimension)

    prices: dict[Screen, float] = {FloatScreen(): 1}
    if byte_price() < math.inf:
        prices[ByteScreen()] = byte_price() + QUANTISING_A_VALUE / count
    works = {screen: work(screen, price * dimension) for screen, price in prices.items()}
    inner = min(works, key=works.__getitem__)
    if whole > 100 * dimension**3:  # or else finding the axes takes more than they save
        others = pilot.space.queries(queries[1 :: math.ceil(count / 2048)])
        axes = principal_axes(np.vstack([pilot.points.vectors[:2048], others.vectors]))
        previous = math.inf
        for width in (width for width in WIDTHS if width <= 0.8 * dimension):
            screen = ProjectedScreen(axes[:, : width - REST_COLUMNS], inner)
            works[screen] = work(screen, width * (prices[inner] + dimension / count))
            if works[screen] > 1.2 * previous:
                break
            previous = works[screen]
    return min(works, key=works.__getitem__)


@cache
def byte_price() -> float:
    """The time of an 8-bit product over a float32 one; infinite if this CPU gets it wrong."""
    if not kernel.signed_peak():
        return math.inf
    unsigned, signed = np.ones((512, 128), np.uint8), np.ones((128, 256), np.int8)
    left, right = unsigned.astype(np.float32), signed.astype(np.float32)
    return _seconds(lambda: kernel.multiply(unsigned, signed)) / _seconds(lambda: left @ right)


def _seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(8):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)
