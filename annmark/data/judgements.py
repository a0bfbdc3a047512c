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
from annmark.data.sheets import NAMES, Sheet, plain_name
from annmark.metrics.relevance import places_in_groups
from annmark.model import InputError

# By the number of fields in a file without a header. More fields than the most are ignored.
LABEL_LAYOUTS = {3: "query document grade", 4: "query iteration document grade"}
RUN_LAYOUTS = {5: "query Q0 document rank score", 6: "query Q0 document rank score tag"}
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
    """Without a column of grades, every document that is listed is relevant."""
    sheet = _read(path, LABEL_LAYOUTS)
    questions, sheet = _with_documents(sheet)
    if name := sheet.find("grade"):
        grades = sheet.numbers(name)
        if len(odd := np.flatnonzero(~(np.abs(grades) < 2**31) | (grades != np.round(grades)))):
            problem = f"the grade {grades[odd[0]]:g} is not a small whole number"
            raise sheet.refusal(int(odd[0]), problem, "fix it, or if this is a run, name it second")
    elif len(sheet.table.column_names) - ("place" in sheet.table.column_names) > 2:
        sheet.need("grade")
    else:
        log.warning("%s has no grades, so every document in it counts as relevant", path)
        grades = np.ones(len(sheet.table))
    return _distinct(sheet, questions, grades.astype(np.int64), same_may_repeat=True)


def read_run(path: Path) -> Pairs:
    """A higher value is better. Scores decide the order; without them, distances or ranks."""
    questions, sheet = _with_documents(_read(path, RUN_LAYOUTS))
    if name := sheet.find("score"):
        scores = sheet.numbers(name)
    elif "place" in sheet.table.column_names and not sheet.find("distance", "rank"):
        scores = -sheet.numbers("place")
    else:
        order = sheet.need("score", "distance", "rank")
        log.warning("%s has no scores, so the lowest %s comes first", path, order)
        scores = -sheet.numbers(order)
    run = _distinct(sheet, questions, scores, same_may_repeat=False)
    if name and (rank := sheet.find("rank")):
        _warn_of_reversal(run, sheet.numbers(rank))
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


def _with_documents(sheet: Sheet) -> tuple[pa.Array, Sheet]:
    """All questions, and one row for each pair. An empty cell or list names no document."""
    query, document = sheet.need("query"), sheet.need("document")
    questions = pc.unique(sheet.ids(query))
    table = sheet.table
    if _is_list(table[document]):
        table = _flattened(sheet, query, document)
    elif table[document].null_count:
        value = sheet.find("grade", "score", "distance", "rank")
        lost = table[document].is_null().to_numpy()
        stated = pc.is_in(table[value or document].cast(pa.string()), pa.array([None, "0"]))
        if len(odd := np.flatnonzero(lost & ~stated.to_numpy())):
            raise sheet.refusal(int(odd[0]), f"{document} is empty")
        table = table.filter(~lost)
    if not len(table):
        raise InputError(f"{sheet.path} names no document")
    return questions, Sheet(sheet.path, table, sheet.numbered)


def _is_list(column: pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _flattened(sheet: Sheet, query: str, document: str) -> pa.Table:
    """Lists of values beside a list of documents are kept; `place` is the order in the list."""
    table = sheet.table
    owners = pc.list_parent_indices(table[document].combine_chunks()).to_numpy()
    columns = {query: table[query].take(owners), "place": places_in_groups(owners)}
    for name in filter(None, [document, *map(sheet.find, ["grade", "score", "distance", "rank"])]):
        if not _is_list(table[name]) or not pc.list_value_length(table[name]).equals(
            pc.list_value_length(table[document])
        ):
            raise InputError(f"{sheet.path}: {name!r} must hold a value for each of {document!r}")
        columns[name] = pc.list_flatten(table[name])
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


def _warn_of_reversal(run: Pairs, ranks: NDArray) -> None:
    part = slice(100_000)
    same = np.diff(run.question[part]) == 0
    with np.errstate(invalid="ignore"):
        trend = np.nan_to_num(np.sign(np.diff(ranks[part])) * np.sign(np.diff(run.value[part])))
    if trend[same].sum() > 0:
        log.warning(
            "%s: scores rise with the rank, and the highest score is taken as the best; "
            "if they are distances, negate them or name their column `distance`",
            run.path,
        )
