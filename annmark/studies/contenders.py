"""Who takes part in a comparison: a config file, or words such as `hnswlib M=16 ef=20,40`."""

import hashlib
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import msgspec

from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog, unknown
from annmark.measure.bench import Bench
from annmark.model import Algorithm, InputError, Params, Strategy
from annmark.store.records import Store
from annmark.studies.assignments import Assignment, assign, open_bench
from annmark.studies.config import Grid, Sweep
from annmark.studies.plan import OVERFETCH, Cell, plan, suitable
from annmark.studies.strategies import under_filters

PIN = re.compile(r"(?P<package>[A-Za-z0-9][\w.-]*)==(?P<version>.*)")
STRATEGIES: dict[str, Strategy] = {f"strategy={name}": name for name in get_args(Strategy)}
VERSION = re.compile(r"\d[\w.+!]*")


@dataclass(frozen=True)
class Contender:
    """Of several builds or algorithms, the fastest stands for it at each recall."""

    name: str
    cells: list[Cell]
    config: Sweep | None = None
    strategy: Strategy | None = None  # under filters; by default, whichever is fastest


def read_contender(spec: str, catalog: Catalog) -> Contender:
    """Either form may end in pins: `faiss-cpu==1.15.0`, or `hnswlib==dist/own.whl`."""
    try:
        words = [spec] if _is_file(spec) else shlex.split(spec)
    except ValueError as error:
        raise InputError(f"{spec!r}: {error}") from error
    if not words:
        raise InputError("a contender is empty; give a config file, or words like 'hnswlib M=16'")
    pins = [found for word in words[1:] if (found := PIN.fullmatch(word))]
    head, *settings = words
    strategy = next((word for word in settings if word in STRATEGIES), "")
    settings = [word for word in settings if word != strategy and not PIN.fullmatch(word)]
    config, grids = None, None
    if _is_file(head) or head.endswith((".yml", ".yaml")):
        config = Sweep.read(head, catalog)
        grids = config.grids(config.sources[0])
        if settings or not grids or len(config.sources) > 1:
            raise InputError(
                f"{spec!r}: a config must name its algorithms and at most one dataset, and only "
                "pins such as faiss-cpu==1.15.0 may follow it"
            )
    grids = grids or {head: [_grid(read_algorithm(catalog, head), settings, spec)]}
    cells = plan(catalog, grids, filtered=True)
    for pin in pins:
        cells = _pinned(cells, pin["package"], pin["version"], spec)
    return Contender(spec, cells, config, STRATEGIES.get(strategy))


def unpinned(algorithm: Algorithm) -> str:
    """Its name in the catalog."""
    return re.sub(r"( \S+==\S+)+$", "", algorithm.name)


@contextmanager
def arena(
    sweep: Sweep, contenders: Sequence[Contender], store: Store, catalog: Catalog
) -> Iterator[tuple[Bench, list[Contender]]]:
    """A bench with every environment installed, and the contenders as they run on its workload."""
    algorithms = [cell.algorithm for contender in contenders for cell in contender.cells]
    if any(" @ file:" in algorithm.pins for algorithm in algorithms):
        if sweep.isolation == "docker":
            raise InputError("a wheel on this machine needs --isolation venv")
        sweep = sweep.changed(isolation="venv")
    if sweep.ladder:
        raise InputError("a ladder is several workloads; give one with `where` or `filters`")
    assignment, *_ = assign(sweep.only([unpinned(each) for each in algorithms]), catalog)
    ready = [_suited(contender, assignment, sweep) for contender in contenders]
    cells = [cell for contender in ready for cell in contender.cells]
    with open_bench(replace(assignment, cells=cells), sweep, store, catalog) as bench:
        yield bench, ready


def _suited(contender: Contender, assignment: Assignment, sweep: Sweep) -> Contender:
    workload, name = assignment.workload, repr(contender.name)
    for cell in contender.cells:  # one by one, for none may be left out
        suitable([cell], workload.dataset.corpus, assignment.conditions.isolation, named=True)
    searches = [search for cell in contender.cells for search in cell.searches]
    if not workload.filters and (contender.strategy or any(OVERFETCH in s for s in searches)):
        raise InputError(f"{name}: strategy and {OVERFETCH} need --where or --filters")
    strategies = [contender.strategy] if contender.strategy else sweep.strategies
    cells, unsupported = under_filters(contender.cells, workload, strategies)
    if not cells:
        reason = next(iter(unsupported.values()), "the strategy is not one of its own")
        raise InputError(f"{name} cannot run under these filters: {reason}")
    return replace(contender, cells=cells)


def _is_file(name: str) -> bool:
    with suppress(OSError):  # too long to be a name
        return "." in name and Path(name).is_file()
    return False


def _grid(algorithm: Algorithm, words: list[str], spec: str) -> Grid:
    """A name that the algorithm does not declare, or declares twice, says its stage."""
    declared = {"build": algorithm.build or {}, "search": {OVERFETCH: 1} | (algorithm.search or {})}
    given: dict[str, Params] = {"build": {}, "search": {}}
    for word in words:
        key, _, values = word.partition("=")
        stage, _, name = key.rpartition(".")
        if not name or not all(values.split(",")) or stage not in ("", *given):
            raise InputError(f"{spec!r}: {word!r} is neither NAME=VALUE nor PACKAGE==VERSION")
        stages = [stage] if stage else [stage for stage in declared if name in declared[stage]]
        if not stages and None not in (algorithm.build, algorithm.search):
            raise unknown("parameter", name, declared["build"] | declared["search"], repr(spec))
        if len(stages) != 1:
            raise InputError(f"{spec!r}: write build.{word} or search.{word}")
        if name in given[stages[0]]:
            raise InputError(f"{spec!r}: {key} stands twice; for several values, write {key}=1,2")
        given[stages[0]][name] = [_value(text) for text in values.split(",")]
    return Grid(**given)


def _value(text: str) -> Any:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(
            {"True": "true", "False": "false", "None": "null"}.get(text, text)
        )
    return text


def _pinned(cells: list[Cell], package: str, version: str, spec: str) -> list[Cell]:
    """Other pins make another environment, and another name keeps its results apart."""
    if version.endswith(".whl") and _is_file(version):
        wheel = Path(version).resolve()
        checksum = hashlib.sha256(wheel.read_bytes()).hexdigest()
        line, version = f"{package} @ {wheel.as_uri()}#sha256={checksum}", checksum[:8]
    elif VERSION.fullmatch(version):
        line = f"{package}=={version}"
    else:
        raise InputError(f"{spec!r}: {version!r} is neither a version nor a wheel that exists")
    spelling = "[-_.]+".join(re.split(r"[-_.]+", package))
    old = re.compile(rf"(?im)^{spelling}(?![\w.-]).*$")
    if not any(old.search(cell.algorithm.pins) for cell in cells):
        pinned = {n for c in cells for n in re.findall(r"(?m)^\w[\w.-]*", c.algorithm.pins)}
        raise unknown("package", package, sorted(pinned), repr(spec))

    def repinned(algorithm: Algorithm) -> Algorithm:
        pins = old.sub(line, algorithm.pins)
        name = f"{algorithm.name} {package}=={version}"
        return algorithm if pins == algorithm.pins else replace(algorithm, name=name, pins=pins)

    return [replace(cell, algorithm=repinned(cell.algorithm)) for cell in cells]
