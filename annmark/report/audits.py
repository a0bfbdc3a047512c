"""An audit and its history, in words, as JSON and as sections of a page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from annmark.metrics.decay import Decay
from annmark.metrics.objective import Objective, everything
from annmark.metrics.readings import Reading
from annmark.report.charts import Axis, Chart, Rule
from annmark.report.decay import decay_sentence, history_charts
from annmark.report.page import Section
from annmark.report.scores import Score, score_json, score_section
from annmark.report.slices import with_interval

MOST_NAMED = 4


@dataclass(frozen=True)
class Audit:
    score: Score
    objective: Objective | None
    history: Sequence[Reading]  # ends with this audit
    decay: Sequence[Decay]

    @property
    def missed(self) -> bool:
        return bool(self.objective and self.objective.below)


def audit_json(audit: Audit) -> dict[str, Any]:
    decay = [
        msgspec.structs.asdict(one) | {"summary": sentence}
        for one, sentence in zip(audit.decay, _decay_lines(audit), strict=True)
    ]
    history = [{"time": one.time, "recall": one.recall.overall.estimate} for one in audit.history]
    more = {"slo": audit.objective, "decay": decay, "history": history}
    return score_json(audit.score) | msgspec.to_builtins(more)


def audit_section(audit: Audit) -> Section:
    section, count = score_section(audit.score), len(audit.history)
    alerts = [*section.alerts, *_decay_lines(audit)]
    calm = [] if audit.decay or count < 2 else [f"No credible decay in {count:,} audits."]
    if audit.objective and audit.missed:
        alerts.insert(0, _verdict(audit, audit.objective))
    elif audit.objective:
        calm.insert(0, _verdict(audit, audit.objective))
    return replace(section, alerts=alerts, paragraphs=[*section.paragraphs, *calm])


def audit_charts(audit: Audit) -> list[Chart]:
    history, x = audit.history, Axis("time of the log (UTC)")
    rules = [Rule("objective", audit.objective.level)] if audit.objective else []
    recalls, times = [one.recall for one in history], [one.time for one in history]
    charts = history_charts(recalls, times, x, Axis(audit.score.metric), rules)
    if history[-1].cost:
        costs = [one.cost for one in history if one.cost]
        times = [one.time for one in history if one.cost]
        charts += history_charts(costs, times, x, Axis("cost"), signal="cost")
    return charts


def _decay_lines(audit: Audit) -> list[str]:
    def times(decay: Decay) -> list[str]:
        read = (one for one in audit.history if decay.signal == "recall" or one.cost)
        return [f"{one.time:%Y-%m-%d %H:%M}" for one in read]

    return [f"Decay: {decay_sentence(decay, times(decay))}." for decay in audit.decay]


def _verdict(audit: Audit, objective: Objective) -> str:
    parts, names = everything(audit.score.breakdown), objective.below or objective.undecided
    listed = "; ".join(f"{n} at {with_interval(parts[n].estimate)}" for n in names[:MOST_NAMED])
    listed += f"; and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
    return {
        "met": f"The objective of {objective.level:g} is met.",
        "missed": f"The objective of {objective.level:g} is missed: {listed}.",
        "undecided": f"The sample is too small to tell whether {objective.level:g} is met: "
        f"{listed}. Raise --sample, or use --stratify.",
    }[objective.verdict]
