from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from annmark.cli import showing
from annmark.cli.options import Catalogs, IsolationWish, Json, MetricName
from annmark.cli.scoring import Slices


def command(
    dataset: showing.DatasetName = None,
    algorithm: showing.AlgorithmWords = "hnswlib",
    scenario: Annotated[
        str | None, Option(help="deletion (the default), drift:COLUMN or window:COLUMN.")
    ] = None,
    steps: Annotated[int | None, Option(help="Of the scenario. Default: 10.")] = None,
    share: Annotated[
        float | None, Option(help="Of the rows that leave (0.8) or arrive (0.5).")
    ] = None,
    runbook: Annotated[Path | None, Option(help="A big-ann runbook to replay instead.")] = None,
    entry: Annotated[str | None, Option(help="The runbook's top-level key.")] = None,
    fit: Annotated[bool, Option("--fit", help="Scale the runbook to the dataset.")] = False,
    k: showing.Neighbours = None,
    slices: Slices = None,
    queries: Annotated[int, Option(help="A seeded sample of at most this many.")] = 1000,
    metric: MetricName = None,
    threads: showing.Threads = None,
    timeout: showing.Timeout = None,
    seed: showing.Seed = None,
    output: showing.Output = None,
    catalog: Catalogs = None,
    isolation: IsolationWish = None,
    as_json: Json = False,
) -> None:
    """Replay inserts and deletes, and tell how the index decays beside a fresh one."""
    from annmark.report.churn import churn_json, churn_sections
    from annmark.studies.churn import churn

    showing.check_output(output, dataset, runbook)
    study = churn(
        dataset,
        algorithm,
        scenario=scenario,
        steps=steps,
        share=share,
        runbook=runbook,
        entry=entry,
        fit=fit,
        slices=slices or (),
        queries=queries,
        catalogs=catalog or (),
        k=k,
        metric=metric,
        threads=threads,
        timeout=timeout,
        seed=seed,
        isolation=isolation,
    )
    showing.show(churn_sections(study), as_json and churn_json(study), output)
    raise Exit(1 if study.failures else 0)
