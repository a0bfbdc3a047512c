"""A workload's slices and strata, as arrays that outlive the dataset."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annmark.metrics.slices import ALPHA, Breakdown, Groups, break_down, break_down_change


@dataclass(frozen=True)
class Slicing:
    groups: tuple[Groups, ...]
    wanted: NDArray  # each query's number of true neighbours
    weights: NDArray
    strata: str = ""  # what the weights stand for, unless they are equal

    def break_down(self, hits: NDArray, alpha: float = ALPHA) -> Breakdown:
        return break_down(hits, self.groups, wanted=self.wanted, weights=self.weights, alpha=alpha)

    def change(self, after: NDArray, before: NDArray) -> Breakdown:
        return break_down_change(
            after, before, self.groups, wanted=self.wanted, weights=self.weights
        )

    def arrays(self) -> dict[str, NDArray]:
        """Plain arrays, whose names all start with `slices.`."""
        found = {
            "names": np.array([own.name for own in self.groups], str),
            "wanted": self.wanted,
            "weights": self.weights,
            "strata": np.array(self.strata),
        }
        for number, own in enumerate(self.groups):
            found |= {
                f"{number}.labels": np.array(own.labels, str),
                f"{number}.shape": np.array(own.shape),
                f"{number}.cells": own.cells,
                f"{number}.codes": own.codes,
                **({} if own.corpus is None else {f"{number}.corpus": own.corpus}),
            }
        return {f"slices.{name}": array for name, array in found.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray] | None) -> "Slicing | None":
        """None where they hold no slices."""
        if not arrays or "slices.names" not in arrays:
            return None
        own = {name.removeprefix("slices."): array for name, array in arrays.items()}
        groups = tuple(
            Groups(
                name,
                tuple(own[f"{number}.labels"].tolist()),
                tuple(own[f"{number}.shape"].tolist()),
                own[f"{number}.cells"],
                own[f"{number}.codes"],
                own.get(f"{number}.corpus"),
            )
            for number, name in enumerate(own["names"].tolist())
        )
        return cls(groups, own["wanted"], own["weights"], own["strata"].item())
