"""Retrieval quality from relevance labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from annmark.data.judgements import read_run
from annmark.data.questions import REFUSALS, sample_chunks
from annmark.metrics.slices import Breakdown, Groups, break_down, break_down_change
from annmark.model import InputError
from annmark.report.evaluation import Comparison, Coverage, Evaluation, Metrics, Questions, Subset
from annmark.studies import diagnosis
from annmark.studies.exam import Exam

CHUNKS = 50
LARGEST_K = 1_000_000


def evaluate(
    qrels: str | Path,
    run: str | Path,
    other_run: str | Path | None = None,
    *,
    k: int | Sequence[int] = 10,
    first_stage: str | Path | None = None,
    first_stage_k: int | None = None,
    questions: str | Path | None = None,
    slices: Sequence[str] = (),
    answers: str | Path | None = None,
    refusals: Sequence[str] = REFUSALS,
    other_labels: str | Path | None = None,
    corpus: str | Path | None = None,
    seed: int = 0,
    keep_unanswerable: bool = False,
) -> Evaluation:
    """Score `run` against the labels in `qrels`, with trec_eval's value for each question.

    The first `k` is what the generator reads. `other_run` is compared with `run`, and
    `first_stage` is what `run` was reranked from. `questions` is a table that may say which are
    `answerable`, and holds the columns in `slices`. `answers` holds the system's answers or
    refusals. `seed` draws chunks from `corpus`. Questions without a relevant document are left
    out of the means, unless `keep_unanswerable` scores them 0 as trec_eval does.
    """
    cutoffs = list(dict.fromkeys(map(int, np.atleast_1d(k))))
    depths = cutoffs if first_stage_k is None else [*cutoffs, first_stage_k]
    if not cutoffs or not all(1 <= n <= LARGEST_K for n in depths):
        raise InputError(f"k must be from 1 to {LARGEST_K:,}")
    if first_stage_k and not first_stage:
        raise InputError("--first-stage-k needs the retriever's run; give --first-stage")
    exam = Exam.read(Path(qrels), Path(questions) if questions else None, keep_unanswerable)
    groups = exam.groups(list(slices))
    runs = [read_run(Path(path)) for path in (run, other_run) if path]
    values, coverage = exam.values(runs[0], cutoffs), exam.coverage(runs[0])

    comparison = stages = agreement = None
    if other_run:
        comparison = _compare(values, exam.values(runs[1], cutoffs), exam.coverage(runs[1]), groups)
    if first_stage:
        first = read_run(Path(first_stage))
        stages = diagnosis.stages(exam, runs[0], first, cutoffs[0], first_stage_k)
    if other_labels:
        agreement = diagnosis.agreement(exam, Exam.read(Path(other_labels)), runs, cutoffs[0])
    ids = exam.labels.questions.filter(exam.scored).to_pylist()
    rows = np.column_stack(list(values.values())).tolist()
    return Evaluation(
        cutoffs[0],
        _basis(exam.counts(), bool(answers)),
        exam.counts(),
        coverage,
        *_means({name: break_down(own, groups) for name, own in values.items()}),
        comparison=comparison,
        stages=stages,
        abstention=diagnosis.abstention(exam, Path(answers), refusals) if answers else None,
        agreement=agreement,
        chunks=sample_chunks(Path(corpus), CHUNKS, seed) if corpus else [],
        per_query={id: dict(zip(values, r, strict=True)) for id, r in zip(ids, rows, strict=True)},
    )


def _compare(
    before: dict[str, NDArray], after: dict[str, NDArray], run: Coverage, groups: list[Groups]
) -> Comparison:
    own = {name: break_down(after[name], groups) for name in after}
    changes = {name: break_down_change(after[name], before[name], groups) for name in after}
    return Comparison(run, *_means(own), *_means(changes, joint=True))


def _means(found: dict[str, Breakdown], joint: bool = False) -> tuple[Metrics, dict[str, Subset]]:
    subsets: dict[str, Subset] = {}
    for metric, breakdown in found.items():
        for name, part in breakdown.named().items():
            subset = subsets.setdefault(name, Subset(part.queries, {}))
            subset.metrics[metric] = part.joint if joint else part.estimate
    return {metric: breakdown.overall.estimate for metric, breakdown in found.items()}, subsets


def _basis(counts: Questions, has_answers: bool) -> str:
    first = (
        f"computed over {counts.answerable:,} answerable question{'s' * (counts.answerable > 1)}"
    )
    if kept := counts.scored - counts.answerable:
        return f"{first} and {kept:,} without a relevant document, which score 0"
    fate = "scored separately" if has_answers else "left out"
    parts = [first, f"{counts.unanswerable:,} unanswerable {fate}"]
    if not counts.unanswerable:
        parts[1] = "none is unanswerable"
    if counts.unusable:
        parts.append(f"{counts.unusable:,} answerable left out for want of a relevant document")
    return "; ".join(parts)
