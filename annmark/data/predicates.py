"""From SQL predicates to the rows that each query may return."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
from numpy.typing import NDArray

from annmark.data.matching import Matcher, Scan
from annmark.data.slots import Values
from annmark.data.sql import Database
from annmark.data.syntax import QUERY, Refusal, asks_query, vet
from annmark.data.tags import OWN_FILTERS, OWN_NAME, TAGS, read_tags
from annmark.data.tallies import filters_digest
from annmark.data.trees import Slot, Templates, Tree, Unsayable, filled, slots
from annmark.data.words import read_lines
from annmark.model import Dataset, Filters, InputError

__all__ = ["filters_digest", "from_dataset", "from_file", "from_where"]

MOST_CHARACTERS = 100_000
CHECKED_EARLY = 100  # scans, so that a mistake is named before the limit on scans is


def from_where(dataset: Dataset, text: str) -> Filters:
    """One predicate for all queries. In it, `query.tenant` is the query's own attribute."""
    line = _Line(text, "--where", list(range(len(dataset.queries))))
    return _Evaluation(dataset, dataset.table("query_attributes")).filters(text.strip(), [line])


def from_file(dataset: Dataset, path: Path) -> Filters:
    """One predicate a line and one line a query, or the queries' tags in a .spmat file."""
    if path.suffix.lower() == ".spmat":
        return _from_tags(dataset, read_tags(path), path.name, str(path))
    try:
        numbered = list(read_lines(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    _check_count(dataset, len(numbered), str(path))
    lines: dict[str, _Line] = {}
    for query, (number, text) in enumerate(numbered):
        lines.setdefault(text, _Line(text, f"{path}, line {number}", [])).queries.append(query)
    evaluation = _Evaluation(dataset, dataset.table("query_attributes"))
    return evaluation.filters(path.name, list(lines.values()))


def from_dataset(dataset: Dataset) -> Filters | None:
    """The filters that were published with the dataset, as for `yfcc-10M`."""
    own = dataset.table(OWN_FILTERS)
    return None if own is None else _from_tags(dataset, own, OWN_NAME, dataset.corpus.name)


def _from_tags(dataset: Dataset, tags: pa.Table, name: str, place: str) -> Filters:
    _check_count(dataset, len(tags), place)
    line = _Line(f"list_has_all({TAGS}, {QUERY}.{TAGS})", place, list(range(len(tags))))
    return _Evaluation(dataset, tags).filters(name, [line])


def _check_count(dataset: Dataset, count: int, place: str) -> None:
    if count != len(dataset.queries):
        raise InputError(
            f"{place} holds {count:,} predicates and {dataset.corpus.name} has "
            f"{len(dataset.queries):,} queries; give one for each, or one for all with --where"
        )


@dataclass
class _Line:
    text: str
    place: str
    queries: list[int]
    columns: set[str] = field(default_factory=set)
    query_columns: tuple[str, ...] = ()
    template: Tree | None = None


class _Evaluation:
    def __init__(self, dataset: Dataset, queries: pa.Table | None) -> None:
        attributes = dataset.table("attributes")
        if attributes is None:
            raise InputError(
                f"{dataset.corpus.name} has no attributes to filter on; add them with "
                "`annmark import --attributes`"
            )
        self.attributes, self.count = attributes, len(dataset.queries)
        self.queries = pa.table({}) if queries is None else queries
        self.names = {name.lower(): name for name in attributes.column_names}
        self.query_names = {name.lower(): name for name in self.queries.column_names}
        self.database = Database(attributes.nbytes + self.queries.nbytes)

    def filters(self, name: str, lines: list[_Line]) -> Filters:
        with closing(self.database):
            self._parse(lines)
            used = sorted({column for line in lines for column in line.columns})
            asked = sorted({column for line in lines for column in line.query_columns})
            queries = self.queries if asked else pa.table({"none": pa.nulls(self.count)})
            with self._blaming(lines[0]):
                types = self.database.load(self.attributes.select(used), queries.select(asked))
            return Matcher(self.attributes).filters(name, self._predicates(lines, types))

    def _parse(self, lines: list[_Line]) -> None:
        for line in lines:
            line.text = line.text.strip().rstrip(";")
            if len(line.text) > MOST_CHARACTERS or not _is_text(line.text):
                raise InputError(
                    f"{line.place}: a predicate is UTF-8 text of at most {MOST_CHARACTERS:,} "
                    "characters; shorten it or save it again"
                )
        nodes = self.database.parse([line.text for line in lines])
        templates = Templates(self.attributes.schema)
        for line in lines:
            with self._blaming(line):
                node = next(nodes)
                named = vet(node, self.database.forbidden)
                line.columns = {self._column(names) for names in named if not asks_query(names)}
                line.query_columns = tuple(map(self._column, filter(asks_query, named)))
                with suppress(Unsayable):
                    line.template = templates.of(node)

    def _column(self, names: list[str]) -> str:
        known, name = (self.query_names, names[1]) if asks_query(names) else (self.names, names[0])
        if name not in known:
            raise Refusal(f"there is no column {'.'.join(names)!r} (text goes in 'single quotes')")
        return known[name]

    def _predicates(self, lines: list[_Line], types: dict[str, str]) -> list[Tree | Scan]:
        users: dict[Slot, list[int]] = defaultdict(list)
        for line in lines:
            for slot in slots(line.template) if line.template else ():
                users[slot] += line.queries
        values, keys = Values(self.database, types, users), cache(self.database.query_keys)
        found: dict[int, Tree | Scan] = {}
        unchecked = CHECKED_EARLY

        def predicate(line: _Line, query: int) -> Tree | Scan:
            nonlocal unchecked
            with suppress(Unsayable):
                if line.template:
                    return filled(line.template, partial(values.of, query))
            own = query if line.query_columns else None
            if (unchecked := unchecked - 1) >= 0:
                with self._blaming(line):
                    self.database.check(line.text, own)
            key = None if own is None else keys(line.query_columns)[own]
            return Scan((line.text, key), partial(self._scan, line, own))

        for line in lines:
            if line.query_columns:
                found |= {query: predicate(line, query) for query in line.queries}
            else:
                found |= dict.fromkeys(line.queries, predicate(line, 0))
        return [found[query] for query in range(self.count)]

    def _scan(self, line: _Line, query: int | None) -> NDArray:
        with self._blaming(line):
            return self.database.scan(line.text, query)

    @contextmanager
    def _blaming(self, line: _Line) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            raise InputError(f"{line.place}: the predicate is nested too deeply") from None
        except Refusal as refusal:
            columns = [f"{f.name} ({f.type})" for f in self.attributes.schema]
            columns += [f"{QUERY}.{name}" for name in self.queries.column_names]
            raise InputError(
                f"{line.place}: cannot use {line.text[:200]!r}: {refusal}. "
                f"The columns are: {', '.join(columns)}"
            ) from refusal


def _is_text(text: str) -> bool:
    """Undecodable bytes of a command line arrive as surrogates."""
    return "\0" not in text and text.encode(errors="replace").decode() == text
