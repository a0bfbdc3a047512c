"""From trees, and scans where there is no tree, to spans of rows."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from annmark.data.index import Index
from annmark.data.tallies import tallies
from annmark.data.trees import CONNECTIVES, Tree, leaves
from annmark.model import Clauses, Filters, InputError, Labels
from annmark.worker.matches import Matches, Span

MOST_SCANNED = 10**10  # rows, over all scans
LEAST_SCAN = 100_000  # a scan of fewer rows takes as long as one of this many
MOST_LISTED = 250_000_000  # matching rows, over all scans
ADVICE = (
    "Use fewer distinct predicates, or write them as equalities, ranges and list_contains, "
    "joined by AND, which need no scan"
)


@dataclass(frozen=True)
class Scan:
    """A predicate that only DuckDB can evaluate."""

    key: Hashable
    rows: Callable[[], NDArray] = field(compare=False)


class Matcher:
    """Makes filters on one table, whose columns it sorts once."""

    def __init__(self, table: pa.Table) -> None:
        self.size = len(table)
        self.index = cache(lambda name: Index(table[name]))

    def filters(self, name: str, asked: Sequence[Tree | Scan], synthetic: bool = False) -> Filters:
        """`asked` holds a predicate for each query."""
        numbers: dict[Tree | Scan, int] = {}
        of_query = np.array([numbers.setdefault(one, len(numbers)) for one in asked], np.int32)
        matches = self._matches(name, [list(_conjuncts(one)) for one in numbers])
        counts = tallies(matches)[:, 0].astype(np.int64)
        trees = [one for one in numbers if isinstance(one, tuple)]
        if len(trees) < len(numbers):
            return Filters(name, synthetic, of_query, matches, counts, lambda: None, lambda: None)
        labels, clauses = cache(partial(self._labels, trees)), cache(partial(self._clauses, trees))
        return Filters(name, synthetic, of_query, matches, counts, labels, clauses)

    def _matches(self, name: str, predicates: list[list[Any]]) -> Matches:
        parts = dict.fromkeys(part for conjuncts in predicates for part in conjuncts)
        columns = dict.fromkeys(part[1] for part in parts if _is_span(part))
        listed = self._scanned(name, [part for part in parts if not _is_span(part)])
        pieces = {column: self.index(column).rows for column in columns} | listed
        sizes = np.cumsum([0, *map(len, pieces.values())]).tolist()
        offsets = dict(zip(pieces, sizes, strict=False))

        def spans(conjuncts: list[Any]) -> Iterator[Span]:
            for column, places in self._ranges([part for part in conjuncts if _is_span(part)]):
                start, stop = self.index(column).bounds[[places.start, places.stop]].tolist()
                yield offsets[column] + start, offsets[column] + stop, len(places) <= 1
            for part in filter(listed.__contains__, conjuncts):
                yield offsets[part], offsets[part] + len(listed[part]), True

        each = [list(spans(conjuncts)) for conjuncts in predicates]
        first, *others = pieces.values()
        return Matches(
            np.concatenate([first, *others], dtype=np.int32) if others else first,
            np.array([span[:2] for own in each for span in own], np.int64),
            np.cumsum([0, *map(len, each)]),
            np.array([span[2] for own in each for span in own]),
        )

    def _ranges(self, tests: list[Tree]) -> Iterator[tuple[str, range]]:
        """The tests of a plain column make one range; each member of a list has its own."""
        narrowed: dict[str, range] = {}
        for test, column, *value in tests:
            places = self.index(column).places(test, *value)
            if self.index(column).is_list:
                yield column, places
            else:
                before = narrowed.get(column, places)
                start = max(before.start, places.start)
                narrowed[column] = range(start, max(start, min(before.stop, places.stop)))
        yield from narrowed.items()

    def _scanned(self, name: str, parts: list[Tree | Scan]) -> dict[Any, NDArray]:
        most = MOST_SCANNED // max(self.size, LEAST_SCAN)
        if len(parts) > most:
            raise InputError(
                f"{name}: {len(parts):,} conditions each need a scan of the attributes, and "
                f"{self.size:,} rows allow {most:,}. {ADVICE}"
            )
        listed, total = {}, 0
        for part in parts:
            rows = part.rows() if isinstance(part, Scan) else np.flatnonzero(self._is(True, part))
            listed[part], total = rows.astype(np.int32), total + len(rows)
            if total > MOST_LISTED:
                raise InputError(
                    f"{name}: the conditions that need a scan match over {MOST_LISTED:,} rows in "
                    f"all, which is too many to keep. {ADVICE}"
                )
        return listed

    def _is(self, wanted: bool, tree: Tree) -> NDArray:
        """Where a tree is true, or where it is false. With a NULL it may be neither."""
        test, *parts = tree
        if test == "not":
            return self._is(not wanted, parts[0])
        if test in CONNECTIVES:
            join = np.logical_and if (test == "and") == wanted else np.logical_or
            return reduce(join, (self._is(wanted, part) for part in parts))
        index, mask = self.index(parts[0]), np.zeros(self.size, bool)
        if test == "null":
            return index.null == wanted
        values = parts[1] if test == "in" else parts[1:]
        for value in values:
            mask[index.rows_of(index.places(test, value))] = True
        return mask if wanted else ~(mask | index.null | (None in values))

    def _labels(self, trees: list[Tree]) -> Labels | None:
        if any(tree[0] not in ("=", "has") or tree[1] != trees[0][1] for tree in trees):
            return None
        index = self.index(trees[0][1])
        numbers = [min(index.places("=", tree[2]), default=len(index.keys)) for tree in trees]
        return Labels(trees[0][1], *index.labels, np.array(numbers, np.int32))

    def _clauses(self, trees: list[Tree]) -> Clauses | None:
        columns = {}
        for name in sorted({leaf[1] for tree in trees for leaf in leaves(tree)}):
            if (arrays := self.index(name).plain()) is None:
                return None
            columns[name] = arrays
        return Clauses(columns, _as_lists(tuple(trees)))


def _conjuncts(predicate: Tree | Scan) -> Iterator[Tree | Scan]:
    if isinstance(predicate, tuple) and predicate[0] == "and":
        for part in predicate[1:]:
            yield from _conjuncts(part)
    else:
        yield predicate


def _is_span(part: Tree | Scan) -> bool:
    return isinstance(part, tuple) and part[0] not in (*CONNECTIVES, "in")


def _as_lists(tree: Any) -> Any:
    return [_as_lists(part) for part in tree] if isinstance(tree, tuple) else tree
