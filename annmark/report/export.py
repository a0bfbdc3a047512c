"""Every point and failure, as CSV, JSON or Parquet."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from annmark.files import atomic, check_output
from annmark.model import Convention, Experiment, label
from annmark.report.rows import Row, failure_row, point_row, unsupported_rows

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export(
    experiments: Iterable[Experiment], output: str | Path, columns: Convention = "annmark"
) -> list[Row]:
    """Replace `output`, whose suffix chooses the format. Gives the rows that it wrote."""
    output = Path(output)
    check_output(output, WRITERS)
    rows_of = _own_rows if columns == "annmark" else _ann_benchmarks_rows
    rows = [row for experiment in experiments for row in rows_of(experiment)]
    blank = dict.fromkeys(column for row in rows for column in row)
    rows = [blank | row for row in rows]
    with atomic(output) as draft:
        WRITERS[output.suffix.lower()](rows, draft)
    return rows


def _own_rows(experiment: Experiment) -> Iterator[Row]:
    yield from (point_row(point, experiment) for point in experiment.points)
    yield from (failure_row(failure, experiment) for failure in experiment.failures)
    yield from unsupported_rows(experiment)


def _ann_benchmarks_rows(experiment: Experiment) -> Iterator[Row]:
    """The columns of its data_export.py. What is not measured here stays empty."""
    for point in (point for point in experiment.points if point.mode != "paced"):
        build, answers, latency = point.build, point.answers, point.timing.latency
        # Its index size is the growth of the process in KiB, not the size of a saved index.
        size = (memory := build.memory.held) and memory / 1024
        yield {
            "algorithm": point.curve + ("-batch" if point.mode == "batch" else ""),
            "parameters": label(point.curve, build.recipe.params, answers.setting.search),
            "count": answers.task.k,
            "k-nn": answers.ann_benchmarks_recall.value,
            **dict.fromkeys(("epsilon", "largeepsilon", "rel")),
            "qps": point.qps,
            **{p: latency and getattr(latency, p) for p in ("p50", "p95", "p99")},
            **dict.fromkeys(("p999", "distcomps")),
            "build": build.seconds,
            "candidates": None,
            "indexsize": size,
            "queriessize": size and size / point.qps,
            "dataset": experiment.name,
        }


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
