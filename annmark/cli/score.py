from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annmark.cli import options
from annmark.cli.options import dataset_option, given
from annmark.cli.printing import (
    check_page_or_picture,
    print_json,
    print_section,
    write_page_or_picture,
)


def command(
    answers: Annotated[
        Path, Argument(metavar="ANSWERS", help="Ids: .npy, .ivecs, .ibin, Parquet or JSON Lines.")
    ],
    dataset: Annotated[str, dataset_option("A catalog name or a file.")],
    k: options.K = None,
    slices: options.Slices = None,
    strata: options.Strata = None,
    draw: Annotated[
        int | None, Option("--draw", metavar="N", help="Draw N queries to the strata instead.")
    ] = None,
    ids: options.Ids = "auto",
    where: options.Where = None,
    filters: options.FiltersFile = None,
    metric: options.MetricName = None,
    output: options.PageOrPicture = None,
    catalog: options.Catalogs = None,
    as_json: options.Json = False,
) -> None:
    """Score the ids that any other system returned."""
    from annmark.report.scores import score_json, score_section
    from annmark.studies.score import score

    check_page_or_picture(output, answers, dataset, filters)
    settings = given(
        k=k,
        metric=metric,
        where=where,
        filters=filters,
        slices=slices,
        strata=strata,
        draw=draw,
        ids=ids,
    )
    found = score(answers, dataset, catalogs=catalog or (), **settings)
    section = score_section(found)
    if as_json:
        print_json(score_json(found))
    else:
        print_section(section)
    write_page_or_picture(f"Recall of {answers.name}", [section], output)
