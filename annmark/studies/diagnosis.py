"""What an evaluation's means leave open: the weak stage, refusals, and trust in the labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.judgements import Pairs
from annmark.data.questions import read_refusals
from annmark.data.rankings import found_places, match_questions, places_of, shared_pairs
from annmark.metrics import relevance
from annmark.metrics.agreement import weighted_kappa
from annmark.metrics.intervals import mean_of_shares, paired_difference
from annmark.model import Estimate, InputError
from annmark.report.evaluation import Abstention, Agreement, Stages
from annmark.studies.exam import Exam


def stages(exam: Exam, final: Pairs, first: Pairs, k: int, depth: int | None) -> Stages:
    """`depth` is the retriever's k: by default the longest ranking in its run."""
    depth = depth or int(np.bincount(first.question).max())
    ideal, scored = exam.ideal, exam.scored
    shortlist, found = found_places(exam.labels, first), found_places(exam.labels, final)
    most = relevance.best_recall(ideal, k, ideal, k)[scored]
    ceiling = relevance.best_recall(shortlist, depth, ideal, k)[scored]
    before = most - ceiling
    after = np.maximum(ceiling - relevance.recall(found, ideal, k)[scored], 0)
    gap = paired_difference(before, after)
    outside = np.setdiff1d(found.label[found.rank < k], shortlist.label[shortlist.rank < depth])
    return Stages(
        exam.coverage(first),
        {f"recall@{depth}": mean_of_shares(relevance.recall(shortlist, ideal, depth)[scored])},
        ceiling=mean_of_shares(ceiling),
        lost_by_retriever=mean_of_shares(before),
        lost_by_reranker=mean_of_shares(after),
        limit="retriever" if gap.low > 0 else "reranker" if gap.high < 0 else "unclear",
        outside=len(outside),
    )


def abstention(exam: Exam, answers: Path, phrases: Sequence[str]) -> Abstention:
    ids, refused, rule = read_refusals(answers, phrases)
    rows = match_questions(exam.labels.questions, ids, f"{exam.labels.path} and {answers}")
    due, undue = (refused[rows[(rows >= 0) & m]] for m in (exam.unanswerable, ~exam.unanswerable))
    right, wrong = (mean_of_shares(own.astype(float)) if len(own) else None for own in (due, undue))
    return Abstention(rule, len(due), len(undue), int((rows < 0).sum()), right, wrong)


def agreement(exam: Exam, other: Exam, runs: list[Pairs], k: int) -> Agreement:
    ours, theirs = exam.labels, other.labels
    own, their = shared_pairs(ours, theirs)
    grades = np.maximum(ours.value[own], 0), np.maximum(theirs.value[their], 0)
    ids = [e.labels.questions.filter(e.ideal.count() > 0) for e in (exam, other)]
    common = ids[0].filter(pc.is_in(*ids))
    if not len(common):
        raise InputError(
            f"no question has a relevant document in both {ours.path} and {theirs.path}; "
            "give two sets of labels for the same questions"
        )

    def ndcgs(judge: Exam) -> list[NDArray]:
        rows = places_of(common, judge.labels.questions)
        return [relevance.ndcg(found_places(judge.labels, r), judge.ideal, k)[rows] for r in runs]

    first, second = ndcgs(exam), ndcgs(other)
    if len(runs) == 1:
        measure, means = f"ndcg@{k}", (mean_of_shares(first[0]), mean_of_shares(second[0]))
        shift = paired_difference(second[0], first[0])
    else:
        measure = f"difference in ndcg@{k}"
        means = paired_difference(first[1], first[0]), paired_difference(second[1], second[0])
        half = paired_difference((second[1] + first[0]) / 2, (second[0] + first[1]) / 2)
        shift = Estimate(2 * half.value, 2 * half.low, 2 * half.high)
    return Agreement(
        str(theirs.path),
        len(own),
        len(ours.value) + len(theirs.value) - 2 * len(own),
        weighted_kappa(*grades, ours.question[own]),
        len(common),
        measure,
        *means,
        shift,
    )
