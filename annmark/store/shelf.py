"""Saved indexes and converted vectors, kept under a size cap. The least recently used go first."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from humanfriendly import InvalidSize, parse_size

from annmark.files import cache_folder, folder_bytes
from annmark.model import InputError

DEFAULT_LIMIT = "20 GB"


def find(name: str) -> Path | None:
    entry = cache_folder("shelf") / name
    try:
        os.utime(entry)
    except FileNotFoundError:
        return None
    return entry


def put(name: str, folder: Path) -> Path:
    """Move a finished folder from elsewhere in the cache onto the shelf."""
    entry = cache_folder("shelf") / name
    with suppress(OSError):  # another run has shelved the same thing
        folder.rename(entry)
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
