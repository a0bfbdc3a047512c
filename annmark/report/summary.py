"""The answer that an experiment gives: QPS at each recall level, and the operating point."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import msgspec

from annmark.metrics.fronts import fastest_at
from annmark.metrics.slices import Breakdown
from annmark.metrics.slicing import Slicing
from annmark.model import Experiment, Mode, Point, curve_name
from annmark.report.operating_point import OperatingPoint, operating_point, projection_method
from annmark.report.rows import failures_json, point_row
from annmark.report.slices import headline, skew_notes
from annmark.report.wording import FAULTS, FLAGS, recall_definition, recall_name


@dataclass(frozen=True)
class Summary:
    experiment: Experiment
    fastest: dict[Mode, dict[str, dict[float, Point | None]]]  # by mode, algorithm and level
    operating: dict[str, OperatingPoint]

    @property
    def quoted(self) -> list[Point]:
        """The points whose figures the tables give."""
        tabled = (levels.values() for own in self.fastest.values() for levels in own.values())
        measured = (found.measured for found in self.operating.values())
        return [point for point in itertools.chain(*tabled, measured) if point]

    @cached_property
    def notes(self) -> list[str]:
        return list(_notes(self))

    @cached_property
    def slicing(self) -> Slicing | None:
        run = self.experiment.run
        return Slicing.from_arrays(self.experiment.arrays(run)) if run.slices else None

    @cached_property
    def slices(self) -> dict[str, Breakdown]:
        """Of the quoted points, by their answers."""
        if not (slicing := self.slicing):
            return {}
        stored = {point.answers.id: self.experiment.arrays(point.answers) for point in self.quoted}
        return {key: slicing.break_down(arrays["hits"]) for key, arrays in stored.items() if arrays}

    @property
    def sliced_recall(self) -> str:
        """The name of the slices' figure, which strata make other than the plain mean."""
        weighted = self.slicing and self.slicing.strata
        return f"{'weighted ' if weighted else ''}{recall_name(self.experiment.run)}"

    @property
    def unmeasured(self) -> list[str]:
        """Algorithms that were asked for, and have neither a figure nor a failure."""
        experiment = self.experiment
        tried = {point.algorithm for point in experiment.points} | set(experiment.run.unsupported)
        tried |= {failure.recipe.algorithm for failure in experiment.failures}
        return [name for name in experiment.run.implementations if name not in tried]

    def winner(self, mode: Mode, level: float) -> Point | None:
        reached = (point for levels in self.fastest[mode].values() if (point := levels[level]))
        return fastest_at(reached, level)

    @property
    def leaks(self) -> dict[str, int]:
        """For each curve that returned forbidden rows, the most in one pass."""
        points = sorted(self.experiment.points, key=lambda point: point.answers.faults.leaked)
        return {p.curve: p.answers.faults.leaked for p in points if p.answers.faults.leaked}

    @property
    def alerts(self) -> list[str]:
        """What must be read before any figure."""
        alerts = [
            f"LEAK: {name} returned up to {count:,} rows that break the predicate in one pass"
            for name, count in self.leaks.items()
        ]
        if missing := ", ".join(self.unmeasured):
            cause = " within the budget" if self.experiment.run.untried else ""
            alerts.append(f"Not measured{cause}: {missing}. A rerun goes on.")
        return alerts + [
            f"{point.curve}: {headline(found, self.sliced_recall)}"
            for point, found in self.sliced()
            if found.widest()
        ]

    def sliced(self) -> Iterator[tuple[Point, Breakdown]]:
        """For each curve, the slices of its setting at the lowest level, where they differ most."""
        for levels in next(iter(self.fastest.values()), {}).values():
            points = (point for _, point in sorted(levels.items()) if point)
            if (point := next(points, None)) and point.answers.id in self.slices:
                yield point, self.slices[point.answers.id]

    def to_json(self) -> dict[str, Any]:
        run = self.experiment.run

        def row(point: Point | None) -> dict[str, Any] | None:
            found = point and self.slices.get(point.answers.id)
            splits = {split.name: split.slices for split in found.splits} if found else {}
            slices = {"slices": msgspec.to_builtins(splits)} if splits else {}
            return point_row(point, self.experiment) | slices if point else None

        def operating(found: OperatingPoint) -> dict[str, Any]:
            projection = found.projection
            return {
                "measured": row(found.measured),
                "measured_on_vcpus": run.conditions.threads,
                "projection": projection
                and {
                    "low": row(projection.low),
                    "high": row(projection.high),
                    "gain": projection.gain,
                    "measured_speedup": projection.speedup,
                    "method": projection_method(run),
                },
            }

        return {
            "name": self.experiment.name,
            "dataset": run.corpus.name,
            "k": run.task.k,
            "recall_definition": recall_definition(run),
            "filters": msgspec.to_builtins(run.task.filters),
            "leaks": self.leaks,
            "unsupported": run.unsupported,
            "unmeasured": self.unmeasured,
            "goals": msgspec.to_builtins(run.goals),
            "fastest": {
                mode: {
                    name: {str(level): row(point) for level, point in levels.items()}
                    for name, levels in algorithms.items()
                }
                for mode, algorithms in self.fastest.items()
            },
            "operating_point": {name: operating(found) for name, found in self.operating.items()},
            "failures": failures_json(self.experiment.failures),
            "notes": self.notes,
        }


