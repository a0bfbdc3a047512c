"""Saved indexes travel from one Dask worker's shelf to another's, a piece at a time."""

import logging
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from annmark.files import cache_folder
from annmark.store import shelf

if TYPE_CHECKING:
    from distributed import Client

PIECE_BYTES = 64 << 20
Listing = dict[str, dict[str, int]]  # for each build, the size of each file
log = logging.getLogger(__name__)


def gather_indexes(client: "Client", builds: Collection[str], workers: Sequence[str]) -> str:
    """Bring the builds' indexes to whichever of these workers holds the most of them already."""
    held: dict[str, Listing] = client.run(_listing, builds, on_error="ignore")
    target = max(workers, key=lambda w: sum(sum(f.values()) for f in held.get(w, {}).values()))
    sources = {build: worker for worker, listing in held.items() for build in listing}
    for build, source in sources.items():
        if build not in held.get(target, {}):
            _copy(client, build, held[source][build], source, target)
    return target


def _copy(client: "Client", build: str, files: dict[str, int], source: str, target: str) -> None:
    draft = f"arriving-{uuid.uuid4().hex}"  # on the shelf, so that its cap clears a broken copy
    try:
        for name, size in files.items():
            for start in range(0, max(1, size), PIECE_BYTES):
                piece = client.run(_read, build, name, start, workers=[source])[source]
                client.run(_append, draft, name, piece, workers=[target])
        client.run(_shelve, draft, build, files, workers=[target])
    except (OSError, KeyError) as error:
        log.warning("An index did not get from %s to %s (%s)", source, target, error)


def _listing(builds: Collection[str]) -> Listing:
    return {build: _sizes(folder) for build in builds if (folder := shelf.find(build))}


def _sizes(folder: Path) -> dict[str, int]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def _read(build: str, name: str, start: int) -> bytes:
    with (cache_folder("shelf") / build / name).open("rb") as file:
        file.seek(start)
        return file.read(PIECE_BYTES)


def _append(draft: str, name: str, piece: bytes) -> None:
    path = cache_folder("shelf") / draft / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(piece)


def _shelve(draft: str, build: str, files: dict[str, int]) -> None:
    folder = cache_folder("shelf") / draft
    if _sizes(folder) != files:
        raise OSError("the copy is incomplete")
    shelf.put(build, folder)
