"""What the DiskANN adapters share."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .geometry import unit_rows

# Copies of the input that a build leaves behind and no search reads.
SPARE_FILES = ("ann_vectors.bin", "ann_mem.index.data", "ann_sample_data.bin", "ann_sample_ids.bin")


class DiskannIndex:
    index: Any

    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        if not np.__version__.startswith("1."):
            raise RuntimeError("on numpy 2, diskannpy silently repeats its first result")
        self.metric, self.threads, self.folder = metric, threads, workdir
        self.distance = "mips" if metric == "ip" else "l2"
        self.facts: dict[str, Any] = {}

    def open(self) -> None:
        raise NotImplementedError

    def prepared(self, vectors: NDArray) -> NDArray:
        """Cosine is Euclidean distance on the unit sphere, since the disk index has no cosine."""
        if self.metric == "ip":
            return vectors.astype(np.float32, copy=False)
        if self.metric == "euclidean":
            return vectors
        vectors = unit_rows(vectors)
        # A zero vector gets an axis of its own, which puts it at a right angle to every query.
        zero = ~vectors.any(axis=1)
        self.facts["extra_axis"] = bool(zero.any())
        return np.column_stack([vectors, zero]) if zero.any() else vectors

    def queries(self, queries: NDArray) -> NDArray:
        if self.metric == "euclidean":
            return queries
        queries = queries.astype(np.float32, copy=False)
        if self.facts.get("extra_axis"):
            return np.concatenate([queries, np.zeros_like(queries[..., :1])], axis=-1)
        return queries

    def finish_build(self) -> None:
        for name in SPARE_FILES:
            (self.folder / name).unlink(missing_ok=True)
        (self.folder / "facts.json").write_text(json.dumps(self.facts))
        self.open()

    def save(self, folder: Path) -> None:
        shutil.copytree(self.folder, folder, copy_function=os.link, dirs_exist_ok=True)

    def load(self, folder: Path, dimension: int) -> None:
        self.folder, self.facts = folder, json.loads((folder / "facts.json").read_text())
        self.open()
