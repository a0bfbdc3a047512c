"""What does sharding cost in recall, where is it lost, and why?"""

import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.catalog.folders import Catalog
from annmark.data.buckets import is_date
from annmark.data.layouts import Layout, make_layout
from annmark.data.slicing import make_slicing
from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.heat import Rounds, run_heat
from annmark.measure.replay import debts, replay_exactly, replay_with
from annmark.measure.sharded import Route, Sharding
from annmark.measure.trial import Entry, Trial
from annmark.measure.workloads import MAX_K, Scored
from annmark.metrics.losses import causes
from annmark.metrics.slices import Groups, break_down
from annmark.metrics.slicing import Slicing
from annmark.model import Dataset, Estimate, InputError, Params, Setting, TrialError
from annmark.report.shards import Arm, Replay, ShardStudy
from annmark.studies.contenders import read_contender
from annmark.studies.subject import subject
from annmark.worker.sharding import SMALLEST_INDEX

REPLAY_DEPTH = 4  # times k, or local k if that is more


def shards(
    dataset: str | Path | None = None,
    algorithm: str = "hnswlib",
    *,
    by: Sequence[str],
    routes: Sequence[str] = ("all",),
    local_ks: Sequence[int] = (),
    slices: Sequence[str] = (),
    strata: str | None = None,
    replay: str | None = None,
    replay_depth: int | None = None,
    catalogs: Sequence[str | Path] = (),
    **settings: Any,
) -> ShardStudy:
    """Measure each layout of `by` under each route that suits it, and each local k.

    `algorithm` is words such as `hnswlib M=16 ef=40`. `replay` gives search parameters in the
    same way; without it, shards are replayed exactly. `settings` are a sweep's, such as `k`.
    """
    ways = [Route.of(text) for text in dict.fromkeys(routes)]
    with subject(algorithm, dataset, catalogs, **settings) as (bench, cell, sweep):
        workload = bench.workload
        corpus, depths = workload.dataset.corpus, sorted(set(local_ks or [workload.task.k]))
        effort = _effort(cell.algorithm.name, replay, Catalog(catalogs))
        again = Replay(_replay_depth(replay_depth, depths, workload.task.k), effort)
        layouts = [make_layout(workload.dataset, text, bench.seed) for text in dict.fromkeys(by)]
        _refuse_idle(layouts, ways)
        slicing = make_slicing(workload, [*_ages(workload.dataset), *slices], strata)
        measured: list[tuple[Arm, Entry]] = []
        for layout in layouts:
            suited = [way for way in ways if way.suits(layout)]
            sharding = Sharding(cell.algorithm, cell.build, corpus, layout)
            wanted = itertools.product(suited, depths, cell.searches)
            measured += _Survey(bench, sharding, slicing, again).measure(wanted)
        arms = _timed(bench, measured, Rounds(sweep.rounds, sweep.round_seconds))
    notes = [cell.algorithm.caveat] if cell.algorithm.caveat else []
    if small := sum(int((layout.sizes < SMALLEST_INDEX).sum()) for layout in layouts):
        notes.append(f"shards of under {SMALLEST_INDEX} rows are scanned exactly: {small} of them")
    return ShardStudy(
        corpus, workload.task, algorithm, slicing.strata, again, arms, bench.failures, notes
    )


