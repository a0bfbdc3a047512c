from typing import Annotated

from typer import Argument, Exit, Option

from annmark.cli import options
from annmark.cli.options import given, share_option
from annmark.cli.printing import present


def command(
    a: Annotated[
        str,
        Argument(metavar="A", help="The baseline: a config file, or words like 'hnswlib M=16'."),
    ],
    b: Annotated[
        str, Argument(metavar="B", help="The candidate. Either may add a pin: faiss-cpu==1.15.0.")
    ],
    dataset: options.DatasetName = None,
    k: options.K = None,
    metric: options.MetricName = None,
    level: Annotated[
        list[float] | None,
        share_option(
            "--level", "--recall", help="A recall to match; repeats. Default: 0.9, 0.95, 0.99."
        ),
    ] = None,
    where: options.Where = None,
    filters: options.FiltersFile = None,
    slices: options.Slices = None,
    mode: options.TimedMode = None,
    builds: Annotated[
        int | None, Option(metavar="N", help="Separate builds a side. Default: 4.")
    ] = None,
    rounds: options.Rounds = None,
    noise: Annotated[
        float | None, share_option(help="A change in speed that counts as none. Default: 0.02.")
    ] = None,
    recall_noise: Annotated[
        float | None, share_option(help="The same for recall. Default: 0.002.")
    ] = None,
    queries: options.Queries = None,
    threads: options.Threads = None,
    timeout: options.Timeout = None,
    seed: options.Seed = None,
    results: options.KeptResults = None,
    catalog: options.Catalogs = None,
    isolation: options.IsolationWish = None,
    as_json: options.Json = False,
) -> None:
    """Tell whether B is faster or slower than A at matched recall. Exits 1 on a regression."""
    from annmark.report.comparison import comparison_sections
    from annmark.studies.compare import compare

    settings = given(
        k=k,
        metric=metric,
        where=where,
        filters=filters,
        slices=slices,
        levels=level,
        modes=mode and [mode],
        builds=builds,
        rounds=rounds,
        noise=noise,
        recall_noise=recall_noise,
        queries=queries,
        threads=threads,
        timeout=timeout,
        seed=seed,
        isolation=isolation,
    )
    found = compare(a, b, dataset, results=results, catalogs=catalog or (), **settings)
    present(comparison_sections(found), found.to_json(), as_json)
    raise Exit(0 if found.passed else 1)
