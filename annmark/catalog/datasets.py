"""Read the manifests in `datasets/`."""

from pathlib import Path

from annmark.catalog.folders import Catalog
from annmark.documents import read_yaml
from annmark.model import Frozen, Metric


class Manifest(Frozen, frozen=True):
    description: str
    terms: str
    metric: Metric
    rows: int
    dimension: int
    file: str  # beside the manifest


def manifest_paths(catalog: Catalog) -> dict[str, Path]:
    return {path.stem: path for path in catalog.glob("datasets/*.yml")}


def read_manifest(path: Path) -> Manifest:
    return read_yaml(path, Manifest)
