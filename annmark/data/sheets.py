"""Tables about questions and documents: columns found by their usual names, ids kept as text."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.cells import is_number, typed
from annmark.data.tables import read_table
from annmark.model import InputError

# The likeliest first. Letter case, spaces and punctuation do not matter.
NAMES = {
    "query": "query_id qid question_id topic_id topic query question",
    "document": "doc_id document_id corpus_id docno chunk_id passage_id pid did doc document "
    "doc_ids document_ids chunk_ids",
    "grade": "relevance rel grade label relevant judgement judgment qrel score "
    "grades labels scores",
    "score": "score scores similarity sim",
    "distance": "distance distances",
    "rank": "rank ranks position",
    "id": "id",
    "answerable": "answerable",
    "refused": "refused abstained refusal",
    "answer": "answer response output",
    "text": "text contents content page_content chunk passage body",
}
GLANCE_ROWS = 100_000


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


@dataclass(frozen=True)
class Sheet:
    """A file's rows."""

    path: Path
    table: pa.Table
    numbered: bool = False  # the column `line` says where each row came from

    @classmethod
    def read(cls, path: Path) -> "Sheet":
        return cls(path, read_table(path, as_text=True))

    def find(self, *roles: str) -> str | None:
        own = {plain_name(name): name for name in self.table.column_names}
        wanted = (plain_name(name) for role in roles for name in NAMES[role].split())
        return next((own[name] for name in wanted if name in own), None)

    def need(self, *roles: str) -> str:
        if name := self.find(*roles):
            return name
        usual = (name for role in roles for name in NAMES[role].split()[:3])
        raise InputError(
            f"{self.path}: no {roles[0]} column among {', '.join(self.table.column_names[:12])}; "
            f"give it a header that names one of {', '.join(usual)}"
        )

    def refusal(self, row: int, problem: str, remedy: str = "fix or remove it") -> InputError:
        place = f"row {row} (counting from 0)"
        if self.numbered:
            place = f"line {self.table['line'][row]}"
        return InputError(f"{self.path}, {place}: {problem}; {remedy}")

    def filled(self, name: str) -> pa.ChunkedArray:
        column = self.table[name]
        if column.null_count:
            raise self.refusal(pc.index(column.is_null(), True).as_py(), f"{name} is empty")
        return column

    def ids(self, name: str, optional: bool = False) -> pa.ChunkedArray:
        column = self.table[name] if optional else self.filled(name)
        if pa.types.is_floating(column.type):  # as data frames make of whole numbers with gaps
            values = np.nan_to_num(column.to_numpy())
            if (values % 1).any() or np.abs(values).max() > 2**53:
                raise InputError(f"{self.path}: the ids in {name!r} are fractions; quote them")
            column = column.cast(pa.int64(), safe=False)
        if pa.types.is_nested(column.type) or pa.types.is_temporal(column.type):
            raise InputError(f"{self.path}: {name!r} holds {column.type}; ids are text or numbers")
        return column.cast(pa.string())

    def numbers(self, name: str) -> NDArray:
        column, values = self.filled(name), self._floats(name)
        if len(bad := np.flatnonzero(np.isnan(values))):
            cell = str(column[int(bad[0])])[:40]
            raise self.refusal(int(bad[0]), f"the {name} {cell!r} is not a number")
        return values

    def figures(self, *known: str | None) -> list[str]:
        """The columns of numbers besides these. One without a name may be a data frame's index."""
        names = (name for name in self.table.column_names if name not in (*known, "column0"))
        firsts = {name: self.table[name].drop_null()[:1].to_pylist() for name in names}
        return [name for name, first in firsts.items() if first and is_number(str(first[0]))]

    def steps(self, name: str, question: NDArray, rank: str | None) -> tuple[int, int]:
        """How often a column rises, and how often it falls, down the first rankings."""
        start, question = Sheet(self.path, self.table[:GLANCE_ROWS]), question[:GLANCE_ROWS]
        order = np.lexsort([start._floats(rank), question] if rank else [question])
        values, same = start._floats(name)[order], np.diff(question[order]) == 0
        rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
        return int(rises[same].sum()), int(falls[same].sum())

    def flags(self, name: str) -> NDArray:
        self.filled(name)
        words = pc.utf8_lower(self.text(name))
        meanings = pa.array(["false", "true", "no", "yes", "0", "1", "n", "y"])
        places = pc.index_in(words, meanings)
        if places.null_count:
            row = pc.index(places.is_null(), True).as_py()
            raise self.refusal(row, f"{name} is {words[row].as_py()[:40]!r}, not true or false")
        return places.to_numpy() % 2 == 1

    def text(self, name: str) -> pa.ChunkedArray:
        if pa.types.is_nested(self.table[name].type):
            raise InputError(f"{self.path}: {name!r} holds lists; give one value in each row")
        return self.table[name].cast(pa.string())

    def _floats(self, name: str) -> NDArray:
        """Also with decimal commas and the like. NaN marks the cells at fault."""
        with suppress(pa.ArrowException):
            return self.table[name].cast(pa.float64(), safe=False).to_numpy()
        text = self.text(name)
        column = typed(text, name, self.path, decimal_comma=True)
        if column.type not in (pa.int64(), pa.float64(), pa.bool_()):
            plain = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
            column = pc.if_else(plain, text, None)
        return column.cast(pa.float64(), safe=False).to_numpy()
