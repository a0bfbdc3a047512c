import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annmark.cli.options import Catalogs, FiltersFile, Json, MetricName, Where, print_json
from annmark.cli.scoring import Count, Ids, Slices, Strata, print_section


def command(
    answers: Annotated[Path, Argument(help="Ids: .npy, .ivecs, .ibin, Parquet or JSON Lines.")],
    dataset: Annotated[str, Option("--dataset", help="A catalog name or a path.")],
    k: Count = 10,
    slices: Slices = None,
    strata: Strata = None,
    draw: Annotated[
        int | None, Option("--draw", metavar="N", help="Draw N queries to the strata instead.")
    ] = None,
    ids: Ids = "auto",
    where: Where = None,
    filters: FiltersFile = None,
    metric: MetricName = None,
    output: Annotated[Path | None, Option("-o", "--output", help="Write an .html page.")] = None,
    catalogs: Catalogs = None,
    as_json: Json = False,
) -> None:
    """Score the ids that any other system returned."""
    from annmark.catalog.folders import Catalog
    from annmark.report.page import write_page
    from annmark.report.scores import score_json, score_section
    from annmark.studies.score import score

    found = score(
        answers,
        dataset,
        k,
        slices=slices or (),
        strata=strata,
        draw=draw,
        ids=ids,
        where=where,
        filters=filters,
        metric=metric,
        catalog=Catalog(catalogs or ()),
    )
    if output:
        write_page(f"Recall of {answers.name}", [score_section(found)], output)
        print(f"Wrote {output}", file=sys.stderr)
    if as_json:
        print_json(score_json(found))
    else:
        print_section(score_section(found))
