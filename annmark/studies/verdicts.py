"""What became of a claim, as a value, as JSON, in words and as charts."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

import msgspec

from annmark.model import Estimate, Failure
from annmark.report.charts import Axis, Chart, Dot, Series
from annmark.report.page import Highlight, Section, Table
from annmark.report.rows import failures_json
from annmark.report.wording import failure_alerts, formatted
from annmark.studies.assertions import Check, Outcome
from annmark.studies.claims import Assertion, Claim

UNTESTED = "not testable here"
OF_THE_ORIGINAL = {"holds": "reproduced", "fails": "not reproduced", "unclear": "inconclusive"}
ON_OTHER_DATA = {"holds": "holds", "fails": "does not hold", "unclear": "inconclusive"}


@dataclass(frozen=True)
class Difference:
    """One way in which a run departs from a claim's conditions."""

    text: str
    decisive: bool = False  # so that the run cannot speak of the original


@dataclass(frozen=True)
class Verification:
    claim: Claim
    differences: list[Difference]
    dataset: str | None = None  # what was measured on, if anything
    other_data: bool = False
    checks: list[Check] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    projected: bool = False  # to more vCPUs than there were

    @property
    def outcome(self) -> Outcome:
        """Of this run, whatever its conditions. One assertion that fails sinks the claim."""
        found = {check.outcome for check in self.checks}
        return "fails" if "fails" in found else "holds" if found == {"holds"} else "unclear"

    @property
    def original(self) -> str:
        """The verdict on the claim as it was made."""
        untested = any(difference.decisive for difference in self.differences)
        return UNTESTED if untested else OF_THE_ORIGINAL[self.outcome]

    @property
    def verdict(self) -> str:
        """The answer to what was asked."""
        if not self.other_data:
            return self.original
        return f"{ON_OTHER_DATA[self.outcome]} on this data{', by projection' * self.projected}"

    @property
    def passed(self) -> bool:
        return self.outcome == "holds" and self.verdict != UNTESTED

    def figure(self, assertion: Assertion) -> str:
        """Such as `QPS at recall@10 0.9`."""
        recall = f"recall@{self.claim.k}"
        if assertion.at_recall:
            return f"QPS{' ratio' * bool(assertion.ratio)} at {recall} {assertion.at_recall:g}"
        return f"{recall} at {assertion.at_qps:,.0f} QPS" if assertion.at_qps else recall

    def to_json(self) -> dict[str, Any]:
        checks = [
            {"figure": self.figure(c.assertion), "claimed": c.assertion.claimed} | vars(c)
            for c in self.checks
        ]
        verdicts = {"verdict": self.verdict, "original": self.original}
        parts = {"checks": checks, "failures": failures_json(self.failures)}
        return msgspec.to_builtins(verdicts | vars(self) | parts)

    def section(self) -> Section:
        source, caveat = self.claim.source, ". That says nothing of the original claim"
        marks = [
            f"For reference, under the claim's conditions: {name}, {value:g}"
            for check in self.checks
            for name, value in check.assertion.marks.items()
        ]
        return Section(
            f"Claim: {self.claim.statement}",
            paragraphs=[
                f"Source: {source.by}; {source.where}{' (second-hand)' * source.second_hand}",
                *marks,
                *(f"Differs: {difference.text}" for difference in self.differences),
            ],
            alerts=failure_alerts(self.failures),
            highlights=[Highlight("Verdict", self.verdict + caveat * self.other_data)],
            tables=self._tables() if self.checks else [],
            charts=self.charts(),
            notes=list(dict.fromkeys(note for check in self.checks for note in check.notes)),
        )

    def _tables(self) -> list[Table]:
        header = ["contender", "figure", "claimed", "measured (95% interval)", "outcome"]
        rows = [
            [a.of, self.figure(a), f"{a.claimed:,g}", _cell(check.measured), check.outcome]
            for check in self.checks
            for a in [check.assertion]
        ]
        races = [
            Table(
                f"At recall {check.assertion.at_recall:g}, {self.claim.mode}",
                ["as tuned", "QPS (95% interval)"],
                [[name, _cell(qps)] for name, qps in check.qps.items()],
            )
            for check in self.checks
            if check.qps
        ]
        return [Table(f"On {self.dataset}", header, rows), *races]

    def charts(self) -> list[Chart]:
        """One for each kind of figure, and one for each race behind a ratio."""
        figures: dict[str, list[Check]] = {}
        for check in self.checks:
            figures.setdefault(self.figure(check.assertion), []).append(check)
        place = f"{self.dataset}{', not the data of the claim' * self.other_data}"
        found = [
            Chart(f"Verdict: {self.verdict}", Axis(name), Axis(""), _series(checks), subtitle=place)
            for name, checks in figures.items()
        ]
        for check in (check for check in self.checks if len(check.qps) > 1):
            dots = [_dot(qps, textwrap.fill(name, 45)) for name, qps in check.qps.items()]
            title = f"The contenders at recall@{self.claim.k} {check.assertion.at_recall:g}"
            series = [Series("measured", dots, "markers")]
            found.append(Chart(title, Axis("QPS", "log"), Axis(""), series, subtitle=place))
        return found


def _cell(found: Estimate | None) -> str:
    return formatted(found, ",.0f" if found.value >= 100 else "#.5g") if found else "none"


def _series(checks: list[Check]) -> list[Series]:
    measured = [_dot(c.measured, c.assertion.of) for c in checks if c.measured]
    claimed = [Dot(c.assertion.claimed, c.assertion.of) for c in checks]
    marks = [
        Series(name, [Dot(value, check.assertion.of)], "markers")
        for check in checks
        for name, value in check.assertion.marks.items()
    ]
    return [Series("measured", measured, "markers"), Series("claimed", claimed, "rings"), *marks]


def _dot(estimate: Estimate, name: str) -> Dot:
    return Dot(estimate.value, name, x_interval=(estimate.low, estimate.high))
