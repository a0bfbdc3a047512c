"""The best recall that holds a target throughput on a target number of vCPUs."""

from dataclasses import dataclass

from annmark.metrics.fronts import best_recall_at, projected_gain
from annmark.model import Point, Run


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
    goals, cores = run.goals, run.conditions.threads
    batch = [point for point in points if point.mode == "batch"]
    measured = best_recall_at(batch, goals.target_qps)
    if cores >= goals.target_vcpus:
        return OperatingPoint(measured, None)
    speedup = min((p.timing.speedup for p in batch if p.timing.speedup), default=None)
    gain = projected_gain(cores, speedup, goals.target_vcpus)
    low, high = (best_recall_at(batch, goals.target_qps / end) for end in gain)
    return OperatingPoint(measured, Projection(low, high, gain, speedup))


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
