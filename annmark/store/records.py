"""Append-only results: one JSON file per record, written after any arrays that belong to it."""

import logging
import uuid
import zipfile
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.digest import digest
from annmark.files import atomic
from annmark.model import Answers, Build, Failure, Heat, InputError, Recipe, Record, Run, Timing

FORMAT = 1
KINDS: dict[type[Record], str] = {
    Run: "runs",
    Build: "builds",
    Failure: "failures",
    Answers: "answers",
    Heat: "heats",
}
R = TypeVar("R", bound=Record)
log = logging.getLogger(__name__)


class Envelope(msgspec.Struct):
    format: int
    record: msgspec.Raw


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.records: dict[type, list[Any]] = {kind: self._read_all(kind) for kind in KINDS}

    def __len__(self) -> int:
        return sum(map(len, self.records.values()))

    def all(self, kind: type[R]) -> list[R]:
        """Oldest first."""
        return self.records[kind]

    def add(self, kind: type[R], arrays: dict[str, Any] | None = None, **fields: Any) -> R:
        created = datetime.now(UTC).isoformat(timespec="microseconds")
        record = kind(id=uuid.uuid4().hex[:20], created=created, **fields)
        path = self._path(record)
        if arrays:
            with atomic(path.with_suffix(".npz")) as draft:
                np.savez(draft, **arrays)
        with atomic(path) as draft:
            draft.write_bytes(msgspec.json.encode({"format": FORMAT, "record": record}))
        self.records[kind].append(record)
        return record

    def arrays(self, record: Record) -> dict[str, NDArray] | None:
        """None if they are lost or damaged."""
        try:
            with self._path(record).with_suffix(".npz").open("rb") as file:
                return dict(np.load(file))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def valid_answers(self) -> list[Answers]:
        void = {failure.voids for failure in self.all(Failure)}
        return [answers for answers in self.all(Answers) if answers.id not in void]

    def timings(self, *purposes: str) -> dict[str, tuple[Timing, Heat]]:
        """The newest timing of each set of answers, among heats of some purposes."""
        return {
            timing.answers: (timing, heat)
            for heat in self.all(Heat)
            if heat.purpose in purposes
            for timing in heat.timings
        }

    def send(self, corpus: str | None = None, algorithms: Collection[str] = ()) -> dict[str, bytes]:
        """Files for another store to receive: all, or what some algorithms did on one corpus."""
        records = [record for kind in KINDS for record in self.all(kind)]
        if corpus:
            builds = [
                build
                for build in self.all(Build)
                if build.recipe.corpus.digest == corpus and build.recipe.algorithm in algorithms
            ]
            ids = {build.id for build in builds}
            answers = [each for each in self.all(Answers) if each.build in ids]
            ids = {each.id for each in answers}
            heats = [heat for heat in self.all(Heat) if any(t.answers in ids for t in heat.timings)]
            voiding = [failure for failure in self.all(Failure) if failure.voids in ids]
            records = [*self.all(Run), *builds, *answers, *heats, *voiding]
        paths = (self._path(r).with_suffix(end) for r in records for end in (".npz", ".json"))
        return {p.relative_to(self.folder).as_posix(): p.read_bytes() for p in paths if p.exists()}

    def receive(self, files: dict[str, bytes]) -> None:
        """In the order sent, so that no record stands before what it refers to."""
        kinds = {name: kind for kind, name in KINDS.items()}
        for name, data in files.items():
            path = Path(name)
            kind = kinds[path.parent.name]
            with atomic(self.folder / "records" / KINDS[kind] / path.name) as draft:
                draft.write_bytes(data)
            if path.suffix == ".json":
                self.records[kind].append(_decode(data, kind, path))

    def _path(self, record: Record) -> Path:
        return self.folder / "records" / KINDS[type(record)] / f"{record.id}.json"

    def _read_all(self, kind: type[R]) -> list[R]:
        records = []
        for path in (self.folder / "records" / KINDS[kind]).glob("[!.]*.json"):
            try:
                records.append(_decode(path.read_bytes(), kind, path))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                log.warning("Ignoring the damaged record %s: %s", path, error)
        return sorted(records, key=lambda record: record.created)


def _decode(data: bytes, kind: type[R], path: Path) -> R:
    envelope = msgspec.json.decode(data, type=Envelope)
    if envelope.format > FORMAT:
        raise InputError(
            f"{path} has format {envelope.format}, and this annmark reads up to {FORMAT}. "
            "Upgrade annmark"
        )
    return msgspec.json.decode(envelope.record, type=kind)


def recipe_key(recipe: Recipe) -> str:
    """Content decides; the dataset's name does not."""
    nameless = msgspec.structs.replace(recipe.corpus, name="")
    return digest(msgspec.structs.replace(recipe, corpus=nameless))
