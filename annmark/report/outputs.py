"""The report page, and the files that a run leaves beside its records."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from annmark.digest import digest
from annmark.model import Experiment, Run
from annmark.report.charts import Chart
from annmark.report.experiments import read_results
from annmark.report.page import write_page
from annmark.report.plot import plot
from annmark.report.relevance import relevance_charts
from annmark.report.sections import report_sections
from annmark.report.selectivity import crossing_charts, families, family_name
from annmark.report.summary import summarise
from annmark.store.records import Store

PAGE = "report.html"
LONGEST_NAME = 60  # letters, of up to four bytes each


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
    pictures: dict[str, Callable[[Path], None]] = {
        experiment.name: partial(plot, [experiment])
        for experiment in experiments
        if any(point.mode != "paced" for point in experiment.points)
    }
    for bands in families([summarise(experiment) for experiment in experiments]):
        if charts := crossing_charts(bands):
            pictures[family_name(bands)] = partial(_draw, charts)
    for experiment in experiments:
        if charts := relevance_charts(experiment):
            pictures[f"{experiment.name}, relevance"] = partial(_draw, charts)
    for name, write in pictures.items():
        words = re.sub(r"[^\w.]+", "-", name).strip("-.")
        # Predicates may differ in punctuation alone.
        plain = len(words) <= LONGEST_NAME and not re.search(r"[<>=!']", name)
        path = results / f"{words if plain else f'{words[:LONGEST_NAME]}-{digest(name)[:6]}'}.png"
        if is_due(path):
            write(path)
        written.append(path)
    return written


def _draw(charts: Sequence[Chart], path: Path) -> None:
    from annmark.report.drawing import draw

    draw(charts, path)
