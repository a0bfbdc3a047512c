"""What can run here, and getting it installed."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from annmark.catalog.algorithms import algorithm_names, read_algorithm
from annmark.catalog.datasets import manifest_paths, read_manifests
from annmark.catalog.folders import Catalog
from annmark.isolation import choice
from annmark.isolation.images import Image
from annmark.isolation.sandbox import Sandbox
from annmark.isolation.venvs import Venv
from annmark.model import Algorithm, InputError, Isolation, TrialError, Wish


def dockerfile(catalog: Catalog) -> Path:
    return catalog.glob("install/Dockerfile")[0]


def install(
    algorithms: Iterable[str] = (),
    isolation: Wish = "auto",
    *,
    base_image: str | None = None,
    catalogs: Iterable[str | Path] = (),
) -> dict[str, TrialError | None]:
    """Prepare environments, by default all that can run here. Gives each one's failure, or None."""
    if base_image and isolation == "venv":
        raise InputError("--base-image is for --isolation docker")
    wish = "docker" if base_image else isolation
    *_, ready = prepared(algorithms, wish, Catalog(catalogs), base_image)
    return {name: got if isinstance(got, TrialError) else None for name, got in ready.items()}


def prepared(
    algorithms: Iterable[str], wish: Wish, catalog: Catalog, base_image: str | None = None
) -> tuple[list[Algorithm], Isolation, dict[str, Sandbox | TrialError]]:
    """The algorithms named, or else all that can run here, with their sandboxes."""
    named = list(algorithms)
    wanted = [read_algorithm(catalog, name) for name in named or algorithm_names(catalog)]
    chosen = choice.choose(wish, wanted)
    choice.announce(wish, chosen)
    wanted = wanted if named else choice.possible(wanted, chosen)
    return wanted, chosen, choice.prepare(wanted, chosen, dockerfile(catalog), base_image)


def inventory(catalogs: Iterable[str | Path] = ()) -> dict[str, list[dict[str, Any]]]:
    """The algorithms and datasets of the catalogs."""
    catalog = Catalog(catalogs)
    return {
        "algorithms": [
            _describe(read_algorithm(catalog, name)) for name in algorithm_names(catalog)
        ],
        "datasets": dataset_inventory(catalog),
    }


def dataset_inventory(catalog: Catalog) -> list[dict[str, Any]]:
    paths = manifest_paths(catalog)
    return [
        {"name": name, "vector_bytes": manifest.vector_bytes} | msgspec.to_builtins(manifest)
        for path in dict.fromkeys(paths.values())
        for name, manifest in read_manifests(path).items()
        if paths[name] == path
    ]


def _describe(algorithm: Algorithm) -> dict[str, Any]:
    obstacle = choice.obstacle(algorithm, "venv")
    installed = ["venv"] if Venv(algorithm).is_ready() and not obstacle else []
    with suppress(InputError):  # no engine
        installed += ["docker"] if Image(algorithm).is_ready() else []
    return {
        "name": algorithm.name,
        "metrics": list(algorithm.metrics),
        "installed": installed,
        "unavailable": None if installed else obstacle,
    }
