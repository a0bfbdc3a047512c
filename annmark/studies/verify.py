"""Does a published claim hold?"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from humanfriendly import format_size
from msgspec.structs import replace

from annmark.catalog.datasets import manifest_paths, read_manifests
from annmark.catalog.folders import Catalog
from annmark.data.opening import open_dataset
from annmark.isolation.machine import this_machine
from annmark.model import InputError
from annmark.store.records import Store
from annmark.studies.assertions import Examiner
from annmark.studies.budget import Budget
from annmark.studies.claims import Claim
from annmark.studies.config import FILTER_KEYS, Sweep
from annmark.studies.contenders import arena, read_contender
from annmark.studies.entrants import MOST_BUILDS, Entrant
from annmark.studies.verdicts import Difference, Verification

ELSEWHERE = "--dataset tests it on other data"


def verify(
    claim: str | Path,
    dataset: str | Path | None = None,
    results: str | Path = "results",
    *,
    builds: int | None = None,
    catalogs: Iterable[str | Path] = (),
    **settings: Any,
) -> Verification:
    """Test a claim, from a file or by name. With `dataset`, ask whether it holds there instead.

    `settings` are a sweep's, such as `filters`, or `budget`, which each contender gets in full.
    Records go to the folder `claims` in `results`.
    """
    catalog = Catalog(catalogs)
    stated = Claim.read(claim, catalog)
    if settings.get("k", stated.k) != stated.k:
        raise InputError(f"{claim} speaks of recall@{stated.k}; for another k, write another claim")
    if builds is not None:
        if not 1 <= builds <= MOST_BUILDS:
            raise InputError(f"builds is {builds}; it must be from 1 to {MOST_BUILDS}")
        stated = replace(stated, builds=builds)
    names = list(dict.fromkeys(name for a in stated.assertions for name in (a.of, *a.over)))
    try:
        contenders = [read_contender(name, catalog) for name in names]
    except InputError as error:
        raise InputError(f"{claim}: {error}") from error
    other_data = dataset is not None and not _is_same(str(dataset), stated.dataset)
    sweep = _sweep(stated, str(dataset) if other_data else None, settings)
    if not other_data and (reason := _obstacle(stated, catalog)):
        return Verification(stated, [Difference(f"{reason}; {ELSEWHERE}", decisive=True)])
    if stated.filtered and not (sweep.where or sweep.filters):
        raise InputError(
            f"{claim} is about filtered search; add --filters FILE or --where PREDICATE"
        )

    with arena(sweep, contenders, Store(Path(results, "claims")), catalog) as (bench, ready):
        workload = bench.workload
        sampled = sweep.queries is not None and sweep.queries < len(workload.dataset.queries)
        by_name = dict(zip(names, ready, strict=True))
        examiner = Examiner(bench, stated, sweep, by_name, own_queries=not (sampled or other_data))
        for assertion in stated.assertions:
            cell, *more = by_name[assertion.of].cells
            if assertion.kind == "recall" and (more or not Entrant.of(bench, cell).is_fixed):
                raise InputError(
                    f"{claim}: a recall is that of one setting, and {assertion.of!r} leaves "
                    "several open; name its search settings, or add `at_qps`"
                )
        checks = [examiner.check(assertion) for assertion in stated.assertions]
    differences = [*_of_data(examiner, other_data, sampled), *_of_method(examiner)]
    name = workload.dataset.corpus.name
    projected = any(map(examiner.is_projected, stated.assertions))
    return Verification(stated, differences, name, other_data, checks, bench.failures, projected)


def _is_same(asked: str, own: str | None) -> bool:
    return own is not None and Path(asked).resolve() == Path(own).resolve()


def _sweep(claim: Claim, other: str | None, settings: dict[str, Any]) -> Sweep:
    """Other data keeps its own metric, and the claim's predicates are for the claim's data."""
    asked: dict[str, Any] = {"datasets": [other or claim.dataset or ""], "modes": [claim.mode]}
    if not other:
        asked["metric"] = claim.metric
    if not other and not settings.keys() & FILTER_KEYS:
        asked |= {"where": claim.where, "filters": claim.filters}
    if claim.mode == "batch" and claim.hardware.vcpus:
        asked["target_vcpus"] = claim.hardware.vcpus
    sweep = Sweep().changed(**asked | {"k": claim.k} | settings)
    Budget.of(sweep.budget)  # refuse a bad one before any work
    return sweep


def _obstacle(claim: Claim, catalog: Catalog) -> str | None:
    """Why the claim's own data cannot be had. What cannot fit is not downloaded."""
    if not claim.dataset:
        return "the claim names no dataset that is public"
    if path := manifest_paths(catalog).get(claim.dataset):
        size, memory = read_manifests(path)[claim.dataset].vector_bytes, this_machine().memory_gib
        if size > memory << 30:
            taken = format_size(size, binary=True)
            return f"{claim.dataset} takes {taken}, and this machine has {memory} GiB of memory"
        try:
            open_dataset(claim.dataset, None, catalog)
        except InputError as error:
            return str(error)
    return None


def _of_data(examiner: Examiner, other_data: bool, sampled: bool) -> Iterator[Difference]:
    claim, sweep, workload = examiner.claim, examiner.sweep, examiner.bench.workload
    corpus = workload.dataset.corpus
    if other_data:
        yield Difference(f"other data: {corpus.name}, not {claim.dataset or 'the original'}", True)
    if claim.rows and corpus.rows != claim.rows:
        yield Difference(f"{corpus.rows:,} rows, not {claim.rows:,}", True)
    if claim.metric and corpus.metric != claim.metric:
        yield Difference(f"the metric is {corpus.metric}, not {claim.metric}", True)
    if (sweep.where, sweep.filters) != (claim.where, claim.filters):
        yield Difference(f"other filters: {sweep.where or sweep.filters or 'none'}", True)
    if sampled:
        yield Difference(f"a sample of {workload.task.queries:,} of the queries")


def _of_method(examiner: Examiner) -> Iterator[Difference]:
    claim, conditions = examiner.claim, examiner.bench.conditions
    hardware, machine, threads = claim.hardware, conditions.machine, conditions.threads
    yield from (Difference(text, decisive=True) for text in claim.stand_ins)
    if any(map(examiner.is_projected, claim.assertions)):
        yield Difference(f"QPS is projected from {threads} vCPUs to {hardware.vcpus}", True)
    elif claim.mode == "batch" and hardware.vcpus not in (None, threads):
        absolute = any(assertion.qps or assertion.at_qps for assertion in claim.assertions)
        yield Difference(f"batches ran on {threads} vCPUs, not {hardware.vcpus}", absolute)
    if any(assertion.kind != "recall" for assertion in claim.assertions):
        yield Difference(f"timed on {machine.cpu}; the claim names {hardware.name or 'no machine'}")
    if hardware.memory_gib and hardware.memory_gib != machine.memory_gib:
        yield Difference(f"{machine.memory_gib} GiB of memory, not {hardware.memory_gib:g}")
    if claim.recall_definition == "ids":
        yield Difference("a row tied with the k-th neighbour counts here, and not in the claim")
    if claim.recall_definition == "ann-benchmarks" and any(a.at_recall for a in claim.assertions):
        yield Difference("recall is matched without ann-benchmarks' margin of 0.001 in distance")
    if examiner.sweep.budget:
        yield Difference(f"each contender had {examiner.sweep.budget} for tuning")
    yield from map(Difference, claim.differences)
