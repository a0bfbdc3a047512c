from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from annmark.cli import options
from annmark.cli.options import RESULTS, output_option
from annmark.cli.printing import print_json, print_written

AXES = "recall, 1-recall@1, ndcg@K, qps, p50, p95, p99, build, index-size, memory or peak-memory."
SCALES = "linear, log, symlog, logit, or a2, a3... to stretch the end near 1."


def command(
    results: options.Results = RESULTS,
    output: Annotated[Path, output_option("A .png, .svg or .pdf file.")] = Path("plot.png"),
    dataset: options.OnlyDataset = None,
    k: options.OnlyK = None,
    mode: Annotated[
        Literal["serial", "batch", "paced"] | None, Option(help="Only this mode.")
    ] = None,
    batch: options.Batch = False,
    x: Annotated[str, Option("-x", "--x-axis", metavar="AXIS", help=AXES)] = "recall",
    y: Annotated[
        str, Option("-y", "--y-axis", metavar="AXIS", help="The same choices as -x.")
    ] = "qps",
    x_scale: Annotated[str, Option("-X", "--x-scale", metavar="SCALE", help=SCALES)] = "linear",
    y_scale: Annotated[
        str, Option("-Y", "--y-scale", metavar="SCALE", help="The same choices as -X.")
    ] = "log",
    raw: Annotated[bool, Option("--raw", help="Show dominated points at full strength.")] = False,
    as_json: options.Json = False,
    recompute: options.Recompute = False,
) -> None:
    """Draw each algorithm's Pareto front."""
    from annmark.report.experiments import read_results
    from annmark.report.plot import plot

    experiments = read_results(results, dataset, k)
    mode = "batch" if batch else mode
    plot(experiments, output, mode=mode, x=x, y=y, x_scale=x_scale, y_scale=y_scale, raw=raw)
    print_written(output)
    if as_json:
        print_json({"output": str(output)})
