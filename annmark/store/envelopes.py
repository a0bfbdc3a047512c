"""A record as one JSON file, stamped with its format's version."""

import logging
from pathlib import Path
from typing import TypeVar

import msgspec

from annmark.files import atomic
from annmark.model import InputError, Record

R = TypeVar("R", bound=Record)
log = logging.getLogger(__name__)


class Envelope(msgspec.Struct):
    format: int
    record: msgspec.Raw


def write(folder: Path, record: Record, version: int) -> None:
    with atomic(folder / f"{record.id}.json") as draft:
        draft.write_bytes(msgspec.json.encode({"format": version, "record": record}))


def read(path: Path, kind: type[R], version: int) -> R:
    envelope = msgspec.json.decode(path.read_bytes(), type=Envelope)
    if envelope.format > version:
        raise InputError(
            f"{path} has format {envelope.format}, and this annmark reads up to {version}. "
            "Upgrade annmark"
        )
    return msgspec.json.decode(envelope.record, type=kind)


def read_all(folder: Path, kind: type[R], version: int) -> list[R]:
    """Oldest first."""
    records = []
    for path in folder.glob("[!.]*.json"):
        try:
            records.append(read(path, kind, version))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("Ignoring the damaged record %s: %s", path, error)
    return sorted(records, key=lambda record: record.created)
