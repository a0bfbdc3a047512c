from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Exit, Option

from annmark.cli.options import (
    Catalogs,
    FiltersFile,
    IsolationWish,
    Json,
    MetricName,
    Where,
    print_json,
)

if TYPE_CHECKING:
    from annmark.report.tuning import Tuning


def _share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError as error:
        raise BadParameter("give a share, as in 0.01 or 1%") from error


def command(
    dataset: Annotated[str, Option(help="A catalog name or a file.")] = "demo",
    recall: Annotated[
        float | None, Option(parser=_share, metavar="SHARE", help="The most QPS at this recall.")
    ] = None,
    qps: Annotated[float | None, Option(help="The best recall at this throughput.")] = None,
    ndcg_within: Annotated[
        float | None,
        Option(parser=_share, metavar="SHARE", help="The most QPS within, say, 1% of exact nDCG."),
    ] = None,
    algorithm: Annotated[list[str] | None, Option(help="Repeats. Default: all that suit.")] = None,
    k: Annotated[int | None, Option("-k", "--count", help="Default: 10.")] = None,
    metric: MetricName = None,
    where: Where = None,
    filters: FiltersFile = None,
    strategy: Annotated[list[str] | None, Option(help="native, post or scan; repeats.")] = None,
    mode: Annotated[Literal["serial", "batch"], Option(help="How QPS is timed.")] = "serial",
    max_memory: Annotated[str | None, Option(help="What the index may hold, such as 8GB.")] = None,
    max_build_time: Annotated[str | None, Option(help="Such as 10m.")] = None,
    p99: Annotated[float | None, Option(metavar="MS", help="A limit on serial latency.")] = None,
    budget: Annotated[str | None, Option(help="Time to spend, such as 10m.")] = None,
    queries: Annotated[int | None, Option(help="Use a seeded sample of this many queries.")] = None,
    threads: Annotated[int | None, Option(help="Cores for builds and batches.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds for one build or pass.")] = None,
    seed: Annotated[int | None, Option(help="Splits the queries. Default: 0.")] = None,
    results: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the records, and reuse their builds.")
    ] = None,
    catalog: Catalogs = None,
    isolation: IsolationWish = None,
    as_json: Json = False,
) -> None:
    """Choose an index configuration for a corpus. Exits 1 if the target is out of reach."""
    from annmark.studies.tune import tune

    given: dict[str, Any] = {
        "k": k,
        "metric": metric,
        "where": where,
        "filters": filters,
        "strategies": strategy,
        "budget": budget,
        "queries": queries,
        "threads": threads,
        "timeout": timeout,
        "seed": seed,
        "isolation": isolation,
    }
    tuning = tune(
        dataset,
        recall=recall,
        qps=qps,
        ndcg_within=ndcg_within,
        algorithms=algorithm,
        mode=mode,
        max_memory=max_memory,
        max_build_time=max_build_time,
        p99=p99,
        results=results,
        catalogs=catalog or (),
        **{name: value for name, value in given.items() if value is not None},
    )
    if as_json:
        print_json(tuning.to_json())
    else:
        _print(tuning)
    raise Exit(0 if tuning.best and not tuning.failures else 1)


def _print(tuning: "Tuning") -> None:
    from annmark.cli.printing import print_table
    from annmark.report.tuning import failure_words, finalists_table, heading, verdict

    print(f"\n{heading(tuning)}\n")
    if tuning.picks:
        print_table(finalists_table(tuning), justify_right=False)
        print(f"# A config for `annmark run`\n{tuning.config_text}")
    if tuning.snippet:
        print(tuning.snippet)
    for note in tuning.notes:
        print(f"Note: {note}")
    for failure in tuning.failures:
        print(f"Failed: {failure_words(failure)}")
    print(verdict(tuning))
