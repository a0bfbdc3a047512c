from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from annmark.cli import options
from annmark.cli.options import given, share_option
from annmark.cli.printing import check_page_or_picture, present


def command(
    dataset: options.DatasetName = None,
    algorithm: options.AlgorithmWords = "hnswlib",
    scenario: Annotated[
        str | None,
        Option(metavar="NAME", help="deletion (the default), drift:COLUMN or window:COLUMN."),
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Of the scenario. Default: 10.")] = None,
    share: Annotated[
        float | None, share_option(help="Of the rows that leave (0.8) or arrive (0.5).")
    ] = None,
    runbook: Annotated[
        Path | None, Option(metavar="FILE", help="A big-ann runbook to replay instead.")
    ] = None,
    entry: Annotated[str | None, Option(metavar="KEY", help="The runbook's top-level key.")] = None,
    fit: Annotated[bool, Option("--fit", help="Scale the runbook to the dataset.")] = False,
    k: options.K = None,
    slices: options.Slices = None,
    queries: options.Queries = None,
    metric: options.MetricName = None,
    threads: options.Threads = None,
    timeout: options.Timeout = None,
    seed: options.Seed = None,
    output: options.PageOrPicture = None,
    catalog: options.Catalogs = None,
    isolation: options.IsolationWish = None,
    as_json: options.Json = False,
) -> None:
    """Measure how an index decays under inserts and deletes. Samples 1,000 queries by default."""
    from annmark.report.churn import churn_json, churn_sections
    from annmark.studies.churn import churn

    check_page_or_picture(output, dataset, runbook)
    schedule = given(
        scenario=scenario, steps=steps, share=share, runbook=runbook, entry=entry, fit=fit
    )
    settings = given(
        k=k,
        metric=metric,
        slices=slices,
        queries=queries,
        threads=threads,
        timeout=timeout,
        seed=seed,
        isolation=isolation,
    )
    study = churn(dataset, algorithm, catalogs=catalog or (), **schedule, **settings)
    present(churn_sections(study), churn_json(study), as_json, output)
    raise Exit(1 if study.failures else 0)
