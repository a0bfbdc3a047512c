"""From a sweep's words to the builds that it asks for on one dataset."""

import logging
from dataclasses import dataclass

from annmark.catalog.algorithms import algorithm_names, read_algorithm
from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import Space, evaluate, facts_of, resolve
from annmark.isolation.choice import obstacle
from annmark.model import Algorithm, Corpus, InputError, Isolation, Knob, Params
from annmark.studies.config import Grid, expand, refuse_huge_grid

SCANNER = "exact"  # under filters, the exact scan of the matching rows
OVERFETCH = "overfetch"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cell:
    """One point of a build grid, with the search grid for it. Either may leave things out."""

    algorithm: Algorithm
    build: Params
    searches: list[Params]

    @property
    def is_explicit(self) -> bool:
        """Whether the user chose the search settings, so that the cell runs as written."""
        return all(self.searches)

    def is_climbable(self, corpus: Corpus, k: int) -> bool:
        """Builds can be compared only at matched recall, which takes a free effort knob."""
        space = self.build_space(corpus)
        first, *others = self.search_spaces(corpus, space.values, k)
        return bool(space.free and first.free and not others)

    def build_space(self, corpus: Corpus, turned: Params | None = None) -> Space:
        return resolve(self.algorithm.build, self.build | (turned or {}), facts_of(corpus))

    def search_spaces(self, corpus: Corpus, build: Params, k: int) -> list[Space]:
        """A search that names the effort knob is explicit: the other knobs keep their defaults."""
        declared, facts = self.algorithm.search or {}, facts_of(corpus) | build | {"k": k}
        effort = next((name for name, entry in declared.items() if isinstance(entry, Knob)), None)
        spaces = [resolve(declared, search, facts) for search in self.searches]
        return [space if effort in space.free else Space(space.values, {}) for space in spaces]


def plan(
    catalog: Catalog, grids: dict[str, list[Grid]] | None, filtered: bool = False
) -> list[Cell]:
    cells = []
    for name in grids or algorithm_names(catalog):
        algorithm, size = read_algorithm(catalog, name), 0
        known = algorithm.search
        if filtered and known is not None:
            known = known | {OVERFETCH: 1}
        for grid in grids[name] if grids else [Grid()]:
            builds = expand(grid.build, algorithm.build, f"algorithms.{name}.build")
            searches = expand(grid.search, known, f"algorithms.{name}.search")
            size += len(builds) * len(searches)
            refuse_huge_grid(size, f"algorithms.{name}")
            cells += [Cell(algorithm, build, searches) for build in builds]
    return cells


def suitable(
    cells: list[Cell], corpus: Corpus, isolation: Isolation, named: bool, filtered: bool = False
) -> list[Cell]:
    """Drop, with a word, what cannot run here. A named library that is missing is a failure."""
    reasons = {}
    for algorithm in (cell.algorithm for cell in cells):
        if corpus.metric not in algorithm.metrics:
            reasons[algorithm.name] = f"it does not support the metric {corpus.metric}"
        elif not named and (reason := obstacle(algorithm, isolation)):
            reasons[algorithm.name] = reason
        elif filtered and algorithm.name == SCANNER:
            continue
        elif not named and not evaluate(algorithm.by_default, facts_of(corpus)):
            reasons[algorithm.name] = "on this dataset it runs only when named with --algorithm"
    kept = [cell for cell in cells if cell.algorithm.name not in reasons]
    if not kept:
        causes = "; ".join(f"{name}: {reason}" for name, reason in reasons.items())
        raise InputError(f"nothing can run on {corpus.name}. {causes}")
    for name, reason in reasons.items():
        log.warning("Leaving out %s: %s", name, reason)
    return kept
