"""Records that are kept only if the user names a folder for them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from annmark.model import Build
from annmark.store import shelf
from annmark.store.records import Store


@contextmanager
def store_in(results: str | Path | None, study: str) -> Iterator[Store]:
    if results:
        yield Store(Path(results, study))
        return
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)
        try:
            yield store
        finally:
            for build in store.all(Build):  # without its record, nobody could find it again
                shelf.discard(build.id)
