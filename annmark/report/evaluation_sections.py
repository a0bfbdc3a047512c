"""An evaluation in words and tables, for the terminal and the page."""

from annmark.model import Estimate
from annmark.report.evaluation import (
    Abstention,
    Agreement,
    Comparison,
    Coverage,
    Evaluation,
    Stages,
    Subset,
)
from annmark.report.page import Section, Table, Verbatim

VALUE = "value (95% interval)"
LIMITS = {
    "retriever": "The retriever sets the ceiling: it loses more than the reranker does.",
    "reranker": "The reranker is the limit: it drops more than the retriever misses.",
    "unclear": "Neither stage is credibly the limit: their losses are within noise of each other.",
}


def evaluation_sections(found: Evaluation) -> list[Section]:
    shown = [f"{name}@{found.k}" for name in ("recall", "precision", "ndcg")]
    overall = [[name, _cell(value)] for name, value in found.metrics.items()]
    sections = [
        Section(
            "Retrieval quality",
            [f"Metrics {found.basis}."],
            _gaps(found.run),
            tables=[
                Table(found.run.file, ["metric", VALUE], overall),
                _subset_table("By subset", found.subsets, shown),
            ],
        )
    ]
    if found.comparison:
        sections.append(_comparison(found, found.comparison, shown))
    if found.stages:
        sections.append(_stages(found, found.stages))
    if found.abstention:
        sections.append(_abstention(found.abstention))
    if found.agreement:
        sections.append(_agreement(found.agreement))
    if found.chunks:
        blocks = [Verbatim(c.id, c.text if c.text.strip() else "(empty)") for c in found.chunks]
        advice = "No metric sees a broken chunk. Look for cut sentences, lost tables and debris."
        sections.append(Section(f"{len(blocks)} chunks to read", [advice], blocks=blocks))
    return sections


def per_query_section(found: Evaluation) -> Section:
    rows = [[id, *(f"{v:.4f}" for v in own.values())] for id, own in found.per_query.items()]
    return Section("", tables=[Table("By question", ["question", *found.metrics], rows)])


def _comparison(found: Evaluation, other: Comparison, shown: list[str]) -> Section:
    rows = [
        [
            name,
            f"{found.metrics[name].value:.4f}",
            f"{other.metrics[name].value:.4f}",
            _cell(change, "+"),
            "better" if change.low > 0 else "worse" if change.high < 0 else "within noise",
        ]
        for name, change in other.difference.items()
    ]
    header = ["metric", "first", "second", "difference (95% interval)", "the second is"]
    title = "Difference by subset; the intervals cover all subsets at once"
    return Section(
        "Comparison",
        alerts=_gaps(other.run),
        tables=[
            Table(f"{found.run.file}, then {other.run.file}; paired by question", header, rows),
            _subset_table(title, other.subset_differences, shown, "+"),
        ],
    )


def _stages(found: Evaluation, stages: Stages) -> Section:
    name = f"recall@{found.k}"
    figures = {
        **{f"{own} before reranking": value for own, value in stages.metrics.items()},
        f"{name} with a perfect reranker": stages.ceiling,
        f"{name} after reranking": found.metrics[name],
        "lost by the retriever": stages.lost_by_retriever,
        "lost by the reranker": stages.lost_by_reranker,
    }
    alerts = _gaps(stages.run)
    if stages.outside:
        alerts.append(
            f"{found.run.file} is no mere reranking of {stages.run.file}, so the ceiling does not "
            f"bind it. Relevant documents that only it holds: {stages.outside:,}."
        )
    return Section("Stages", [LIMITS[stages.limit]], alerts, tables=[_table("Recall", figures)])


def _abstention(found: Abstention) -> Section:
    figures = {
        f"abstention rate, of {found.unanswerable:,} unanswerable": found.abstention_rate,
        f"wrong refusals, of {found.answerable:,} answerable": found.wrong_refusal_rate,
    }
    gaps = [f"Labelled questions without an answer, left out: {found.missing:,}."]
    rule = f"An answer is a refusal where {found.rule}."
    return Section("Abstention", [rule], gaps * bool(found.missing), [], [_table("Rates", figures)])


def _agreement(found: Agreement) -> Section:
    figures = {
        "kappa, quadratic weights": found.weighted_kappa,
        f"{found.measure} by the first labels": found.first,
        f"{found.measure} by the second labels": found.second,
        "how far it moves": found.shift,
    }
    basis = (
        f"Kappa is over the {found.shared_pairs:,} pairs that both files grade, without "
        f"{found.unshared_pairs:,} that only one does; nDCG is over the {found.questions:,} "
        "questions with a relevant document in both."
    )
    return Section("Agreement of the labels", [basis], tables=[_table(found.file, figures)])


def _gaps(run: Coverage) -> list[str]:
    counts = {
        f"Labelled questions missing from {run.file}, scored 0": run.missing,
        f"Questions in {run.file} without labels, left out": run.unlabelled,
    }
    return [f"{words}: {count:,}." for words, count in counts.items() if count]


def _subset_table(title: str, parts: dict[str, Subset], names: list[str], sign: str = "") -> Table:
    rows = [
        [label, f"{part.questions:,}", *(_cell(part.metrics[name], sign) for name in names)]
        for label, part in parts.items()
    ]
    return Table(title, ["subset", "questions", *names], rows)


def _table(title: str, figures: dict[str, Estimate] | dict[str, Estimate | None]) -> Table:
    return Table(title, ["figure", VALUE], [[name, _cell(e)] for name, e in figures.items()])


def _cell(found: Estimate | None, sign: str = "") -> str:
    if not found:
        return "undefined"
    return f"{found.value:{sign}z.4f} ({found.low:{sign}z.3f} to {found.high:{sign}z.3f})"
