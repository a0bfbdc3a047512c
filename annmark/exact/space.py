"""Every metric as a float32 inner product, with the rounding accounted for.

A cost is a rising function of the distance. For a query u and a row v, `Space` promises

    cost >= u.bias + v.bias - u.vector @ v.vector - slack(dimension) * u.length * v.length

with enough to spare for summing all of that in float32. A vector for which float32 can
promise nothing is "wild": its bias is minus infinity, so no screen ever rules it out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annmark.exact.arithmetic import widened
from annmark.model import InputError, Metric

LARGEST_VALUE = 1e150  # its square must fit in float64
LARGEST_SQUARE = 1e24
SHORTEST = 1e-12  # added to lengths; outweighs whatever underflows
EPSILON_64 = 2.0**-52


class Points(NamedTuple):
    vectors: NDArray
    bias: NDArray
    lengths: NDArray


def slack(dimension: int) -> float:
    """Over twice the relative error of a float32 inner product, summed in any order."""
    return float(np.expm1(min(dimension + 16, 1 << 24) * 2.0**-23))


class Space:
    """Centres and scales vectors. The sample decides only how tight the bounds are."""

    def __init__(self, sample: NDArray, metric: Metric, always_centre: bool) -> None:
        self.metric = metric
        values = self._placed(sample, np.dtype(np.float64))[0]
        peaks = np.abs(values).max(axis=1)
        usual = values[peaks <= min(4 * middle(peaks), LARGEST_VALUE)]
        centre = usual.sum(axis=0) / max(1, len(usual))
        spread = middle(np.abs(values - centre).max(axis=1)) or middle(peaks)
        if not always_centre and middle(peaks) < 2 * spread:
            centre[:] = 0  # float32 is precise enough as it is, which saves a pass over the rows
        exponent = int(np.clip(np.frexp(spread)[1], -200, 200))
        self.scale = 2.0**-exponent if abs(exponent) > 10 else 1.0
        delicate = abs(exponent) > 60 or (metric == "cosine" and spread < 0.01)
        self.precision = np.result_type(sample.dtype, np.float64 if delicate else np.float32)
        self.centre = centre.astype(self.precision).astype(np.float64)
        self.dimension = len(centre)

    def cost(self, distances: NDArray) -> NDArray:
        if self.metric == "euclidean":
            return (distances * self.scale) ** 2 / 2
        return distances * self.scale**2 / (2 if self.metric == "hamming" else 1)

    def rows(self, vectors: NDArray) -> Points:
        return self._points(vectors, self.precision, self.centre)

    def queries(self, vectors: NDArray) -> Points:
        if self.metric != "ip":
            return self._points(vectors, np.dtype(np.float64), self.centre)
        points = self._points(vectors, np.dtype(np.float64), np.zeros(self.dimension))
        centre = self.centre * self.scale
        shift = (vectors.astype(np.float64) * self.scale) @ centre
        rounding = 4 * (self.dimension + 16) * EPSILON_64 * np.linalg.norm(centre) * points.lengths
        bias = points.bias - shift - rounding
        return points._replace(bias=np.where(np.isfinite(bias), bias, -np.inf))

    def _placed(self, vectors: NDArray, precision: np.dtype) -> tuple[NDArray, NDArray]:
        """Vectors for which cosine and Hamming are Euclidean, and which rows have no direction."""
        if self.metric == "hamming":
            vectors = np.unpackbits(vectors.view(np.uint8), axis=1)
        values = widened(vectors, precision)
        if self.metric != "cosine":
            return values, np.empty(0, np.intp)
        squares = np.vecdot(values, values)
        safe = np.finfo(precision).max ** 0.75
        odd = np.flatnonzero(~((squares > 1 / safe) & (squares < safe)))
        squares[odd] = np.inf
        out = None if np.may_share_memory(values, vectors) else values
        return np.multiply(values, 1 / np.sqrt(squares)[:, None], out=out), odd

    def _points(self, vectors: NDArray, precision: np.dtype, centre: NDArray) -> Points:
        values, odd = self._placed(vectors, precision)
        if centre.any():
            values = values - centre.astype(precision)
        if self.scale != 1:
            values = values * self.scale
        values = values.astype(np.float32, copy=False)
        if self.metric == "cosine" and not centre.any():
            squares = np.full(len(values), self.scale**2)
            squares[odd] = 0
        else:
            squares = np.vecdot(values, values).astype(np.float64)
        error = slack(self.dimension)
        lengths = np.sqrt(squares) * (1 + error) + SHORTEST
        bias = squares * (0 if self.metric == "ip" else 0.5 - 2 * error) - SHORTEST**2
        wild = ~(squares < LARGEST_SQUARE)
        if self.metric == "cosine":
            # Normalising moves both vectors a little; the float64 distance is rounded too.
            steps = (self.dimension + 16) * self.scale
            moved = steps * float(np.finfo(self.precision).eps)
            bias -= moved * (2 * lengths + moved) + 2 * steps * EPSILON_64 * self.scale
            bias[odd] += 0.499 * self.scale**2  # a zero vector is at 1, not 1/2, from the rest
            wild[odd] |= (vectors[odd] != 0).any(axis=1)
        if wild.any():
            if not (np.abs(vectors[wild], dtype=np.float64) <= LARGEST_VALUE).all():
                raise InputError(
                    f"A vector holds NaN or a value beyond {LARGEST_VALUE}. Remove or rescale it."
                )
            values = np.where(wild[:, None], np.float32(0), values)
            bias[wild], lengths[wild] = -np.inf, SHORTEST
        return Points(values, bias, lengths)


def middle(values: NDArray) -> float:
    return float(np.sort(values)[len(values) // 2])
