"""One dataset under one set of conditions: where indexes are built, kept and opened again."""

import itertools
import logging
import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from annmark.digest import digest
from annmark.isolation.machine import is_shared, usable_cpus
from annmark.isolation.sandbox import Sandbox
from annmark.isolation.worker import Worker
from annmark.measure.index import Index
from annmark.measure.pool import Pool, footprint
from annmark.measure.staging import columns_for, stage, worker_dtype
from annmark.model import (
    Algorithm,
    Answers,
    Build,
    Columns,
    Conditions,
    Failure,
    Params,
    Recipe,
    Setting,
    TrialError,
    Workload,
    curve_name,
    label,
)
from annmark.store import shelf
from annmark.store.records import Store, recipe_key

BUILD_MEMORY_GUESS = 3  # times the float32 vectors
log = logging.getLogger(__name__)


class IndexGoneError(Exception):
    """More is wanted of a build whose index is neither alive nor saved."""


class OutOfTimeError(Exception):
    """A build did not fit in the budget. That is no failure of the algorithm."""


@dataclass
class Bench:
    workload: Workload
    conditions: Conditions
    sandboxes: Mapping[str, Sandbox | TrialError]
    store: Store
    seed: int = 0
    timeout: float | None = None
    pool: Pool = field(default_factory=Pool)
    failures: list[Failure] = field(default_factory=list)  # of this call
    retired: set[str] = field(default_factory=set)  # builds not to use again
    implementations: dict[str, str] = field(default_factory=dict)

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.pool.close()
        finally:
            self.pool.close()  # a second Ctrl-C must not leave workers behind

    def implementation(self, algorithm: Algorithm) -> str:
        if algorithm.name not in self.implementations:
            sandbox = self.sandboxes[algorithm.name]
            installed = None if isinstance(sandbox, TrialError) else sandbox.identity
            shared_memory = algorithm.environment.shared_memory
            self.implementations[algorithm.name] = digest(
                algorithm.sources, installed, shared_memory
            )
        return self.implementations[algorithm.name]

    def recipe(self, algorithm: Algorithm, params: Params) -> Recipe:
        dataset, columns = self.workload.dataset, self._columns(algorithm)
        arrays = [array for parts in columns.values() for array in parts.values()]
        return Recipe(
            corpus=dataset.corpus,
            algorithm=algorithm.name,
            implementation=self.implementation(algorithm),
            params=params,
            dtype=worker_dtype(dataset, algorithm),
            seed=self.seed,
            conditions=self.conditions,
            attributes=digest(list(columns), *arrays) if columns else None,
        )

    def stored(self, algorithm: Algorithm, params: Params) -> Build | None:
        key = recipe_key(self.recipe(algorithm, params))
        alike = (b for b in reversed(self.store.all(Build)) if b.recipe.params == params)
        alike = (build for build in alike if recipe_key(build.recipe) == key)
        usable = list(itertools.takewhile(lambda build: build.id not in self.retired, alike))
        if len(usable) < 2:
            return next(iter(usable), None)
        # On a cluster, each workload may have had an instance of its own.
        task = self.workload.task.digest
        answered = {each.build for each in self.store.all(Answers) if each.task.digest == task}
        return max(usable, key=lambda build: build.id in answered)

    def build(
        self, algorithm: Algorithm, params: Params, seconds: float = math.inf
    ) -> Build | None:
        """A new instance within some `seconds` of budget, or None after storing why it failed."""
        recipe = self.recipe(algorithm, params)
        if self.has_failed(recipe, None):
            return None
        if seconds <= 0:
            raise OutOfTimeError
        tight = seconds < (self.timeout or math.inf)
        try:
            return self._build(algorithm, recipe, seconds if tight else self.timeout)
        except TrialError as error:
            if tight and error.status == "timeout":
                raise OutOfTimeError from error
            self.fail(recipe, None, error)
            return None

    def can_open(self, build: Build) -> bool:
        return self.pool.holds(build) or shelf.find(build.id) is not None

    def open(self, algorithm: Algorithm, build: Build, keep: Collection[str] = ()) -> Index:
        """Wake an index or load it, closing others as needed, but not those to `keep`."""
        if self.pool.holds(build):
            return self.pool.wake(build)
        if not (folder := shelf.intact(build.id)):
            raise IndexGoneError
        self.pool.make_room(footprint(build), keep)
        try:
            with self._launch(algorithm, build.recipe, folder) as index:
                index.load(folder)
                self.pool.add(build, index)
        except TrialError as error:
            log.warning("%s: its saved index did not load (%s)", algorithm.name, error.message)
            shelf.discard(build.id)
            raise IndexGoneError from error
        return index

    def fail(
        self, recipe: Recipe, setting: Setting | None, error: TrialError, voids: str | None = None
    ) -> None:
        name = curve_name(recipe.algorithm, setting.strategy if setting else None)
        what = label(name, recipe.params, setting.search if setting else {})
        log.error("%s failed (%s): %s", what, error.status, error.message)
        failure = self.store.add(
            Failure,
            recipe=recipe,
            task=self.workload.task,
            setting=setting,
            status=error.status,
            message=error.message,
            log=error.log,
            voids=voids,
        )
        self.failures.append(failure)

    def has_failed(self, recipe: Recipe, setting: Setting | None) -> bool:
        """In this call: a failure from an earlier one is tried again."""
        return any(
            failure.setting == setting and recipe_key(failure.recipe) == recipe_key(recipe)
            for failure in self.failures
        )

    def _build(self, algorithm: Algorithm, recipe: Recipe, timeout: float | None) -> Build:
        sandbox = self._sandbox(algorithm)
        log.info("Building %s", label(algorithm.name, recipe.params))
        vectors = stage(self.workload.dataset, recipe.dtype)
        self.pool.make_room(BUILD_MEMORY_GUESS * 4 * self.workload.dataset.base.size)
        with self._launch(algorithm, recipe, Path(vectors["filename"])) as index:
            if recipe.attributes:
                index.describe(self._columns(algorithm))
            seconds, memory = index.build(vectors, timeout)
            folder, size = index.save() if index.can("Saving") else (None, None)
            build = self.store.add(
                Build,
                recipe=recipe,
                seconds=seconds,
                index_bytes=size,
                memory=memory,
                provenance=index.provenance(sandbox),
                shared_machine=is_shared(),
            )
            if folder and size is not None and size <= shelf.limit():
                shelf.put(build.id, folder)
            self.pool.add(build, index)
        return build

    def _columns(self, algorithm: Algorithm) -> Columns:
        filters = self.workload.filters
        if filters and algorithm.filters and algorithm.strategy == "native":
            return columns_for(filters, algorithm.filters) or {}
        return {}

    def _sandbox(self, algorithm: Algorithm) -> Sandbox:
        sandbox = self.sandboxes[algorithm.name]
        if isinstance(sandbox, TrialError):
            raise sandbox
        return sandbox

    @contextmanager
    def _launch(self, algorithm: Algorithm, recipe: Recipe, reads: Path) -> Iterator[Index]:
        """The worker is closed unless the block succeeds."""
        cpus = tuple(usable_cpus()[-self.conditions.threads :])
        sandbox, limit = self._sandbox(algorithm), self.conditions.memory_limit
        worker = Worker(sandbox, algorithm.sources, (reads,), cpus, limit)
        try:
            yield Index(worker, recipe, self.timeout, algorithm.filters)
        except BaseException:
            worker.close()
            raise
