"""Read ann-benchmarks' `config.yml` and `module.py` pairs, and make a catalog of them."""

import itertools
import json
import logging
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from annmark.catalog.folders import BUNDLED
from annmark.digest import digest
from annmark.documents import read_yaml
from annmark.files import atomic, cache_folder
from annmark.model import InputError, Metric

PREFIX = "annb-"  # keeps a wrapper's results apart from those of a bundled namesake
THEIR_NAMES: dict[Metric, tuple[str, str]] = {
    "euclidean": ("float", "euclidean"),
    "cosine": ("float", "angular"),
    "hamming": ("bit", "hamming"),
}
CAVEAT = "an ann-benchmarks wrapper; times include preparing queries and fetching results"
MOST_COMBINATIONS = 10_000
IMPORT = re.compile(
    rb"^\s*(?:from|import)\s+(\.\.\.?|ann_benchmarks\.(?:algorithms\.)?)(\w+)", re.M
)
log = logging.getLogger(__name__)

Choices = list[Any] | dict[str, Any]


class RunGroup(msgspec.Struct):
    args: Choices | None = None
    arg_groups: list[Any] | None = None
    query_args: Choices | None = None
    query_arg_groups: list[Any] | None = None


class Entry(msgspec.Struct):
    name: str
    module: str
    constructor: str
    run_groups: dict[str | int, RunGroup]
    base_args: Choices | None = None
    disabled: bool = False


@dataclass(frozen=True)
class Definition:
    """One algorithm for one metric."""

    config: Path
    entry: Entry

    @property
    def folder(self) -> Path:
        """Its own, unless it names the module of a neighbour."""
        named = self.config.parent.parent / self.entry.module.rpartition(".")[2]
        return named if (named / "module.py").is_file() else self.config.parent

    def runs(self, variables: Mapping[str, Any]) -> Iterator[tuple[list[str], list[str]]]:
        """Each group's constructor arguments and query arguments, as JSON, which keeps NaN."""
        for name, group in self.entry.run_groups.items():
            place = f"{self.config}: {self.entry.name}, run group {name}"
            if group.args is None and group.arg_groups is None:
                raise InputError(f"{place}: give args or arg_groups")
            base = list(self.entry.base_args or ())
            builds = _calls(group.args, group.arg_groups, place)
            searches = _calls(group.query_args, group.query_arg_groups, place) or [[]]
            yield (
                [json.dumps(_filled(base + call, variables), default=str) for call in builds],
                [json.dumps(call, default=str) for call in searches],
            )


Definitions = dict[str, dict[Metric, Definition]]


def read_definitions(folder: Path) -> Definitions:
    """From one wrapper's folder, a folder of them, or a checkout. Keyed by their names here."""
    patterns = ("config.yml", "*/config.yml", "ann_benchmarks/algorithms/*/config.yml")
    configs = next(filter(None, (sorted(folder.resolve().glob(p)) for p in patterns)), None)
    if not configs:
        raise InputError(f"{folder}: no config.yml here or in its folders; name a wrapper's folder")
    found: Definitions = {}
    for config in (config for config in configs if config.parent.name != "base"):
        try:
            listed = read_yaml(config, dict[str, dict[str, list[Entry]]])
        except InputError as error:
            if len(configs) == 1:
                raise
            log.warning("Leaving out %s", error)
            continue
        for metric, (point_type, distance) in THEIR_NAMES.items():
            entries = listed.get(point_type, {})
            for entry in [*entries.get("any", ()), *entries.get(distance, ())]:
                found.setdefault(name_here(entry.name), {})[metric] = Definition(config, entry)
    return found


def name_here(name: str) -> str:
    return PREFIX + re.sub(r"[^\w().+-]", "-", name.removeprefix(PREFIX))


def make_catalog(definitions: Definitions, requirements: Path | None, image: str | None) -> Path:
    """A folder in the cache, named by its content."""
    pins = _pins(requirements)
    library = f"{PREFIX}{digest(pins)[:8]}"
    files = {f"install/{library}.txt": pins.encode()}
    for name, by_metric in definitions.items():
        environment = {"library": library, "image": image}
        manifest = {"metrics": list(by_metric), "environment": environment, "caveat": CAVEAT}
        constructors = {m: [d.folder.name, d.entry.constructor] for m, d in by_metric.items()}
        own = {
            "algorithm.yml": yaml.safe_dump(manifest).encode(),
            "adapter.py": (BUNDLED / "algorithms" / "ann_benchmarks_bridge.py").read_bytes(),
            "constructors.json": json.dumps(constructors).encode(),
            "ann_benchmarks/__init__.py": b"",
        }
        for definition in by_metric.values():
            own |= _sources(definition.folder)
        files |= {f"algorithms/{name}/{path}": content for path, content in own.items()}
    catalog = cache_folder("definitions") / digest(files)
    for path, content in files.items():
        if not (catalog / path).exists():
            with atomic(catalog / path) as draft:
                draft.write_bytes(content)
    return catalog


def _pins(requirements: Path | None) -> str:
    try:
        raw = requirements.read_bytes() if requirements else b""
        # PowerShell writes the output of `pip freeze` as UTF-16.
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{requirements}: cannot be read as pip requirements: {error}") from error
    if nested := re.search(r"(?m)^\s*(-[rce]|--(requirement|constraint|editable)|\.).*", text):
        raise InputError(
            f"{requirements}: {nested[0].strip()!r} leads elsewhere; list packages only"
        )
    return "\n".join([*text.splitlines(), "numpy", ""])


def _sources(folder: Path) -> dict[str, bytes]:
    """The wrapper's code, with the neighbours and package modules that it imports."""
    if not (folder / "module.py").is_file():
        raise InputError(f"{folder}: there is no module.py beside config.yml")
    sources: dict[str, bytes] = {}
    pending = [(folder, f"ann_benchmarks/algorithms/{folder.name}")]
    while pending:
        path, name = pending.pop()
        within = {
            f"{name}/{file.relative_to(path).as_posix()}": file for file in path.rglob("*.py")
        }
        for target, file in ({name: path} if path.is_file() else within).items():
            if target in sources:
                continue
            sources[target] = file.read_bytes()
            for start, word in IMPORT.findall(sources[target]):
                if start in (b"...", b"ann_benchmarks."):
                    module = f"{word.decode()}.py"
                    pending.append((folder.parent.parent / module, f"ann_benchmarks/{module}"))
                elif (other := word.decode()) != "base":
                    pending.append((folder.parent / other, f"ann_benchmarks/algorithms/{other}"))
    return sources


def _calls(plain: Choices | None, groups: list[Any] | None, place: str) -> list[list[Any]]:
    """Lists of positional arguments. A mapping is one argument."""
    if groups is not None:
        plain = [_product(group, place) if isinstance(group, dict) else group for group in groups]
    calls = [] if plain is None else _product(plain, place)
    return [call if isinstance(call, list) else [call] for call in calls]


def _product(choices: Choices, place: str) -> list[Any]:
    values = choices.values() if isinstance(choices, dict) else choices
    axes = [value if isinstance(value, list) else [value] for value in values]
    if not 1 <= (size := math.prod(map(len, axes))) <= MOST_COMBINATIONS:
        raise InputError(f"{place}: {size:,} combinations; give from 1 to {MOST_COMBINATIONS:,}")
    points = itertools.product(*axes)
    if isinstance(choices, dict):
        return [dict(zip(choices, point, strict=True)) for point in points]
    return [list(point) for point in points]


def _filled(value: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(inner, variables) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled(inner, variables) for inner in value]
    return variables.get(value, value) if isinstance(value, str) else value
