"""Read `algorithms/<name>/`. The host never imports an adapter."""

from pathlib import Path
from typing import Any

import msgspec

from annmark.catalog.folders import Catalog, unknown
from annmark.documents import read_yaml
from annmark.model import METRIC_NAMES, Algorithm, Environment, Frozen, InputError, Knob

SNIPPET = "snippet.py.in"  # no part of the adapter, so editing it voids no result


class Manifest(Frozen, frozen=True):
    metrics: tuple[str, ...]
    dtypes: tuple[str, ...] = ("float32",)
    environment: Environment = Environment()
    shared: tuple[str, ...] = ()
    build: dict[str, Any] | None = None
    search: dict[str, Any] | None = None
    by_default: bool | str = True
    filters: str | None = None
    caveat: str | None = None


def algorithm_names(catalog: Catalog) -> list[str]:
    return [path.parent.name for path in catalog.glob("algorithms/*/algorithm.yml")]


def read_algorithm(catalog: Catalog, name: str) -> Algorithm:
    if name not in algorithm_names(catalog):
        raise unknown("algorithm", name, algorithm_names(catalog))
    path = _needed(catalog, f"algorithms/{name}/algorithm.yml", name)
    manifest = read_yaml(path, Manifest)
    for metric in manifest.metrics:
        if metric not in METRIC_NAMES:
            raise unknown("metric", metric, METRIC_NAMES, str(path))
    apart = (path, path.with_name(SNIPPET))
    sources = {
        file.relative_to(path.parent).as_posix(): file.read_bytes()
        for file in sorted(path.parent.rglob("*"))
        if file.is_file() and file not in apart and not _is_litter(file.relative_to(path.parent))
    }
    if "adapter.py" not in sources:
        raise InputError(f"{path.parent}: there is no adapter.py beside algorithm.yml")
    for file in manifest.shared:
        sources[Path(file).name] = _needed(catalog, f"algorithms/{file}", path).read_bytes()
    return Algorithm(
        name=name,
        metrics=tuple(METRIC_NAMES[metric] for metric in manifest.metrics),
        dtypes=manifest.dtypes,
        environment=manifest.environment,
        pins=_needed(catalog, f"install/{manifest.environment.library}.txt", path).read_text(),
        sources=sources,
        build=_space(manifest.build, path),
        search=_space(manifest.search, path),
        by_default=manifest.by_default,
        filters=manifest.filters,
        caveat=manifest.caveat,
    )


def _is_litter(relative: Path) -> bool:
    return any(part.startswith(".") or part == "__pycache__" for part in relative.parts)


def _needed(catalog: Catalog, relative: str, asker: object) -> Path:
    if path := catalog.find(relative):
        return path
    raise InputError(f"{asker}: no catalog holds {relative}; add it to yours")


def _space(declared: dict[str, Any] | None, path: Path) -> dict[str, Any] | None:
    if declared is None:
        return None
    space = dict(declared)
    for name, value in declared.items():
        if isinstance(value, dict | list):
            try:
                space[name] = msgspec.convert(value, Knob)
            except msgspec.ValidationError as error:
                raise InputError(
                    f"{path}: {name} must be one value or {{default, low, high}}: {error}"
                ) from error
    return space
