"""The quantities that a chart can show, under ann-benchmarks' names too."""

from collections.abc import Callable
from dataclasses import dataclass

from annmark.model import InputError, Point, Run
from annmark.report.wording import recall_definition

ALIASES = {"k-nn": "recall", "indexsize": "index-size"}


@dataclass(frozen=True)
class Axis:
    title: str
    of: Callable[[Point], float | None]
    sign: int  # 1 where more is better


def axes(run: Run) -> dict[str, Axis]:
    def latency(name: str) -> Axis:
        return Axis(f"{name} latency (ms)", lambda p: getattr(p.timing.latency, name, None), -1)

    def size(title: str, of: Callable[[Point], int | None]) -> Axis:
        return Axis(f"{title} (MB)", lambda p: None if (n := of(p)) is None else n / 1e6, -1)

    return {
        "recall": Axis(recall_definition(run), lambda p: p.recall.value, 1),
        "1-recall@1": Axis(
            "1-recall@1: share of queries whose first answer is a nearest neighbour",
            lambda p: p.answers.metrics["1-recall@1"].value,
            1,
        ),
        "qps": Axis("queries per second", lambda p: p.qps, 1),
        **{name: latency(name) for name in ("p50", "p95", "p99")},
        "build": Axis("build time (s)", lambda p: p.build.seconds, -1),
        "index-size": size("saved index", lambda p: p.build.index_bytes),
        "memory": size("retained memory", lambda p: p.build.memory.retained),
        "peak-memory": size("peak memory while building", lambda p: p.build.memory.peak),
    }


def axis(name: str, run: Run) -> Axis:
    if found := axes(run).get(ALIASES.get(name, name)):
        return found
    raise InputError(f"there is no axis {name!r}; choose from {', '.join(axes(run))}")
