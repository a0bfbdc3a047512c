from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annmark.cli import options
from annmark.cli.options import given, k_option, output_option
from annmark.cli.printing import print_json, print_sections, write_page_or_picture


def command(
    qrels: Annotated[
        Path, Argument(metavar="QRELS", help="Relevance labels: TREC, TSV, CSV, JSON or Parquet.")
    ],
    run: Annotated[
        Path, Argument(metavar="RUN", help="The documents that were retrieved, in any of those.")
    ],
    other_run: Annotated[
        Path | None, Argument(metavar="OTHER_RUN", help="A second run, to compare.")
    ] = None,
    k: Annotated[
        list[int] | None, k_option("What the generator reads; repeats. Default: 10.")
    ] = None,
    first_stage: Annotated[
        Path | None, Option(metavar="FILE", help="The run before reranking.")
    ] = None,
    first_stage_k: Annotated[
        int | None, Option(metavar="K", min=1, help="How much of it was reranked. Default: all.")
    ] = None,
    questions: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of questions, perhaps with a column `answerable`."),
    ] = None,
    slices: Annotated[
        list[str] | None, Option("--slice", metavar="COLUMN", help="Of --questions; repeats.")
    ] = None,
    answers: Annotated[
        Path | None, Option(metavar="FILE", help="A table with the system's `answer` or `refused`.")
    ] = None,
    refusal: Annotated[
        list[str] | None,
        Option(metavar="PHRASE", help="A phrase that marks an answer as a refusal; repeats."),
    ] = None,
    other_labels: Annotated[
        Path | None, Option(metavar="FILE", help="Second labels, for agreement.")
    ] = None,
    corpus: Annotated[
        Path | None, Option(metavar="FILE", help="Put 50 of its chunks on the page.")
    ] = None,
    seed: options.Seed = None,
    keep_unanswerable: Annotated[
        bool, Option("--keep-unanswerable", help="Score them 0 in the means, as trec_eval does.")
    ] = False,
    per_query: Annotated[bool, Option("--per-query", help="Add each question's values.")] = False,
    output: Annotated[Path | None, output_option("An .html page to write too.")] = None,
    as_json: options.Json = False,
) -> None:
    """Score retrieval against relevance labels."""
    import msgspec

    from annmark.files import check_output
    from annmark.model import InputError
    from annmark.report.evaluation_sections import evaluation_sections, per_query_section
    from annmark.report.page import PAGES
    from annmark.studies.evaluate import evaluate

    tables = given(
        first_stage=first_stage,
        questions=questions,
        answers=answers,
        other_labels=other_labels,
        corpus=corpus,
    )
    if output:
        check_output(output, PAGES, qrels, run, other_run, *tables.values())
    elif corpus and not as_json:
        raise InputError(f"the chunks of {corpus} go on a page; name it with --output page.html")
    settings = given(k=k, first_stage_k=first_stage_k, slices=slices, refusals=refusal, seed=seed)
    found = evaluate(
        qrels, run, other_run, keep_unanswerable=keep_unanswerable, **tables, **settings
    )
    sections = evaluation_sections(found)
    if as_json:
        parts = msgspec.to_builtins(found).items()
        print_json({key: v for key, v in parts if v and (per_query or key != "per_query")})
    else:
        print_sections(section for section in sections if section.tables)
        print_sections([per_query_section(found)] if per_query else [])
    write_page_or_picture(f"Evaluation of {run.name}", sections, output)
