from numpy.typing import NDArray

from .pgvector_index import PgvectorIndex

NODE_BYTES, BYTES_PER_M = 400, 48  # of the graph while it is built, with room to spare


class Adapter(PgvectorIndex):
    method = "hnsw"

    def build(self, vectors: NDArray, m: int, ef_construction: int) -> None:
        graph = vectors.nbytes + len(vectors) * (NODE_BYTES + BYTES_PER_M * m)
        self.create(vectors, {"m": m, "ef_construction": ef_construction}, graph, graph)

    def configure(self, ef_search: int, iterative_scan: str, max_scan_tuples: int | None) -> None:
        # Under a narrow filter this ends the scan, so it must grow with the effort.
        most = max_scan_tuples or max(20_000, 500 * ef_search)
        super().configure(ef_search=ef_search, iterative_scan=iterative_scan, max_scan_tuples=most)
