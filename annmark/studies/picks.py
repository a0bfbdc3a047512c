"""From the finalists to an answer that can be acted on."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from annmark.catalog.folders import Catalog
from annmark.catalog.snippets import snippet
from annmark.measure.relevance import label_metrics
from annmark.metrics.intervals import paired_difference
from annmark.metrics.ratios import geometric
from annmark.model import Estimate, Failure, Workload
from annmark.report.tuning import Pick, Tuning
from annmark.report.wording import FLAGS
from annmark.studies.builds import WORTHWHILE
from annmark.studies.config import Sweep
from annmark.studies.finals import Finalist, Finals
from annmark.studies.plan import SCANNER
from annmark.studies.target import memory_of


def conclude(
    finalists: Sequence[Finalist],
    finals: Finals,
    racing: Workload,
    sweep: Sweep,
    catalog: Catalog,
    on_the_race: Iterable[str],
    failures: list[Failure],
) -> Tuning:
    held_out, first = finals.held_out, next(iter(finalists), None)
    parts = {"racing": racing, "settling": finals.settling, "held_out": held_out}
    return Tuning(
        corpus=held_out.dataset.corpus,
        task=finals.bench.workload.task,
        goal=finals.target.words(held_out.task.k),
        by_recall=bool(finals.target.qps),
        mode=finals.mode,
        queries={name: workload.rows for name, workload in parts.items()},
        picks=[_pick(finalist, finalists[0], finals) for finalist in finalists],
        no_index_needed=bool(first and not first.misses and _is_exact(first)),
        exact=label_metrics(held_out, held_out.truth.ids),
        config=_config(first, sweep) if first else None,
        snippet=snippet(catalog, first.entry.trial.build.recipe, first.entry.answers)
        if first
        else None,
        notes=[*(_notes(first, finals) if first else ()), *on_the_race],
        failures=failures,
    )


def _is_exact(finalist: Finalist) -> bool:
    return finalist.entry.trial.algorithm.name == SCANNER


def _pick(finalist: Finalist, winner: Finalist, finals: Finals) -> Pick:
    entry, timing, lead, clear = finalist.entry, finalist.timing, None, None
    if finalist is not winner and not finalist.misses:
        if finals.target.qps:
            lead = paired_difference(
                finals.target.shares(winner.entry), finals.target.shares(entry)
            )
            clear = lead.low > 0
        elif lead := _speed_ratio(winner, finalist):
            clear = lead.low > WORTHWHILE
    return Pick(
        algorithm=entry.trial.algorithm.name,
        strategy=entry.trial.algorithm.strategy,
        build=entry.trial.build.recipe.params,
        search=entry.search,
        recall=entry.recall,
        metrics=entry.answers.metrics,
        qps=timing.qps,
        p99=timing.latency.p99 if timing.latency and finals.mode == "serial" else None,
        memory=memory_of(entry.trial.build),
        build_seconds=entry.trial.build.seconds,
        misses=finalist.misses,
        lead=lead,
        beyond_noise=clear,
    )


def _speed_ratio(first: Finalist, second: Finalist) -> Estimate | None:
    above, below = first.timing.rounds, second.timing.rounds
    ratios = [above[number] / below[number] for number in above.keys() & below.keys()]
    return geometric(ratios) if len(ratios) > 1 else None


def _notes(first: Finalist, finals: Finals) -> Iterator[str]:
    target, count = finals.target, finals.settling.task.queries
    if not _is_exact(first) and not target.can_be_told_on(finals.settling):
        yield (
            f"too few queries to tell: even flawless answers to the {count:,} that set the effort "
            "would not assure this target on unseen ones. The choice had to match exact search on "
            "them instead; more queries would allow a surer and faster one"
        )
    elif not target.qps and not first.misses and target.shares(first.entry).mean() < target.level:
        yield "the held-out figure is under the target, but by no more than its sampling error"
    if caveat := first.entry.trial.algorithm.caveat:
        yield caveat
    yield from (FLAGS[flag] for flag in first.timing.flags if flag != "noisy")
    if "noisy" in first.timing.flags:
        yield "the machine was noisy, so speeds are rough; stop other work and tune again"


def _config(finalist: Finalist, sweep: Sweep) -> dict[str, Any]:
    """Paths are absolute, so that it runs from anywhere."""
    entry, (source,) = finalist.entry, sweep.sources
    algorithm, recipe = entry.trial.algorithm, entry.trial.build.recipe
    config = {
        "datasets": [
            str(Path(source.name).resolve()) if Path(source.name).exists() else source.name
        ],
        "metric": recipe.corpus.metric,
        "k": sweep.k,
        "modes": list(sweep.modes),
        "threads": sweep.threads,
        "seed": sweep.seed or None,
        "where": sweep.where,
        "filters": sweep.filters and str(Path(sweep.filters).resolve()),
        "strategies": algorithm.strategy and [algorithm.strategy],
        "algorithms": {algorithm.name: {"build": recipe.params, "search": entry.search}},
    }
    return {key: value for key, value in config.items() if value is not None}
