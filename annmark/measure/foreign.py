"""What another system's ids mean."""

import numpy as np
from numpy.typing import NDArray

from annmark.data.answers import IdKind, Returned
from annmark.measure.workloads import Scored
from annmark.model import InputError, Workload

CLEAR_LEAD = 3
MEANINGS = {"rows": "row numbers", "own": "values of the column id"}


def as_rows(returned: Returned, workload: Workload, kind: IdKind) -> tuple[NDArray, list[str]]:
    """Row numbers, and notes on how they were read."""
    readings, k, notes = returned.readings(workload.dataset, kind), workload.task.k, []
    if returned.longest < k and not workload.filters:
        notes.append(f"no answer has over {returned.longest} ids, and k is {k}; see -k")
    known = {name: Scored.of(workload, rows).ids for name, rows in readings.items()}
    meaning, *others = [name for name, rows in known.items() if rows.max() >= 0] or [*known][:1]
    if others and not np.array_equal(known["rows"], known["own"]):
        meaning = _likelier(known, workload, returned.place)
        notes.append(f"the ids were read as {MEANINGS[meaning]}; --ids overrides that")
    rows = readings[meaning]
    if kind == "auto" and meaning == "rows" and 0 not in rows:
        shifted = _hits(np.where(rows > 0, rows - 1, -1), workload)
        if shifted > max(rows.size / 10, CLEAR_LEAD * _hits(rows, workload)):
            raise InputError(
                f"{returned.place}: the ids seem to count from 1, and rows count from 0; "
                "subtract 1, or insist with --ids rows"
            )
    return rows, notes


def _likelier(readings: dict[str, NDArray], workload: Workload, place: str) -> str:
    """Read wrongly, ids find true neighbours only by chance."""
    hits = {name: _hits(rows, workload) for name, rows in readings.items()}
    if max(hits.values()) <= CLEAR_LEAD * (min(hits.values()) + 1):
        raise InputError(
            f"{place}: the ids could be {' or '.join(MEANINGS.values())}; "
            "say which with --ids rows or --ids own"
        )
    return max(hits, key=hits.__getitem__)


def _hits(rows: NDArray, workload: Workload) -> int:
    return int(Scored.of(workload, rows).hit_matrix().sum())
