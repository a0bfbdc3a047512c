"""GloVe and word2vec text: on each line a word, then its numbers."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from annmark.data.cells import is_number
from annmark.model import InputError

BATCH_LINES = 4096
Line = tuple[int, str]


def read_lines(path: Path) -> Iterator[Line]:
    """The lines that are not empty, with their numbers. A word may hold any other space."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            stripped = (line.strip(" \t\n") for line in file)
            yield from ((number, line) for number, line in enumerate(stripped, 1) if line)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_words(path: Path, words_first: bool | None) -> tuple[NDArray, pa.Table | None]:
    """Lines of numbers alone, as numpy writes them, are vectors without words."""
    lines = read_lines(path)
    sample = list(islice(lines, 100))
    if not sample:
        raise InputError(f"{path} holds no rows")
    head, stated = _fields(sample[0][1]), None
    counts = len(head) == 2 and all(map(str.isdecimal, head))
    if counts and len(sample) > 1 and len(_fields(sample[1][1])) == int(head[1]) + 1:
        stated, words_first = int(head[0]), True
        del sample[0]
    rows = [_fields(line) for _, line in sample]
    if words_first is None:
        words_first = _starts_with_words(rows, path)
    width = mode(map(len, rows)) - words_first
    if not width:
        raise InputError(f"{path}: expected a word and then numbers, with spaces between them")
    words: list[str] = []
    parts, rest = [], chain(sample, lines)
    while batch := list(islice(rest, BATCH_LINES)):
        parts.append(_numbers(batch, width, path, words if words_first else None))
    vectors = np.concatenate(parts)
    if stated not in (None, len(vectors)):
        raise InputError(
            f"{path}: line 1 promises {stated:,} rows, but there are {len(vectors):,}; "
            "get the file again, or remove that line"
        )
    return vectors, pa.table({"id": words}) if words_first else None


def _fields(line: str) -> list[str]:
    return [field for field in line.replace("\t", " ").split(" ") if field]


def _starts_with_words(rows: list[list[str]], path: Path) -> bool:
    firsts = [row[0] for row in rows]
    if not all(map(is_number, firsts)):
        return True
    fractions = any(not cell.lstrip("-").isdigit() for row in rows for cell in row[1:])
    if all(map(str.isdigit, firsts)) and (fractions or len(set(firsts)) == len(rows) > 1):
        raise InputError(
            f"{path}: the first column (row 0 holds {firsts[0]}) could be an id or a dimension; "
            "say --id-column column0, or --vector-column '*'"
        )
    return False


def _numbers(batch: list[Line], width: int, path: Path, words: list[str] | None) -> NDArray:
    """The batch's vectors. Its words are added to `words`."""
    firsts, texts = [], [line for _, line in batch]
    if words is not None:
        splits = [text.replace("\t", " ").partition(" ") for text in texts]
        firsts, texts = [split[0] for split in splits], [split[2] or "?" for split in splits]
    try:
        vectors = np.loadtxt(texts, comments=None, ndmin=2).reshape(len(batch), -1)
    except ValueError:
        vectors = np.empty((0, 0))
    if vectors.shape != (len(batch), width):
        parsed = [_line(line, width, path, words is not None) for line in batch]
        firsts, vectors = [word for word, _ in parsed], np.array([values for _, values in parsed])
    if words is not None:
        words += firsts
    return vectors


def _line(line: Line, width: int, path: Path, has_word: bool) -> tuple[str, list[float]]:
    """The slow way, which allows spaces in a word and names the line at fault."""
    fields, place = _fields(line[1]), f"{path}, line {line[0]}"
    word = fields[:-width]
    if bool(word) != has_word or len(fields) < width or any(map(is_number, word[1:])):
        raise InputError(
            f"{place}: {len(fields) - has_word} values where most rows have {width}; "
            "fix or remove it"
        )
    try:
        return " ".join(word), [float(field) for field in fields[-width:]]
    except ValueError as error:
        raise InputError(f"{place}: {error}; fix or remove it") from error
