from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from annmark.cli import options
from annmark.cli.options import RESULTS, dataset_option, given
from annmark.cli.printing import present


def command(
    claim: Annotated[
        str, Argument(metavar="CLAIM", help="A claim's YAML file, or its name in configs/claims/.")
    ],
    dataset: Annotated[str | None, dataset_option("Ask whether it holds on this data.")] = None,
    metric: options.MetricName = None,
    where: options.Where = None,
    filters: options.FiltersFile = None,
    budget: options.Budget = None,
    builds: Annotated[
        int | None, Option(metavar="N", help="Builds of each. Default: the claim's.")
    ] = None,
    queries: options.Queries = None,
    rounds: options.Rounds = None,
    threads: options.Threads = None,
    timeout: options.Timeout = None,
    seed: options.Seed = None,
    results: options.Results = RESULTS,
    catalog: options.Catalogs = None,
    isolation: options.IsolationWish = None,
    as_json: options.Json = False,
) -> None:
    """Test a published claim. Exits 1 unless it is reproduced, or holds on the data given.

    Each contender gets the whole of --budget.
    """
    from annmark.studies.verify import verify

    settings = given(
        metric=metric,
        where=where,
        filters=filters,
        budget=budget,
        builds=builds,
        rounds=rounds,
        queries=queries,
        threads=threads,
        timeout=timeout,
        seed=seed,
        isolation=isolation,
    )
    found = verify(claim, dataset, results, catalogs=catalog or (), **settings)
    section = found.section()
    name = Path(claim).stem + f"-on-{found.dataset}" * found.other_data
    picture = results / "claims" / f"{name}.png" if section.charts else None
    files = [str(picture)] if picture else []
    present([section], found.to_json() | {"files": files}, as_json, picture)
    raise Exit(0 if found.passed else 1)
