from pathlib import Path
from typing import Annotated

from annmark.cli import options
from annmark.cli.options import RESULTS, output_option
from annmark.cli.printing import print_json, print_written


def command(
    results: options.Results = RESULTS,
    output: Annotated[Path, output_option("An .html file.")] = Path("report.html"),
    dataset: options.OnlyDataset = None,
    k: options.OnlyK = None,
    as_json: options.Json = False,
) -> None:
    """Write the results as one page that works offline."""
    from annmark.report.outputs import write_report
    from annmark.report.summary import summarise

    experiments = write_report(results, output, dataset, k)
    print_written(output)
    if as_json:
        summaries = [summarise(experiment).to_json() for experiment in experiments]
        print_json({"output": str(output), "experiments": summaries})
