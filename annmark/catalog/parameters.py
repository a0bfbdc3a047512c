"""An algorithm's parameters, scaled to the data at hand."""

import math
from dataclasses import dataclass
from typing import Any

import simpleeval

from annmark.model import Corpus, InputError, Knob, Params
from annmark.parsing import ONE_PARSE

FUNCTIONS = {
    "min": min,
    "max": max,
    "round": round,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "power_of_two": lambda value: 2 ** round(math.log2(max(1, value))),
}


@dataclass(frozen=True)
class Range:
    low: int
    high: int
    factor: float

    def up(self, value: int) -> int:
        return min(self.high, max(value + 1, round(value * self.factor)))

    def down(self, value: int) -> int:
        return max(self.low, min(value - 1, round(value / self.factor)))


@dataclass(frozen=True)
class Space:
    """A value for every parameter, and the range of each knob that was left free."""

    values: Params
    free: dict[str, Range]


def facts_of(corpus: Corpus) -> Params:
    return {"rows": corpus.rows, "dimension": corpus.dimension, "metric": corpus.metric}


def resolve(declared: dict[str, Any] | None, given: Params, facts: Params) -> Space:
    """Fill in what `given` leaves out. A formula sees the facts and the parameters above it."""
    values, free = dict(given), {}
    for name, entry in (declared or {}).items():
        if name in given:
            continue
        known = facts | values
        if isinstance(entry, Knob):
            high = max(1, int(evaluate(entry.high, known)))
            low = min(high, max(1, int(evaluate(entry.low, known))))
            free[name] = Range(low, high, entry.factor)
            values[name] = min(high, max(low, int(evaluate(entry.default, known))))
        else:
            values[name] = evaluate(entry, known)
    return Space({name: values[name] for name in [*(declared or {}), *given]}, free)


def evaluate(value: Any, known: Params) -> Any:
    """Text that starts with `=` is a formula; anything else stands for itself."""
    if not (isinstance(value, str) and value.startswith("=")):
        return value
    try:
        with ONE_PARSE:
            return simpleeval.simple_eval(value[1:].strip(), names=known, functions=FUNCTIONS)
    except (simpleeval.InvalidExpression, SyntaxError, ArithmeticError, TypeError) as error:
        raise InputError(f"algorithm.yml: {value!r} fails with {known}: {error}") from error
