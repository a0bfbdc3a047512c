"""From ann-benchmarks' definitions to an ordinary sweep and catalog."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from annmark.catalog.algorithms import algorithm_names
from annmark.catalog.definitions import (
    PREFIX,
    THEIR_NAMES,
    Definition,
    Definitions,
    make_catalog,
    name_here,
    read_definitions,
)
from annmark.catalog.folders import Catalog, unknown
from annmark.data.opening import open_dataset
from annmark.model import Corpus, InputError
from annmark.studies.config import Grid, Source, Sweep

log = logging.getLogger(__name__)


def with_definitions(
    sweep: Sweep,
    folder: str | Path,
    algorithms: Sequence[str] = (),
    *,
    requirements: str | Path | None = None,
    image: str | None = None,
    disabled: bool = False,
    catalogs: Iterable[str | Path] = (),
) -> tuple[Sweep, Path]:
    """A sweep of a folder's wrappers on the datasets of `sweep`, and the catalog that it needs.

    By default all wrappers that are not disabled run. `algorithms` may also name a catalog's.
    """
    if requirements and image:
        raise InputError("give either --requirements or --image, not both")
    if image and sweep.isolation == "venv":
        raise InputError("--image is for --isolation docker")
    catalog, found = Catalog(catalogs), read_definitions(Path(folder))
    wanted, others = _named(algorithms, found, catalog) if algorithms else (found, [])
    used: Definitions = {}
    sources: list[str | Source] = []
    for source in sweep.sources:
        corpus = open_dataset(source.name, source.metric or sweep.metric, catalog).corpus
        grids = {name: (sweep.grids(source) or {}).get(name, [Grid()]) for name in others}
        for name, by_metric in wanted.items():
            if not (definition := by_metric.get(corpus.metric)):
                if algorithms:
                    log.warning("Leaving out %s: it is not defined for %s", name, corpus.metric)
            elif algorithms or disabled or not definition.entry.disabled:
                used[name], grids[name] = by_metric, _grids(definition, corpus, source.k or sweep.k)
        if grids.keys().isdisjoint(used):
            raise InputError(
                f"{folder}: nothing to run for the metric {corpus.metric} of {corpus.name}. A "
                "definition that is disabled runs when named with --algorithm"
            )
        sources.append(replace(source, algorithms={**grids}))
    made = make_catalog(used, Path(requirements) if requirements else None, image)
    return replace(sweep, datasets=sources, isolation="docker" if image else sweep.isolation), made


def _named(
    names: Sequence[str], found: Definitions, catalog: Catalog
) -> tuple[Definitions, list[str]]:
    """A name that both have means the wrapper, unless that is also named with its prefix."""
    wanted, others, known = {}, [], algorithm_names(catalog)
    for name in names:
        here = name_here(name)
        if name in known and (here not in found or here in names):
            others.append(name)
        elif here in found:
            wanted[here] = found[here]
        else:
            raise unknown("algorithm", name, [*(n.removeprefix(PREFIX) for n in found), *known])
    return wanted, others


def _grids(definition: Definition, corpus: Corpus, k: int) -> list[Grid]:
    variables = {
        "@metric": THEIR_NAMES[corpus.metric][1],
        "@dimension": corpus.dimension * (8 if corpus.metric == "hamming" else 1),
        "@count": k,
    }
    runs = definition.runs(variables)
    return [Grid({"args": builds}, {"args": searches}) for builds, searches in runs]
