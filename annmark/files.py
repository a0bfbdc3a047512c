"""Where files go, and how they appear whole or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs

from annmark.model import InputError
from annmark.owners import is_gone, this_owner

DRAFT = ".draft~"
NEARLY_FULL = 1 << 16  # bytes


def cache_folder(part: str) -> Path:
    folder = _cache_root() / part
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def check_output(output: Path, suffixes: Collection[str], *inputs: str | Path | None) -> None:
    """Refuse, before any work, an output that is one of the inputs or has no known format."""
    given = [Path(path) for path in inputs if path]
    if output.exists() and any(path.exists() and output.samefile(path) for path in given):
        raise InputError(f"{output} is also an input; choose another name for the output")
    if output.is_dir():
        raise InputError(f"{output} is a folder; name a file for the output")
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output}: the name must end in {' or '.join(suffixes)}")


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Say what could not be written, which the system's own message does not."""
    try:
        yield
    except OSError as error:
        # Libraries lose the number of a failed write, or bury it in their own words.
        number = errno.ENOSPC if not error.errno and _is_full(target) else error.errno
        cause = os.strerror(number) if number else error
        full = number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        first = "Make room" if full else "Check the path and its permissions"
        cached = target.resolve().is_relative_to(_cache_root())
        other = "set ANNMARK_CACHE to" if cached else "choose"
        raise InputError(
            f"cannot write {target}: {cause}. {first}, or {other} another folder"
        ) from error


def refuse_full_disk(written: Path) -> None:
    """For what a library wrote: some end a file early on a full disk, and say nothing."""
    with writing(written):
        if _is_full(written):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Give a path to write to, which replaces `target` once the block has succeeded."""
    draft = target.with_name(f"{DRAFT}{this_owner()}~{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            _remove_orphaned_drafts(target.parent.resolve())
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _cache_root() -> Path:
    root = os.environ.get("ANNMARK_CACHE") or platformdirs.user_cache_dir("annmark")
    return Path(root).expanduser().resolve()


def _is_full(path: Path) -> bool:
    present = next(place for place in (path, *path.resolve().parents) if place.exists())
    disk = shutil.disk_usage(present)
    return disk.free < NEARLY_FULL and disk.total > 0  # some network drives tell no size


@cache  # once, since a folder of records grows long
def _remove_orphaned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{DRAFT}*"):
        if is_gone(draft.name.split("~")[1]):
            with suppress(OSError):  # another user's
                draft.unlink()
