from typing import Annotated

from typer import Exit, Option

from annmark.cli import options
from annmark.cli.options import given
from annmark.cli.printing import check_page_or_picture, present


def command(
    by: Annotated[
        list[str],
        Option(
            metavar="LAYOUT",
            help="COLUMN[@BUCKETS], COLUMN:N, hash:N or centroid:N, or some joined by +; repeats.",
        ),
    ],
    dataset: options.DatasetName = None,
    algorithm: options.AlgorithmWords = "hnswlib",
    route: Annotated[
        list[str] | None,
        Option(
            metavar="ROUTE", help="all (the default), newest:N, nearest:N or adaptive:N; repeats."
        ),
    ] = None,
    k: options.K = None,
    local_k: Annotated[
        list[int] | None,
        Option(metavar="K", help="What each shard returns, k by default; repeats."),
    ] = None,
    slices: options.Slices = None,
    strata: options.Strata = None,
    replay: Annotated[
        str | None,
        Option(
            metavar="WORDS", help="The effort for the merge debt, such as ef=400. Default: exact."
        ),
    ] = None,
    replay_depth: Annotated[
        int | None, Option(metavar="N", help="Its depth. Default: 4 x k.")
    ] = None,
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
    """Measure recall across shards, and where it is lost."""
    from annmark.report.shards import shards_json, shards_sections
    from annmark.studies.shards import shards

    check_page_or_picture(output, dataset)
    arms = given(by=by, routes=route, local_ks=local_k, replay=replay, replay_depth=replay_depth)
    settings = given(
        k=k,
        metric=metric,
        slices=slices,
        strata=strata,
        queries=queries,
        threads=threads,
        timeout=timeout,
        seed=seed,
        isolation=isolation,
    )
    study = shards(dataset, algorithm, catalogs=catalog or (), **arms, **settings)
    present(shards_sections(study), shards_json(study), as_json, output)
    raise Exit(1 if study.failures else 0)
