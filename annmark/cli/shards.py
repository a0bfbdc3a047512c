from typing import Annotated

from typer import Exit, Option

from annmark.cli import showing
from annmark.cli.options import Catalogs, IsolationWish, Json, MetricName
from annmark.cli.scoring import Slices, Strata


def command(
    by: Annotated[
        list[str],
        Option(
            metavar="LAYOUT",
            help="COLUMN[@BUCKETS], COLUMN:N, hash:N or centroid:N, or some joined by +; repeats.",
        ),
    ],
    dataset: showing.DatasetName = None,
    algorithm: showing.AlgorithmWords = "hnswlib",
    route: Annotated[
        list[str] | None,
        Option(help="all (the default), newest:N, nearest:N or adaptive:N; repeats."),
    ] = None,
    k: showing.Neighbours = None,
    local_k: Annotated[
        list[int] | None, Option(help="What each shard returns, k by default; repeats.")
    ] = None,
    slices: Slices = None,
    strata: Strata = None,
    replay: Annotated[
        str | None, Option(help="The effort for the merge debt, such as ef=400. Default: exact.")
    ] = None,
    replay_depth: Annotated[int | None, Option(help="Its depth. Default: 4 x k.")] = None,
    queries: Annotated[int | None, Option(help="Use a seeded sample of this many queries.")] = None,
    metric: MetricName = None,
    threads: showing.Threads = None,
    timeout: showing.Timeout = None,
    seed: showing.Seed = None,
    output: showing.Output = None,
    catalog: Catalogs = None,
    isolation: IsolationWish = None,
    as_json: Json = False,
) -> None:
    """Measure recall across shards, and say where each lost neighbour went."""
    from annmark.report.shards import shards_json, shards_sections
    from annmark.studies.shards import shards

    showing.check_output(output, dataset)
    study = shards(
        dataset,
        algorithm,
        by=by,
        routes=route or ["all"],
        local_ks=local_k or (),
        slices=slices or (),
        strata=strata,
        replay=replay,
        replay_depth=replay_depth,
        catalogs=catalog or (),
        k=k,
        queries=queries,
        metric=metric,
        threads=threads,
        timeout=timeout,
        seed=seed,
        isolation=isolation,
    )
    showing.show(shards_sections(study), as_json and shards_json(study), output)
    raise Exit(1 if study.failures else 0)
