"""The streaming runbooks of big-ann-benchmarks."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.catalog.folders import unknown
from annmark.data.schedules import Change, Schedule, Step
from annmark.documents import read_yaml
from annmark.model import Corpus, Frozen, InputError

Row = Annotated[int, msgspec.Meta(ge=0)]
MOST_CHANGED = 500_000_000  # rows, over all steps; their ids are held in memory
UNUSED_KEYS = ("max_pts", "gt_url")  # indexes grow as they must, and truth is computed


class Search(Frozen, frozen=True, tag_field="operation", tag="search"):
    pass


class Insert(Frozen, frozen=True, tag_field="operation", tag="insert"):
    start: Row
    end: Row


class Delete(Frozen, frozen=True, tag_field="operation", tag="delete"):
    start: Row
    end: Row


class Replace(Frozen, frozen=True, tag_field="operation", tag="replace"):
    tags_start: Row
    tags_end: Row
    ids_start: Row
    ids_end: Row


Operation = Search | Insert | Delete | Replace


def read_runbook(
    path: Path, corpus: Corpus, entry: str | None = None, fit: bool = False
) -> Schedule:
    """With `fit`, row numbers are scaled so that the runbook spans the corpus.

    The index is built on the inserts that come before any other operation.
    """
    entries = read_yaml(path, dict[str, dict[Any, Any]])
    if entry is None:
        entry = next(iter(entries)) if len(entries) == 1 else corpus.name
    if entry not in entries:
        raise unknown("entry", entry, entries, f"{path}: choose with --entry")
    place = f"{path}, {entry}"
    operations = _operations(entries[entry], place)
    span = max(row for own in operations for row in (1, *msgspec.structs.astuple(own)))
    if span > corpus.rows and not fit:
        raise InputError(
            f"{place} needs {span:,} rows, and {corpus.name} has {corpus.rows:,}; add --fit to "
            "scale it"
        )
    ledger = _Ledger(corpus.rows, span if fit else corpus.rows)
    ranges = (msgspec.structs.astuple(own) for own in operations if not isinstance(own, Search))
    changed = sum(abs(end - start) for start, end, *_ in ranges) * corpus.rows // ledger.span
    if changed > MOST_CHANGED:
        raise InputError(
            f"{place} changes {changed:,} rows in all, above the limit of {MOST_CHANGED:,}; use "
            "fewer steps, or --fit on a smaller dataset"
        )
    first, steps, pending = None, [], list[Change]()
    for number, operation in enumerate(operations, 1):
        if first is None and not isinstance(operation, Insert):
            first, pending = np.flatnonzero(ledger.live), []
        if not isinstance(operation, Search):
            pending.append(ledger.enter(operation, f"{place}, step {number}"))
        elif ledger.live.any():
            steps.append(Step(number, pending))
            pending = []
        else:
            raise InputError(f"{place}, step {number}: no row is live to search; leave it out")
    if first is None or not len(first) or not steps:
        raise InputError(f"{place} must begin by inserting rows, and search at least once")
    return Schedule(f"{path.name} ({entry})", first, steps)


def _operations(entry: dict[Any, Any], place: str) -> list[Operation]:
    numbered = {str(key): value for key, value in entry.items() if key not in UNUSED_KEYS}
    operations = []
    for number in map(str, range(1, len(numbered) + 1)):
        if number not in numbered:
            raise InputError(
                f"{place} has no step {number}; number the steps from 1 without a gap, with only "
                f"{' and '.join(UNUSED_KEYS)} beside them"
            )
        try:
            operation: Operation = msgspec.convert(numbered[number], Operation, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(
                f"{place}, step {number}: {error}; the operations are search, insert and delete "
                "(start, end), and replace (tags_start, tags_end, ids_start, ids_end)"
            ) from error
        operations.append(operation)
    if not operations:
        raise InputError(f"{place} has no steps")
    return operations


class _Ledger:
    """Which ids are live, so that a runbook is checked whole before any of it runs."""

    def __init__(self, rows: int, span: int) -> None:
        self.live, self.span = np.zeros(rows, bool), span

    def enter(self, operation: Insert | Delete | Replace, place: str) -> Change:
        start, end, *source = msgspec.structs.astuple(operation)
        if start > end or (source and source[1] - source[0] != end - start):
            raise InputError(f"{place}: a range must rise, and tags and ids must be equally many")
        ids, arrives = self._scaled(start, end), isinstance(operation, Insert)
        if isinstance(operation, Delete):  # published runbooks delete some ids twice
            ids = ids[self.live[ids]]
            self.live[ids] = False
            return Change(removed=ids)
        if len(wrong := ids[self.live[ids] == arrives]):
            state = "live already; delete or replace it" if arrives else "not live; insert it first"
            raise InputError(f"{place}: id {wrong[0]} is {state}")
        self.live[ids] = True
        if arrives:
            return Change(added=ids, rows=ids)
        lowest = min(source[0] * len(self.live) // self.span, len(self.live) - len(ids))
        return Change(ids, ids, lowest + np.arange(len(ids)))

    def _scaled(self, *ends: int) -> NDArray:
        start, end = (row * len(self.live) // self.span for row in ends)
        return np.arange(start, end)
