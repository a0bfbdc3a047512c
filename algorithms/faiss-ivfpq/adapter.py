"""IVF with 4-bit fast-scan codes, and a refine stage over the best k x k_factor."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from .faiss_index import FaissIndex


class Adapter(FaissIndex):
    def build(
        self,
        vectors: NDArray,
        nlist: int,
        dims_per_block: int,
        residuals: bool,
        refine: str,
        seed: int,
    ) -> None:
        blocks, left_over = divmod(vectors.shape[1], dims_per_block)
        blocks += bool(left_over)
        padding = f"Pad{blocks * dims_per_block}," if left_over else ""
        codes = f"PQ{blocks}x4fs{'r' if residuals else ''}"
        stage = "RFlat" if refine == "Flat" else f"Refine({refine})"
        self.create(vectors, f"{padding}IVF{nlist},{codes},{stage}")
        faiss.extract_index_ivf(self.index).cp.seed = seed
        self.fill(vectors)

    def configure(self, nprobe: int, k_factor: float) -> None:
        faiss.extract_index_ivf(self.index).nprobe = nprobe
        self.index.k_factor = max(1, k_factor)
        # On the refine stage's own parameters, a selector would be silently ignored.
        self.parameters = inner = faiss.SearchParametersIVF(nprobe=nprobe)
        if isinstance(faiss.downcast_index(self.index.base_index), faiss.IndexPreTransform):
            inner = faiss.SearchParametersPreTransform(index_params=inner)
        self.refining = faiss.IndexRefineSearchParameters(
            k_factor=self.index.k_factor, base_index_params=inner
        )

    def search_batch_within(self, queries: NDArray, k: int, threads: int, selector: Any) -> NDArray:
        self.parameters.sel = selector
        return self.index.search(queries, k, params=self.refining)[1]

    def shortlist(self, queries: NDArray, k: int) -> NDArray:
        return self.index.base_index.search(queries, int(k * self.index.k_factor))[1]

    def add(self, vectors: NDArray, ids: NDArray) -> None:
        """The refine stage knows no ids, but only places: so each id is its own place there."""
        vectors, store = self.prepared(vectors), faiss.downcast_index(self.index.refine_index)
        self.index.base_index.add_with_ids(vectors, ids)
        self.index.ntotal = store.ntotal = max(store.ntotal, int(ids.max()) + 1)
        store.codes.resize(store.ntotal * store.code_size)
        codes = faiss.rev_swig_ptr(store.codes.data(), store.codes.size())
        codes.reshape(store.ntotal, -1)[ids] = store.sa_encode(vectors)

    def remove(self, ids: NDArray) -> None:
        self.index.base_index.remove_ids(faiss.IDSelectorBatch(ids))
        # faiss leaves old codes in a list's last block, and would OR new ones into them.
        lists = faiss.downcast_InvertedLists(faiss.extract_index_ivf(self.index).invlists)
        empty = np.zeros(lists.packer.code_size, np.uint8)
        for number in range(lists.nlist):
            blocks, used = divmod(lists.list_size(number), lists.n_per_block)
            if used:
                codes = faiss.rev_swig_ptr(lists.get_codes(number), (blocks + 1) * lists.block_size)
                for place in range(used, lists.n_per_block):
                    lists.packer.pack_1(empty, place, codes.reshape(blocks + 1, -1)[blocks:])
