"""Measure one algorithm's front: an explicit grid as written, anything else adaptively."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from annmark.measure.bench import Bench, OutOfTimeError
from annmark.measure.final import Timed
from annmark.measure.trial import work_on
from annmark.model import Params, label
from annmark.studies.budget import Budget
from annmark.studies.builds import Climb
from annmark.studies.config import Sweep
from annmark.studies.curve import lead_mode, measure_curve
from annmark.studies.plan import Cell


@dataclass
class Front:
    timed: list[Timed] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)


def measure_front(
    bench: Bench, cells: Sequence[Cell], sweep: Sweep, budget: Budget, improve: bool = True
) -> Front:
    """Unless it is to `improve`, builds other than the default are left untried."""
    corpus, k, front = bench.workload.dataset.corpus, bench.workload.task.k, Front()
    for cell, share in budget.shared_by(cells):
        params = cell.build_space(corpus).values
        chosen: list[tuple[Params, Sequence[float]]] = [(params, sweep.levels)]
        # Under filters there are many curves, so other builds are tried only on a budget.
        if cell.is_climbable(corpus, k) and (sweep.budget or not bench.workload.filters):
            climb = Climb(bench, cell, sweep.levels, lead_mode(sweep), share)
            climb.start()
            climb.budget = share if improve else Budget.lasting(0)
            climb.improve()
            front.untried += climb.untried
            chosen = _levels_by_build(climb)
        for params, levels in chosen:
            spaces = cell.search_spaces(corpus, params, k)
            curve = partial(measure_curve, spaces=spaces, sweep=sweep, levels=levels)
            seconds = (Budget() if cell.is_explicit else share).left
            try:
                front.timed += work_on(bench, cell.algorithm, params, curve, seconds) or []
            except OutOfTimeError:
                front.untried.append(label(cell.algorithm.curve, params))
    return front


def _levels_by_build(climb: Climb) -> list[tuple[Params, Sequence[float]]]:
    builds = {champion.build.id: champion.build for champion in climb.champions.values()}
    return [
        (build.recipe.params, [n for n, c in climb.champions.items() if c.build.id == build.id])
        for build in builds.values()
    ]
