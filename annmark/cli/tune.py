from typing import Annotated

from typer import Exit, Option

from annmark.cli import options
from annmark.cli.options import given, share_option
from annmark.cli.printing import present


def command(
    dataset: options.DatasetName = None,
    recall: Annotated[float | None, share_option(help="The most QPS at this recall.")] = None,
    qps: Annotated[
        float | None, Option(metavar="QPS", help="The best recall at this throughput.")
    ] = None,
    ndcg_within: Annotated[
        float | None,
        share_option(help="The most QPS within, say, 1% of exact nDCG."),
    ] = None,
    algorithm: options.Algorithms = None,
    k: options.K = None,
    metric: options.MetricName = None,
    where: options.Where = None,
    filters: options.FiltersFile = None,
    strategy: options.Strategies = None,
    mode: options.TimedMode = None,
    max_memory: Annotated[
        str | None, Option(metavar="SIZE", help="What the index may hold, such as 8GB.")
    ] = None,
    max_build_time: Annotated[
        str | None, Option(metavar="TIME", help="A limit on one build, such as 10m.")
    ] = None,
    p99: Annotated[float | None, Option(metavar="MS", help="A limit on serial latency.")] = None,
    budget: options.Budget = None,
    queries: options.Queries = None,
    threads: options.Threads = None,
    timeout: options.Timeout = None,
    seed: options.Seed = None,
    results: options.KeptResults = None,
    catalog: options.Catalogs = None,
    isolation: options.IsolationWish = None,
    as_json: options.Json = False,
) -> None:
    """Choose an index configuration for a corpus.

    Give one of --recall, --qps and --ndcg-within. Exits 1 if it is out of reach.
    """
    from annmark.report.tuning import tuning_section
    from annmark.studies.tune import tune

    target = given(
        recall=recall,
        qps=qps,
        ndcg_within=ndcg_within,
        mode=mode,
        max_memory=max_memory,
        max_build_time=max_build_time,
        p99=p99,
    )
    settings = given(
        algorithms=algorithm,
        k=k,
        metric=metric,
        where=where,
        filters=filters,
        strategies=strategy,
        budget=budget,
        queries=queries,
        threads=threads,
        timeout=timeout,
        seed=seed,
        isolation=isolation,
    )
    tuning = tune(dataset or "demo", results=results, catalogs=catalog or (), **target, **settings)
    present([tuning_section(tuning)], tuning.to_json(), as_json)
    raise Exit(0 if tuning.best and not tuning.failures else 1)
