"""Relevance labels and runs, from TREC text, BEIR's TSV, CSV, JSON, JSON Lines and Parquet."""

import codecs
import logging
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data import tables, trec
from annmark.data.cells import is_number
from annmark.data.delimited import read_delimited
from annmark.data.kinds import is_list
from annmark.data.sheets import NAMES, Sheet, plain_name
from annmark.metrics.relevance import places_in_groups
from annmark.model import InputError

# By the number of fields in a file without a header. More fields than the most are ignored.
LABEL_LAYOUTS = {3: "query document grade", 4: "query iteration document grade"}
RUN_LAYOUTS = {5: "query Q0 document rank score", 6: "query Q0 document rank score tag"}
VALUES = ("grade", "score", "distance", "rank")
TELLING_STEPS = 10  # fewer may all go the wrong way by chance
log = logging.getLogger("annmark")


@dataclass(frozen=True)
class Pairs:
    """A grade or a score for pairs of a question and a document. No pair stands twice."""

    path: Path
    questions: pa.Array  # distinct ids, also of those that have no pair
    question: NDArray  # a place in `questions`
    document: pa.ChunkedArray
    value: NDArray


def read_labels(path: Path) -> Pairs:
    """In a file that holds nothing but the pairs, each is relevant."""
    questions, sheet = _with_documents(_read(path, LABEL_LAYOUTS), ranked=False)
    if name := sheet.find("grade"):
        grades = sheet.numbers(name)
        if len(odd := np.flatnonzero(~(np.abs(grades) < 2**31) | (grades != np.round(grades)))):
            problem = f"the grade {grades[odd[0]]:g} is not a small whole number"
            raise sheet.refusal(int(odd[0]), problem, "fix it, or if this is a run, name it second")
    else:
        if sheet.table.num_columns > 2:
            sheet.need("grade")
        log.info("%s has no grades, so every document in it counts as relevant", path)
        grades = np.ones(len(sheet.table))
    return _distinct(sheet, questions, grades.astype(np.int64), same_may_repeat=True)


def read_run(path: Path) -> Pairs:
    """A higher value is better. Scores decide the order; without them, distances or ranks."""
    questions, sheet = _with_documents(_read(path, RUN_LAYOUTS), ranked=True)
    name, rank = sheet.need("score", "distance", "rank"), sheet.find("rank")
    scores = sheet.numbers(name) if name == sheet.find("score") else -sheet.numbers(name)
    run = _distinct(sheet, questions, scores, same_may_repeat=False)
    if name == rank:
        _refuse_other_scores(sheet, run.question, name)
    else:
        _refuse_reversal(sheet, run.question, name, rank)
    return run


def _read(path: Path, layouts: dict[int, str]) -> Sheet:
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path}: there is no such file")
    if suffix == ".json" and (nested := _nested(path)):
        return nested
    if suffix in tables.SUFFIXES or path.is_dir():
        sheet = Sheet.read(path)
        if suffix not in (".csv", ".tsv") or sheet.table.num_columns > 1:
            return _named(sheet, layouts)
    fields = trec.first_fields(path)
    if plain_name(fields[0].split(",")[0]) in map(plain_name, NAMES["query"].split()):
        return Sheet(path, read_delimited(path, as_text=True))
    layout = _layout(path, fields, layouts)
    wanted = [name for name in layout if name in NAMES]
    return Sheet(path, trec.read_fields(path, layout, wanted), numbered=True)


def _named(sheet: Sheet, layouts: dict[int, str]) -> Sheet:
    if sheet.table.column_names[:2] != ["column0", "column1"]:
        return sheet
    layout = _layout(sheet.path, [str(column[0]) for column in sheet.table.columns], layouts)
    return Sheet(sheet.path, sheet.table.select(range(len(layout))).rename_columns(layout))


def _layout(path: Path, first: list[str], layouts: dict[int, str]) -> list[str]:
    usual = layouts[max(layouts)]
    if len(first) < min(layouts):
        raise InputError(
            f"{path}: the first row has {len(first)} fields where `{usual}` are expected; name "
            "the labels first and the run second, and give any other layout a header"
        )
    if layouts is LABEL_LAYOUTS and len(first) > 4 and first[1] == "Q0" and is_number(first[4]):
        raise InputError(f"{path} is a run; name the labels first and the run second")
    return layouts.get(len(first), usual).split()


def _nested(path: Path) -> Sheet | None:
    """`{question: {document: value}}`, or `{question: [document, ...]}`."""
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        found = msgspec.json.decode(text, type=dict[str, dict[str, float] | list[str | int]])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    documents = pa.array([list(map(str, own)) for own in found.values()], pa.list_(pa.string()))
    table = pa.table({"query": pa.array(list(found), pa.string()), "document": documents})
    scored = [list(own.values()) for own in found.values() if isinstance(own, dict)]
    if len(scored) == len(found):
        table = table.append_column("score", pa.array(scored, pa.list_(pa.float64())))
    elif any(scored):
        raise InputError(f"{path} gives some questions scores and others lists; choose one")
    return Sheet(path, table)


