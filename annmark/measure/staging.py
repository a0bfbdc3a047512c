"""Vectors reach a worker as a file that holds nothing else, truth least of all."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from annmark.digest import blocks
from annmark.files import atomic, cache_folder
from annmark.isolation.owners import this_owner
from annmark.model import Algorithm, Dataset
from annmark.store import shelf

LONGEST_HEADER = 256


def worker_dtype(dataset: Dataset, algorithm: Algorithm) -> str:
    """The data's own type where the library takes it, so converting is no part of the build."""
    own = np.promote_types(dataset.base.dtype, dataset.queries.dtype).name
    return own if own in algorithm.dtypes or dataset.corpus.metric == "hamming" else "float32"


def stage(dataset: Dataset, dtype: str) -> dict[str, Any]:
    """The arguments with which np.memmap opens the base."""
    base = dataset.base
    if isinstance(base, np.memmap) and base.filename and base.dtype == dtype:
        path = Path(base.filename).resolve()
        alone = path.stat().st_size == base.offset + base.nbytes and base.offset <= LONGEST_HEADER
        if alone and base.flags.c_contiguous:
            return {
                "filename": str(path),
                "dtype": dtype,
                "shape": base.shape,
                "offset": base.offset,
            }

    name = f"{dataset.corpus.digest}-{dtype}"
    if not (entry := shelf.find(name)):
        scratch = tempfile.TemporaryDirectory(prefix=f"{this_owner()}.", dir=cache_folder("jobs"))
        with scratch as folder:
            with atomic(Path(folder, "entry", "vectors")) as draft, draft.open("wb") as file:
                for _, block in blocks(base):
                    file.write(block.astype(dtype, copy=False).data)
            entry = shelf.put(name, Path(folder, "entry"))
    return {"filename": str(entry / "vectors"), "dtype": dtype, "shape": base.shape}
