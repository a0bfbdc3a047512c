"""From SQL predicates to the rows that each query may return."""

from pathlib import Path

import numpy as np

from annmark.digest import digest
from annmark.model import Dataset, Filters
from annmark.worker.matches import Matches


def from_where(dataset: Dataset, text: str) -> Filters:
    return _evaluate(dataset, text, [text] * len(dataset.queries))


def from_file(dataset: Dataset, path: Path) -> Filters:
    return _evaluate(dataset, path.name, path.read_text().splitlines())


def filters_digest(filters: Filters) -> str:
    """Names which rows each query may return."""
    own = {p: digest(filters.matches.rows(p)) for p in set(filters.of_query.tolist())}
    return digest([own[p] for p in filters.of_query.tolist()])


def _evaluate(dataset: Dataset, name: str, texts: list[str]) -> Filters:
    import duckdb

    distinct, of_query = np.unique(texts, return_inverse=True)
    database = duckdb.connect(config={"enable_external_access": False})
    database.register("attributes", dataset.table("attributes"))
    select = "SELECT ({}) IS TRUE AS kept FROM attributes"
    rows = [np.flatnonzero(database.sql(select.format(t)).fetchnumpy()["kept"]) for t in distinct]
    counts = np.array([len(part) for part in rows])
    spans = np.column_stack([counts.cumsum() - counts, counts.cumsum()])
    matches = Matches(np.concatenate(rows), spans, np.arange(len(rows) + 1))
    return Filters(name, False, of_query, matches, counts, lambda: None, lambda: None)