def _with_documents(sheet: Sheet, ranked: bool) -> tuple[pa.Array, Sheet]:
    """All questions, and one row for each pair. An empty cell or list names no document."""
    query, document = sheet.need("query"), sheet.need("document")
    questions = pc.unique(sheet.ids(query))
    table = sheet.table
    if is_list(table[document].type):
        if ranked and len(questions) < len(table):
            raise InputError(f"{sheet.path} gives a question several rankings; keep one")
        table = _flattened(sheet, query, document, ranked)
    elif table[document].null_count:
        value = sheet.find(*VALUES)
        lost = table[document].is_null().to_numpy()
        stated = pc.is_in(table[value or document].cast(pa.string()), pa.array([None, "0"]))
        if len(odd := np.flatnonzero(lost & ~stated.to_numpy())):
            raise sheet.refusal(int(odd[0]), f"{document} is empty")
        table = table.filter(~lost)
    if not len(table):
        raise InputError(f"{sheet.path} names no document")
    return questions, Sheet(sheet.path, table, sheet.numbered)


def _flattened(sheet: Sheet, query: str, document: str, ranked: bool) -> pa.Table:
    """Lists that run beside the documents are kept, whatever their names."""
    table, lengths = sheet.table, pc.list_value_length(sheet.table[document]).fill_null(0)
    owners = pc.list_parent_indices(table[document].combine_chunks()).to_numpy()
    columns, known = {query: table[query].take(owners)}, set(map(sheet.find, VALUES))
    for name, column in zip(table.column_names, table.columns, strict=True):
        own = pc.list_value_length(column).fill_null(0) if is_list(column.type) else None
        fitting = 0 if own is None else pc.mean(pc.equal(own, lengths)).as_py()
        if fitting == 1:
            columns[name] = pc.list_flatten(column)
        elif fitting >= 0.5 or name in known:
            raise InputError(f"{sheet.path}: {name!r} must hold a value for each of {document!r}")
    if ranked and not sheet.find("rank"):
        columns["rank"] = places_in_groups(owners)
    return pa.table(columns)


def _distinct(sheet: Sheet, questions: pa.Array, values: NDArray, same_may_repeat: bool) -> Pairs:
    import duckdb

    question = pc.index_in(sheet.ids(sheet.need("query")), questions).to_numpy()
    document = sheet.ids(sheet.need("document"))
    # Sorting hashes finds the few rows that may repeat, far sooner than grouping the text.
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        pairs = connection.from_arrow(pa.table({"question": question, "document": document}))
        hashes = pairs.project("hash(question, document) AS pair").fetchnumpy()["pair"]
    ordered = np.sort(hashes)
    suspects = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    seen: dict[tuple[int, str], int] = {}
    kept = np.ones(len(values), bool)
    names = document.take(suspects).to_pylist() if len(suspects) else []
    for row, name in zip(suspects.tolist(), names, strict=True):
        if (first := seen.setdefault((question[row], name), row)) != row:
            if not same_may_repeat or values[first] != values[row]:
                asked = questions[question[row]].as_py()
                problem = f"question {asked!r} has the document {name!r} a second time"
                raise sheet.refusal(row, problem, "keep one")
            kept[row] = False
    if not kept.all():
        question, document, values = question[kept], document.filter(kept), values[kept]
    return Pairs(sheet.path, questions, question, document, values)


def _refuse_other_scores(sheet: Sheet, question: NDArray, rank: str) -> None:
    for name in sheet.figures(sheet.find("query"), sheet.find("document"), rank):
        if sheet.steps(name, question, rank)[0]:
            raise InputError(
                f"{sheet.path}: {name!r} could be a score that orders the documents otherwise; "
                "name it score or distance, or remove it"
            )


def _refuse_reversal(sheet: Sheet, question: NDArray, name: str, rank: str | None) -> None:
    """Libraries call their distances scores, and their inner products distances."""
    if rank:
        sheet.numbers(rank)  # a word here means that the fields have slipped
    rises, falls = sheet.steps(name, question, rank)
    is_score = name == sheet.find("score")
    wrong, right = (rises, falls) if is_score else (falls, rises)
    if wrong and not right:
        trend, other = ("scores rise", "distance") if is_score else ("distances fall", "score")
        problem = (
            f"{sheet.path}: {trend} with the rank, which puts the last document first; if it is "
            f"the worst, negate them or name their column `{other}`, and if not, rank it first"
        )
        if wrong >= TELLING_STEPS:
            raise InputError(problem)
        log.warning("%s", problem)
