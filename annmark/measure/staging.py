"""Vectors and filters reach a worker as files that hold nothing else, truth least of all."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from annmark.digest import blocks, digest
from annmark.files import atomic, cache_folder, writing
from annmark.model import Algorithm, Columns, Dataset, Filters
from annmark.owners import this_owner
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

    def write(folder: Path) -> None:
        with atomic(folder / "vectors") as draft, draft.open("wb") as file:
            for _, block in blocks(base):
                file.write(block.astype(dtype, copy=False).data)

    entry = _shelved(f"{dataset.corpus.digest}-{dtype}", write)
    return {"filename": str(entry / "vectors"), "dtype": dtype, "shape": base.shape}


def columns_for(filters: Filters, form: str) -> Columns | None:
    """What an index must be built with to take these filters; None if it cannot take them."""
    if form == "labels":
        labels = filters.labels()
        return {"labels": {"starts": labels.starts, "values": labels.values}} if labels else None
    if form == "clauses":
        clauses = filters.clauses()
        return clauses.columns if clauses else None
    return {}


def stage_columns(columns: Columns, inputs: Path) -> dict[str, dict[str, str]]:
    """The file of each column's parts. Users' names stay out of file names."""
    paths: dict[str, dict[str, str]] = {}
    for number, (name, parts) in enumerate(columns.items()):
        paths[name] = {part: str(inputs / f"column-{number}-{part}.npy") for part in parts}
        for part, array in parts.items():
            np.save(paths[name][part], array)
    return paths


def stage_filters(filters: Filters, form: str, inputs: Path) -> Path:
    """A folder with the predicates in one form. Workers share the files, which may be large."""
    arrays, predicates = {"counts": filters.counts}, None
    if form == "rows":
        arrays |= {
            part.name: getattr(filters.matches, part.name) for part in fields(filters.matches)
        }
    elif labels := form == "labels" and filters.labels():
        predicates = labels.of_predicate.tolist()
    elif clauses := filters.clauses():
        predicates = clauses.trees

    def write(folder: Path) -> None:
        (folder / "predicates.json").write_text(json.dumps(predicates))
        for part, array in arrays.items():
            np.save(folder / part, array)

    name = f"filters-{digest(*arrays.values(), predicates)}"
    if not (inputs / name).exists():
        shutil.copytree(_shelved(name, write), inputs / name, copy_function=os.link)
    return inputs / name


def _shelved(name: str, write: Callable[[Path], None]) -> Path:
    if entry := shelf.intact(name):
        return entry
    jobs = cache_folder("jobs")
    with writing(jobs), tempfile.TemporaryDirectory(prefix=f"{this_owner()}.", dir=jobs) as scratch:
        draft = Path(scratch, "entry")
        draft.mkdir()
        write(draft)
        return shelf.put(name, draft)
