"""The contract under filters, for each strategy that an adapter has."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from annmark.data.checks import checked_dataset
from annmark.data.predicates import from_file
from annmark.measure.workloads import make_workload
from annmark.model import Filters, Strategy
from annmark.studies.contract_subject import (
    FAIR_RECALL,
    HIGH_RECALL,
    QUERIES,
    ROWS,
    BreachError,
    K,
    Subject,
    most_effort_finds,
    save_and_load,
    short_answers,
)
from annmark.studies.plan import Cell
from annmark.studies.strategies import under_filters

TEXTS = ["O'Brien", 'say "hi"', "100% {a,b} $1 \\", "Zoë", "", "NULL"]
# An index is built for the first kind that it can take. So the first names every column, and all
# that ask for one label a query ask it of `tags`.
PREDICATES = {
    "no-leaks": [
        "year >= 2010 AND price < 0.7",
        "new OR name = 'Zoë'",
        "day < DATE '2020-01-10' OR seen > TIMESTAMP '2020-01-01 00:00:00.5'",
        "year BETWEEN 2005 AND 2015 AND list_contains(tags, 'a')",
    ],
    "labels": [f"list_contains(tags, '{tag}')" for tag in ("a", "b", "it''s")],
    "one-predicate": ["list_contains(tags, 'b')"],
    "few-matches": ["list_contains(tags, 'rare')", "list_contains(tags, 'single')"],
    "null": [
        "year IS NULL",
        "year <> 2010",
        "NOT (price < 0.5 AND new)",
        "year IN (2001, 2002, NULL) OR NOT year IN (2003, NULL)",
        "name IS NOT NULL AND NOT new",
    ],
    "text": [
        *("name = '{}'".format(text.replace("'", "''")) for text in TEXTS),
        "name < 'a'",
        "name IN ('NULL', '100% {a,b} $1 \\', 'say \"hi\"')",
    ],
    "dates": [
        "day = DATE '2020-01-03'",
        "day BETWEEN '2019-12-30' AND '2020-01-02'",
        "seen <= TIMESTAMP '2020-01-01 00:00:00.100'",
    ],
    "lists": [
        "list_has_all(tags, ['a', 'it''s'])",
        "list_has_any(tags, ['b', 'absent'])",
        "NOT list_contains(tags, 'a')",
        "tags IS NULL",
    ],
}


@cache
def _attributes() -> pa.Table:
    """Every column has NULLs."""
    generator = np.random.default_rng(0)

    def drawn(values: list[Any]) -> list[Any]:
        picks = generator.integers(len(values), size=ROWS)
        return [None if generator.random() < 0.1 else values[pick] for pick in picks]

    tags = drawn([[], ["a"], ["b"], ["a", "b"], ["it's"], ["a", "it's"]])
    tags[5], tags[250], tags[599], tags[400] = ["rare"], ["rare"], ["rare"], ["single"]
    return pa.table(
        {
            "year": drawn([*range(2000, 2020)]),
            "price": pa.array(drawn([tenths / 10 for tenths in range(10)]), pa.float32()),
            "new": drawn([True, False]),
            "name": drawn(TEXTS),
            "day": drawn([date(2020, 1, 1) + timedelta(days) for days in range(-5, 15)]),
            "seen": drawn([datetime(2020, 1, 1, 0, 0, 0, 100_000 * n) for n in range(10)]),
            "tags": tags,
        }
    )


def filter_checks(plain: Subject, saves: bool) -> Iterator[tuple[str, Callable[[], object]]]:
    """Named checks, to be run in turn. Most indexes need no other build than the plain one."""
    dataset, own = plain.bench.workload.dataset, list[Subject]()

    def built(subject: Subject) -> None:
        if not (build := subject.bench.build(subject.algorithm, plain.build.recipe.params)):
            raise BreachError(subject.bench.failures[-1].message)
        own.append(replace(subject, build=build))

    for kind, filters in _filters().items():
        workload = make_workload(dataset, K, filters)
        cells, _ = under_filters([Cell(plain.algorithm, {}, [{}])], workload, get_args(Strategy))
        for algorithm in (cell.algorithm for cell in cells):
            subject = replace(plain, algorithm=algorithm, filters=filters)
            if algorithm.strategy == "post" and kind not in ("no-leaks", "few-matches"):
                continue  # the adapter sees no predicate
            if algorithm.strategy != "post" and algorithm.filters != "rows":
                if not own:
                    bench = replace(plain.bench, workload=workload)
                    yield "native-build", partial(built, replace(subject, bench=bench))
                if not own:
                    return
                subject = replace(own[0], filters=filters)
            yield f"{algorithm.strategy}-{kind}", partial(_finds, subject, kind)
            if kind == "labels":
                yield f"{algorithm.strategy}-short-answers", partial(short_answers, subject)
    if own and saves:
        yield "native-save-and-load", partial(save_and_load, own[0])


@cache
def _filters() -> dict[str, Filters]:
    """They depend on no vectors, so one set serves every metric."""
    blank, found = np.ones((ROWS, 1), np.float32), {}
    dataset = checked_dataset("contract", "contract", "euclidean", blank, blank[:QUERIES])
    dataset = replace(dataset, tables={"attributes": _attributes})
    with tempfile.TemporaryDirectory() as folder:
        for kind, predicates in PREDICATES.items():
            lines = (predicates[query % len(predicates)] for query in range(QUERIES))
            Path(folder, kind).write_text("\n".join(lines), encoding="utf-8")
            found[kind] = from_file(dataset, Path(folder, kind))
    return found


def _finds(subject: Subject, kind: str) -> None:
    if kind == "no-leaks":
        most_effort_finds(subject)
    else:
        subject.finds(K, "serial", FAIR_RECALL if kind == "few-matches" else HIGH_RECALL)
    if kind in ("no-leaks", "one-predicate"):
        subject.finds(K, "batch")
