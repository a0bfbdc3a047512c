import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annmark.cli.options import Json, print_json


def command(
    base: Annotated[Path, Argument(help="The vectors to search.")],
    queries: Annotated[Path, Argument(help="The vectors to search for.")],
    metric: Annotated[
        str, Option("--metric", help="euclidean, cosine (or angular), ip or hamming.")
    ],
    output: Annotated[Path, Option("-o", "--output", help="A .npy, .ivecs or .ibin file.")],
    k: Annotated[int, Option("-k", "--count", help="Neighbours for each query.")] = 10,
    threads: Annotated[int | None, Option("--threads", help="All cores by default.")] = None,
    as_json: Json = False,
) -> None:
    """Write the exact nearest neighbours of each query."""
    from annmark.studies.truth import truth

    count = len(truth(base, queries, metric, k, output, threads=threads).ids)
    print(f"Wrote the {k:,} nearest rows to each of {count:,} queries to {output}", file=sys.stderr)
    if as_json:
        print_json({"output": str(output), "queries": count, "k": k})
