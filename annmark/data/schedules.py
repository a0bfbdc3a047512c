"""What happens to an index over time, and the built-in scenarios."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from annmark.data.ordering import ROW, plain_column, rising_order
from annmark.model import Dataset, InputError

STEPS, MOST_STEPS = 10, 1000
SHARES = {"deletion": 0.8, "drift": 0.5, "window": 0.5}


@dataclass(frozen=True)
class Change:
    """Some ids leave; then some arrive, with the vectors of `rows`. A replacement is both."""

    removed: NDArray = field(default_factory=lambda: np.empty(0, np.int64))
    added: NDArray = field(default_factory=lambda: np.empty(0, np.int64))
    rows: NDArray = field(default_factory=lambda: np.empty(0, np.int64))


@dataclass(frozen=True)
class Step:
    """The changes since the last search, and then a search."""

    number: int
    changes: list[Change]


@dataclass(frozen=True)
class Schedule:
    """Ids are numbers below the dataset's rows, and start out with the vector of that row."""

    name: str
    first: NDArray  # the ids that the index is built on
    steps: list[Step]
    column: str | None = None  # the attribute in whose order rows arrive

    @property
    def changes(self) -> list[Change]:
        return [change for step in self.steps for change in step.changes]


def scenario(
    dataset: Dataset, text: str, steps: int | None = None, share: float | None = None, seed: int = 0
) -> Schedule:
    """`deletion`, `drift:COLUMN` or `window:COLUMN`: `share` of the rows leave or arrive."""
    kind, _, column = text.partition(":")
    if kind not in SHARES or (kind == "deletion") == bool(column):
        raise InputError(f"the scenario {text!r} must be deletion, drift:COLUMN or window:COLUMN")
    share, total = SHARES[kind] if share is None else share, dataset.corpus.rows
    if not (0 < share < 1 and 1 <= (moving := round(share * total)) < total):
        raise InputError(f"share is {share:g}; some of the {total:,} rows must move, and some stay")
    steps = min(STEPS, moving) if steps is None else steps
    if not 1 <= steps <= min(MOST_STEPS, moving):
        raise InputError(f"steps is {steps}; it must be from 1 to {min(MOST_STEPS, moving):,}")
    if kind == "deletion":
        first, leaving = np.arange(total), np.random.default_rng(seed).permutation(total)[:moving]
        changes = [[Change(removed=ids)] for ids in np.array_split(leaving, steps)]
    else:
        order = rising_order(plain_column(dataset, column))
        first, places = order[:-moving], np.array_split(np.arange(moving), steps)
        changes = [
            [
                Change(added=arriving, rows=arriving),
                *[Change(removed=order[own])] * (kind == "window"),
            ]
            for own in places
            for arriving in [order[len(first) + own]]
        ]
    made = [Step(number, own) for number, own in enumerate([[], *changes])]
    return Schedule(f"{text} of {share:.0%}", first, made, None if column in ("", ROW) else column)
