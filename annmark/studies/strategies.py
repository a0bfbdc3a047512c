"""Under filters, an algorithm becomes one contender for each strategy that suits it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from annmark.catalog.parameters import evaluate, facts_of
from annmark.digest import digest
from annmark.measure.staging import columns_for
from annmark.model import Algorithm, Estimate, Filters, Knob, Params, Strategy, Workload
from annmark.studies.plan import OVERFETCH, SCANNER, Cell

MOST_OVERFETCH = 4096
NEEDS = {
    "labels": "it filters by one label a query, and these predicates are not that",
    "clauses": "it cannot express these predicates",
}


def under_filters(
    cells: Sequence[Cell], workload: Workload, strategies: Collection[Strategy]
) -> tuple[list[Cell], dict[str, str]]:
    """The cells for each strategy, and why any algorithm cannot filter natively."""
    filters, facts, corpus = workload.filters, workload.task.filters, workload.dataset.corpus
    if not filters or not facts:
        return list(cells), {}
    found, unsupported = [], {}
    for cell in cells:
        form = evaluate(cell.algorithm.filters, facts_of(corpus))
        algorithm = replace(cell.algorithm, filters=form)
        own: Strategy = "scan" if algorithm.name == SCANNER else "native"
        if own in strategies:
            if reason := _obstacle(form, filters):
                unsupported[algorithm.name] = reason
            else:
                native = replace(algorithm, strategy=own)
                found.append(Cell(native, cell.build, _without_overfetch(cell.searches)))
        if "post" in strategies and own != "scan":
            found.append(replace(cell, algorithm=_post(algorithm, facts.selectivity)))
    return found, unsupported


def _obstacle(form: str | None, filters: Filters) -> str | None:
    if not form:
        return "it has no filter of its own"
    return NEEDS[form] if columns_for(filters, form) is None else None


def _post(algorithm: Algorithm, selectivity: Estimate) -> Algorithm:
    """The over-fetch is the effort knob. Even 1 may do, where a filter agrees with the query."""
    usual = math.ceil(2 / selectivity.value)
    knob = Knob(usual, 1, f"= min({MOST_OVERFETCH}, ceil(rows / k))")
    return replace(algorithm, strategy="post", search={OVERFETCH: knob} | (algorithm.search or {}))


def _without_overfetch(searches: Sequence[Params]) -> list[Params]:
    own = [{n: v for n, v in search.items() if n != OVERFETCH} for search in searches]
    return list({digest(search): search for search in own}.values())
