"""Which columns of a table are the vector, which is the id, and which are attributes."""

import logging
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.cells import ID_NAMES, is_number, parse_list
from annmark.data.kinds import is_list, is_numeric, is_text
from annmark.data.tables import find_column
from annmark.model import InputError

VECTOR_NAMES = ("vector", "embedding", "embeddings", "emb", "vec", "values")
log = logging.getLogger("annmark")


def with_id(table: pa.Table, path: Path, asked: str | None) -> pa.Table:
    """The user's ids under the name `id`."""
    name = find_column(table, asked) if asked else None
    own = find_column(table, *ID_NAMES)
    if name and own and own != name and own.lower() == "id":
        raise InputError(f"{path}: --id-column is {name!r}, but a column is named id; rename it")
    if not (name := name or own):
        return table
    ids = table[name]
    if pa.types.is_floating(ids.type) and (pc.max(pc.abs(ids)).as_py() or 0) > 2**53:
        raise InputError(f"{path}: the ids in {name!r} are too long for numbers; quote them")
    return table.rename_columns({name: "id"})


def split_vectors(
    table: pa.Table, path: Path, asked: str | None
) -> tuple[NDArray, pa.Table, list[str]]:
    """The vectors, the other columns, and the vectors' own. `asked` may hold patterns like `d*`."""
    names = _matching(table, path, asked) if asked else _vector_columns(table, path)
    taken = set(names)
    rest = table.select([name for name in table.column_names if name not in taken])
    if len(names) == 1 and not is_numeric(table[names[0]].type):
        return _from_lists(table[names[0]], f"{path}, column {names[0]!r}"), rest, names
    if not asked:
        log.info("%s: %d dimensions, in columns %s to %s", path, len(names), names[0], names[-1])
    columns = [_numbers(table[name], f"{path}, column {name!r}") for name in names]
    vectors = np.stack(columns, axis=1)
    _refuse_total(vectors, rest, path)
    return vectors, rest, names


def _refuse_total(vectors: NDArray, rest: pa.Table, path: Path) -> None:
    """A spreadsheet's row of sums would pass for a vector."""
    last = len(vectors) - 1
    labelled = any(re.search(r"(?i)total|sum", str(column[last])) for column in rest.columns)
    if labelled and np.allclose(vectors[:-1].sum(axis=0), vectors[-1], rtol=1e-3, atol=0.01):
        raise _refuse_row(str(path), last, "this is the total of the rows above")


def _matching(table: pa.Table, path: Path, asked: str) -> list[str]:
    if name := find_column(table, asked):
        return [name]
    names = []
    for pattern in asked.lower().split(","):
        found = [n for n in table.column_names if fnmatchcase(n.lower(), pattern.strip())]
        if not found:
            raise InputError(
                f"{path} has no column {pattern!r}; it has {_some(table.schema.names)}"
            )
        names += [name for name in found if name != "id"]
    if not names:
        raise InputError(f"{path}: --vector-column names only the id; name the vector")
    return list(dict.fromkeys(names))


def _vector_columns(table: pa.Table, path: Path) -> list[str]:
    names = [name for name in table.column_names if name != "id"]
    lists = [name for name in names if _holds_vectors(table[name])]
    numeric = [name for name in names if _mostly_numbers(table[name])]
    families = defaultdict(list)  # such as d0, d1, d2
    for name in names:
        if re.search(r"\d", name) and not re.fullmatch(r"column\d+", name):
            families[re.sub(r"\d+(?=\D*$)", "*", name.lower())].append(name)
    groups = [[name] for name in lists]
    groups += [f for f in families.values() if 2 * len(set(f) & set(numeric)) > max(len(f), 2)]
    if named := [name for name in lists if name.lower() in VECTOR_NAMES]:
        groups = [[name] for name in named]
    if len(groups) > 1:
        raise InputError(
            f"{path}: the vector could be {' or '.join(_some(group) for group in groups)}; "
            "choose with --vector-column, which takes a name or a pattern such as 'd*'"
        )
    if groups:
        return sorted(groups[0], key=lambda n: [int(part) for part in re.findall(r"\d+", n)])
    if len(numeric) < 2:
        raise InputError(
            f"{path}: no vector among the columns {_some(table.column_names)}; "
            "give one column per dimension, or one that holds lists such as [0.1, 0.2]"
        )
    lowered = set(map(str.lower, numeric))
    if lowered > {"x", "y"} and (others := lowered - set("xyzw")):
        raise InputError(
            f"{path}: {_some(sorted(others))} could be dimensions or attributes; "
            "name the dimensions, as in --vector-column x,y,z"
        )
    _refuse_possible_id(table, numeric, path)
    return numeric


