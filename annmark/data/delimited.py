"""CSV and TSV as people save them: any usual separator, a title, empty rows, or no header."""

import csv
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import islice
from pathlib import Path
from statistics import mode

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from annmark.data.cells import ID_NAMES, is_number, typed, typed_ids
from annmark.model import InputError

BLOCK_BYTES = 16 << 20  # also the longest line
SAMPLE_LINES = 50
SEPARATORS = "\t;|,"  # the comma comes last, because it also stands inside numbers and lists
Row = list[str]


def read_delimited(path: Path, as_text: bool = False, ids: Collection[str] = ID_NAMES) -> pa.Table:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(islice(file, SAMPLE_LINES))
    csv.field_size_limit(BLOCK_BYTES)
    try:
        separator = _separator(lines)
        reader = csv.reader(lines, delimiter=separator)
        records = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}: {error}; check its quotes") from error
    starts = [0, *(end for _, end in records)]
    rows = {number: row for number, (row, _) in enumerate(records) if any(row)}
    if not rows:
        raise InputError(f"{path} holds no rows")
    width = max(sum(map(bool, row)) for row in rows.values())
    first = next((n for n, row in rows.items() if not _is_title(row, width)), min(rows))
    names = [f"column{number}" for number in range(len(rows[first]))]
    if _is_header(rows[first], [row for n, row in rows.items() if n > first], path):
        names = [own or name for own, name in zip(rows[first], names, strict=True)]
        first += 1
    cells = _cells(path, separator, names, starts[first])
    # A separator at the end of each line makes a column that is not one.
    kept = [
        (name, column)
        for name, column in zip(names, cells, strict=True)
        if column.null_count < len(column) or not re.fullmatch(r"column\d+", name)
    ]

    def converted(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if name.lower() in ids:
            return typed_ids(column)
        return typed(column, name, path, separator != ",")

    names, cells = [name for name, _ in kept], [column for _, column in kept]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return pa.table(cells if as_text else list(pool.map(converted, names, cells)), names=names)


def _separator(lines: list[str]) -> str:
    """The first that splits most rows, and the last of them too."""
    for separator in SEPARATORS:
        widths = [len(row) for row in csv.reader(lines, delimiter=separator) if any(row)]
        if not widths or mode(reversed(widths)) == 1:
            continue
        # Tags such as a|b may stand in every row of a comma file, but not in its header.
        commas = [len(row) for row in csv.reader(lines) if any(row)]
        if widths[0] > 1 or commas[0] == 1 or len(set(commas[:-1] or commas)) > 1:
            return separator
    return ","


def _is_title(row: Row, width: int) -> bool:
    filled = [cell for cell in row if cell]
    if any(map(is_number, filled[:1])) or width == 1:
        return False
    return bool(row[0]) and (row[0].startswith("# ") or len(filled) <= max(1, (width - 1) // 2))


def _is_header(row: Row, body: list[Row], path: Path) -> bool:
    """Names are words, or count up as 0, 1, 2 the way data frames write them."""
    places = [place for place, cell in enumerate(row) if is_number(cell)]
    if not places:
        return not any(re.match(r"\[\s*[-+.\d]", cell) for cell in row)
    numbers = [row[place] for place in places]
    counts = [[str(start + n) for n in range(len(places))] for start in (0, 1)]
    if len(places) < 2 or numbers not in counts:
        return False
    under = [[other[p] for other in body if p < len(other)] for p in range(len(row))]
    for place, cells in enumerate(under):
        if cells and all(map(is_number, cells)) and place not in places:
            return True
    if any(not cell.lstrip("-").isdigit() for place in places for cell in under[place] if cell):
        return len(places) > 2 or numbers == counts[0]
    if numbers == counts[0] and len(places) > 2:
        raise InputError(
            f"{path}: the first row, 0, 1, 2..., could be a header or data; "
            "give the columns names such as d0, d1, d2"
        )
    return False


def _cells(path: Path, separator: str, names: list[str], skipped: int) -> list[pa.ChunkedArray]:
    """Trimmed text, NULL where empty, without the rows that are wholly empty."""
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \r\n{SEPARATORS}"):
            return "skip"
        ragged.append(row)
        return "error"

    keys = [str(number) for number in range(len(names))]
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=BLOCK_BYTES, skip_rows=skipped, column_names=keys
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise InputError(
                f"{path}, line {row.number}: {row.actual_columns} cells where the first row has "
                f"{row.expected_columns} ({row.text[:40]!r}); fix or remove it"
            ) from error
        if "Empty CSV" in str(error):
            raise InputError(f"{path} holds no rows") from error
        raise
    columns = [_blank_to_null(column) for column in table.columns]
    if any(pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py() for column in table.columns):
        _refuse_unclosed_quote(path, separator)
    if separator == "\t":
        _refuse_stray_quote(columns, path)
    if all(column.null_count for column in columns):
        filled = reduce(pc.or_, map(pc.is_valid, columns))
        columns = [column.filter(filled) for column in columns]
    return columns


def _refuse_unclosed_quote(path: Path, separator: str) -> None:
    """A cell may span lines only if a quote ends it; Arrow lets it run on through other rows."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, strict=True)
        while True:
            line = reader.line_num + 1
            try:
                if next(reader, None) is None:
                    return
            except csv.Error as error:
                if reader.line_num > line:
                    message = f"{path}, line {line}: a quote is not closed in its row; close it"
                    raise InputError(message) from error


def _refuse_stray_quote(columns: list[pa.ChunkedArray], path: Path) -> None:
    """Few writers of TSV quote, so text that starts with a quote swallows the rows after it."""
    for column in columns:
        for cell in column.filter(pc.match_substring(column, "\t")).to_pylist():
            rows = cell.count("\n")
            if cell.count("\t") == rows * (len(columns) - 1) and "\n\t" not in cell:
                raise InputError(
                    f"{path}: the quote before {cell[:40]!r} is not closed in its row; close it, "
                    "or save the table as JSON Lines"
                )


def _blank_to_null(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.ascii_trim_whitespace(column)
    blank = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(blank, None, column) if pc.any(blank).as_py() else column
