import logging
import shlex
import sys
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from annmark.cli import listing, options
from annmark.cli.options import RESULTS, dataset_option, given
from annmark.cli.printing import print_json, print_sections

log = logging.getLogger(__name__)


def command(
    config: Annotated[
        str | None,
        Argument(metavar="CONFIG", help="A sweep's YAML file, or its name in configs/."),
    ] = None,
    dataset: Annotated[
        list[str] | None, dataset_option("A catalog name or a file; repeats. Default: demo.")
    ] = None,
    algorithm: options.Algorithms = None,
    k: options.K = None,
    metric: options.MetricName = None,
    where: options.Where = None,
    filters: options.FiltersFile = None,
    ladder: Annotated[
        Literal["ignore", "agree", "oppose", "uniform", "zipf"] | None,
        Option(help="Generate filters that match 0.1% to 50% of the rows."),
    ] = None,
    strategy: options.Strategies = None,
    slices: options.Slices = None,
    strata: options.Strata = None,
    mode: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="serial, batch or paced; repeats. Default: the first two."),
    ] = None,
    rate: Annotated[
        list[float] | None,
        Option(metavar="QPS", help="Queries offered a second in paced mode; repeats."),
    ] = None,
    budget: options.Budget = None,
    queries: options.Queries = None,
    results: options.Results = RESULTS,
    catalog: options.Catalogs = None,
    definitions: Annotated[
        str | None, Option(metavar="DIR", help="Run the ann-benchmarks wrappers in this folder.")
    ] = None,
    requirements: Annotated[
        str | None, Option(metavar="FILE", help="The pip requirements of those wrappers.")
    ] = None,
    image: Annotated[
        str | None, Option(metavar="NAME", help="Or a Docker image that they run in.")
    ] = None,
    isolation: options.IsolationWish = None,
    timeout: options.Timeout = None,
    threads: options.Threads = None,
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="A cap for each worker, such as 8GB.")
    ] = None,
    seed: options.Seed = None,
    rounds: options.Rounds = None,
    convention: Annotated[
        Literal["annmark", "ann-benchmarks"] | None,
        Option(help="How recall is counted. Default: annmark."),
    ] = None,
    target_qps: Annotated[
        float | None, Option(metavar="QPS", help="Of the operating point. Default: 10000.")
    ] = None,
    target_vcpus: Annotated[
        int | None, Option(metavar="N", help="Of the operating point. Default: 32.")
    ] = None,
    p99: Annotated[
        float | None, Option(metavar="MS", help="A latency that the operating point must hold.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Measure again what is already stored.")] = False,
    as_json: options.Json = False,
    local: Annotated[bool, Option("--local", help="The same as --isolation venv.")] = False,
    batch: options.Batch = False,
    list_algorithms: Annotated[bool, Option("--list-algorithms", hidden=True)] = False,
    run_disabled: Annotated[bool, Option("--run-disabled", hidden=True)] = False,
    parallelism: Annotated[int, Option(hidden=True)] = 1,
) -> None:
    """Sweep algorithms, and draw their Pareto fronts. By default, on the demo."""
    if list_algorithms:
        listing.command(catalog, as_json)
        return
    from annmark.catalog.folders import Catalog
    from annmark.model import InputError
    from annmark.report.outputs import write_outputs
    from annmark.report.rows import failures_json
    from annmark.report.sections import printed_sections
    from annmark.report.summary import summarise
    from annmark.studies.config import Sweep
    from annmark.studies.definitions import with_definitions
    from annmark.studies.sweep import run

    if parallelism != 1:
        log.warning("Ignoring --parallelism: trials run one at a time, lest they slow each other")
    sweep = (
        Sweep() if dataset and not config else Sweep.read(config or "demo", Catalog(catalog or ()))
    )
    changes = given(
        datasets=dataset,
        k=k,
        metric=metric,
        where=where,
        filters=filters,
        ladder=ladder,
        strategies=strategy,
        slices=slices,
        strata=strata,
        modes=["batch"] if batch else mode,
        rates=rate,
        budget=budget,
        p99=p99,
        queries=queries,
        isolation="venv" if local else isolation,
        timeout=timeout,
        threads=threads,
        memory=memory,
        seed=seed,
        rounds=rounds,
        convention=convention,
        target_qps=target_qps,
        target_vcpus=target_vcpus,
    )
    sweep = sweep.changed(**changes)
    catalogs = list(catalog or ())
    if definitions:
        sweep, made = with_definitions(
            sweep,
            definitions,
            algorithm or (),
            requirements=requirements,
            image=image,
            disabled=run_disabled,
            catalogs=catalogs,
        )
        catalogs.append(made)
    elif requirements or image:
        raise InputError("--requirements and --image are for --definitions")
    elif algorithm:
        sweep = sweep.only(algorithm)
    typed = sys.argv[2:] if sys.argv[1:2] == ["run"] else sys.argv[1:]
    outcome = run(
        sweep,
        results,
        catalogs=catalogs,
        force=force,
        scheduler=scheduler,
        command=shlex.join(["annmark", "run", *(word for word in typed if word != "--json")]),
    )
    summaries = [summarise(experiment) for experiment in outcome.experiments]
    if not as_json:
        print_sections(printed_sections(summaries))
    files = write_outputs(outcome.experiments, results, replace=outcome.changed)
    sys.stdout.flush()
    seen = f"{files[0]}, and {len(files) - 1} plots beside it" if len(files) > 3 else None
    log.info("\nSee %s", seen or ", ".join(map(str, files)) or results)
    if as_json:
        found = {"experiments": [s.to_json() for s in summaries], "files": list(map(str, files))}
        print_json(found | {"failures": failures_json(outcome.failures)})
    raise Exit(1 if outcome.failures else 0)
