import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from annmark.cli.options import RESULTS, Json, OnlyDataset, OnlyK, Recompute, Results, print_json


def command(
    output: Annotated[Path, Option("-o", "--output", help="A .csv, .json or .parquet file.")],
    results: Results = RESULTS,
    dataset: OnlyDataset = None,
    k: OnlyK = None,
    superseded: Annotated[
        bool, Option("--all", help="Include replaced builds and old failures.")
    ] = False,
    columns: Annotated[
        Literal["annmark", "ann-benchmarks"], Option(help="Whose columns to write.")
    ] = "annmark",
    as_json: Json = False,
    recompute: Recompute = False,
) -> None:
    """Write every point and failure to a file."""
    from annmark.report.experiments import read_results
    from annmark.report.export import export

    rows = export(read_results(results, dataset, k, superseded=superseded), output, columns)
    print(f"Wrote {len(rows):,} rows to {output}", file=sys.stderr)
    if as_json:
        print_json({"output": str(output), "rows": len(rows)})
