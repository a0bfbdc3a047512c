"""Join records into experiments, so that unlike things are never pooled."""

from collections import Counter, defaultdict
from pathlib import Path

from msgspec.structs import replace

from annmark.digest import digest
from annmark.model import Build, Experiment, Failure, InputError, Point, Recipe, Run, Task
from annmark.store.records import Store, recipe_key


def read_results(
    results: str | Path = "results",
    dataset: str | None = None,
    k: int | None = None,
    *,
    superseded: bool = False,
) -> list[Experiment]:
    """The experiments in a results folder; with `superseded`, replaced builds' points too."""
    found = assemble(Store(results), superseded)
    if not found:
        raise InputError(
            f"{results} holds no results; make some with `annmark run --results {results}`"
        )
    chosen = [
        experiment
        for experiment in found
        if (dataset is None or experiment.run.corpus.name in (dataset, Path(dataset).stem))
        and k in (None, experiment.run.task.k)
    ]
    if not chosen:
        known = ", ".join(f"{e.run.corpus.name} (k={e.run.task.k})" for e in found)
        raise InputError(f"{results} holds no such results, only {known}")
    return chosen


def experiment_of(store: Store, run: Run) -> Experiment:
    return next(found for found in assemble(store) if scene(found.run) == scene(run))


def scene(run: Run) -> tuple[object, ...]:
    return _scene(run, run.task)


def _scene(origin: Run | Recipe, task: Task) -> tuple[object, ...]:
    return origin.corpus.digest, task.digest, origin.conditions


def assemble(store: Store, superseded: bool = False) -> list[Experiment]:
    runs: dict[tuple[object, ...], Run] = {}
    for run in store.all(Run):
        runs[scene(run)] = _following(run, runs.get(scene(run), run))
    # An algorithm stands as it was last asked for, even if that reused older records.
    wanted = {
        (scene(run), name): (implementation, run.seed)
        for run in store.all(Run)
        for name, implementation in run.implementations.items()
    }

    def is_current(recipe: Recipe, place: tuple[object, ...]) -> bool:
        return wanted.get((place, recipe.algorithm)) == (recipe.implementation, recipe.seed)

    builds = {build.id: build for build in store.all(Build)}
    timings = store.timings("own", "shared")
    points: dict[object, list[Point]] = defaultdict(list)
    for answers in store.valid_answers():
        build = builds.get(answers.build)
        if (
            build
            and answers.id in timings
            and (place := _scene(build.recipe, answers.task)) in runs
        ):
            recall = answers.metrics[f"recall@{answers.task.k}"]
            if runs[place].goals.convention == "ann-benchmarks":
                recall = answers.ann_benchmarks_recall
            points[place].append(Point(build, answers, *timings[answers.id], recall))

    failures: dict[object, list[Failure]] = defaultdict(list)
    for failure in store.all(Failure):
        failures[_scene(failure.recipe, failure.task)].append(failure)

    keys = {build.id: recipe_key(build.recipe) for build in builds.values()}
    experiments = []
    for (place, run), name in zip(runs.items(), _names(list(runs.values())), strict=True):
        shown, failed = points[place], failures[place]
        if not superseded:
            shown = _of_newest_instances(
                [p for p in shown if is_current(p.build.recipe, place)], keys
            )
            failed = _unresolved([f for f in failed if is_current(f.recipe, place)], shown, keys)
        experiments.append(Experiment(name, run, shown, failed, store.arrays))
    return experiments


def _following(run: Run, earlier: Run) -> Run:
    """What was said of the algorithms that the later run left out still holds."""

    def kept(said: dict[str, str]) -> dict[str, str]:
        return {name: words for name, words in said.items() if name not in run.implementations}

    return replace(
        run,
        caveats=kept(earlier.caveats) | run.caveats,
        unsupported=kept(earlier.unsupported) | run.unsupported,
    )


def _of_newest_instances(points: list[Point], keys: dict[str, str]) -> list[Point]:
    newest = {keys[p.build.id]: p.build.id for p in sorted(points, key=lambda p: p.build.created)}
    current = (point for point in points if newest[keys[point.build.id]] == point.build.id)
    # Two runs that share a folder may both have measured a setting.
    return list({(p.build.id, digest(p.answers.setting)): p for p in current}.values())


def _unresolved(
    failures: list[Failure], points: list[Point], keys: dict[str, str]
) -> list[Failure]:
    if not failures:
        return []
    succeeded = {
        (keys[point.build.id], digest(setting)): point.answers.created
        for point in points
        for setting in (None, point.answers.setting)
    }
    newest = {(recipe_key(f.recipe), digest(f.setting)): f for f in failures}
    return [failure for key, failure in newest.items() if failure.created > succeeded.get(key, "")]


def _names(runs: list[Run]) -> list[str]:
    """The dataset's name, with whatever tells apart experiments that share it."""
    traits = [
        {
            "k": f"k={run.task.k}",
            "queries": f"{run.task.queries} queries",
            "metric": run.corpus.metric,
            "isolation": run.conditions.isolation,
            "threads": f"{run.conditions.threads} threads",
        }
        for run in runs
    ]
    names, stems = [], [_stem(run) for run in runs]
    for stem, own in zip(stems, traits, strict=True):
        alike = [t for other, t in zip(stems, traits, strict=True) if other == stem]
        telling = [value for key, value in own.items() if any(t[key] != value for t in alike)]
        names.append(", ".join([stem, *telling]))
    repeats = Counter(names)
    return [
        f"{name}, {digest(scene(run))[:6]}" if repeats[name] > 1 else name
        for name, run in zip(names, runs, strict=True)
    ]


def _stem(run: Run) -> str:
    if not (facts := run.task.filters):
        return run.corpus.name
    band = f", {facts.band} of rows match" if facts.band else ""
    return f"{run.corpus.name}, {facts.family}{band}"
