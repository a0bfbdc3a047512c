from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from annmark.cli.options import (
    Catalogs,
    FiltersFile,
    IsolationWish,
    Json,
    MetricName,
    Where,
    print_json,
)
from annmark.cli.scoring import Slices

if TYPE_CHECKING:
    from annmark.studies.comparison import Comparison


def command(
    a: Annotated[str, Argument(help="The baseline: a config file, or words like 'hnswlib M=16'.")],
    b: Annotated[str, Argument(help="The candidate. Either may add a pin: faiss-cpu==1.15.0.")],
    dataset: Annotated[str | None, Option(help="A catalog name or a file. Default: demo.")] = None,
    k: Annotated[int | None, Option("-k", "--count", help="Default: 10.")] = None,
    metric: MetricName = None,
    level: Annotated[
        list[float] | None,
        Option("--level", "--recall", help="A recall to match; repeats. Default: 0.9, 0.95, 0.99."),
    ] = None,
    where: Where = None,
    filters: FiltersFile = None,
    slices: Slices = None,
    mode: Annotated[Literal["serial", "batch"] | None, Option(help="Default: serial.")] = None,
    builds: Annotated[int | None, Option(help="Separate builds a side. Default: 4.")] = None,
    rounds: Annotated[int | None, Option(help="Timed rounds. Default: 10.")] = None,
    noise: Annotated[float | None, Option(help="The band for speed. Default: 0.02.")] = None,
    recall_noise: Annotated[float | None, Option(help="For recall. Default: 0.002.")] = None,
    queries: Annotated[int | None, Option(help="Use a seeded sample of this many queries.")] = None,
    threads: Annotated[int | None, Option(help="Cores for builds and batches.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds for one build or pass.")] = None,
    results: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the records, and reuse their builds.")
    ] = None,
    catalog: Catalogs = None,
    isolation: IsolationWish = None,
    as_json: Json = False,
) -> None:
    """Tell whether B is faster or slower than A at matched recall. Exits 1 on a regression."""
    from annmark.studies.compare import compare

    given: dict[str, Any] = {
        "k": k,
        "metric": metric,
        "where": where,
        "filters": filters,
        "slices": slices,
        "levels": level,
        "modes": mode and [mode],
        "builds": builds,
        "rounds": rounds,
        "noise": noise,
        "recall_noise": recall_noise,
        "queries": queries,
        "threads": threads,
        "timeout": timeout,
        "isolation": isolation,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    found = compare(a, b, dataset, results=results, catalogs=catalog or (), **settings)
    if as_json:
        print_json(found.to_json())
    else:
        _print(found)
    raise Exit(0 if found.passed else 1)


def _print(found: "Comparison") -> None:
    from annmark.cli.printing import print_table
    from annmark.model import label
    from annmark.report.slices import change_headline, change_tables
    from annmark.report.tables import NOT_REACHED, Table
    from annmark.studies.comparison import Row, Side

    def level(row: Row) -> str:
        return "as given" if row.level is None else f"{row.level:.4g}"

    def verdicts(row: Row) -> list[str]:
        ratio, change = row.qps_ratio, row.recall_difference
        return [
            level(row),
            f"{ratio.value:.3f} ({ratio.low:.3f} to {ratio.high:.3f})" if ratio else "",
            row.speed,
            f"{change.value:+.4f} ({change.low:+.4f} to {change.high:+.4f})",
            row.recall,
        ]

    def measured(side: Side) -> list[str]:
        qps = f"{side.qps.value:,.0f}" if side.qps else NOT_REACHED
        return [qps, f"{side.recall:.4f}", label(side.algorithm, side.build, side.searches[0])]

    task, corpus = found.workload.task, found.workload.dataset.corpus
    recall = f"recall@{task.k}"
    print(f"\nA: {found.a}\nB: {found.b}")
    print(f"{corpus.name}, {task.queries:,} queries, {found.mode}, {found.builds} builds a side\n")
    if found.rows:
        sides = [
            [f"{level(row)} {name}", *measured(side)]
            for row in found.rows
            for name, side in (("A", row.a), ("B", row.b))
        ]
        print_table(Table("Measured", ["level", "QPS", recall, "first build"], sides), False)
        header = ["level", "QPS, B / A", "speed", f"{recall}, B - A", "recall"]
        title = "B against A, with 95% intervals that hold at all levels at once"
        print_table(Table(title, header, [verdicts(row) for row in found.rows]), False)
    for row in found.rows:
        if row.slices:
            print(f"At level {level(row)}, {change_headline(row.slices, recall)}.\n")
            for table in change_tables(row.slices, recall):
                print_table(table)
    for note in found.notes:
        print(f"Note: {note}")
    for failure in found.failures:
        what = label(failure.recipe.algorithm, failure.recipe.params)
        print(f"Failed: {what}: {failure.status}: {failure.message}")
    band = f" beyond {100 * found.bands.speed:g}%" * (found.verdict == "no difference")
    lost = ", with lower recall" * any(row.recall == "lower" for row in found.rows)
    print(f"Verdict: {found.verdict}{band}{lost}{': a regression' * found.regression}")
