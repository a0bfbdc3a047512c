"""The options that several commands share. One that is left out is None: see `given`."""

import math
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

RESULTS = Path("results")
NO_LIMIT = -1


def given(**options: Any) -> dict[str, Any]:
    """Only what the user gave, so that a config's values and a study's defaults stand."""
    found = {name: value for name, value in options.items() if value is not None}
    return found | {"timeout": None} if found.get("timeout") == NO_LIMIT else found


def output_option(help: str) -> Any:
    return Option("-o", "--output", metavar="FILE", help=help)


def k_option(help: str) -> Any:
    return Option("-k", "--count", metavar="K", help=help)


def dataset_option(help: str) -> Any:
    return Option("--dataset", metavar="NAME|FILE", help=help)


def share_option(*names: str, help: str) -> Any:
    return Option(*names, parser=_share, metavar="SHARE", help=help)


def _share(text: str) -> float:
    try:
        value = float(Decimal(text[:-1]) / 100) if text.endswith("%") else float(text)
    except (ValueError, ArithmeticError):
        value = math.nan
    if not 0 <= value <= 1:
        raise BadParameter(f"{text} is no share; give one from 0 to 1, such as 0.95 or 95%")
    return value


# What is searched
DatasetName = Annotated[str | None, dataset_option("A catalog name or a file. Default: demo.")]
K = Annotated[int | None, k_option("Neighbours for each query. Default: 10.")]
METRIC = Option("--metric", metavar="NAME", help="euclidean, cosine (or angular), ip or hamming.")
MetricName = Annotated[str | None, METRIC]
Queries = Annotated[
    int | None, Option("--queries", metavar="N", help="Use a seeded sample of this many queries.")
]
Where = Annotated[
    str | None, Option("--where", metavar="PREDICATE", help="An SQL filter for all queries.")
]
FiltersFile = Annotated[
    str | None, Option("--filters", metavar="FILE", help="One predicate a line, one line a query.")
]

# What searches it
AlgorithmArguments = Annotated[
    list[str] | None, Argument(metavar="ALGORITHM", help="Default: all that can run here.")
]
Algorithms = Annotated[
    list[str] | None,
    Option("--algorithm", metavar="NAME", help="One to measure; repeats. Default: all that suit."),
]
AlgorithmWords = Annotated[
    str,
    Option(
        "--algorithm",
        metavar="WORDS",
        help="A name, perhaps with parameters: 'hnswlib M=16 ef=40'.",
    ),
]
Strategies = Annotated[
    list[str] | None,
    Option("--strategy", metavar="NAME", help="native, post or scan; repeats. Default: all three."),
]
Catalogs = Annotated[
    list[Path] | None,
    Option(
        "--catalog", metavar="DIR", help="A folder of your own algorithms or datasets; repeats."
    ),
]

# How it is measured
IsolationWish = Annotated[
    Literal["auto", "docker", "venv"] | None,
    Option("--isolation", help="Default: auto, which takes containers once their images exist."),
]
TimedMode = Annotated[
    Literal["serial", "batch"] | None, Option("--mode", help="How QPS is timed. Default: serial.")
]
Batch = Annotated[bool, Option("--batch", help="The same as --mode batch.")]
Threads = Annotated[
    int | None, Option("--threads", metavar="N", help="Cores for parallel work. Default: all.")
]
Timeout = Annotated[
    float | None,
    Option(
        "--timeout",
        metavar="SECONDS",
        help="For one build or pass; -1 for no limit. Default: 7200.",
    ),
]
Seed = Annotated[
    int | None, Option("--seed", metavar="N", min=0, help="For all that is random. Default: 0.")
]
Rounds = Annotated[
    int | None, Option("--rounds", "--runs", metavar="N", help="Timed rounds. Default: 10.")
]
Budget = Annotated[
    str | None, Option("--budget", metavar="TIME", help="To spend on tuning, such as 10m.")
]

# Users' own tables, and how recall is split
Attributes = Annotated[
    Path | None, Option("--attributes", metavar="FILE", help="A table with a row for each vector.")
]
IdColumn = Annotated[
    str | None, Option("--id-column", metavar="COLUMN", help="The vectors' own ids.")
]
VectorColumn = Annotated[
    str | None,
    Option(
        "--vector-column", metavar="COLUMN", help="A column of lists, or several: 'x,y,z' or 'd*'."
    ),
]
Ids = Annotated[
    Literal["auto", "rows", "own"],
    Option("--ids", help="Whether the ids are row numbers or values of the column id."),
]
Slices = Annotated[
    list[str] | None,
    Option(
        "--slice",
        metavar="COLUMN",
        help="Split recall by [query:|top:]COLUMN[@BUCKETS], age or difficulty; repeats.",
    ),
]
Strata = Annotated[
    str | None,
    Option("--strata", metavar="SLICE=SHARES", help="Reweight the queries: age@90=0.7,0.3."),
]

# Results
Results = Annotated[Path, Option("--results", metavar="DIR", help="The results folder.")]
KeptResults = Annotated[
    Path | None,
    Option("--results", metavar="DIR", help="Keep the records there, and reuse their builds."),
]
OnlyDataset = Annotated[str | None, dataset_option("Only this dataset's results.")]
OnlyK = Annotated[int | None, k_option("Only the results for this k.")]
Recompute = Annotated[bool, Option("--recompute", hidden=True)]  # no figure is ever stale
PageOrPicture = Annotated[
    Path | None, output_option("An .html page, or a .png, .svg or .pdf, to write too.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of words.")]
