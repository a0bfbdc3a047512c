"""An index that lives in a worker."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.files import folder_bytes, refuse_full_disk, writing
from annmark.isolation.sandbox import Sandbox
from annmark.isolation.worker import Worker
from annmark.measure.replies import Built, Pass, Seconds, Started
from annmark.measure.staging import stage_columns, stage_filters
from annmark.model import Columns, Memory, Params, Provenance, Recipe, Setting, Workload
from annmark.store.arrays import read_arrays

WARM_UP_SECONDS = 0.01
SHORTEST_SETUP_TIMEOUT = 120  # a short --timeout is about the algorithm, not a slow import


class Index:
    def __init__(
        self, worker: Worker, recipe: Recipe, timeout: float | None, filter_form: str | None = None
    ) -> None:
        self.worker, self.recipe, self.timeout = worker, recipe, timeout
        self.filter_form, self.inputs = filter_form, worker.job.folder / "input"
        self.staged: dict[tuple[str, str], Path] = {}
        self.setup_timeout = timeout and max(timeout, SHORTEST_SETUP_TIMEOUT)
        self.configured: bytes | None = None
        self.facts = worker.ask(
            "start",
            self.setup_timeout,
            Started,
            metric=recipe.corpus.metric,
            cpus=worker.job.cpus,
            seed=recipe.seed,
        )

    def can(self, ability: str) -> bool:
        return ability in self.facts["abilities"]

    def provenance(self, sandbox: Sandbox) -> Provenance:
        return Provenance(
            annmark=version("annmark"),
            python=self.facts["python"],
            packages=self.facts["packages"],
            image=sandbox.image,
            limits=self.worker.process.limits | {"cpus": self.facts["cpus"]},
        )

    def describe(self, columns: Columns) -> None:
        with writing(self.inputs):
            files = stage_columns(columns, self.inputs)
        self.worker.ask("describe", self.setup_timeout, columns=files)

    def build(
        self, vectors: dict[str, Any], timeout: float | None, rows: NDArray | None = None
    ) -> tuple[float, Memory]:
        """On all the vectors, or on some `rows`, which the index then numbers from 0."""
        only = {} if rows is None else self._handed(rows=rows)
        done = self.worker.ask(
            "build", timeout, Built, vectors=vectors, params=self.recipe.params, **only
        )
        return done["seconds"], done["memory"]

    def reserve(self, total: int) -> None:
        self.worker.ask("reserve", self.setup_timeout, total=total)

    def add(self, vectors: dict[str, Any], rows: NDArray, ids: NDArray) -> float:
        """Gives the seconds that it took, as `remove` does."""
        files = self._handed(rows=rows, ids=ids)
        return self.worker.ask("add", self.timeout, Seconds, vectors=vectors, **files)

    def remove(self, ids: NDArray) -> float:
        return self.worker.ask("remove", self.timeout, Seconds, **self._handed(ids=ids))

    def save(self) -> tuple[Path, int]:
        folder = self.worker.job.folder / "work" / "saved"
        self.worker.ask("save", self.setup_timeout, folder=str(folder))
        refuse_full_disk(folder)
        return folder, folder_bytes(folder)

    def load(self, folder: Path) -> None:
        dimension = self.recipe.corpus.dimension
        self.worker.ask("load", self.setup_timeout, folder=str(folder), dimension=dimension)

    def search(
        self,
        workload: Workload,
        setting: Setting,
        rows: NDArray,
        *,
        repeats: int = 1,
        cores: int | None = None,
        nudge: bool = False,
        warm_up: float = WARM_UP_SECONDS,
    ) -> Pass:
        search = dict(setting.search)
        overfetch = search.pop("overfetch", 1) if setting.strategy == "post" else None
        result = self._query(
            "search",
            workload,
            search,
            rows,
            filters=self._filters(workload, rows, overfetch),
            mode=setting.mode,
            rate=setting.rate,
            cores=cores or self.recipe.conditions.threads,
            repeats=repeats,
            warm_up=warm_up,
            nudge=nudge,
        )
        if not (done := Pass.of(result, len(rows), workload.task.k, repeats)):
            raise self.worker.garbled("search")
        return done

    def shortlist(self, workload: Workload, search: Params, rows: NDArray) -> NDArray:
        ids = self._query("shortlist", workload, search, rows).get("ids")
        if ids is None or ids.ndim != 2 or ids.dtype.kind != "i":
            raise self.worker.garbled("shortlist")
        return ids

    def trace(self, workload: Workload, search: Params, k: int | None = None) -> dict[str, NDArray]:
        rows = np.arange(workload.task.queries)
        return self._query("trace", workload, search, rows, k=k or workload.task.k)

    def _handed(self, **numbers: NDArray) -> dict[str, str]:
        """As files, which the next call replaces."""
        for name, array in numbers.items():
            with writing(self.inputs):
                np.save(self.inputs / f"{name}.npy", array.astype(np.int64))
        return {name: str(self.inputs / f"{name}.npy") for name in numbers}

    def _filters(
        self, workload: Workload, rows: NDArray, overfetch: float | None
    ) -> dict[str, Any] | None:
        if not workload.filters:
            return None
        form = self.filter_form if overfetch is None and self.filter_form else "rows"
        if (key := (workload.task.digest, form)) not in self.staged:
            self.staged[key] = stage_filters(workload.filters, form, self.inputs)
        return {
            "folder": str(self.staged[key]),
            "form": form,
            "rows": workload.dataset.corpus.rows,
            "overfetch": overfetch,
            "predicates": workload.filters.of_query[rows].tolist(),
        }

    def _query(
        self, command: str, workload: Workload, search: Params, rows: NDArray, **options: Any
    ) -> dict[str, NDArray]:
        if self.configured != (wanted := msgspec.json.encode(search)):
            self.configured = None
            self.worker.ask("configure", self.timeout, params=search)
            self.configured = wanted
        queries = self.inputs / f"{workload.task.digest}.npy"
        if not queries.exists():
            with writing(queries):
                np.save(queries, np.ascontiguousarray(workload.queries, self.recipe.dtype))
        options = {"queries": str(queries), "rows": rows.tolist(), "k": workload.task.k} | options
        result = self.worker.job.folder / "work" / "result.npz"
        self.worker.ask(command, self.timeout, **options)
        if (arrays := read_arrays(result)) is None:
            raise self.worker.garbled(command)
        result.unlink()  # so that it can never pass for the next one
        return arrays
