"""The audits of one production index: a folder with a file for each, only ever added to."""

import logging
from collections.abc import Iterator
from pathlib import Path

import msgspec

from annmark.files import atomic
from annmark.model import InputError
from annmark.store.records import Envelope, R

FORMAT = 1


def append(history: Path, record: R) -> list[R]:
    """Add `record`, and return those that were there, oldest first."""
    folder = history / "readings"
    earlier = sorted(_read(folder, type(record)), key=lambda one: one.created)
    with atomic(folder / f"{record.id}.json") as draft:
        draft.write_bytes(msgspec.json.encode({"format": FORMAT, "record": record}))
    return earlier


def _read(folder: Path, kind: type[R]) -> Iterator[R]:
    for path in folder.glob("[!.]*.json"):
        try:
            envelope = msgspec.json.decode(path.read_bytes(), type=Envelope)
            if envelope.format > FORMAT:
                raise InputError(f"{path} was written by a newer annmark; upgrade to read it")
            yield msgspec.json.decode(envelope.record, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            logging.getLogger(__name__).warning("Ignoring the damaged audit %s: %s", path, error)
