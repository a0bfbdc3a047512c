"""The audits of one production index: a folder with a file for each, only ever added to."""

from pathlib import Path

from annmark.store import envelopes
from annmark.store.envelopes import R

FORMAT = 1


def append(history: Path, record: R) -> list[R]:
    """Add `record`, and return those that were there, oldest first."""
    earlier = envelopes.read_all(history / "readings", type(record), FORMAT)
    envelopes.write(history / "readings", record, FORMAT)
    return earlier
