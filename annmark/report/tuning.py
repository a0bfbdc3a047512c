"""The answer of a tuning, as data and in words."""

from dataclasses import dataclass
from typing import Any

import msgspec
import yaml
from numpy.typing import NDArray

from annmark.model import Corpus, Estimate, Failure, Mode, Params, Strategy, Task, curve_name, label
from annmark.report.page import Highlight, Section, Table, Verbatim
from annmark.report.rows import failures_json
from annmark.report.slices import with_interval
from annmark.report.wording import failure_alerts, matching_words, megabytes, share, speed


@dataclass(frozen=True)
class Pick:
    """A finalist, measured on the held-out queries."""

    algorithm: str
    strategy: Strategy | None
    build: Params
    search: Params
    recall: Estimate
    metrics: dict[str, Estimate]
    qps: Estimate  # the median and the range of the rounds
    p99: float | None  # milliseconds
    memory: int
    build_seconds: float
    misses: list[str]  # `target`, `memory`, `build time` or `p99`
    lead: Estimate | None  # the winner's: a ratio of QPS, or for a QPS goal a difference in recall
    beyond_noise: bool | None

    @property
    def curve(self) -> str:
        return curve_name(self.algorithm, self.strategy)

    def to_json(self) -> dict[str, Any]:
        plain = {
            f"{name}{suffix}": value
            for name, estimate in (("recall", self.recall), ("qps", self.qps))
            for suffix, value in zip(
                ("", "_low", "_high"), msgspec.structs.astuple(estimate), strict=True
            )
        }
        return msgspec.to_builtins(self) | plain


@dataclass(frozen=True)
class Tuning:
    corpus: Corpus
    task: Task
    goal: str
    by_recall: bool  # finalists are ranked by recall at one speed, not the other way round
    mode: Mode
    queries: dict[str, NDArray]  # each part's numbers in the dataset
    picks: list[Pick]  # the winner first, or else the closest
    no_index_needed: bool
    exact: dict[str, Estimate]  # exact search's scores on the relevance labels
    config: dict[str, Any] | None  # of the first pick, for `annmark run`
    snippet: str | None
    notes: list[str]
    failures: list[Failure]

    @property
    def best(self) -> Pick | None:
        """None unless the target was met within the limits."""
        return self.picks[0] if self.picks and not self.picks[0].misses else None

    @property
    def config_text(self) -> str:
        return yaml.safe_dump(self.config, sort_keys=False, default_flow_style=None, width=100)

    def to_json(self) -> dict[str, Any]:
        first = self.picks[0].to_json() if self.picks else None
        return {
            "dataset": self.corpus.name,
            "k": self.task.k,
            "goal": self.goal,
            "mode": self.mode,
            "queries": {name: len(rows) for name, rows in self.queries.items()},
            "met": bool(self.best),
            "best": first if self.best else None,
            "closest": None if self.best else first,
            "runners_up": [pick.to_json() for pick in self.picks[1:]],
            "no_index_needed": self.no_index_needed,
            "exact": msgspec.to_builtins(self.exact),
            "config": self.config,
            "snippet": self.snippet,
            "notes": self.notes,
            "failures": failures_json(self.failures),
        }


def tuning_section(tuning: Tuning) -> Section:
    corpus, facts = tuning.corpus, tuning.task.filters
    racing, settling, held_out = map(len, tuning.queries.values())
    blocks = [Verbatim("A config for `annmark run`", tuning.config_text)] if tuning.picks else []
    blocks += [Verbatim("The same index in Python", tuning.snippet)] if tuning.snippet else []
    return Section(
        f"{corpus.name}, {corpus.rows:,} rows{f'; {matching_words(facts)}' if facts else ''}",
        paragraphs=[
            f"Goal: {tuning.goal}, in {tuning.mode} mode",
            f"Queries: {racing:,} chose the builds, {settling:,} set their effort, {held_out:,} "
            "were held out",
        ],
        alerts=failure_alerts(tuning.failures),
        highlights=[Highlight("Verdict", _verdict(tuning))],
        tables=[_finalists_table(tuning), _index_table(tuning)] if tuning.picks else [],
        blocks=blocks,
        notes=tuning.notes,
    )


def _verdict(tuning: Tuning) -> str:
    if not tuning.picks:
        return "Not reached: no index could be measured."
    first = tuning.picks[0]
    what = (
        f"{label(first.curve, first.build, first.search)}: recall@{tuning.task.k} "
        f"{share(first.recall.value)} at {speed(first.qps.value)} QPS"
    )
    if first.misses:
        return f"Not reached ({', '.join(first.misses)}). The closest is {what}"
    return f"No index is needed. Use {what}" if tuning.no_index_needed else f"Use {what}"


def _finalists_table(tuning: Tuning) -> Table:
    names = [f"recall@{tuning.task.k}", *(name for name in tuning.exact if name.startswith("ndcg"))]
    rows = [
        [
            pick.curve,
            *(with_interval(pick.metrics[name]) for name in names),
            speed(pick.qps.value),
            "" if pick.p99 is None else f"{pick.p99:,.3f}",
            _standing(pick, tuning),
        ]
        for pick in tuning.picks
    ]
    header = ["algorithm", *names, "QPS", "p99 ms", "standing"]
    exact = "".join(f"; exact search has {n} {share(tuning.exact[n].value)}" for n in names[1:])
    return Table(f"The finalists on the held-out queries (95% interval){exact}", header, rows)


def _index_table(tuning: Tuning) -> Table:
    rows = [
        [p.curve, megabytes(p.memory), f"{p.build_seconds:,.1f}", label("", p.build, p.search)]
        for p in tuning.picks
    ]
    return Table("Their indexes", ["algorithm", "memory", "build s", "parameters"], rows)


def _standing(pick: Pick, tuning: Tuning) -> str:
    if pick.misses:
        return f"misses: {', '.join(pick.misses)}"
    if pick is tuning.best:
        return "winner"
    if not pick.lead:
        return "too few rounds to tell"
    lead = f"{pick.lead.value:+.3f} recall" if tuning.by_recall else f"{pick.lead.value:.2f}x QPS"
    return f"the winner has {lead}: {'beyond' if pick.beyond_noise else 'within'} noise"
