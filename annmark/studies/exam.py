"""The labelled questions of an evaluation, and the runs that are scored on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from annmark.data.judgements import Pairs, read_labels
from annmark.data.questions import question_ids, read_buckets
from annmark.data.rankings import found_places, match_questions, places_of
from annmark.data.sheets import Sheet
from annmark.metrics import relevance
from annmark.metrics.slices import Groups
from annmark.model import InputError
from annmark.report.evaluation import Coverage, Questions


@dataclass(frozen=True)
class Exam:
    """Each array has a value for each labelled question."""

    labels: Pairs
    unanswerable: NDArray
    keep_unanswerable: bool = False
    table: Path | None = None
    table_rows: NDArray | None = None

    @classmethod
    def read(cls, qrels: Path, table: Path | None = None, keep: bool = False) -> "Exam":
        """A question is unanswerable if `table` says so, or else if nothing is relevant to it."""
        labels = read_labels(qrels)
        if not (labels.value > 0).any():
            raise InputError(f"{qrels} calls no document relevant; give those a grade above 0")
        if not table:
            return cls(labels, _relevant_counts(labels) == 0, keep)
        sheet = Sheet.read(table)
        ids, column = question_ids(sheet), sheet.find("answerable")
        match_questions(labels.questions, ids, f"{qrels} and {table}")
        flags = sheet.flags(column) if column else np.ones(len(ids), bool)
        added = ids.filter(~flags & (places_of(ids, labels.questions) < 0))
        labels = replace(labels, questions=pa.concat_arrays([labels.questions, added]))
        rows, bare = places_of(labels.questions, ids), _relevant_counts(labels) == 0
        unanswerable = np.where((rows >= 0) & bool(column), ~flags[rows], bare)
        if len(odd := np.flatnonzero(unanswerable & ~bare)):
            problem = f"it is unanswerable, but {qrels} gives it a relevant document"
            raise sheet.refusal(int(rows[odd[0]]), problem, "mend one of the two")
        return cls(labels, unanswerable, keep, table, rows)

    @cached_property
    def ideal(self) -> relevance.Places:
        labels = self.labels
        return relevance.ideal_places(len(labels.questions), labels.question, labels.value)

    @cached_property
    def scored(self) -> NDArray:
        return (self.ideal.count() > 0) | self.keep_unanswerable

    def counts(self) -> Questions:
        answerable = self.ideal.count() > 0
        masks = self.scored, answerable, self.unanswerable, ~answerable & ~self.unanswerable
        return Questions(*(int(mask.sum()) for mask in masks))

    def groups(self, columns: list[str]) -> list[Groups]:
        needed = np.minimum(self.ideal.count()[self.scored], 2)
        found = [Groups.of("relevant documents", ("none", "one", "several"), needed)]
        for column in columns:
            if not self.table or self.table_rows is None:
                raise InputError(f"--slice {column} needs a table of questions; give --questions")
            rows = self.table_rows[self.scored]
            found.append(Groups.of(column, *read_buckets(self.table, column, rows)))
        return found

    def values(self, run: Pairs, cutoffs: list[int]) -> dict[str, NDArray]:
        """For the scored questions."""
        values = relevance.per_query(found_places(self.labels, run), self.ideal, cutoffs)
        return {name: own[self.scored] for name, own in values.items()}

    def coverage(self, run: Pairs) -> Coverage:
        answered = run.questions.filter(np.bincount(run.question, minlength=len(run.questions)) > 0)
        present = places_of(self.labels.questions, answered) >= 0
        missing = int((self.scored & ~present).sum())
        return Coverage(str(run.path), missing, len(answered) - int(present.sum()))


def _relevant_counts(labels: Pairs) -> NDArray:
    return np.bincount(labels.question[labels.value > 0], minlength=len(labels.questions))
