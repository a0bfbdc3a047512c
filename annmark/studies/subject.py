"""One algorithm with one set of build parameters, on a bench whose records are not kept."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from annmark.catalog.folders import Catalog
from annmark.measure.bench import Bench
from annmark.model import InputError
from annmark.store.scratch import store_in
from annmark.studies.config import Sweep
from annmark.studies.contenders import arena, read_contender
from annmark.studies.plan import Cell


@contextmanager
def subject(
    algorithm: str, dataset: str | Path | None, catalogs: Iterable[str | Path], **settings: Any
) -> Iterator[tuple[Bench, Cell, Sweep]]:
    """`algorithm` is words such as `hnswlib M=16 ef=40`, or a config. `settings` are a sweep's."""
    catalog = Catalog(catalogs)
    contender = read_contender(algorithm, catalog)
    if len(contender.cells) > 1:
        raise InputError(f"{algorithm!r} asks for {len(contender.cells)} builds; ask for one")
    given = settings | ({"datasets": [str(dataset)]} if dataset else {})
    sweep = (contender.config or Sweep()).changed(**given)
    with (
        store_in(None, "subject") as store,
        arena(sweep, [contender], store, catalog) as (bench, (placed,)),
    ):
        if filters := bench.workload.filters:
            raise InputError(f"this study takes no filters; leave out {filters.name}")
        yield bench, placed.cells[0], sweep