def curves(points: Iterable[Point], mode: Mode) -> dict[str, list[Point]]:
    found = defaultdict(list)
    for point in points:
        if point.mode == mode:
            found[point.curve].append(point)
    return dict(sorted(found.items()))


def modes_of(experiment: Experiment) -> list[Mode]:
    return [mode for mode in get_args(Mode) if any(p.mode == mode for p in experiment.points)]


def summarise(experiment: Experiment) -> Summary:
    run = experiment.run
    fastest: dict[Mode, dict[str, dict[float, Point | None]]] = {
        mode: {
            name: {level: fastest_at(points, level) for level in run.goals.levels}
            for name, points in curves(experiment.points, mode).items()
        }
        for mode in modes_of(experiment)
        if mode != "paced"
    }
    operating = {
        name: operating_point([p for p in experiment.points if p.curve == name], run)
        for name in curves(experiment.points, "batch")
    }
    return Summary(experiment, fastest, operating)


def _notes(summary: Summary) -> Iterator[str]:
    run, points, quoted = summary.experiment.run, summary.experiment.points, summary.quoted
    if any(found.projection for found in summary.operating.values()):
        yield projection_method(run)
    for mode, algorithms in summary.fastest.items():
        table = [point for levels in algorithms.values() for point in levels.values() if point]
        if len({point.heat.id for point in table}) > 1:
            yield (
                f"The {mode} speeds were not all timed in the same rounds, so small differences "
                "between them mean little. One run of all these algorithms times them together."
            )
    for flag, meaning in FLAGS.items():
        suspects = quoted if flag == "noisy" else points
        if names := sorted({point.curve for point in suspects if flag in point.timing.flags}):
            yield f"{', '.join(names)}: {meaning}."
    for fault, meaning in FAULTS.items():
        worst: dict[str, int] = defaultdict(int)
        for point in quoted if fault == "missing" else points:
            if count := getattr(point.answers.faults, fault):
                worst[point.curve] = max(worst[point.curve], count)
        for name, count in worst.items():
            yield f"{name}: up to {count:,} {meaning} in one pass; none counts as a hit."
    if run.corpus.metric == "cosine" and (run.corpus.zero_vectors or run.task.zero_queries):
        yield (
            f"{run.corpus.zero_vectors:,} base vectors and {run.task.zero_queries:,} queries are "
            "zero. Their cosine to everything counts as 0, so any answer to a zero query is right."
        )
    for _, sliced in itertools.islice(summary.sliced(), 1):
        if summary.slicing and summary.slicing.strata:
            yield f"The {summary.sliced_recall} is for this mix: {summary.slicing.strata}."
        else:
            yield from skew_notes(sliced)
        yield "Settings are chosen by their plain mean recall, whatever the slices and strata."
    for name, caveat in run.caveats.items():
        yield f"{name}: {caveat}"
    if facts := run.task.filters:
        yield (
            f"{'Unless noted, p' if run.caveats else 'P'}redicates are evaluated, and put in each "
            "library's form, before the timed region. Testing candidates against them is inside it."
        )
        if not summary.leaks:
            yield "No returned row broke its predicate."
        if facts.unmatched_queries:
            yield f"{facts.unmatched_queries:,} queries match no row and are left out."
    for name, reason in run.unsupported.items():
        yield f"{curve_name(name, 'native')} is unsupported: {reason}."
    if run.untried:
        yield f"The budget left these builds untried; a rerun goes on: {'; '.join(run.untried)}."
