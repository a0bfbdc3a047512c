import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from annmark.cli.options import (
    RESULTS,
    Catalogs,
    FiltersFile,
    IsolationWish,
    Json,
    MetricName,
    Results,
    Where,
    print_json,
)

if TYPE_CHECKING:
    from annmark.studies.verdicts import Verification

log = logging.getLogger(__name__)


def command(
    claim: Annotated[str, Argument(help="A claim's YAML file, or its name in configs/claims/.")],
    dataset: Annotated[str | None, Option(help="Ask whether it holds on this data.")] = None,
    metric: MetricName = None,
    where: Where = None,
    filters: FiltersFile = None,
    budget: Annotated[str | None, Option(help="Tuning time for each contender, as in 5m.")] = None,
    builds: Annotated[int | None, Option(help="Builds of each. Default: the claim's.")] = None,
    queries: Annotated[int | None, Option(help="Use a seeded sample of this many queries.")] = None,
    rounds: Annotated[int | None, Option(help="Timed rounds. Default: 10.")] = None,
    threads: Annotated[int | None, Option(help="Cores for builds and batches.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds for one build or pass.")] = None,
    results: Results = RESULTS,
    catalog: Catalogs = None,
    isolation: IsolationWish = None,
    as_json: Json = False,
) -> None:
    """Test a published claim. Exits 1 unless it is reproduced, or holds on the data given."""
    from annmark.report.drawing import draw
    from annmark.studies.verify import verify

    given: dict[str, Any] = {
        "metric": metric,
        "where": where,
        "filters": filters,
        "budget": budget,
        "builds": builds,
        "queries": queries,
        "rounds": rounds,
        "threads": threads,
        "timeout": timeout,
        "isolation": isolation,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    found = verify(claim, dataset, results, catalogs=catalog or (), **settings)
    if not as_json:
        _print(found)
    files = []
    if charts := found.charts():
        name = Path(claim).stem + f"-on-{found.dataset}" * found.other_data
        files.append(results / "claims" / f"{name}.png")
        draw(charts, files[0])
        log.info("See %s", files[0])
    if as_json:
        print_json(found.to_json() | {"files": list(map(str, files))})
    raise Exit(0 if found.passed else 1)


def _print(found: "Verification") -> None:
    from annmark.cli.printing import print_table
    from annmark.model import Estimate, label
    from annmark.report.tables import Table

    def number(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.5g}"

    def interval(estimate: Estimate | None) -> str:
        if not estimate:
            return "none"
        return f"{number(estimate.value)} ({number(estimate.low)} to {number(estimate.high)})"

    source = found.claim.source
    print(f"\nClaim: {found.claim.statement}")
    print(f"Source: {source.by}; {source.where}{' (second-hand)' * source.second_hand}\n")
    if found.checks:
        header = ["contender", "figure", "claimed", "measured (95% interval)", "outcome"]
        rows = [
            [a.of, found.figure(a), f"{a.claimed:,g}", interval(check.measured), check.outcome]
            for check in found.checks
            for a in [check.assertion]
        ]
        print_table(Table(f"On {found.dataset}", header, rows), justify_right=False)
    for check in found.checks:
        if check.qps:
            rows = [[name, interval(qps)] for name, qps in check.qps.items()]
            title = f"At recall {check.assertion.at_recall:g}, {found.claim.mode}"
            print_table(Table(title, ["as tuned", "QPS (95% interval)"], rows))
        for name, value in check.assertion.marks.items():
            print(f"For reference, under the claim's conditions: {name}, {value:g}")
        for note in check.notes:
            print(f"Note: {note}")
    for difference in found.differences:
        print(f"Differs: {difference.text}")
    for failure in found.failures:
        what = label(failure.recipe.algorithm, failure.recipe.params)
        print(f"Failed: {what}: {failure.status}: {failure.message}")
    print(
        f"Verdict: {found.verdict}" + ". That says nothing of the original claim" * found.other_data
    )
