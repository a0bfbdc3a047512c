"""From a catalog name or a path to a dataset."""

from pathlib import Path

from annmark.catalog.datasets import manifest_paths
from annmark.catalog.folders import Catalog, unknown
from annmark.data.assembly import Sources, assemble
from annmark.data.checks import parse_metric
from annmark.data.hdf5 import array_names, is_hdf5, read_hdf5
from annmark.data.hosted import open_hosted
from annmark.model import Dataset, InputError


def open_dataset(
    source: str | Path, metric: str | None = None, catalog: Catalog | None = None
) -> Dataset:
    asked = parse_metric(metric) if metric else None
    manifests, path = manifest_paths(catalog or Catalog()), Path(source)
    if manifest := manifests.get(str(source)):
        return open_hosted(str(source), manifest, asked)
    if path.exists():
        if is_hdf5(path) and "test" in array_names(path):
            return read_hdf5(path, path.stem, asked)
        return assemble(Sources(path), path.resolve().stem, asked).dataset
    if path.suffix:
        raise InputError(f"{path}: there is no such file")
    raise unknown("dataset", str(source), manifests)
