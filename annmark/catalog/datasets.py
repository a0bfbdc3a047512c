"""Read the manifests in `datasets/`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from annmark.catalog.folders import Catalog
from annmark.documents import read_yaml
from annmark.model import METRIC_NAMES, Frozen, InputError, Metric

Role = Literal["file", "base", "queries", "truth", "tags.base", "tags.queries", "tags.truth"]
Count = Annotated[int, msgspec.Meta(ge=1)]
Name = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")]
Checksum = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-fA-F]{64}$")]
VALUE_BYTES = {"float64": 8, "float32": 4, "float16": 2, "uint8": 1, "int8": 1}


class Tags(Frozen, frozen=True):
    """Files for filtered search, in big-ann's .spmat layout, and their truth."""

    base: str
    queries: str
    truth: str


class Manifest(Frozen, frozen=True):
    """Each file is a URL or a path beside the manifest, in which `{name}` is the set's name."""

    description: str
    terms: str
    metric: Metric
    rows: Count
    dimension: Count
    dtype: Literal["float64", "float32", "float16", "uint8", "int8"] = "float32"
    file: str | None = None  # HDF5; or else the next three, in big-ann's layouts
    base: str | None = None  # only its first `rows` rows count
    queries: str | None = None
    truth: str | None = None
    tags: Tags | None = None
    sha256: dict[Role, Checksum] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        is_hdf5 = self.file and not (self.base or self.queries or self.truth)
        if not is_hdf5 and (self.file or not self.base or not self.queries):
            raise ValueError("give either `file`, or `base` and `queries`")

    @property
    def vector_bytes(self) -> int:
        return self.rows * self.dimension * VALUE_BYTES[self.dtype]


class _Family(msgspec.Struct):
    """Sets that take from the rest of their manifest whatever they do not state."""

    sets: dict[Name, dict[str, Any]] = {}


def manifest_paths(catalog: Catalog) -> dict[str, Path]:
    """The manifest of each set. The first catalog that holds a name wins."""
    return {
        name: path
        for folder in reversed(catalog.folders)
        for path in sorted(folder.glob("datasets/[!.]*.yml"))
        for name in read_yaml(path, _Family).sets or [path.stem]
    }


def read_manifests(path: Path) -> dict[str, Manifest]:
    shared = read_yaml(path, dict[str, Any])
    shared.pop("sets", None)
    found = {}
    for name, own in (read_yaml(path, _Family).sets or {path.stem: {}}).items():
        fields = {
            key: value.replace("{name}", name) if isinstance(value, str) else value
            for key, value in (shared | own).items()
        }
        if isinstance(metric := fields.get("metric"), str):
            fields["metric"] = METRIC_NAMES.get(metric.lower(), metric)
        try:
            found[name] = msgspec.convert(fields, Manifest, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: {name}: {error}") from error
    _refuse_namesakes(path, found)
    return found


def _refuse_namesakes(path: Path, manifests: dict[str, Manifest]) -> None:
    """A manifest's downloads share a folder, where one file would pass for the other."""
    seen: dict[str, str] = {}
    for manifest in manifests.values():
        tags = msgspec.structs.astuple(manifest.tags) if manifest.tags else ()
        for source in filter(None, (manifest.base, manifest.queries, manifest.truth, *tags)):
            if is_url(source) and seen.setdefault(file_name(source), source) != source:
                raise InputError(
                    f"{path}: two URLs end in {file_name(source)}; give each its own manifest"
                )


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def file_name(source: str) -> str:
    return Path(source.partition("?")[0]).name
