"""Time to spend, shared out evenly."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from humanfriendly import InvalidTimespan, parse_timespan

from annmark.model import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Budget:
    deadline: float = math.inf

    @classmethod
    def of(cls, span: str | float | None) -> "Budget":
        """Starts now."""
        if span is None:
            return cls()
        try:
            return cls.lasting(parse_timespan(str(span)))
        except InvalidTimespan as error:
            raise InputError(f"budget is {span!r}; give a time such as 90s, 10m or 2h") from error

    @classmethod
    def lasting(cls, seconds: float) -> "Budget":
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    def part(self, share: float) -> "Budget":
        return Budget.lasting(share * self.left)

    def shared_by(self, takers: Sequence[T]) -> Iterator[tuple[T, "Budget"]]:
        """Each gets an even share of what those before it have left."""
        for number, taker in enumerate(takers):
            yield taker, self.part(1 / (len(takers) - number))
