import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from annmark.cli.options import RESULTS, Json, OnlyDataset, OnlyK, Results, print_json


def command(
    results: Results = RESULTS,
    output: Annotated[Path, Option("-o", "--output", help="An .html file.")] = Path("report.html"),
    dataset: OnlyDataset = None,
    k: OnlyK = None,
    as_json: Json = False,
) -> None:
    """Write the results as one page that works offline."""
    from annmark.report.outputs import write_report
    from annmark.report.summary import summarise

    experiments = write_report(results, output, dataset, k)
    print(f"Wrote {output}", file=sys.stderr)
    if as_json:
        summaries = [summarise(experiment).to_json() for experiment in experiments]
        print_json({"output": str(output), "experiments": summaries})