def _refuse_possible_id(table: pa.Table, names: list[str], path: Path) -> None:
    """Whole numbers beside fractions, or that never repeat beside others that do."""
    whole = [name for name in names if not pa.types.is_floating(table[name].type)]
    for name in (names[0], names[-1], *whole[:1]):
        if name not in whole or not is_numeric(table[name].type) or len(table) < 2:
            continue
        steps = np.diff(table[name].to_numpy())
        distinct = [len(table[other].unique()) == len(table) for other in (name, names[1])]
        if len(whole) <= len(names) / 2 or (steps == 1).all() or distinct == [True, False]:
            raise InputError(
                f"{path}: column {name!r} (row 0 holds {table[name][0]}) could be an id or a "
                f"dimension; say --id-column {name}, or name the dimensions with --vector-column "
                "('*' takes every column)"
            )


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 8 else [*names[:5], "...", names[-1]])


def _text_sample(column: pa.ChunkedArray) -> list[str]:
    return column[:100].drop_null().to_pylist() if is_text(column.type) else []


def _mostly_numbers(column: pa.ChunkedArray) -> bool:
    """A dimension with one bad cell must be refused, not taken for an attribute."""
    cells = _text_sample(column)
    numbers = [cell for cell in cells if is_number(cell) and not re.match(r"0\d", cell)]
    padded = any(re.fullmatch(r"0\d+", cell) for cell in cells)
    return is_numeric(column.type) or (2 * len(numbers) > len(cells) and not padded)


def _holds_vectors(column: pa.ChunkedArray) -> bool:
    if is_list(column.type):
        return is_numeric(column.type.value_type) or column.type.value_type == pa.bool_()
    cells = _text_sample(column)
    return 2 * sum(bool(re.match(r"\[\s*[-+.\d]+[-+.e\d]*[,\s]", c)) for c in cells) > len(cells)


def _refuse_row(place: str, row: int, problem: str) -> InputError:
    return InputError(f"{place}, row {row} (counting from 0): {problem}; fix or remove it")


def _numbers(column: pa.ChunkedArray, place: str) -> NDArray:
    if column.null_count:
        raise _refuse_row(place, pc.index(column.is_null(), True).as_py(), "the cell is empty")
    if is_numeric(column.type) or column.type == pa.bool_():
        return (
            column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column
        ).to_numpy()
    values = np.empty(len(column))
    for row, cell in enumerate(column.to_pylist()):
        try:
            values[row] = float(str(cell))
        except ValueError:
            raise _refuse_row(place, row, f"{str(cell)[:40]!r} is not a number like 0.5") from None
    return values


def _from_lists(column: pa.ChunkedArray, place: str) -> NDArray:
    if column.null_count:
        raise _refuse_row(place, pc.index(column.is_null(), True).as_py(), "there is no vector")
    if not is_list(column.type):
        rows = [_parsed(cell.as_py(), place, row) for row, cell in enumerate(column)]
        column = pa.chunked_array([pa.array(rows, pa.large_list(pa.float64()))])
    lengths = pc.list_value_length(column).to_numpy()
    width = int(np.bincount(lengths).argmax())
    if (lengths != width).any():
        row = int((lengths != width).argmax())
        raise _refuse_row(place, row, f"{lengths[row]} values where most rows have {width}")
    values = pc.list_flatten(column)
    if values.null_count:
        row = pc.index(values.is_null(), True).as_py() // width
        raise _refuse_row(place, row, "a value is missing")
    return _numbers(values, place).reshape(len(column), width)


def _parsed(cell: object, place: str, row: int) -> NDArray:
    try:
        return np.array(parse_list(str(cell)), np.float64).ravel()
    except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
        raise _refuse_row(
            place, row, f"{str(cell)[:40]!r} is no whole list like [0.1, 0.2]"
        ) from None
