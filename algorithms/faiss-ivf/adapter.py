import faiss
import numpy as np
from numpy.typing import NDArray

from .faiss_index import FaissIndex


class Adapter(FaissIndex):
    def build(self, vectors: NDArray, nlist: int, storage: str, seed: int) -> None:
        self.create(vectors, f"BIVF{nlist}" if self.binary else f"IVF{nlist},{storage}")
        self.index.cp.seed = seed
        self.fill(vectors)

    def configure(self, nprobe: int) -> None:
        self.index.nprobe = nprobe
        self.parameters = faiss.SearchParametersIVF(nprobe=nprobe)

    def add(self, vectors: NDArray, ids: NDArray) -> None:
        self.index.add_with_ids(self.prepared(vectors), ids)

    def remove(self, ids: NDArray) -> None:
        self.index.remove_ids(faiss.IDSelectorBatch(ids))

    def trace(self, queries: NDArray, k: int) -> dict[str, NDArray]:
        index = self.index
        sizes = np.array([index.invlists.list_size(number) for number in range(index.nlist)])
        lists = index.quantizer.search(queries, min(index.nprobe, index.nlist))[1]
        return {"scanned": sizes[lists].sum(axis=1)}
