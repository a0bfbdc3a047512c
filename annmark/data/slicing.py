"""From the words of `--slice` and `--strata` to groups of queries or of true neighbours.

A word is `[query:|doc:|top:]NAME[@BUCKETS]`. NAME is a column, `age`, `age(COLUMN)` or
`difficulty`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.buckets import Buckets, bucket, bucket_ages, is_date, moments
from annmark.data.kinds import is_list
from annmark.data.tables import find_column
from annmark.exact import distances
from annmark.metrics.slices import Groups
from annmark.metrics.slicing import Slicing
from annmark.metrics.strata import reweight, stratum_of
from annmark.model import Dataset, InputError, Workload

WORD = re.compile(r"\A(?:(query|doc|top):)?(.*?)(?:@([^@]*))?\Z", re.DOTALL)
AGE = re.compile(r"age(?:\((.+)\))?", re.IGNORECASE)
TABLES = {"doc": "attributes", "top": "attributes", "query": "query_attributes"}
DIFFICULTIES = ("easiest", "easier", "harder", "hardest")
RANDOM_ROWS = 64


def make_slicing(
    workload: Workload,
    words: Sequence[str],
    strata: str | None = None,
    today: np.datetime64 | None = None,
) -> Slicing:
    """Ages count back from `today`, by default the newest date in their column."""
    wanted = workload.truth.counts(workload.task.k)
    groups = {word: groups_for(workload, word, today) for word in words}
    if not strata:
        return Slicing(tuple(groups.values()), wanted, np.ones(len(wanted)))
    own, shares = strata_for(workload, strata, today)
    stated = ", ".join(f"{s:.0%} {label}" for label, s in zip(own.labels, shares, strict=True) if s)
    shown = {own.name: own} | groups
    return Slicing(tuple(shown.values()), wanted, reweight(own, shares), f"{own.name}: {stated}")


def groups_for(workload: Workload, word: str, today: np.datetime64 | None = None) -> Groups:
    dataset = workload.dataset
    if _is_difficulty(dataset, word):
        return Groups.of(word, DIFFICULTIES, _difficulty(workload))
    column = Column.of(dataset, word)
    if column.side == "query":
        return column.groups(workload.rows[:, None], today)
    depth = 1 if column.side == "top" else workload.task.k
    return column.groups(workload.truth.ids[:, :depth], today)


def strata_for(
    workload: Workload, text: str, today: np.datetime64 | None = None
) -> tuple[Groups, NDArray]:
    """`WORD=SHARES`, in which a document's column speaks of each query's top neighbour."""
    word, _, stated = (part.strip() for part in text.partition("="))
    if (
        not _is_difficulty(workload.dataset, word)
        and Column.of(workload.dataset, word).side == "doc"
    ):
        word = f"top:{word.removeprefix('doc:')}"
    groups = groups_for(workload, word, today)
    return groups, _shares(groups, stated or "equal")


def check_words(dataset: Dataset, words: Sequence[str]) -> None:
    """Refuse a wrong word before any work is done."""
    for word in words:
        if not _is_difficulty(dataset, word):
            Column.of(dataset, word).groups(np.zeros((1, 1), np.int64))


@dataclass(frozen=True)
class Column:
    """What a word names."""

    dataset: Dataset
    word: str
    side: str
    name: str
    is_age: bool
    rule: str

    @classmethod
    def of(cls, dataset: Dataset, word: str) -> "Column":
        """Without a prefix, the documents' column if they have one, and else the queries'."""
        [(prefix, name, rule)] = WORD.findall(word)
        sides, age = [prefix] if prefix else ["doc", "query"], AGE.fullmatch(name)
        for side in sides:
            if own := find_column(_table(dataset, side), name):
                return cls(dataset, word, side, own, False, rule)
        for side in sides:
            dates = [field.name for field in _table(dataset, side).schema if is_date(field.type)]
            dates = [date for date in dates if age and date.lower() == (age[1] or date).lower()]
            if len(dates) > 1:
                choices = " or ".join(f"age({date})" for date in dates)
                raise InputError(f"{dataset.corpus.name}: {word!r} could mean {choices}; say which")
            if dates:
                return cls(dataset, word, side, dates[0], True, rule)
        has = (", ".join(_table(dataset, side).column_names) or "none" for side in ("doc", "query"))
        raise InputError(
            f"{dataset.corpus.name} has no column {'of dates ' * bool(age)}for {word!r}. "
            f"Of documents: {next(has)}; of queries: {next(has)}; `difficulty` needs none"
        )

    def groups(self, rows: NDArray, today: np.datetime64 | None = None) -> Groups:
        """`rows` are numbers in this side's table, a line for each query, with -1 for none."""
        own, shift = _table(self.dataset, self.side)[self.name].combine_chunks(), 0
        documents = self._of_documents() if self.side == "query" else None
        if documents is not None and documents.type == own.type:  # one set of buckets for both
            own, shift = pa.concat_arrays([documents, own]), len(documents)
        values, starts = _flat(own)
        cells = np.flatnonzero(rows >= 0)
        cells, places = _expand(cells, rows.ravel()[cells] + shift, starts)
        try:
            labels, codes = self._buckets(values, places, today)
        except InputError as error:
            raise InputError(f"{self.dataset.corpus.name}, {self.word!r}: {error}") from error
        cells, met = np.divmod(np.unique(cells * len(labels) + codes[places]), len(labels))
        corpus = None
        if counted := shift if self.side == "query" else len(own):
            corpus = _row_shares(codes, starts[: counted + 1], len(labels))
        return Groups(self.word, tuple(labels), (rows.shape[0], rows.shape[1]), cells, met, corpus)

    def _of_documents(self) -> pa.Array | None:
        table = _table(self.dataset, "doc")
        name = find_column(table, self.name)
        return table[name].combine_chunks() if name else None

    def _buckets(self, values: pa.Array, met: NDArray, today: np.datetime64 | None) -> Buckets:
        if not self.is_age:
            return bucket(values, self.rule, met)
        times = moments(values)
        return bucket_ages(times, np.fmax.reduce(times) if today is None else today, self.rule)


