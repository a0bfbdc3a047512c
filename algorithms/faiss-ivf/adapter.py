import faiss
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
