from numpy.typing import NDArray

from .pgvector_index import PgvectorIndex
from .postgres_server import MEMORY_SHARE, PAGE_BYTES


class Adapter(PgvectorIndex):
    method = "ivfflat"

    def build(self, vectors: NDArray, lists: int) -> None:
        # This build takes only the memory that it needs, so it is offered all.
        self.create(vectors, {"lists": lists}, vectors.nbytes + lists * PAGE_BYTES, MEMORY_SHARE)
