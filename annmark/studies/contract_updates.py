"""The contract under updates, on an index of its own."""

import numpy as np

from annmark.data.schedules import Change, Schedule, Step
from annmark.measure.ageing import launch
from annmark.measure.live import LiveRows
from annmark.measure.workloads import make_workload
from annmark.model import Setting
from annmark.studies.contract_subject import (
    HIGH_RECALL,
    QUERIES,
    ROWS,
    BreachError,
    K,
    Subject,
    judged,
)

# Each change touches so many rows that an index which ignores it falls far short in recall.
FIRST, LATER = np.split(np.arange(ROWS), [2 * ROWS // 3])
LEAVING = np.arange(0, ROWS, 3)  # both built and added rows
REPLACED = np.arange(1, ROWS, 6)  # too few to set off a clearing of tombstones
CHANGES = {
    "after adding rows": Change(added=LATER, rows=LATER),
    "after removing rows": Change(removed=LEAVING),
    "after adding removed ids with other vectors": Change(added=LEAVING, rows=LEAVING[::-1]),
    "after replacing rows": Change(REPLACED, REPLACED, REPLACED[::-1]),
}


def updates(subject: Subject) -> None:
    bench, setting = subject.bench, Setting(subject.most_effort(K), "serial")
    live = LiveRows(bench.workload, Schedule("contract", FIRST, [Step(1, [*CHANGES.values()])]))
    every_row = make_workload(bench.workload.dataset, ROWS)
    with launch(bench, subject.algorithm, subject.build.recipe.params) as changing:
        # Ids first arrive in rising order, so they are the index's own numbers too.
        changing.build(FIRST, FIRST, sum(len(change.added) for change in CHANGES.values()))
        for moment, change in CHANGES.items():
            changing.apply(change)
            live.apply(change)
            with changing.awake() as index:
                done = index.search(bench.workload, setting, np.arange(QUERIES), warm_up=0)
                deep = index.search(every_row, setting, np.arange(2), warm_up=0)
            removed = np.flatnonzero(~live.is_live)
            if count := np.isin(removed, np.append(done.ids, deep.ids)).sum():
                raise BreachError(f"{count} of the removed ids can still be found ({moment})")
            judged(live.workload(), done, f"{moment}, {setting.search}", HIGH_RECALL)
