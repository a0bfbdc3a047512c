"""What a worker's replies must look like. A library can scribble on anything in its process."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, TypedDict

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from annmark.model import Memory

Seconds = Annotated[float, Meta(ge=0)]


class Started(TypedDict):
    abilities: list[str]
    python: str
    packages: dict[str, str]
    cpus: list[int] | None


class Built(TypedDict):
    seconds: Seconds
    memory: Memory


@dataclass(frozen=True)
class Pass:
    ids: NDArray
    count: int
    seconds: float
    surplus: int
    latencies: NDArray | None = None
    cpu_seconds: float | None = None
    busy_seconds: float | None = None
    lateness: NDArray | None = None

    @property
    def qps(self) -> float:
        return self.count / self.seconds

    @classmethod
    def of(cls, arrays: dict[str, NDArray], queries: int, k: int, repeats: int) -> "Pass | None":
        """None unless the arrays are those of such a pass."""
        count = queries * repeats
        shapes = {"ids": (queries, k), "latencies": (count,), "lateness": (count,)}
        known = {field.name for field in fields(cls)} - {"count"}
        if not {"ids", "seconds", "surplus"} <= arrays.keys() <= known:
            return None
        for name, array in arrays.items():
            kind = "i" if name in ("ids", "surplus") else "f"
            if (array.shape, array.dtype.kind) != (shapes.get(name, ()), kind):
                return None
            signed = name in ("ids", "lateness")  # a punctual start can round to below zero
            if not np.isfinite(array).all() or not (signed or (array >= 0).all()):
                return None
        values: dict[str, Any] = {name: v if v.ndim else v.item() for name, v in arrays.items()}
        return cls(count=count, **values) if values["seconds"] else None
