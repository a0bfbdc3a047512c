"""The live indexes. One is awake at a time, because idle OpenMP threads spin."""

from collections.abc import Collection

import psutil

from annmark.measure.index import Index
from annmark.model import Build

MOST_WORKERS = 24
MEMORY_SHARE = 0.6
WORKER_BYTES = 100 << 20


def footprint(build: Build) -> int:
    held = build.memory.held
    return WORKER_BYTES + (build.index_bytes or 0 if held is None else held)


class Pool:
    def __init__(self) -> None:
        self.room = int(psutil.virtual_memory().available * MEMORY_SHARE)
        self.live: dict[str, tuple[Build, Index]] = {}  # least recently used first
        self.awake: Index | None = None

    def fits(self, builds: Collection[Build], extra: int = 0) -> bool:
        return len(builds) < MOST_WORKERS and sum(map(footprint, builds)) + extra <= self.room

    def holds(self, build: Build) -> bool:
        return build.id in self.live and self.live[build.id][1].worker.alive

    def add(self, build: Build, index: Index) -> None:
        self.live[build.id], self.awake = (build, index), index

    def wake(self, build: Build) -> Index:
        _, index = self.live[build.id] = self.live.pop(build.id)
        if index is not self.awake:
            self.pause()
            index.worker.process.resume()
            self.awake = index
        return index

    def pause(self) -> None:
        if self.awake and self.awake.worker.alive:
            self.awake.worker.process.pause()
        self.awake = None

    def make_room(self, needed: int, keep: Collection[str] = ()) -> None:
        self.pause()
        for key in [key for key in self.live if key not in keep]:
            if not self.fits([b for b, _ in self.live.values() if self.holds(b)], needed):
                self.live.pop(key)[1].worker.close()

    def close(self) -> None:
        while self.live:
            _, index = next(iter(self.live.values()))
            index.worker.close()
            self.live.pop(next(iter(self.live)))
