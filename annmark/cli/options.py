"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

Results = Annotated[Path, Option("--results", metavar="DIR", help="The results folder.")]
Catalogs = Annotated[
    list[Path] | None,
    Option(
        "--catalog", metavar="DIR", help="A folder of your own algorithms or datasets; repeats."
    ),
]
IsolationWish = Annotated[
    Literal["auto", "docker", "venv"] | None,
    Option("--isolation", help="auto, the default, takes containers once their images exist."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of words.")]
OnlyDataset = Annotated[str | None, Option("--dataset", help="Only this dataset's results.")]
OnlyK = Annotated[int | None, Option("-k", "--count", help="Only the results for this k.")]
Recompute = Annotated[bool, Option("--recompute", hidden=True)]  # no figure is ever stale
MetricName = Annotated[
    str | None, Option("--metric", help="euclidean, cosine (or angular), ip or hamming.")
]
Where = Annotated[
    str | None, Option("--where", metavar="PREDICATE", help="An SQL filter for all queries.")
]
FiltersFile = Annotated[
    str | None, Option("--filters", metavar="FILE", help="One predicate a line, one line a query.")
]
RESULTS = Path("results")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
