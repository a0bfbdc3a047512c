import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from annmark.cli.options import Json, MetricName, print_json
from annmark.cli.scoring import Count, Ids, Slices, Strata, print_section

Name = str | None


def command(
    corpus: Annotated[Path, Argument(help="Today's vectors, in any format that import reads.")],
    log: Annotated[Path, Argument(help="A table of queries: vector, ids and time.")],
    metric: MetricName = None,
    k: Count = 10,
    history: Annotated[
        Path, Option(metavar="DIR", help="Holds this index's audits, and their page.")
    ] = Path("audits"),
    slo: Annotated[
        float | None, Option(help="Exit 1 if the mean or a slice is credibly below this recall.")
    ] = None,
    fail_on_decay: Annotated[bool, Option("--fail-on-decay", help="Exit 1 on decay too.")] = False,
    slices: Slices = None,
    sample: Annotated[int, Option(help="How many queries to score.")] = 500,
    stratify: Annotated[Name, Option(help="Sample evenly over this column of the log.")] = None,
    strata: Strata = None,
    seed: Annotated[int, Option(help="Chooses the sample.")] = 0,
    lag: Annotated[float, Option(help="Seconds allowed for indexing a new document.")] = 0,
    excuse_deleted: Annotated[
        bool, Option("--excuse-deleted", help="Ids not in the corpus were deleted since.")
    ] = False,
    attributes: Annotated[Path | None, Option(help="A table with a row for each vector.")] = None,
    ids: Ids = "auto",
    id_column: Annotated[Name, Option(help="The corpus's own ids.")] = None,
    vector_column: Annotated[Name, Option(help="The vectors, where it is not clear.")] = None,
    added_column: Annotated[Name, Option(help="When each document was added.")] = None,
    time_column: Annotated[Name, Option(help="When each query was asked.")] = None,
    answers_column: Annotated[Name, Option(help="The ids that production returned.")] = None,
    cost_column: Annotated[Name, Option(help="Each query's latency or other cost.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the history as .png, .svg or .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Check a production index against exact search, and watch it for decay."""
    from annmark.data.querylog import Columns
    from annmark.report.audits import audit_charts, audit_json, audit_section
    from annmark.report.page import Section, write_page
    from annmark.studies.audit import audit

    found = audit(
        corpus,
        log,
        history,
        metric,
        k,
        attributes=attributes,
        columns=Columns(
            time_column, answers_column, cost_column, added_column, id_column, vector_column
        ),
        ids=ids,
        sample=sample,
        stratify=stratify,
        seed=seed,
        slices=slices or (),
        strata=strata,
        slo=slo,
        lag=lag,
        excuse_deleted=excuse_deleted,
    )
    section, charts, page = audit_section(found), audit_charts(found), history / "audit.html"
    if as_json:
        print_json(audit_json(found))
    else:
        print_section(section)
    write_page("Audit", [section, Section("History", charts=charts)], page)
    print(f"Wrote {page}", file=sys.stderr)
    if plot:
        from annmark.report.drawing import draw

        draw(charts, plot)
    if found.missed or (fail_on_decay and found.decay):
        raise Exit(1)