@dataclass(frozen=True)
class _Survey:
    """One layout's build, and all that is asked of it but its speed."""

    bench: Bench
    sharding: Sharding
    slicing: Slicing
    replay: Replay

    def measure(self, wanted: Iterable[tuple[Route, int, Params]]) -> list[tuple[Arm, Entry]]:
        bench, sharding, workload = self.bench, self.sharding, self.bench.workload
        algorithm = sharding.algorithm()
        bench.sandboxes = {**bench.sandboxes, algorithm.name: bench.sandboxes[sharding.inner.name]}
        if not (build := bench.build(algorithm, sharding.build)):
            return []
        trial, index, done = Trial(bench, algorithm, build), bench.open(algorithm, build), []
        try:
            for route, local_k, given in wanted:
                search = sharding.search(given, local_k) | route.params(sharding.layout)
                if entry := trial.entry(workload, Setting(search, "serial")):
                    done.append((route, local_k, given, entry, index.trace(workload, search)))
            replays = replay_exactly(workload, sharding, self.replay.depth)
            if (effort := self.replay.search) is not None:
                replays = replay_with(index, workload, sharding, self.replay.depth, effort)
            owed = debts(workload, [traced["ids"] for *_, traced in done], replays)
        except TrialError as error:
            bench.fail(build.recipe, None, error)
            return []
        except IndexGoneError:  # by a crash, which is stored
            return []
        return [
            (self._arm(route, local_k, given, debt, **traced), entry)
            for (route, local_k, given, entry, traced), debt in zip(done, owed, strict=True)
        ]

    def _arm(
        self,
        route: Route,
        local_k: int,
        search: Params,
        debt: NDArray,
        ids: NDArray,
        probed: NDArray,
    ) -> Arm:
        workload, layout, weights = self.bench.workload, self.sharding.layout, self.slicing.weights
        homes = layout.of_row[workload.truth.ids[:, : workload.task.k]]
        shares = layout.sizes / layout.sizes.sum()
        by_shard = Groups.of("shard", layout.labels, homes, shares)
        slicing = replace(self.slicing, groups=(by_shard, *self.slicing.groups))
        hits = Scored.of(workload, ids).hit_matrix()

        def share(changes: NDArray) -> Estimate:
            return break_down(
                np.count_nonzero(changes, axis=1) > 0, weights=weights
            ).overall.estimate

        return Arm(
            layout=layout.name,
            route=route.name,
            local_k=local_k,
            search=search,
            shards=len(layout.labels),
            shards_probed=float(np.average(probed.sum(axis=1), weights=weights)),
            rows_probed=float(np.average(probed @ shares, weights=weights)),
            recall=slicing.break_down(hits),
            losses={
                cause: slicing.break_down(lost)
                for cause, lost in causes(hits, homes, probed, local_k).items()
            },
            merge_debt=share(debt),
            merge_debt_probed=share(debt & probed),
        )


def _timed(bench: Bench, measured: list[tuple[Arm, Entry]], rounds: Rounds) -> list[Arm]:
    """All in one heat. An arm whose answers proved inconsistent is dropped."""
    timings = {}
    with suppress(IndexGoneError):
        heat = run_heat(bench, [entry for _, entry in measured], "shared", rounds)
        timings = {timing.answers: timing for timing in heat.timings}
    void = {failure.voids for failure in bench.failures}
    return [
        msgspec.structs.replace(arm, timing=timings.get(entry.answers.id))
        for arm, entry in measured
        if entry.answers.id not in void
    ]


def _effort(algorithm: str, words: str | None, catalog: Catalog) -> Params | None:
    if words in (None, "exact"):
        return None
    cell, *_ = read_contender(f"{algorithm.partition(' ')[0]} {words}", catalog).cells
    if cell.build or len(cell.searches) > 1:
        raise InputError(f"--replay {words!r} must give search parameters only, one value each")
    return cell.searches[0]


def _replay_depth(asked: int | None, local_ks: list[int], k: int) -> int:
    if local_ks[0] < 1 or local_ks[-1] > MAX_K:
        raise InputError(f"local k must be from 1 to {MAX_K:,}")
    if asked is None:
        return min(MAX_K, REPLAY_DEPTH * max(k, *local_ks))
    if not local_ks[-1] <= asked <= MAX_K:
        raise InputError(f"the replay depth must be from local k, {local_ks[-1]}, to {MAX_K:,}")
    return asked


def _refuse_idle(layouts: list[Layout], routes: list[Route]) -> None:
    """A route may leave out some layouts, but each of both must be measured."""
    if not (layouts and routes):
        raise InputError("name a layout and a route, such as --by centroid:8 --route nearest:2")
    for layout, route in itertools.product(layouts, routes):
        if not any(map(route.suits, layouts)) or not any(way.suits(layout) for way in routes):
            raise InputError(
                f"--by {layout.name} has no newest shard for --route {route.name}; shard by a "
                "date or a number, or add a route such as nearest:2"
            )


def _ages(dataset: Dataset) -> list[str]:
    table = dataset.table("attributes")
    dates = [] if table is None else [field.name for field in table.schema if is_date(field.type)]
    return ["age"] if len(dates) == 1 else [f"age({name})" for name in dates]
