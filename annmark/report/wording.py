"""Words and colours that the table, the plots and the exports share."""

import itertools
from collections.abc import Iterable

import msgspec

from annmark.model import (
    Estimate,
    Experiment,
    Failure,
    FilterFacts,
    Mode,
    Point,
    Run,
    curve_name,
    label,
)

PALETTE = "#0072b2 #e69f00 #009e73 #d55e00 #cc79a7 #56b4e9 #7b52ab #6b6b6b #8c564b #a6a600"
FLAGS = {
    "caches-answers": "the adapter caches answers, so repeated passes do not count: every pass "
    "used slightly changed queries",
    "faster-than-first": "repeated passes ran over three times as fast as the first, so something "
    "outside the index may be caching; use more queries",
    "noisy": "the machine was noisy (the middle half of the rounds spans over 15%); stop other "
    "work and rerun with --force, or add --rounds",
    "extra-threads": "a one-thread run used more than one core",
    "shared-machine": "another run was measuring on the same machine; run one at a time",
    "no-batch-call": "there is no batch call for this workload, so batch mode ran single queries "
    "in one process per core",
    "generator-behind": "the load generator could not keep to its schedule, so latencies are "
    "overstated",
}
FAULTS = {
    "missing": "places left empty",
    "invalid": "ids out of range",
    "repeated": "repeated ids",
    "surplus": "ids beyond k",
}


def recall_name(run: Run) -> str:
    suffix = " (ann-benchmarks convention)" if run.goals.convention == "ann-benchmarks" else ""
    return f"recall@{run.task.k}{suffix}"


def recall_definition(run: Run) -> str:
    k = run.task.k
    if run.goals.convention == "ann-benchmarks":
        return f"{recall_name(run)}: share of {k} answers within 0.001 of the last true distance"
    among = " among the matching rows (of all, where fewer match)" if run.task.filters else ""
    return f"{recall_name(run)}: share of the true top {k}{among} found, ties counted"


def matching_words(facts: FilterFacts) -> str:
    """Always as the share of rows that match, lest it be read as the share dropped."""
    typical, low, high = (percent(value) for value in msgspec.structs.astuple(facts.selectivity))
    spread = f" (median; {low} to {high})" if low != high else ""
    return (
        f"{facts.family}{' (synthetic labels)' * facts.synthetic}: {typical} of rows match{spread}"
    )


def percent(value: float) -> str:
    return f"{float(f'{100 * value:.2g}'):g}%" if value < 0.995 else f"{100 * value:.6g}%"


def mode_name(mode: Mode, run: Run) -> str:
    cores = f"{run.conditions.threads} core{'s' * (run.conditions.threads > 1)}"
    return {
        "serial": "serial: one query at a time on one core",
        "batch": f"batch: all queries at once on {cores}",
        "paced": f"paced: arrivals at a fixed rate on {cores}",
    }[mode]


def configuration(point: Point) -> str:
    parts = (point.build.recipe.params, point.answers.setting.search)
    return "; ".join(label("", params) for params in parts if params)


def failure_words(failure: Failure) -> str:
    recipe, what = failure.recipe, label(failure.recipe.algorithm, failure.recipe.params)
    if setting := failure.setting:
        name = curve_name(recipe.algorithm, setting.strategy)
        what = f"{label(name, recipe.params, setting.search)} ({setting.mode})"
    return f"{what} on {recipe.corpus.name}: {failure.status}: {failure.message}"


def failure_alerts(failures: Iterable[Failure]) -> list[str]:
    return [f"Failed: {failure_words(failure)}" for failure in failures]


def colours(*experiments: Experiment) -> dict[str, str]:
    """For each curve, its algorithm's colour; paler where it post-filters."""
    points = sorted((p for each in experiments for p in each.points), key=lambda p: p.curve)
    names = dict.fromkeys(point.algorithm for point in points)
    own = dict(zip(names, itertools.cycle(PALETTE.split()), strict=False))
    pale = {
        name: "#" + bytes(100 + b * 155 // 255 for b in bytes.fromhex(c[1:])).hex()
        for name, c in own.items()
    }
    return {
        p.curve: (pale if p.answers.setting.strategy == "post" else own)[p.algorithm]
        for p in points
    }


def measured_on(run: Run) -> str:
    cores = run.conditions.threads
    return f"measured on {cores} vCPU{'s' * (cores > 1)}"


def formatted(estimate: Estimate, form: str) -> str:
    """Such as `1.20 (1.10 to 1.31)` for the format `.2f`."""
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def speed(qps: float) -> str:
    return f"{qps:,.{int(qps < 100)}f}"


def setup(run: Run) -> str:
    corpus, conditions = run.corpus, run.conditions
    dimension = f"{8 * corpus.dimension} bits" if corpus.metric == "hamming" else corpus.dimension
    return (
        f"{corpus.rows:,} x {dimension}, {corpus.metric}, {run.task.queries:,} queries; "
        f"{conditions.machine.cpu}, {conditions.isolation}"
        f"{f'; {matching_words(run.task.filters)}' if run.task.filters else ''}"
    )


def share(value: float, under: float = 1) -> str:
    """Three decimals, or as many as it takes not to round up to a level that was missed."""
    texts = (f"{value:.{decimals}f}" for decimals in range(3, 12))
    return next((text for text in texts if float(text) < under), f"{value:.3f}")


def megabytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB"