def _table(dataset: Dataset, side: str) -> pa.Table:
    table = dataset.table(TABLES[side])
    return pa.table({}) if table is None else table


def _flat(column: pa.Array) -> tuple[pa.Array, NDArray]:
    """Row r has `values[starts[r] : starts[r + 1]]`; an empty list has one missing value."""
    values, starts = column, np.arange(len(column) + 1)
    if is_list(column.type):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        starts = np.append(0, np.maximum(lengths, 1).cumsum())
        empty = np.repeat(lengths == 0, np.diff(starts))
        values = column.flatten().take(pa.array((~empty).cumsum() - 1, mask=empty))
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values, starts


def _expand(cells: NDArray, rows: NDArray, starts: NDArray) -> tuple[NDArray, NDArray]:
    """Each cell once for each of its row's values, and those values' places."""
    lengths = starts[rows + 1] - starts[rows]
    firsts = np.repeat(starts[rows + 1] - lengths.cumsum(), lengths)
    return np.repeat(cells, lengths), firsts + np.arange(len(firsts))


def _row_shares(codes: NDArray, starts: NDArray, labels: int) -> NDArray:
    rows, codes = len(starts) - 1, codes[: starts[-1]]
    if len(codes) > rows:
        codes = np.unique(np.repeat(np.arange(rows), np.diff(starts)) * labels + codes) % labels
    return np.bincount(codes, minlength=labels) / rows


def _is_difficulty(dataset: Dataset, word: str) -> bool:
    shadowed = any(find_column(_table(dataset, side), word) for side in TABLES)
    return word.lower() == "difficulty" and not shadowed


def _difficulty(workload: Workload) -> NDArray:
    """Quarters by relative contrast: how little the k-th neighbour stands out from random rows."""
    dataset, truth = workload.dataset, workload.truth.distances[:, : workload.task.k]
    last = np.where(np.isfinite(truth), truth, -np.inf).max(axis=1)
    rows = np.random.default_rng(0).integers(len(dataset.base), size=RANDOM_ROWS)
    others = np.tile(rows, (len(last), 1))
    far = distances(dataset.base, workload.queries, others, dataset.corpus.metric)
    # Inner products have no zero to take a ratio to.
    unit = far.std(axis=1) if dataset.corpus.metric == "ip" else far.mean(axis=1)
    hardness = (last - far.mean(axis=1)) / np.where(unit > 0, unit, 1)
    return np.searchsorted(np.sort(hardness), hardness) * len(DIFFICULTIES) // len(hardness)


def _shares(groups: Groups, stated: str) -> NDArray:
    """`equal`, `corpus`, a share for each stratum in order, or `LABEL:SHARE` for some."""
    sizes = np.bincount(stratum_of(groups), minlength=len(groups.labels))
    if stated == "equal":
        return (sizes > 0) / np.count_nonzero(sizes)
    if stated == "corpus" and groups.corpus is not None:
        return groups.corpus
    problem = InputError(
        f"{groups.name}: {stated!r} are no shares. Give one for each of "
        f"{', '.join(map(repr, groups.labels))}, adding up to 1, or LABEL:SHARE for some of them"
    )
    labels, _, words = zip(
        *(part.strip().rpartition(":") for part in stated.split(",")), strict=True
    )
    shares = np.full(len(sizes), np.nan)
    try:
        codes = [groups.labels.index(label) for label in labels] if any(labels) else slice(None)
        given = [float(w.removesuffix("%")) / (100 if w.endswith("%") else 1) for w in words]
        shares[codes] = np.reshape(given, shares[codes].shape)
    except ValueError:
        raise problem from None
    rest = np.isnan(shares)
    shares[rest] = sizes[rest] / max(1, sizes[rest].sum()) * max(0, 1 - np.sum(given))
    if not (shares.min() >= 0 and abs(shares.sum() - 1) < 0.011):
        raise problem
    return shares / shares.sum()
