"""An algorithm, as its folder declares it."""

from dataclasses import dataclass
from typing import Any

from annmark.model.basics import (
    Frozen,
    Metric,
    Strategy,
    curve_name,
)


class Environment(Frozen, frozen=True):
    """Where an adapter runs: `install/<library>.txt` holds the pins."""

    library: str = "numpy"
    python: str | None = None
    platforms: tuple[str, ...] = ()
    system_packages: tuple[str, ...] = ()
    shared_memory: str | None = None
    programs: tuple[str, ...] = ()  # that a virtual environment needs on PATH
    plugins: tuple[str, ...] = ()  # files that it needs among the first program's libraries
    conda_packages: tuple[str, ...] = ()  # that give an image those programs
    ordinary_user: bool = False  # the container's user must have a name, and not be root
    image: str | None = None  # a finished image, in place of one made from the pins


class Knob(Frozen, frozen=True):
    """A whole-number parameter that a sweep may turn. A string is a formula."""

    default: int | str
    low: int | str
    high: int | str
    factor: float = 2.0
    # For a build knob: whether a turn may pay, given the search setting that reaches a recall.
    raise_if: bool | str = True
    lower_if: bool | str = True


@dataclass(frozen=True)
class Algorithm:
    name: str
    metrics: tuple[Metric, ...]
    dtypes: tuple[str, ...]
    environment: Environment
    pins: str
    sources: dict[str, bytes]
    build: dict[str, Any] | None
    search: dict[str, Any] | None
    by_default: bool | str
    filters: str | None = None  # what its own filter takes: rows, labels, clauses or a formula
    caveat: str | None = None  # said wherever its figures stand
    strategy: Strategy | None = None  # set once it is to run under filters

    @property
    def curve(self) -> str:
        return curve_name(self.name, self.strategy)
