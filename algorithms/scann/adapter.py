"""Tree, asymmetric hashing and exact reordering, as in ScaNN's own example."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scann import scann_ops_pybind as scann

from .geometry import unit_rows


class Adapter:
    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        self.metric, self.threads = metric, threads
        self.pool_size = 0

    def build(
        self,
        vectors: NDArray,
        num_leaves: int,
        dims_per_block: int,
        anisotropic_threshold: float | None,
        training_sample_size: int,
        soar_lambda: float | None,
    ) -> None:
        cosine = self.metric == "cosine"
        distance = "squared_l2" if self.metric == "euclidean" else "dot_product"
        threshold = math.nan if anisotropic_threshold is None else anisotropic_threshold
        if self.metric == "ip":
            # The threshold is an inner product, and its usual value is meant for unit vectors.
            threshold *= math.sqrt(np.median(np.einsum("ij,ij->i", vectors, vectors)))
        self.searcher = (
            scann.builder(unit_rows(vectors) if cosine else vectors, 10, distance)
            .set_n_training_threads(self.threads)
            .tree(
                num_leaves,
                1,
                training_sample_size=training_sample_size,
                spherical=cosine,  # right for unit vectors only
                quantize_centroids=True,
                soar_lambda=soar_lambda,
            )
            .score_ah(dims_per_block, anisotropic_quantization_threshold=threshold)
            .reorder(100)
            .build()
        )

    def configure(self, leaves: int, reorder: int) -> None:
        self.leaves, self.reorder = leaves, reorder

    def search(self, query: NDArray, k: int) -> NDArray:
        return self.searcher.search(query, k, max(k, self.reorder), self.leaves)[0]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        arguments = (queries, k, max(k, self.reorder), self.leaves)
        if threads == 1:
            ids, distances = self.searcher.search_batched(*arguments)
        else:
            if threads != self.pool_size:
                self.searcher.set_num_threads(threads)
                self.pool_size = threads
            # With the default of 256 queries a task, a small batch would leave cores idle.
            size = min(256, math.ceil(len(queries) / (4 * threads)))
            ids, distances = self.searcher.search_batched_parallel(*arguments, batch_size=size)
        # Short answers are padded with id 0 and NaN.
        return np.where(np.isnan(distances), -1, ids.astype(np.int64))

    def shortlist(self, queries: NDArray, k: int) -> NDArray:
        return self.search_batch(queries, max(k, self.reorder), self.threads)

    def save(self, folder: Path) -> None:
        self.searcher.serialize(str(folder), relative_path=True)

    def load(self, folder: Path, dimension: int) -> None:
        self.searcher = scann.load_searcher(str(folder))
