"""The scores of returned rows against a dataset's relevance labels."""

import numpy as np
from numpy.typing import NDArray

from annmark.digest import digest
from annmark.metrics import hits, relevance
from annmark.metrics.intervals import mean_of_shares
from annmark.model import Dataset, Estimate, Workload


def label_metrics(workload: Workload, ids: NDArray) -> dict[str, Estimate]:
    """`ndcg@K` and `label_recall@K`, or nothing. The truth's own ids give exact search's."""
    return {name: mean_of_shares(values) for name, values in label_scores(workload, ids).items()}


def label_scores(workload: Workload, ids: NDArray) -> dict[str, NDArray]:
    """A value for each of the workload's queries that has a relevant document, in their order.

    `ids` holds a row of row numbers for each query, best first; only the first k count.
    """
    dataset, k = workload.dataset, workload.task.k
    if not (labels := _labels(dataset)):
        return {}
    query, row, grade = (column[labels[2] > 0] for column in labels)
    labelled = np.isin(workload.rows, query)
    if not labelled.any():
        return {}
    asked = workload.rows[labelled]
    ids = hits.validate(ids[labelled, :k], dataset.corpus.rows)[0]

    # A query may be asked more than once, so its labels are copied for each time.
    starts, ends = (np.searchsorted(query, asked, side) for side in ("left", "right"))
    owner = np.repeat(np.arange(len(asked)), ends - starts)
    own = starts[owner] + relevance.places_in_groups(owner)
    ideal = relevance.ideal_places(len(asked), owner, grade[own])

    stride = dataset.corpus.rows + 1  # leaves room for -1
    keys, returned = owner * stride + row[own], np.arange(len(asked))[:, None] * stride + ids
    label = np.minimum(np.searchsorted(keys, returned), len(keys) - 1)
    finder, rank = np.nonzero((keys[label] == returned) & (ids >= 0))
    label = label[finder, rank]
    found = relevance.Places(len(asked), label, finder, rank, grade[own][label])
    return {
        f"ndcg@{k}": relevance.ndcg(found, ideal, k),
        f"label_recall@{k}": relevance.recall(found, ideal, k),
    }


def labels_digest(dataset: Dataset) -> str | None:
    """Belongs in the key of whatever stores label metrics, so that new labels are scored anew."""
    labels = _labels(dataset)
    return digest(np.stack(labels)) if labels else None


def _labels(dataset: Dataset) -> list[NDArray]:
    """Query, row and grade, sorted in that order. Row -1 is a document that the base lacks."""
    if (table := dataset.table("qrels")) is None:
        return []
    query, row, grade = (table[name].to_numpy() for name in ("query", "row", "grade"))
    order = np.lexsort((grade, row, query))
    return [query[order], row[order], grade[order]]
