from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from annmark.cli import options
from annmark.cli.options import given
from annmark.cli.printing import (
    check_page_or_picture,
    print_json,
    print_section,
    write_page_or_picture,
)


def command(
    corpus: Annotated[Path, Argument(help="Today's vectors, in any format that import reads.")],
    log: Annotated[Path, Argument(help="A table of queries: vector, ids and time.")],
    metric: options.MetricName = None,
    k: options.K = None,
    where: options.Where = None,
    filters: options.FiltersFile = None,
    history: Annotated[
        Path, Option(metavar="DIR", help="Holds this index's audits, and their page.")
    ] = Path("audits"),
    slo: Annotated[
        float | None,
        options.share_option(help="Exit 1 if the mean or a slice is credibly below this recall."),
    ] = None,
    fail_on_decay: Annotated[bool, Option("--fail-on-decay", help="Exit 1 on decay too.")] = False,
    slices: options.Slices = None,
    sample: Annotated[int, Option(metavar="N", help="How many queries to score.")] = 500,
    stratify: Annotated[
        str | None, Option(metavar="COLUMN", help="Sample evenly over this column of the log.")
    ] = None,
    strata: options.Strata = None,
    seed: options.Seed = None,
    lag: Annotated[
        float, Option(metavar="SECONDS", help="Time allowed for indexing a new document.")
    ] = 0,
    excuse_deleted: Annotated[
        bool, Option("--excuse-deleted", help="Ids not in the corpus were deleted since.")
    ] = False,
    attributes: options.Attributes = None,
    ids: options.Ids = "auto",
    id_column: options.IdColumn = None,
    vector_column: options.VectorColumn = None,
    added_column: Annotated[
        str | None, Option(metavar="COLUMN", help="When each document was added.")
    ] = None,
    time_column: Annotated[
        str | None, Option(metavar="COLUMN", help="When each query was asked.")
    ] = None,
    answers_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The ids that production returned.")
    ] = None,
    cost_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Each query's latency or other cost.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the history as .png, .svg or .pdf.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check a production index against exact search, and watch it for decay."""
    from annmark.data.querylog import Columns
    from annmark.report.audits import audit_charts, audit_json, audit_section
    from annmark.report.page import Section
    from annmark.studies.audit import audit

    check_page_or_picture(plot, corpus, log, attributes)
    columns = Columns(
        time_column, answers_column, cost_column, added_column, id_column, vector_column
    )
    found = audit(
        corpus,
        log,
        history,
        metric,
        attributes=attributes,
        columns=columns,
        ids=ids,
        where=where,
        filters=filters,
        sample=sample,
        stratify=stratify,
        strata=strata,
        slo=slo,
        lag=lag,
        excuse_deleted=excuse_deleted,
        **given(k=k, seed=seed, slices=slices),
    )
    section, past = audit_section(found), Section("History", charts=audit_charts(found))
    if as_json:
        print_json(audit_json(found))
    else:
        print_section(section)
    write_page_or_picture("Audit", [section, past], history / "audit.html")
    write_page_or_picture("Audit", [past], plot)
    raise Exit(1 if found.missed or (fail_on_decay and found.decay) else 0)
