"""The files that a run leaves beside its records."""

import re
from collections.abc import Sequence
from pathlib import Path

from annmark.model import Experiment


def write_outputs(experiments: Sequence[Experiment], results: Path, replace: bool) -> list[Path]:
    """Without `replace`, only those that are missing."""
    written = []
    for experiment in experiments:
        path = results / (re.sub(r"[^\w.]+", "-", experiment.name).strip("-.")[:200] + ".png")
        if any(point.mode != "paced" for point in experiment.points):
            if replace or not path.exists():
                from annmark.report.plot import plot

                plot([experiment], path)
            written.append(path)
    return written
