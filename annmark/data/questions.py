"""What else is known of an evaluation: its questions, the system's answers, and the chunks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.buckets import Buckets, bucket
from annmark.data.rankings import places_of
from annmark.data.sheets import Sheet
from annmark.data.tables import find_column, read_table
from annmark.model import Chunk, InputError

REFUSALS = ("I don't know", "I do not know", "cannot answer", "can't answer", "unanswerable")


def question_ids(sheet: Sheet) -> pa.Array:
    """A column `question` beside `id` holds the wording."""
    name = sheet.need("query", "id")
    if name.lower() in ("query", "question", "topic"):
        name = sheet.find("id") or name
    ids = sheet.ids(name).combine_chunks()
    if len(repeats := np.flatnonzero(places_of(ids, ids) != np.arange(len(ids)))):
        row = int(repeats[0])
        raise sheet.refusal(row, f"the question {ids[row].as_py()!r} stands twice", "keep one")
    return ids


def read_buckets(path: Path, column: str, rows: NDArray) -> Buckets:
    """For these rows of a table; -1 is a question that it lacks."""
    table = read_table(path)
    if not (name := find_column(table, column)):
        raise InputError(f"{path} has no column {column!r}; it has {', '.join(table.column_names)}")
    try:
        return bucket(table[name].take(pa.array(rows, mask=rows < 0)).combine_chunks())
    except InputError as error:
        raise InputError(f"{path}, column {name!r}: {error}") from error


def read_refusals(path: Path, phrases: Sequence[str]) -> tuple[pa.Array, NDArray, str]:
    """The questions, whether the system refused each, and the rule that said so."""
    sheet = Sheet.read(path)
    ids, name = question_ids(sheet), sheet.need("refused", "answer")
    if name == sheet.find("refused"):
        return ids, sheet.flags(name), f"the column {name!r} says so"
    wanted = [_plain(phrase) for phrase in phrases if phrase.strip()]
    answers = (_plain(answer or "") for answer in sheet.text(name).to_pylist())
    refused = np.array([not text or any(phrase in text for phrase in wanted) for text in answers])
    return ids, refused, "it is empty or holds any of: " + "; ".join(phrases)


def _plain(text: str) -> str:
    return " ".join(text.replace("\u2019", "'").casefold().split())


def sample_chunks(path: Path, count: int, seed: int) -> list[Chunk]:
    """In the file's order. Empty chunks are drawn like any other: they are what to look for."""
    sheet = Sheet.read(path)
    total = len(sheet.table)
    rows = np.sort(np.random.default_rng(seed).choice(total, min(count, total), replace=False))
    drawn = Sheet(path, sheet.table.take(rows))
    name = sheet.find("id", "document")
    ids = drawn.ids(name, optional=True).to_pylist() if name else [None] * len(rows)
    texts = pc.fill_null(drawn.text(sheet.need("text")), "").to_pylist()
    return [Chunk(id or f"row {row}", text) for id, row, text in zip(ids, rows, texts, strict=True)]
