"""What a sweep asks for, from YAML or from Python."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from annmark.catalog.folders import Catalog, beside, unknown
from annmark.digest import digest
from annmark.documents import read_yaml
from annmark.model import (
    Convention,
    Frozen,
    Goals,
    InputError,
    Mode,
    Params,
    Relation,
    Strategy,
    Wish,
)

MAX_GRID = 10_000
FILTER_KEYS = ("where", "filters", "ladder")

Axes = Params | list[Params]  # a list is an axis; a list of mappings is a union
Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, lt=1e12)]


class Grid(Frozen, frozen=True):
    build: Axes | None = None
    search: Axes | None = None


Algorithms = dict[str, Grid | list[Grid] | None] | list[str]


class Source(Frozen, frozen=True):
    """A dataset with choices of its own."""

    name: str
    metric: str | None = None
    k: Count | None = None
    algorithms: Algorithms | None = None


class Sweep(Frozen, frozen=True):
    datasets: Annotated[list[str | Source], Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: ["demo"]
    )
    algorithms: Algorithms | None = None
    metric: str | None = None
    k: Count = 10
    modes: Annotated[tuple[Mode, ...], Meta(min_length=1)] = ("serial", "batch")
    rates: tuple[Positive, ...] = ()  # offered in paced mode; by default the target
    where: str | None = None  # one predicate for all queries
    filters: str | None = None  # a file with a predicate for each query
    ladder: Relation | None = None  # generated predicates
    strategies: Annotated[tuple[Strategy, ...], Meta(min_length=1)] = get_args(Strategy)
    slices: tuple[str, ...] = ()
    strata: str | None = None  # a mix of queries, to which the slices' mean is reweighted
    queries: Count | None = None
    budget: str | Positive | None = None
    isolation: Wish = "auto"
    threads: Count | None = None
    memory: str | int | None = None
    timeout: Positive | None = 7200
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    rounds: Annotated[int, Meta(ge=1, le=1000)] = 10
    round_seconds: Annotated[float, Meta(gt=0, le=600)] = 0.03
    convention: Convention = "annmark"
    levels: Annotated[tuple[Annotated[float, Meta(gt=0, le=1)], ...], Meta(min_length=1)] = (
        Goals().levels
    )
    target_qps: Positive = Goals().target_qps
    target_vcpus: Count = Goals().target_vcpus
    p99: Positive | None = None

    def __post_init__(self) -> None:
        if self.p99 and "batch" not in self.modes:
            raise InputError("p99 bounds the operating point, which needs the mode batch")
        if sum(given is not None for given in (self.where, self.filters, self.ladder)) > 1:
            raise InputError("give only one of where, filters and ladder")
        if (self.slices or self.strata) and self.convention != "annmark":
            raise InputError(
                "slices split the true neighbours, so they need the convention annmark"
            )
        if self.rates and "paced" not in self.modes:
            raise InputError("rates are for the mode paced; add it to the modes")

    @classmethod
    def read(cls, config: str | Path, catalog: Catalog | None = None) -> "Sweep":
        """From a file, or by name from a catalog's `configs/`. Data paths may start at the file."""
        path = (catalog or Catalog()).named_or_file("config", "configs", config)
        sweep = read_yaml(path, cls)
        sources = [replace(source, name=beside(path, source.name)) for source in sweep.sources]
        filters = sweep.filters and beside(path, sweep.filters)
        return replace(sweep, datasets=[*sources], filters=filters)

    def changed(self, **changes: Any) -> "Sweep":
        """A copy with other values, checked like a file's. They override a dataset's own."""
        if changes.keys() & FILTER_KEYS:
            changes = dict.fromkeys(FILTER_KEYS) | changes
        overridden = {name: None for name in ("k", "metric") if name in changes}
        sweep = replace(self, datasets=[replace(source, **overridden) for source in self.sources])
        try:
            return msgspec.convert(
                msgspec.to_builtins(msgspec.structs.asdict(sweep) | changes), Sweep
            )
        except msgspec.ValidationError as error:
            raise InputError(str(error).replace("`$.", "`")) from error

    def only(self, names: list[str]) -> "Sweep":
        """Just these algorithms, with the grids that this sweep has for them."""

        def chosen(source: Source) -> Source:
            grids = self.grids(source) or {}
            return replace(source, algorithms={name: grids.get(name) for name in names})

        return replace(self, datasets=[chosen(source) for source in self.sources])

    @property
    def sources(self) -> list[Source]:
        return [Source(entry) if isinstance(entry, str) else entry for entry in self.datasets]

    @property
    def goals(self) -> Goals:
        return Goals(self.convention, self.levels, self.target_qps, self.target_vcpus, self.p99)

    def grids(self, source: Source) -> dict[str, list[Grid]] | None:
        """None where no algorithm is named."""
        asked = source.algorithms or self.algorithms
        if not asked:
            return None
        named = dict.fromkeys(asked) if isinstance(asked, list) else asked
        return {
            name: [grids] if isinstance(grids, Grid) else grids or [Grid()]
            for name, grids in named.items()
        }


def expand(axes: Axes | None, declared: dict[str, Any] | None, place: str) -> list[Params]:
    """Every combination, once. An algorithm that declares no parameters takes any."""
    parts = [
        {name: value if isinstance(value, list) else [value] for name, value in part.items()}
        for part in ([axes] if isinstance(axes, dict) else axes or [{}])
    ]
    for part in parts:
        for name, values in part.items():
            if declared is not None and name not in declared:
                raise unknown("parameter", name, declared, place)
            if not values:
                raise InputError(
                    f"{place}: the list for {name} is empty; give values or leave it out"
                )
            if any(isinstance(value, float) and not math.isfinite(value) for value in values):
                raise InputError(f"{place}: {name} must be finite; for no value, write null")
    refuse_huge_grid(sum(math.prod(map(len, part.values())) for part in parts), place)
    points = [
        dict(zip(part, values, strict=True))
        for part in parts
        for values in itertools.product(*part.values())
    ]
    return list({digest(point): point for point in points}.values())


def refuse_huge_grid(size: int, place: str) -> None:
    if size > MAX_GRID:
        raise InputError(
            f"{place}: {size:,} settings are above the limit of {MAX_GRID:,}; leave parameters "
            "out, and they are chosen for you"
        )
