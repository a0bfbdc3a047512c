from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from annmark.cli import options
from annmark.cli.options import RESULTS, output_option
from annmark.cli.printing import print_json, print_written


def command(
    results: options.Results = RESULTS,
    output: Annotated[Path, output_option("A .csv, .json or .parquet file.")] = Path("points.csv"),
    dataset: options.OnlyDataset = None,
    k: options.OnlyK = None,
    superseded: Annotated[
        bool, Option("--all", help="Include replaced builds and old failures.")
    ] = False,
    columns: Annotated[
        Literal["annmark", "ann-benchmarks"], Option(help="Whose columns to write.")
    ] = "annmark",
    as_json: options.Json = False,
    recompute: options.Recompute = False,
) -> None:
    """Write every point and failure to a file."""
    from annmark.report.experiments import read_results
    from annmark.report.export import export

    rows = export(read_results(results, dataset, k, superseded=superseded), output, columns)
    print_written(output)
    if as_json:
        print_json({"output": str(output), "rows": len(rows)})
