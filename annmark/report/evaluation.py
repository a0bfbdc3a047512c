"""What `evaluate` finds. These types are also its JSON."""

from annmark.model import Chunk, Estimate, Frozen

Metrics = dict[str, Estimate]


class Questions(Frozen, frozen=True):
    scored: int
    answerable: int  # with a relevant document
    unanswerable: int
    unusable: int  # said to be answerable, but without a relevant document


class Coverage(Frozen, frozen=True):
    """How a run's questions meet the labels."""

    file: str
    missing: int  # scored as 0
    unlabelled: int  # left out


class Subset(Frozen, frozen=True):
    questions: int
    metrics: Metrics


class Comparison(Frozen, frozen=True):
    """The second run, and its difference from the first, paired by question."""

    run: Coverage
    metrics: Metrics
    subsets: dict[str, Subset]
    difference: Metrics
    subset_differences: dict[str, Subset]  # intervals are widened to cover all subsets at once


class Stages(Frozen, frozen=True):
    """Where recall is lost, of the most that k places could hold."""

    run: Coverage
    metrics: Metrics  # the retriever's recall at its own k
    ceiling: Estimate  # the recall at the generator's k under a perfect reranker
    lost_by_retriever: Estimate
    lost_by_reranker: Estimate
    limit: str  # retriever, reranker, or unclear where the losses are within noise
    outside: int  # relevant documents in the final top k that the retriever did not pass on


class Abstention(Frozen, frozen=True):
    rule: str
    unanswerable: int
    answerable: int
    missing: int  # labelled questions without an answer; left out
    abstention_rate: Estimate | None
    wrong_refusal_rate: Estimate | None


class Agreement(Frozen, frozen=True):
    """Two label files. nDCG is over the questions that have a relevant document in both."""

    file: str
    shared_pairs: int
    unshared_pairs: int
    weighted_kappa: Estimate | None
    questions: int
    measure: str  # nDCG, or with two runs the difference in it
    first: Estimate
    second: Estimate
    shift: Estimate


class Evaluation(Frozen, frozen=True):
    k: int  # what the generator reads
    basis: str  # what was scored and what was excluded
    questions: Questions
    run: Coverage
    metrics: Metrics
    subsets: dict[str, Subset]
    comparison: Comparison | None
    stages: Stages | None
    abstention: Abstention | None
    agreement: Agreement | None
    chunks: list[Chunk]
    per_query: dict[str, dict[str, float]]  # by question, then by metric
