"""The score of another system's answers, in words, as JSON and as a section of a page."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec

from annmark.metrics.slices import Breakdown
from annmark.model import Corpus, Estimate, Faults, Task
from annmark.report.page import Section
from annmark.report.slices import headline, skew_notes, slice_section, with_interval
from annmark.report.wording import FAULTS, matching_words


@dataclass(frozen=True)
class Score:
    corpus: Corpus
    task: Task
    metrics: dict[str, Estimate]
    breakdown: Breakdown
    strata: str
    faults: Faults
    notes: tuple[str, ...]

    @property
    def metric(self) -> str:
        return f"recall@{self.task.k}"


def score_json(score: Score) -> dict[str, Any]:
    widest = score.breakdown.widest()
    found = {
        "dataset": score.corpus.name,
        "k": score.task.k,
        "queries": score.task.queries,
        "summary": headline(score.breakdown, score.metric),
        "worst": widest
        and {"split": widest[0], "spread": widest[1].width, "slice": widest[1].worst},
        "metrics": score.metrics,
        "slices": {split.name: split.slices for split in score.breakdown.splits},
        "strata": score.strata or None,
        "filters": score.task.filters,
        "faults": score.faults,
        "notes": _notes(score),
    }
    return msgspec.to_builtins(found)


def score_section(score: Score) -> Section:
    corpus, task = score.corpus, score.task
    section = slice_section(score.breakdown, score.metric, corpus.name)
    facts = [f"{task.queries:,} queries, {corpus.rows:,} rows, {corpus.metric}"]
    facts += [matching_words(task.filters)] if task.filters else []
    facts += [f"weighted to {score.strata}"] if score.strata else []
    others = (f"{n} {with_interval(e)}" for n, e in score.metrics.items() if n != score.metric)
    paragraphs = [*section.paragraphs, f"{'; '.join([*facts, *others])}. Intervals are 95%."]
    return replace(section, paragraphs=paragraphs, notes=_notes(score))


def _notes(score: Score) -> list[str]:
    words = FAULTS | {"invalid": "ids not in the corpus", "leaked": "ids that break the predicate"}
    faults = [
        f"{n:,} {words[kind]}" for kind, n in msgspec.structs.asdict(score.faults).items() if n
    ]
    notes = [f"counted as misses: {', '.join(faults)}"] if faults else []
    if (facts := score.task.filters) and facts.unmatched_queries:
        notes.append(f"{facts.unmatched_queries:,} queries match no row, and are left out")
    return [*notes, *score.notes, *([] if score.strata else skew_notes(score.breakdown))]
