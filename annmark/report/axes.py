"""The quantities that a chart can show, under ann-benchmarks' names too."""

from collections.abc import Callable
from dataclasses import dataclass

from annmark.model import Estimate, InputError, Point, Run
from annmark.report.charts import Axis
from annmark.report.wording import recall_definition

ALIASES = {"k-nn": "recall", "indexsize": "index-size"}


@dataclass(frozen=True)
class Quantity:
    title: str
    of: Callable[[Point], float | None]
    sign: int  # 1 where more is better
    interval: Callable[[Point], tuple[float, float] | None] = lambda _: None

    def axis(self, scale: str) -> Axis:
        """A cost starts at zero, or 2.21 and 2.23 MB would lie at its two ends."""
        return Axis(self.title, scale, from_zero=self.sign < 0 and scale == "linear")


def quantities(run: Run) -> dict[str, Quantity]:
    def estimated(title: str, of: Callable[[Point], Estimate | None]) -> Quantity:
        return Quantity(
            title,
            lambda p: found.value if (found := of(p)) else None,
            1,
            lambda p: (found.low, found.high) if (found := of(p)) else None,
        )

    def labelled(name: str) -> Quantity:
        """Points measured before the dataset had labels have no such figure."""
        return estimated(name, lambda p: p.answers.metrics.get(name))

    def latency(name: str) -> Quantity:
        return Quantity(f"{name} latency (ms)", lambda p: getattr(p.timing.latency, name, None), -1)

    def size(title: str, of: Callable[[Point], int | None]) -> Quantity:
        return Quantity(f"{title} (MB)", lambda p: None if (n := of(p)) is None else n / 1e6, -1)

    return {
        "recall": estimated(recall_definition(run), lambda p: p.recall),
        "1-recall@1": estimated(
            "1-recall@1: share of queries whose first answer is a nearest neighbour",
            lambda p: p.answers.metrics["1-recall@1"],
        ),
        **{name: labelled(name) for name in run.ceiling},
        "qps": estimated("queries per second", lambda p: p.timing.qps),
        **{name: latency(name) for name in ("p50", "p95", "p99")},
        "build": Quantity("build time (s)", lambda p: p.build.seconds, -1),
        "index-size": size("saved index", lambda p: p.build.index_bytes),
        "memory": size("retained and mapped memory", lambda p: p.build.memory.held),
        "peak-memory": size("peak memory while building", lambda p: p.build.memory.peak),
    }


def quantity(name: str, run: Run) -> Quantity:
    if found := quantities(run).get(ALIASES.get(name, name)):
        return found
    raise InputError(f"there is no axis {name!r}; choose from {', '.join(quantities(run))}")
