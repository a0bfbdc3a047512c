"""A column's values as a few labelled buckets."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.kinds import is_numeric
from annmark.model import InputError

MOST_VALUES = 40
MOST_PERIODS = 12
MOST_BUCKETS = 400
AGE_EDGES = "7,30,90,365"
PERIODS = ("day", "week", "month", "quarter", "year")
OTHER, MISSING = "(other)", "(none)"
Buckets = tuple[list[str], NDArray]  # labels, and a label's number for each value


def bucket(values: pa.Array, rule: str = "", met: NDArray | None = None) -> Buckets:
    """`rule` is a calendar period, edges such as `10,100`, `values`, or empty for a fair choice.

    Of many distinct values, those most frequent at the places `met` keep their own label.
    """
    if is_date(values.type) and rule != "values":
        labels, codes = _dates(moments(values), rule)
    elif is_numeric(values.type) and rule != "values" and (rule or not _is_few(values)):
        labels, codes = _numbers(values.cast(pa.float64(), safe=False).to_numpy(False), rule)
    elif rule in ("", "values"):
        labels, codes = _categories(values, met)
    else:
        raise InputError(f"only numbers and dates take buckets, and this holds {values.type}")
    return _with_missing(labels, codes)


def bucket_ages(times: NDArray, today: np.datetime64, rule: str = "") -> Buckets:
    """The edges are in days, and fixed, so that the labels stay the same from day to day."""
    labels, codes = _numbers((today - times) / np.timedelta64(1, "D"), rule or AGE_EDGES)
    return _with_missing([f"{label} days" for label in labels], codes)


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def moments(values: pa.Array | pa.ChunkedArray) -> NDArray:
    """In UTC, with NaT where there is none."""
    return values.to_numpy(zero_copy_only=False).astype("datetime64[us]")


def _with_missing(labels: list[str], codes: NDArray) -> Buckets:
    if len(labels) > MOST_BUCKETS:
        raise InputError(f"that makes {len(labels):,} buckets; ask for at most {MOST_BUCKETS}")
    if (codes >= 0).all():
        return labels, codes
    return [*labels, MISSING], np.where(codes < 0, len(labels), codes)


def _is_few(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) and len(values.unique()) <= MOST_VALUES


def _categories(values: pa.Array, met: NDArray | None) -> Buckets:
    try:
        encoded = values.dictionary_encode()
        order = pc.sort_indices(encoded.dictionary).to_numpy()
    except pa.ArrowException as error:
        raise InputError(f"values of type {values.type} cannot be grouped") from error
    codes = encoded.indices.fill_null(-1).to_numpy()
    if len(order) > MOST_VALUES:
        seen = codes if met is None else codes[met]
        counts = np.bincount(seen[seen >= 0], minlength=len(order))[order]
        order = order[np.sort(np.argsort(-counts, kind="stable")[:MOST_VALUES])]
    labels = [str(value) for value in encoded.dictionary.take(order).to_pylist()]
    renumbered = np.append(np.full(len(encoded.dictionary), len(order)), -1)
    renumbered[order] = np.arange(len(order))
    return labels + [OTHER] * (len(order) < len(encoded.dictionary)), renumbered[codes]


def _numbers(numbers: NDArray, rule: str) -> Buckets:
    edges = _edges(rule, np.dtype(np.float64)) if rule else _quartiles(numbers)
    names = [f"{edge:.15g}" for edge in edges]
    return _ranges(names), np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, "right"))


def _quartiles(numbers: NDArray) -> NDArray:
    """Rounded, for labels that read well and seldom move as a corpus grows."""
    finite = numbers[np.isfinite(numbers)]
    if not len(finite) or (least := finite.min()) == finite.max():
        return np.empty(0)
    exact = np.quantile(finite, [0.25, 0.5, 0.75], method="lower")
    exact = np.unique(np.maximum(exact, finite[finite > least].min()))
    room = np.diff(exact, prepend=least)
    digits = (1 - np.floor(np.log10(room))).astype(int)
    return np.unique([round(float(e), int(d)) for e, d in zip(exact, digits, strict=True)])


def _dates(times: NDArray, rule: str) -> Buckets:
    known = ~np.isnat(times)
    if rule and rule not in PERIODS:
        edges = _edges(rule, times.dtype)
        names = list(np.datetime_as_string(edges, "auto"))
        return _ranges(names), np.where(known, np.searchsorted(edges, times, "right"), -1)
    days, of_row = np.unique(times[known].astype("datetime64[D]"), return_inverse=True)
    for period in [rule] if rule else PERIODS:
        labels, of_day = np.unique(_period_names(days, period), return_inverse=True)
        if len(labels) <= MOST_PERIODS:
            break
    codes = np.full(len(times), -1)
    codes[known] = of_day[of_row]
    return labels.tolist(), codes


def _period_names(days: NDArray, period: str) -> list[str]:
    if period == "week":
        return [f"week of {day}" for day in np.busday_offset(days, 0, "backward", "Mon")]
    if period == "quarter":
        months = days.astype("datetime64[M]").astype(int)
        return [f"{1970 + month // 12} Q{month % 12 // 3 + 1}" for month in months]
    return [str(start) for start in days.astype(f"datetime64[{period[0].upper()}]")]


def _edges(rule: str, kind: np.dtype) -> NDArray:
    example = f"2024-06-01, or one of {', '.join(PERIODS)}" if kind.kind == "M" else "10,100,1000"
    problem = InputError(f"{rule!r} are no buckets; give rising edges such as {example}")
    try:
        edges = np.array([word.strip() for word in rule.split(",")]).astype(kind)
    except ValueError:
        raise problem from None
    if not np.isfinite(edges).all() or (edges[1:] <= edges[:-1]).any():
        raise problem
    return edges


def _ranges(edges: list[str]) -> list[str]:
    if not edges:
        return ["any"]
    return [f"< {edges[0]}", *(f"{a} to < {b}" for a, b in pairwise(edges)), f">= {edges[-1]}"]
