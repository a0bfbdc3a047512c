import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annmark.cli.options import Json, print_json


def command(
    qrels: Annotated[Path, Argument(help="Relevance labels: TREC, TSV, CSV, JSON or Parquet.")],
    run: Annotated[Path, Argument(help="The documents that were retrieved, in any of those.")],
    other_run: Annotated[Path | None, Argument(help="A second run, to compare.")] = None,
    k: Annotated[
        list[int] | None,
        Option("-k", "--count", help="What the generator reads, 10 by default; repeats."),
    ] = None,
    first_stage: Annotated[Path | None, Option(help="The run before reranking.")] = None,
    first_stage_k: Annotated[
        int | None, Option(min=1, help="How much of it was reranked; all by default.")
    ] = None,
    questions: Annotated[
        Path | None, Option(help="A table of questions, perhaps with a column `answerable`.")
    ] = None,
    slices: Annotated[
        list[str] | None, Option("--slice", metavar="COLUMN", help="Of --questions; repeats.")
    ] = None,
    answers: Annotated[
        Path | None, Option(help="A table with the system's `answer` or `refused`.")
    ] = None,
    refusal: Annotated[
        list[str] | None, Option(help="A phrase that marks an answer as a refusal; repeats.")
    ] = None,
    other_labels: Annotated[Path | None, Option(help="Second labels, for agreement.")] = None,
    corpus: Annotated[Path | None, Option(help="Put 50 of its chunks on the page.")] = None,
    seed: Annotated[int, Option(min=0, help="Chooses the chunks.")] = 0,
    keep_unanswerable: Annotated[
        bool, Option("--keep-unanswerable", help="Score them 0 in the means, as trec_eval does.")
    ] = False,
    per_query: Annotated[bool, Option("--per-query", help="Add each question's values.")] = False,
    output: Annotated[Path | None, Option("-o", "--output", help="An .html page to write.")] = None,
    as_json: Json = False,
) -> None:
    """Score retrieval against relevance labels."""
    import msgspec

    from annmark.cli.printing import print_table
    from annmark.data.questions import REFUSALS
    from annmark.model import InputError
    from annmark.report.page import write_page
    from annmark.report.tables import Table
    from annmark.studies.evaluate import evaluate
    from annmark.studies.evaluation_report import evaluation_sections

    inputs = (qrels, run, other_run, first_stage, questions, answers, other_labels, corpus)
    if output and output.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError(f"{output} is also an input; choose another --output")
    if corpus and not (output or as_json):
        raise InputError(f"the chunks of {corpus} go on a page; name it with --output page.html")
    found = evaluate(
        qrels,
        run,
        other_run,
        k=k or 10,
        first_stage=first_stage,
        first_stage_k=first_stage_k,
        questions=questions,
        slices=slices or (),
        answers=answers,
        refusals=refusal or REFUSALS,
        other_labels=other_labels,
        corpus=corpus,
        seed=seed,
        keep_unanswerable=keep_unanswerable,
    )
    sections = evaluation_sections(found)
    if output:
        write_page(f"Evaluation of {run.name}", sections, output)
        print(f"Wrote {output}", file=sys.stderr)
    if as_json:
        parts = msgspec.to_builtins(found).items()
        print_json({key: v for key, v in parts if v and (per_query or key != "per_query")})
        return
    for section in (section for section in sections if section.tables):
        print(*section.paragraphs, *section.alerts, "", sep="\n")
        for table in section.tables:
            print_table(table)
    if per_query:
        rows = [[id, *(f"{v:.4f}" for v in own.values())] for id, own in found.per_query.items()]
        print_table(Table("By question", ["question", *found.metrics], rows))
