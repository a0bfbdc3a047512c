"""Every point and failure, as CSV, JSON or Parquet."""

import csv
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from annmark.files import atomic
from annmark.model import Experiment, InputError
from annmark.report.rows import Row, failure_row, point_row, unsupported_rows

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export(experiments: Iterable[Experiment], output: str | Path) -> list[Row]:
    """Replace `output`, whose suffix chooses the format. Gives the rows that it wrote."""
    output = Path(output)
    if not (write := WRITERS.get(output.suffix.lower())):
        raise InputError(f"{output}: the name must end in one of {', '.join(WRITERS)}")
    rows = [
        row
        for experiment in experiments
        for row in (
            *(point_row(point, experiment) for point in experiment.points),
            *(failure_row(failure, experiment) for failure in experiment.failures),
            *unsupported_rows(experiment),
        )
    ]
    columns = dict.fromkeys(column for row in rows for column in row)
    rows = [columns | row for row in rows]
    with atomic(output) as draft:
        write(rows, draft)
    return rows


def _write_json(rows: list[Row], path: Path) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(rows)) + b"\n")


def _write_csv(rows: list[Row], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerows(rows[:1])
        writer.writerows([_inert(_flat(value)) for value in row.values()] for row in rows)


def _write_parquet(rows: list[Row], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    flat = [{column: _flat(value) for column, value in row.items()} for row in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(flat), path)


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


WRITERS: dict[str, Callable[[list[Row], Path], None]] = {
    ".csv": _write_csv,
    ".json": _write_json,
    ".parquet": _write_parquet,
}
