"""Saved indexes and converted vectors, kept under a size cap. The least recently used go first."""

import hashlib
import logging
import os
import shutil
import uuid
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import xxhash
from humanfriendly import InvalidSize, parse_size

from annmark.digest import digest
from annmark.files import cache_folder, folder_bytes, writing
from annmark.model import InputError

DEFAULT_LIMIT = "20 GB"
SEAL = ".sealed-"  # an empty file in each entry, named after the content of the others
log = logging.getLogger(__name__)


def find(name: str) -> Path | None:
    entry = cache_folder("shelf") / name
    try:
        os.utime(entry)
    except FileNotFoundError:
        return None
    return entry


def intact(name: str) -> Path | None:
    """An entry that is about to be read. A damaged one would give wrong figures, and no error."""
    if not (entry := find(name)):
        return None
    with suppress(FileNotFoundError):  # another run has just discarded it
        if _seal(entry).exists():
            return entry
    log.warning("Discarding the damaged cache entry %s", entry)
    discard(name)
    return None


def put(name: str, folder: Path) -> Path:
    """Move a finished folder from elsewhere in the cache onto the shelf."""
    entry = cache_folder("shelf") / name
    with writing(entry):
        if not any(folder.glob(f"{SEAL}*")):  # a copy from another shelf keeps its seal
            _seal(folder).touch()
        try:
            folder.rename(entry)
        except OSError:
            if not entry.exists():  # or else another run has shelved the same thing
                raise
    _trim(spare=entry)
    return entry


def discard(name: str) -> None:
    """Renamed first, so that nobody finds half an entry."""
    doomed = cache_folder("shelf") / f"discarded-{uuid.uuid4().hex}"
    with suppress(FileNotFoundError):
        (cache_folder("shelf") / name).rename(doomed)
    shutil.rmtree(doomed, ignore_errors=True)


def limit() -> int:
    try:
        return parse_size(os.environ.get("ANNMARK_CACHE_LIMIT", DEFAULT_LIMIT))
    except InvalidSize as error:
        raise InputError("ANNMARK_CACHE_LIMIT must be a size, such as 50GB") from error


def _seal(folder: Path) -> Path:
    contents = {}
    for path in folder.rglob("*"):
        if path.is_file() and not path.name.startswith(SEAL):
            state = path.stat()
            contents[str(path.relative_to(folder))] = _hash(path, state.st_size, state.st_ctime_ns)
    return folder / f"{SEAL}{digest(contents)}"


@lru_cache(maxsize=4096)
def _hash(path: Path, *_unless_changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _trim(spare: Path) -> None:
    entries = []
    for entry in cache_folder("shelf").iterdir():
        with suppress(FileNotFoundError):  # another run is trimming too
            entries.append((entry.stat().st_mtime, folder_bytes(entry), entry))
    excess = sum(size for _, size, _ in entries) - limit()
    for _, size, entry in sorted(entries):
        if excess > 0 and entry != spare:
            discard(entry.name)
            excess -= size
