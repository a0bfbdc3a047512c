"""Has an index got worse over time, and in which way?

Each series, the mean and every slice, is tested for a fall at every possible moment. The false
alarms allowed are shared among series and moments, and among all the lengths that a history will
ever have, so that one may look after every reading.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.metrics.costs import Z95
from annmark.metrics.slices import Breakdown, Slice, Split
from annmark.model import Estimate, Frozen

Signal = Literal["recall", "cost"]
Shape = Literal["gradual", "step", "unclear"]

FALSE_ALARMS = 0.025  # an audit's objective has the other half of 5%
LEAST_FALL = {"recall": 0.01, "cost": float(np.log(1.25))}
COST_NOISE = 0.1  # between readings, which no spread over queries reveals
BUILD_NOISE = 0.005  # likewise, in recall, between fresh builds
CLEAR = 3.0  # standard errors, for describing a fall that is already established
RECOVERY = 4.0
SHAPE_MARGIN = 4.0  # in chi-squared
SHORTEST_RAMP = 3
OVERALL = ""


class Decay(Frozen, frozen=True):
    signal: Signal
    shape: Shape
    confined: bool  # some slice was spared
    slices: tuple[str, ...]  # those hit hardest, if confined
    onset: int  # the number of the first reading affected
    series: str | None  # the slice that shows it best; None for the mean
    before: float  # that series' fitted levels
    after: float
    ended: int | None = None  # the number of the reading from which it no longer shows


def diagnose(
    recalls: Sequence[Breakdown], costs: Sequence[Breakdown] = (), recall_noise: float = 1e-6
) -> list[Decay]:
    """The decay of recall and of cost, if any, in evenly spaced readings, oldest first.

    Costs come from `break_down_cost`. A series that has credibly recovered starts afresh there.
    """
    alpha = FALSE_ALARMS / (2 if costs else 1)
    found = [
        _diagnose("recall", recalls, alpha, recall_noise),
        _diagnose("cost", costs, alpha, COST_NOISE),
    ]
    return [decay for decay in found if decay]


def diagnose_ageing(recalls: Sequence[Breakdown], costs: Sequence[Breakdown]) -> list[Decay]:
    """As `diagnose`, for an index against fresh ones, from its first build on.

    A decay that ended on the way still counts.
    """
    recalls, costs, found = _from_par(recalls), _from_par(costs), {}
    for count in range(2, len(recalls) + 1):
        ended = count if count < len(recalls) else None
        for decay in diagnose(recalls[:count], costs[:count], BUILD_NOISE):
            found[decay.signal] = msgspec.structs.replace(decay, ended=ended)
    return [found[signal] for signal in ("recall", "cost") if signal in found]


def _from_par(readings: Sequence[Breakdown]) -> list[Breakdown]:
    """Slices that arrive later start at the first mean, or one that is always bad never falls."""
    if not readings:
        return []
    first, *later = readings
    names = {(s.name, part.label): None for one in later for s in one.splits for part in s.slices}
    par = (Split(name, (msgspec.structs.replace(first.overall, label=n),)) for name, n in names)
    return [Breakdown(first.overall, (*par, *first.splits)), *later]


@dataclass(frozen=True)
class _Series:
    """Higher is better. A missing reading has no weight."""

    values: NDArray
    variances: NDArray
    weights: NDArray  # sizes: inverse variances would favour the readings near 1

    def falls(self, profiles: NDArray) -> tuple[NDArray, NDArray]:
        """For each profile, which rises from 0 to 1: the fall that fits, and its standard error."""
        centred = profiles - (profiles @ self.weights / self.weights.sum())[:, None]
        scale = np.square(centred) @ self.weights
        usable = scale > 1e-9
        contrasts = centred * self.weights / np.where(usable, scale, np.inf)[:, None]
        errors = np.sqrt(np.square(contrasts) @ self.variances)
        return -contrasts @ self.values, np.where(usable, errors, np.inf)

    def level(self, profile: NDArray, fall: float) -> float:
        return float(np.average(self.values + fall * profile, weights=self.weights))

    def misfits(self, profiles: NDArray) -> NDArray:
        """Chi-squared, but for a constant."""
        falls = np.maximum(self.falls(profiles)[0], 0)
        centred = profiles - (profiles @ self.weights / self.weights.sum())[:, None]
        noise = np.mean((self.weights * self.variances)[self.weights > 0])
        return -np.square(falls) * (np.square(centred) @ self.weights) / noise

    def since_recovery(self) -> "_Series":
        terms = (self.weights, self.weights * self.values, self.weights**2 * self.variances)
        sums = np.pad(np.cumsum(terms, axis=1), ((0, 0), (1, 0)))
        count = len(self.values)
        moments, widths = np.arange(1, count), 2 ** np.arange(5)[:, None]
        early = sums[:, moments][:, None] - sums[:, np.maximum(moments - widths, 0)]
        late = sums[:, np.minimum(moments + widths, count)] - sums[:, moments][:, None]
        with np.errstate(all="ignore"):
            error = np.sqrt(early[2] / early[0] ** 2 + late[2] / late[0] ** 2)
            rises = np.nan_to_num((late[1] / late[0] - early[1] / early[0]) / error, posinf=0)
        if rises.max() < RECOVERY:
            return self
        kept = np.arange(count) >= moments[rises.max(axis=0).argmax()]
        return replace(self, weights=self.weights * kept).since_recovery()


def _diagnose(
    signal: Signal, readings: Sequence[Breakdown], alpha: float, noise: float
) -> Decay | None:
    count = len(readings)
    if count < 2:
        return None
    named = [{OVERALL: reading.overall, **reading.named()} for reading in readings]
    every = {name: _series([one.get(name) for one in named], signal, noise) for name in named[-1]}
    moments = np.arange(count)
    steps = (moments >= moments[1:, None]).astype(float)
    probes = np.vstack([steps, moments / (count - 1)])
    needed = -NormalDist().inv_cdf(alpha / (count * (count - 1)) / len(probes) / len(every))
    strengths = {}
    for name, series in every.items():
        falls, errors = series.falls(probes)
        strengths[name] = (falls / errors)[falls >= LEAST_FALL[signal]].max(initial=0)
    lead = max(strengths, key=strengths.__getitem__)
    if strengths[lead] < needed:
        return None
    shape, profile = _shape(every[lead], steps)
    fitted = {
        name: (float(fall[0]), float(error[0]))
        for name, series in every.items()
        for fall, error in [series.falls(profile[None])]
    }
    fall, error = fitted[lead]
    confined = any(fall / 2 - f > CLEAR * np.hypot(error / 2, e) for f, e in fitted.values())
    onset = int(np.argmax(profile > 0))
    newcomers = [name for name in every if not any(name in one for one in named[:onset])]
    hit = (_hardest_hit(fitted) or tuple(newcomers)) if confined else ()
    if not confined and fitted[OVERALL][0] > CLEAR * fitted[OVERALL][1]:
        lead, fall = OVERALL, fitted[OVERALL][0]
    before = every[lead].level(profile, fall)
    levels = np.array([before, before - fall])
    before, after = (np.exp(-levels) if signal == "cost" else levels).tolist()
    return Decay(signal, shape, confined, hit, onset, lead or None, before, after)


def _series(slices: Sequence[Slice | None], signal: Signal, noise: float) -> _Series:
    weights = np.array([part.queries if part else 0 for part in slices], np.float64)
    estimates = (part.estimate if part else Estimate(1, 1, 1) for part in slices)
    ends = np.array([(each.value, each.low, each.high) for each in estimates], np.float64).T
    values, low, high = -np.log(ends) if signal == "cost" else ends
    variances = np.square((high - low) / (2 * Z95)) + noise**2
    changes = np.diff(values[weights > 0])
    if len(changes) >= 7:  # traffic varies from day to day, beyond what sampling explains
        scatter = 1.4826 * np.median(np.abs(changes - np.median(changes)))
        variances = np.maximum(variances, scatter**2 / 2)
    return _Series(values, variances, weights).since_recovery()


def _shape(series: _Series, steps: NDArray) -> tuple[Shape, NDArray]:
    """Whether one step or one ramp fits better, and the best of them."""
    count, first = len(series.values), int(np.argmax(series.weights > 0))
    misfits = series.misfits(steps)
    step, longest = steps[misfits.argmin()], count - 1 - first
    if longest < SHORTEST_RAMP:
        return "unclear", step
    fits = []
    for length in np.unique(np.geomspace(SHORTEST_RAMP, longest, 16).round().astype(int)):
        starts = np.arange(first, count - length)[:, None]
        ramps = np.clip((np.arange(count) - starts) / length, 0, 1)
        own = series.misfits(ramps)
        fits.append((own.min(), ramps[own.argmin()]))
    least, ramp = min(fits, key=lambda fit: fit[0])
    if misfits.min() - least > SHAPE_MARGIN:
        return "gradual", ramp
    return "step" if least - misfits.min() > SHAPE_MARGIN else "unclear", step


def _hardest_hit(fitted: dict[str, tuple[float, float]]) -> tuple[str, ...]:
    clear = {name: fall for name, (fall, error) in fitted.items() if fall > CLEAR * error}
    ranked = sorted(clear, key=clear.__getitem__, reverse=True)
    return tuple(name for name in ranked if name and clear[name] > 0.6 * clear[ranked[0]])
