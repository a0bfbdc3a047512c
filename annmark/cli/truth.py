from pathlib import Path
from typing import Annotated

from typer import Argument

from annmark.cli import options
from annmark.cli.options import given, output_option
from annmark.cli.printing import print_json, print_written


def command(
    base: Annotated[Path, Argument(metavar="BASE", help="The vectors to search.")],
    queries: Annotated[Path, Argument(metavar="QUERIES", help="The vectors to search for.")],
    metric: Annotated[str, options.METRIC],
    output: Annotated[Path, output_option("A .npy, .ivecs or .ibin file.")],
    k: options.K = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Write the exact nearest neighbours of each query."""
    from annmark.studies.truth import truth

    found = truth(base, queries, metric, output=output, **given(k=k, threads=threads))
    print_written(output)
    if as_json:
        print_json({"output": str(output), "queries": len(found.ids), "k": found.ids.shape[1]})
