"""From a column of text to numbers, booleans, dates or lists. What is ambiguous is refused."""

import ast
import logging
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from annmark.model import InputError
from annmark.parsing import ONE_PARSE

Column: TypeAlias = pa.ChunkedArray
ID_NAMES = ("id", "_id")
ABSENT = pa.array(["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N"])
TRUTH = {"true": True, "false": False}
STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
STRINGS = re.compile(rf"(?:(?:{STRING.pattern})[,\s]*)+")
DAYS = (
    *(mark.join(["%Y", "%m", "%d"]) for mark in "/.-"),
    *(
        mark.join([*order, year])
        for mark in "/.-"
        for order in (("%d", "%m"), ("%m", "%d"))
        for year in ("%Y", "%y")
        if (mark, year) != (".", "%y")  # 1.2.10 is a version
    ),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_NUMBER = re.compile("[-+\u2212]?" r"(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
log = logging.getLogger("annmark")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def typed_ids(column: Column) -> Column:
    """1.10, 1e5 and 007 are names here, but data frames write 12 as 12.0."""
    if _all_match(column, r"\d+\.0"):
        column = pc.utf8_slice_codeunits(column, 0, -2)
    whole = _cast(column, pa.int64())
    return whole if whole is not None and whole.cast(pa.string()).equals(column) else column


def typed(column: Column, name: str, path: Path, decimal_comma: bool = False) -> Column:
    """Text stays text unless every cell is of one other kind."""
    if column.null_count == len(column):
        return column
    if (numbers := _plain_numbers(column)) is not None:
        return numbers
    cells = pc.if_else(pc.is_in(column, ABSENT), None, column)
    if cells.null_count == len(cells):
        return column
    place = f"{path}, column {name!r}"
    first = cells.drop_null()[0].as_py()
    if first.startswith("["):
        found = _lists(cells)
    elif first.lower() in TRUTH:
        meanings = pa.array(list(TRUTH.values()))
        found = meanings.take(pc.index_in(pc.ascii_lower(cells), pa.array(list(TRUTH))))
    elif (found := _written_numbers(cells, place, decimal_comma)) is None:
        found = dates(cells, place)
    if found is not None and found.null_count == cells.null_count:
        return found
    _warn_of_stray_text(cells, place)
    return column


def _warn_of_stray_text(column: Column, place: str) -> None:
    numbers = pc.match_substring_regex(column, f"^(?:{_NUMBER.pattern})$", ignore_case=True)
    if 0.5 < pc.mean(numbers).as_py() < 1:
        row = pc.index(numbers, False).as_py()
        log.warning("%s is text, because row %d holds %r", place, row, column[row].as_py()[:40])


def _cast(column: Column, kind: pa.DataType) -> Column | None:
    with suppress(pa.ArrowInvalid):
        column[:20].cast(kind)  # fails quickly
        return column.cast(kind)
    return None


def _all_match(column: Column, pattern: str) -> bool:
    return all(
        pc.all(pc.match_substring_regex(part, f"^(?:{pattern})$"), min_count=0).as_py()
        for part in (column[:20], column)
    )


def _plain_numbers(column: Column) -> Column | None:
    """Leading zeros, and more digits than an integer holds, mark names and not numbers."""
    if (whole := _cast(column, pa.int64())) is not None:
        return whole if whole.cast(pa.string()).equals(column) else None
    return None if _all_match(column, r"[-+]?\d+") else _cast(column, pa.float64())


def _written_numbers(column: Column, place: str, decimal_comma: bool) -> Column | None:
    """Numbers with a decimal comma, grouped thousands or a typeset minus."""
    column = pc.replace_substring(column, "\u2212", "-")
    readings = []
    for point, marks in [(".", ", '\u00a0\u202f"), (",", ". '\u00a0\u202f")][: 1 + decimal_comma]:
        whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)"
        if _all_match(column, rf"-?{whole}([{point}]\d+)?([eE][-+]?\d+)?"):
            bare = pc.replace_substring_regex(column, f"[{marks}]", "")
            readings.append(_plain_numbers(pc.replace_substring(bare, point, ".")))
    if not readings:
        return _plain_numbers(column)
    return _agreed(column, readings, place, "write numbers like 1234.5")


def dates(column: Column, place: str) -> Column | None:
    first = pc.first(column).as_py() or ""
    if not re.search(r"\d", first):
        return None
    for kind in (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (found := _cast(column, kind)) is not None:
            return found
    readings = []
    for day, clock in ((day, clock) for clock in CLOCKS for day in DAYS):
        with suppress(ValueError):
            datetime.strptime(first, day + clock)
            distinct = column.drop_null().unique()
            moments = [datetime.strptime(cell, day + clock) for cell in distinct.to_pylist()]
            found = pa.array(moments).take(pc.index_in(column, distinct))
            readings.append(found if clock else found.cast(pa.date32()))
    return _agreed(column, readings, place, "write dates like 2024-12-31") if readings else None


def _agreed(column: Column, readings: list[Column], place: str, remedy: str) -> Column | None:
    one, other = readings[0], readings[-1]
    if one is not None and other is not None:
        row = pc.index(pc.not_equal(one, other), True).as_py()
        if row >= 0:
            raise InputError(
                f"{place}, row {row} (counting from 0): {column[row].as_py()!r} could be "
                f"{one[row]} or {other[row]}; {remedy}"
            )
    return one


def _lists(column: Column) -> Column | None:
    with suppress(ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
        parts = [
            pa.table({"cells": [cell and parse_list(cell) for cell in part.to_pylist()]})
            for part in (column[start : start + 4096] for start in range(0, len(column), 4096))
        ]
        return pa.concat_tables(parts, promote_options="permissive")["cells"]
    return None


def parse_list(cell: str) -> list[object]:
    """As JSON, numpy or Python prints one."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(cell, type=list)
    if not (cell.startswith("[") and cell.endswith("]")):
        raise ValueError("not a list")
    body = cell[1:-1].strip()
    if STRINGS.fullmatch(body):  # one by one, or Python would join numpy's ['a' 'b']
        return [_literal(word) if "\\" in word else word[1:-1] for word in STRING.findall(body)]
    if "." not in body and re.search(r"\d,\d", body) and re.search(r"\d[;\s]", body):
        raise ValueError("its commas may be decimal")
    words = re.split(r"\s*[,;]\s*|\s+", body)
    if all(map(str.isdigit, words)) and re.search(r"\b0\d", body):
        return list(words)
    for number in (int, float):
        with suppress(ValueError):
            return list(map(number, words))
    return list(_literal(cell))


def _literal(text: str) -> Any:
    with ONE_PARSE:
        return ast.literal_eval(text)
