"""The best recall that holds a target throughput on a target number of vCPUs."""

import math
from dataclasses import dataclass

from annmark.metrics.fronts import best_recall_at, projected_gain
from annmark.model import Point, Run, Timing

KEPT_UP = 0.95  # of the offered rate


@dataclass(frozen=True)
class Projection:
    """The settings that would hold the target at the two ends of the assumed gain."""

    low: Point | None
    high: Point | None
    gain: tuple[float, float]
    speedup: float | None


@dataclass(frozen=True)
class OperatingPoint:
    measured: Point | None  # on the cores at hand
    projection: Projection | None  # None where the target's vCPUs were at hand


def operating_point(points: list[Point], run: Run) -> OperatingPoint:
    """For one algorithm's points."""
    target = run.goals.target_qps
    measured = _best(points, target, run)
    if run.conditions.threads >= run.goals.target_vcpus:
        return OperatingPoint(measured, None)
    speedup, gain = _scaling(points, run)
    low, high = (_best(points, target / end, run) for end in gain)
    return OperatingPoint(measured, Projection(low, high, gain, speedup))


def rates_to_hold(points: list[Point], run: Run) -> list[float]:
    """On the cores at hand: the target, and the shares of it that the projection's ends need."""
    target = run.goals.target_qps
    if run.conditions.threads >= run.goals.target_vcpus:
        return [target]
    shares = (min(target, math.ceil(target / end)) for end in _scaling(points, run)[1])
    return [float(rate) for rate in dict.fromkeys([target, *shares])]


def keeps_latency(timing: Timing, rate: float, run: Run) -> bool:
    in_time = timing.latency and timing.latency.p99 <= (run.goals.p99 or math.inf)
    return bool(in_time) and timing.qps.value >= KEPT_UP * rate


def _best(points: list[Point], qps: float, run: Run) -> Point | None:
    batch = [point for point in points if point.mode == "batch"]
    if run.goals.p99:
        steady = [
            (point.build.id, point.answers.setting.search)
            for point in points
            if (rate := point.answers.setting.rate)
            and rate >= qps
            and keeps_latency(point.timing, rate, run)
        ]
        batch = [p for p in batch if (p.build.id, p.answers.setting.search) in steady]
    return best_recall_at(batch, qps)


def _scaling(points: list[Point], run: Run) -> tuple[float | None, tuple[float, float]]:
    speedup = min((point.timing.speedup for point in points if point.timing.speedup), default=None)
    return speedup, projected_gain(run.conditions.threads, speedup, run.goals.target_vcpus)


def projection_method(run: Run) -> str:
    cores, target = run.conditions.threads, run.goals.target_vcpus
    low = (
        f"Amdahl's law fitted to the gain measured from 1 to {cores} cores"
        if cores > 1
        else "no gain"
    )
    return (
        f"Projection, not a measurement: batch QPS on {cores} scaled to {target} vCPUs, from {low} "
        "(low end) to linear scaling (high end). Memory bandwidth, disks and hyperthreads may make "
        "it lower still."
    )
