"""The report page, and the files that a run leaves beside its records."""

import re
from collections.abc import Sequence
from pathlib import Path

from annmark.model import Experiment, Run
from annmark.report.experiments import read_results
from annmark.report.page import write_page
from annmark.report.plot import plot
from annmark.report.sections import report_sections
from annmark.store.records import Store

PAGE = "report.html"


def write_report(
    results: str | Path = "results",
    output: str | Path = PAGE,
    dataset: str | None = None,
    k: int | None = None,
) -> list[Experiment]:
    """Replace `output` with the page of a results folder. Gives the experiments that it shows."""
    experiments = read_results(results, dataset, k)
    names = list(dict.fromkeys(experiment.run.corpus.name for experiment in experiments))
    title = ", ".join(names) if len(names) <= 3 else f"{len(names)} datasets"
    write_page(title, report_sections(experiments, Store(results).all(Run)), output)
    return experiments


def write_outputs(experiments: Sequence[Experiment], results: Path, replace: bool) -> list[Path]:
    """The whole folder's page and these experiments' plots; without `replace`, only stale ones."""
    if not experiments:
        return []
    # A run that was cut short leaves records that are newer than its page.
    changed = max(kind.stat().st_mtime for kind in (results / "records").iterdir())

    def is_due(path: Path) -> bool:
        return replace or not path.exists() or path.stat().st_mtime < changed

    written = [results / PAGE]
    if is_due(results / PAGE):
        write_report(results, results / PAGE)
    for experiment in experiments:
        path = results / (re.sub(r"[^\w.]+", "-", experiment.name).strip("-.")[:200] + ".png")
        if any(point.mode != "paced" for point in experiment.points):
            if is_due(path):
                plot([experiment], path)
            written.append(path)
    return written
