"""Points and failures as flat records."""

from collections.abc import Iterable
from typing import Any

import msgspec

from annmark.model import Corpus, Experiment, Failure, Params, Point, Recipe, Setting
from annmark.report.wording import recall_definition

Row = dict[str, Any]
NO_FIGURES: Row = dict.fromkeys(("recall", "recall_low", "recall_high", "qps"))


def point_row(point: Point, experiment: Experiment) -> Row:
    build, answers, timing = point.build, point.answers, point.timing
    percentiles = ("p50", "p95", "p99")
    return _identity(experiment, build.recipe, answers.setting, "ok") | {
        "recall": point.recall.value,
        "recall_low": point.recall.low,
        "recall_high": point.recall.high,
        "qps": point.qps,
        "qps_low": timing.qps.low,
        "qps_high": timing.qps.high,
        "rounds": len(timing.rounds),
        "shared_rounds": point.heat.purpose == "shared",
        "heat": point.heat.id,
        **{f"{p}_ms": timing.latency and getattr(timing.latency, p) for p in percentiles},
        "metrics": msgspec.to_builtins(answers.metrics),
        **{f"{name}_ids": count for name, count in msgspec.structs.asdict(answers.faults).items()},
        "flags": " ".join(timing.flags),
        "build_seconds": build.seconds,
        "built_on_shared_machine": build.shared_machine,
        "index_bytes": build.index_bytes,
        **{f"{name}_bytes": size for name, size in msgspec.structs.asdict(build.memory).items()},
        "instance": build.id,
        "provenance": msgspec.to_builtins(build.provenance),
        "created": point.heat.created,
    }


def failures_json(failures: Iterable[Failure]) -> list[Row]:
    """The one shape of `failures` in every command's JSON."""
    return [
        _trial(f.recipe.corpus, f.recipe.algorithm, f.recipe.params, f.setting) | _mishap(f)
        for f in failures
    ]


def failure_row(failure: Failure, experiment: Experiment) -> Row:
    identity = _identity(experiment, failure.recipe, failure.setting, failure.status)
    return identity | NO_FIGURES | _mishap(failure) | {"created": failure.created}


def unsupported_rows(experiment: Experiment) -> list[Row]:
    return [
        _asked(experiment, name, {}, None, "unsupported")
        | NO_FIGURES
        | {"strategy": "native", "message": reason}
        for name, reason in experiment.run.unsupported.items()
    ]


def _mishap(failure: Failure) -> Row:
    return {"status": failure.status, "message": failure.message, "log": failure.log}


def _trial(corpus: Corpus, algorithm: str, build: Params, setting: Setting | None) -> Row:
    return {
        "dataset": corpus.name,
        "algorithm": algorithm,
        "build": build,
        "search": setting.search if setting else {},
        "mode": setting and setting.mode,
        "strategy": setting and setting.strategy,
    }


def _identity(experiment: Experiment, recipe: Recipe, setting: Setting | None, status: str) -> Row:
    asked = _asked(experiment, recipe.algorithm, recipe.params, setting, status)
    return asked | {"implementation": recipe.implementation, "seed": recipe.seed}


def _asked(
    experiment: Experiment, algorithm: str, build: Params, setting: Setting | None, status: str
) -> Row:
    run = experiment.run
    conditions, filters = run.conditions, run.task.filters
    return _trial(run.corpus, algorithm, build, setting) | {
        "offered_qps": setting and setting.rate,
        "threads": 1 if setting and setting.mode == "serial" else conditions.threads,
        "k": run.task.k,
        "status": status,
        "filters": filters and filters.family,
        "band": filters and filters.band,
        "selectivity": filters and filters.selectivity.value,
        "recall_definition": recall_definition(run),
        "convention": run.goals.convention,
        "experiment": experiment.name,
        "metric": run.corpus.metric,
        "dataset_digest": run.corpus.digest,
        "queries": run.task.queries,
        "unmatched_queries": filters and filters.unmatched_queries,
        "isolation": conditions.isolation,
        "build_threads": conditions.threads,
        "memory_limit": conditions.memory_limit,
        "cpu": conditions.machine.cpu,
        "caveat": run.caveats.get(algorithm),
    }
