"""Slices as sentences, tables and sections. Where they differ, the mean never stands alone."""

from annmark.metrics.slices import Breakdown, Slice, Split
from annmark.model import Estimate
from annmark.report.charts import Axis, Chart, Dot, Rule, Series, Value
from annmark.report.page import Section, Table
from annmark.report.wording import formatted, share


def with_interval(estimate: Estimate) -> str:
    return f"{share(estimate.value)} ({share(estimate.low)} to {share(estimate.high)})"


def signed(estimate: Estimate) -> str:
    return formatted(estimate, "+.3f")


def headline(found: Breakdown, metric: str) -> str:
    """Leads with the spread and the worst slice, if slices credibly differ."""
    mean = with_interval(found.overall.estimate)
    if not (widest := found.widest()):
        return f"{metric} is {mean}" + "; no slices credibly differ" * bool(found.splits)
    name, spread = widest
    return (
        f"{metric} spreads by {spread.width:.3f} over {name}: worst is {spread.worst.label} at "
        f"{with_interval(spread.worst.estimate)}, best is {spread.best.label} at "
        f"{share(spread.best.estimate.value)}. The mean, {mean}, hides this"
    )


def recall_cell(found: Breakdown) -> str:
    """For a table that has room for one figure."""
    if not (widest := found.widest()):
        return with_interval(found.overall.estimate)
    name, spread = widest
    worst, best = (share(part.estimate.value) for part in (spread.worst, spread.best))
    mean = share(found.overall.estimate.value)
    return f"{worst} ({name}: {spread.worst.label}) to {best}; mean {mean}"


def change_headline(change: Breakdown, metric: str) -> str:
    """Leads with the slices that credibly lost, then those that gained."""
    ranked = sorted(change.named().items(), key=lambda pair: -abs(pair[1].estimate.value))
    clauses = [
        f"{verb} by {abs(moved[0][1].estimate.value):.3f} in {moved[0][0]}"
        + f" (and in {len(moved) - 1} more)" * (len(moved) > 1)
        for verb in ("fell", "rose")
        if (moved := [pair for pair in ranked if direction(pair[1]) == verb])
    ]
    moves = " and ".join(clauses) or "moved credibly in no slice"
    return f"{metric} {moves}; the mean changed by {signed(change.overall.estimate)}"


def direction(change: Slice) -> str:
    """`fell`, `rose` or nothing, allowing for how many slices were looked at."""
    return "fell" if change.joint.high < 0 else "rose" if change.joint.low > 0 else ""


def skew_notes(found: Breakdown) -> list[str]:
    notes = []
    for split in found.splits:
        if skewed := [part for part in split.slices if part.skewed]:
            part = max(skewed, key=lambda part: abs(part.share - (part.corpus_share or 0)))
            notes.append(
                f"these queries are skewed against the corpus: {split.name}: {part.label} makes "
                f"up {part.share:.0%} of the mean and {part.corpus_share:.0%} of the corpus. "
                "--strata gives the mean for another mix"
            )
    return notes


def slice_tables(found: Breakdown, metric: str) -> list[Table]:
    def remark(split: Split, part: Slice) -> str:
        return "worst" if split.spread and part == split.spread.worst else ""

    return [
        _table(s, metric, [[with_interval(p.estimate), remark(s, p)] for p in s.slices])
        for s in found.splits
    ]


def change_tables(change: Breakdown, metric: str) -> list[Table]:
    return [
        _table(s, f"change in {metric}", [[signed(p.estimate), direction(p)] for p in s.slices])
        for s in change.splits
    ]


def slice_section(found: Breakdown, metric: str, title: str = "Slices") -> Section:
    lead = [f"{headline(found, metric)}."]
    return Section(
        title,
        paragraphs=() if found.widest() else lead,
        alerts=lead if found.widest() else (),
        tables=slice_tables(found, metric),
        charts=[slice_chart(split, found.overall, metric) for split in found.splits],
        notes=skew_notes(found),
    )


def slice_chart(split: Split, overall: Slice, metric: str) -> Chart:
    dots = [estimate_dot(part.label, part, part.label) for part in split.slices]
    return Chart(
        f"{metric} by {split.name}",
        Axis(split.name),
        Axis(metric),
        [Series(metric, dots, "markers")],
        [Rule("mean", overall.estimate.value)],
    )


def estimate_dot(x: Value, part: Slice, name: str) -> Dot:
    own = part.estimate
    cost = formatted(own, ",.4g")
    hover = f"{name}\n{cost if own.high > 1 else with_interval(own)}\n{part.queries:,} queries"
    return Dot(x, own.value, hover, (own.low, own.high))


def _table(split: Split, figure: str, cells: list[list[str]]) -> Table:
    header = [
        split.name,
        f"{figure} (95% interval)",
        "",
        "queries",
        "neighbours",
        "share of mean",
        "of corpus",
    ]
    rows = [
        [
            part.label,
            *own,
            f"{part.queries:,}",
            f"{part.neighbours:,}",
            f"{part.share:.1%}",
            "" if part.corpus_share is None else f"{part.corpus_share:.1%}",
        ]
        for part, own in zip(split.slices, cells, strict=True)
    ]
    width = len(header) - (not any(row[-1] for row in rows))
    return Table(f"{figure} by {split.name}", header[:width], [row[:width] for row in rows])
