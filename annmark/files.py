"""Where files go, and how they appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_folder(part: str) -> Path:
    root = os.environ.get("ANNMARK_CACHE") or platformdirs.user_cache_dir("annmark")
    folder = Path(root).expanduser().resolve() / part
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Give a path to write to, which replaces `target` once the block has succeeded."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
