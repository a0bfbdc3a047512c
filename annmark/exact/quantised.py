"""A screen in 8-bit integers.

With u = u' + du and v = v' + dv, where u' and v' are whole multiples of a step,

    u @ v <= u' @ v' + |u'| |dv| + |du| |v|

and u' @ v' is exact. Rows of like length form groups that share a step and a threshold.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annmark.exact import kernel
from annmark.exact.screens import TILE_SCORES, Candidates, divide, sparse_places
from annmark.exact.space import SHORTEST, Points, slack

GROUP = 128
REPEATS = 8  # numpy compares long lines faster, so this many rows count as one line
BATCH_HITS = 1 << 16


class Coded(NamedTuple):
    """Vectors as `codes` times a step; the other fields hold one value for each group."""

    codes: NDArray
    steps: NDArray
    lengths: NDArray
    errors: NDArray


class Queries(NamedTuple):
    coded: Coded
    bias: NDArray
    shift: NDArray  # what the 128 added to the rows' codes adds to a product


class Rows(NamedTuple):
    coded: Coded
    bias: NDArray
    order: NDArray


class ByteScreen:
    def queries(self, points: Points) -> Queries:
        coded = _coded(points.vectors[:, None], points.lengths[:, None], kernel.signed_peak())
        codes = np.ascontiguousarray(coded.codes.astype(np.int8).T)
        return Queries(coded._replace(codes=codes), points.bias, 128.0 * codes.sum(axis=0))

    def rows(self, points: Points) -> Rows:
        order = np.argsort(points.lengths)
        padded = np.pad(order, (0, -len(order) % GROUP), mode="edge").reshape(-1, GROUP)
        coded = _coded(points.vectors.take(padded, axis=0), points.lengths[padded], 127)
        codes = coded.codes.astype(np.int8).view(np.uint8) ^ 128
        return Rows(coded._replace(codes=codes), points.bias[padded], order)

    def sift(self, rows: Rows, queries: Queries, limits: NDArray) -> Iterator[Candidates]:
        u, v, width = queries.coded, rows.coded, len(limits)
        units = np.outer(v.steps, u.steps)
        error = np.outer(v.errors, u.lengths + u.errors) + np.outer(v.lengths, u.errors)
        floors = queries.bias - error  # plus the row's bias, less the product, is the bound
        lowest = floors + rows.bias.min(axis=1)[:, None]
        needed = (lowest - limits) / units + (queries.shift - 2)
        needed = needed.clip(-(2**30), 2**30).astype(np.int32)
        groups = min(2 * TILE_SCORES // width, 4096) // GROUP

        def tiles() -> Iterator[tuple[NDArray, NDArray]]:
            for first in range(0, len(needed), groups):
                scores = kernel.multiply(v.codes[first * GROUP : (first + groups) * GROUP], u.codes)
                line = needed[first : first + groups].repeat(REPEATS, axis=0)
                line = line.reshape(-1, 1, REPEATS * width)
                hits = sparse_places(scores.reshape(len(line), -1, REPEATS * width) >= line)
                yield hits + first * GROUP * width, scores.take(hits)

        for hits, scores in _batched(tiles()):
            real = slice(hits.searchsorted(len(rows.order) * width))  # the rest is padding
            places, owners = divide(hits[real], width)
            cells = places // GROUP * width + owners
            products = (scores[real] - queries.shift.take(owners)) * units.take(cells)
            bounds = floors.take(cells) + rows.bias.take(places) - products
            yield Candidates(rows.order.take(places), owners, bounds)


def _batched(tiles: Iterator[tuple[NDArray, NDArray]]) -> Iterator[Iterator[NDArray]]:
    """Joins the hits of several tiles, because each numpy call has a fixed price."""
    batch, size = [], 0
    for tile in tiles:
        batch.append(tile)
        size += len(tile[0])
        if size >= BATCH_HITS:
            yield map(np.concatenate, zip(*batch, strict=True))
            batch, size = [], 0
    if batch:
        yield map(np.concatenate, zip(*batch, strict=True))


def _coded(groups: NDArray, lengths: NDArray, peak: int) -> Coded:
    """Rounds `groups[group, row, column]` to whole numbers within `peak`."""
    flat = groups.reshape(len(groups), -1)
    largest = np.maximum(np.maximum(flat.max(axis=1), -flat.min(axis=1)), SHORTEST)
    factors = peak / largest
    scaled = groups * factors[:, None, None]
    codes = np.rint(scaled)
    scaled -= codes
    steps, longest = 1 / factors.astype(np.float64), lengths.max(axis=1)
    rounding = slack(groups.shape[2])
    errors = np.sqrt(np.vecdot(scaled, scaled).max(axis=1)) * steps * (1 + rounding)
    return Coded(codes.reshape(-1, groups.shape[2]), steps, longest, errors + rounding * longest)
