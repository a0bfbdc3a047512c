"""Is B faster or slower than A, beyond noise? Did it lose recall?"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import Space
from annmark.data.slicing import make_slicing
from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.heat import Rounds
from annmark.measure.trial import work_on
from annmark.model import Build, InputError, Mode
from annmark.report.comparison import Bands, Comparison, Row
from annmark.store.scratch import store_in
from annmark.studies.comparison import AS_GIVEN, judge_row
from annmark.studies.config import Sweep
from annmark.studies.contenders import Contender, arena, read_contender, unpinned
from annmark.studies.curve import lead_mode
from annmark.studies.entrants import MOST_BUILDS, Entrant, Stable, choose, scout
from annmark.studies.matched import race

BUILDS = 4


def compare(
    a: str | Path,
    b: str | Path,
    dataset: str | Path | None = None,
    *,
    builds: int = BUILDS,
    noise: float = Bands().speed,
    recall_noise: float = Bands().recall,
    results: str | Path | None = None,
    catalogs: Iterable[str | Path] = (),
    **settings: Any,
) -> Comparison:
    """Measure `b` against the baseline `a`. Each is a config file or words like `hnswlib M=16`.

    `settings` are a sweep's, such as `k`, `levels` or `rounds`. With `results`, the records are
    kept there, and a later comparison reuses the builds.
    """
    if not 2 <= builds <= MOST_BUILDS:
        raise InputError(f"builds is {builds}; it must be from 2 to {MOST_BUILDS}")
    if not (0 <= noise < 1 and 0 <= recall_noise < 1):
        raise InputError("a noise band is a share from 0 to below 1, such as 0.02")
    catalog, bands = Catalog(catalogs), Bands(noise, recall_noise)
    sides = [read_contender(str(spec), catalog) for spec in (a, b)]
    sweep = _common_sweep(sides, settings | ({"datasets": [str(dataset)]} if dataset else {}))
    rows: list[Row] = []
    with (
        store_in(results, "compare") as store,
        arena(sweep, sides, store, catalog) as (bench, sides),
        suppress(IndexGoneError),
    ):
        own_levels = "levels" in settings or sweep.levels != Sweep().levels
        rows = _measure(bench, sides, sweep, builds, bands, own_levels)
    return Comparison(
        a=str(a),
        b=str(b),
        workload=bench.workload,
        conditions=bench.conditions,
        mode=lead_mode(sweep),
        builds=builds,
        bands=bands,
        rows=rows,
        failures=bench.failures,
    )


def _common_sweep(sides: Sequence[Contender], changes: dict[str, Any]) -> Sweep:
    """What the config files say besides their algorithms. Both sides run under the same."""
    sweeps = [side.config.changed(**changes).only([]) for side in sides if side.config]
    first, *others = sweeps or [Sweep().changed(**changes)]
    for other in others:
        for name, value in msgspec.structs.asdict(first).items():
            if name != "algorithms" and getattr(other, name) != value:
                raise InputError(
                    f"{sides[0].name} and {sides[1].name} differ in `{name}`, but both sides run "
                    "under the same conditions; make them agree, or give the option"
                )
    if first.modes == ("paced",):
        raise InputError("a paced run has the speed that it is offered; compare serial or batch")
    return first


def _measure(
    bench: Bench, sides: list[Contender], sweep: Sweep, builds: int, bands: Bands, own_levels: bool
) -> list[Row]:
    mode, stable, levels = lead_mode(sweep), Stable(bench), sorted(set(sweep.levels))
    slicing = make_slicing(bench.workload, sweep.slices, sweep.strata)
    fixed = {
        owner: entrant
        for owner, (cell, *more) in enumerate(side.cells for side in sides)
        if not more and (entrant := Entrant.of(bench, cell)).is_fixed
    }
    if len(fixed) == 2:
        levels = [AS_GIVEN]
    elif not own_levels:  # meet a side that names one setting at that setting's recall
        for owner in (owner for owner in fixed if sides[owner].cells[0].is_explicit):
            levels = [
                min(e.recall.value for e in stable.answers(owner, fixed[owner], builds, mode))
            ]

    earlier = {build.id for build in bench.store.all(Build)}
    picks = [choose(bench, sides[0], levels, mode)]
    alike = _shape(bench, sides[0]) == _shape(bench, sides[1])
    if alike:  # one choice serves both, or luck in choosing would pass for a difference
        picks[0] = {n: _narrowed(bench, entrant, n, mode) for n, entrant in picks[0].items()}
        picks.append({n: _counterpart(e, *sides) for n, e in picks[0].items()})
    else:
        picks.append(choose(bench, sides[1], levels, mode))
    stable.taken |= {build.id for build in bench.store.all(Build)} - earlier  # chosen, so lucky

    first, second = race(stable, picks, builds, mode, Rounds(sweep.rounds, sweep.round_seconds))
    return [judge_row(first[n], second[n], alike, len(levels), bands, slicing) for n in levels]


def _shape(bench: Bench, side: Contender) -> list[object]:
    """Equal for one configuration under two sets of pins."""
    entrants = [Entrant.of(bench, cell) for cell in side.cells]
    return [(unpinned(e.algorithm), e.algorithm.strategy, e.params, e.spaces) for e in entrants]


def _counterpart(entrant: Entrant, own: Contender, other: Contender) -> Entrant:
    place = [cell.algorithm for cell in own.cells].index(entrant.algorithm)
    return replace(entrant, algorithm=other.cells[place].algorithm)


def _narrowed(bench: Bench, entrant: Entrant, level: float, mode: Mode) -> Entrant:
    """With every search knob but the first set once and for all."""

    def narrowed(space: Space) -> Space:
        if len(space.free) < 2:
            return space
        alone = replace(entrant, spaces=[space])
        found = work_on(
            bench, alone.algorithm, alone.params, lambda t: scout(t, alone, level, mode)
        )
        if not found:
            raise IndexGoneError
        return Space(found.search, dict([next(iter(space.free.items()))]))

    return replace(entrant, spaces=[narrowed(space) for space in entrant.spaces])
