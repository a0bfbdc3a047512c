from numpy.typing import NDArray

from .pgvector_index import PgvectorIndex

NODE_BYTES, BYTES_PER_M = 400, 48  # of the graph while it is built, with room to spare


class Adapter(PgvectorIndex):
    method = "hnsw"

    def build(self, vectors: NDArray, m: int, ef_construction: int) -> None:
        graph = vectors.nbytes + len(vectors) * (NODE_BYTES + BYTES_PER_M * m)
        self.create(vectors, {"m": m, "ef_construction": ef_construction}, graph, graph)
