"""Append-only results: one JSON file per record, written after any arrays that belong to it."""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.digest import digest
from annmark.files import atomic
from annmark.model import Answers, Build, Failure, Heat, Recipe, Record, Run, Timing
from annmark.store import envelopes
from annmark.store.arrays import read_arrays
from annmark.store.envelopes import R

FORMAT = 1
KINDS: dict[type[Record], str] = {
    Run: "runs",
    Build: "builds",
    Failure: "failures",
    Answers: "answers",
    Heat: "heats",
}


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.records: dict[type, list[Any]] = {
            kind: envelopes.read_all(self._folder(kind), kind, FORMAT) for kind in KINDS
        }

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
        envelopes.write(path.parent, record, FORMAT)
        self.records[kind].append(record)
        return record

    def arrays(self, record: Record) -> dict[str, NDArray] | None:
        """None if they are lost or damaged."""
        return read_arrays(self._path(record).with_suffix(".npz")) or None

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
            kind = kinds[Path(name).parent.name]
            with atomic(path := self._folder(kind) / Path(name).name) as draft:
                draft.write_bytes(data)
            if path.suffix == ".json":
                self.records[kind].append(envelopes.read(path, kind, FORMAT))

    def _path(self, record: Record) -> Path:
        return self._folder(type(record)) / f"{record.id}.json"

    def _folder(self, kind: type[Record]) -> Path:
        return self.folder / "records" / KINDS[kind]


def recipe_key(recipe: Recipe) -> str:
    """Content decides; the dataset's name does not."""
    nameless = msgspec.structs.replace(recipe.corpus, name="")
    return digest(msgspec.structs.replace(recipe, corpus=nameless))
