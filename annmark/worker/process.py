"""The worker's own process tree: its cores, its limits and its memory."""

import ctypes
import gc
import os
import resource
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LINUX = sys.platform == "linux"
PR_SET_CHILD_SUBREAPER = 36
LONGEST_SPIN = 0.3  # seconds; Intel's OpenMP spins for 0.2
SAMPLE_SECONDS = 0.05
WORTH_A_WALK = 0.02  # change in memory; a walk over all pages takes time from the build
ME = Path("/proc/self")
FILE_PAGES = ("RssFile", "RssShmem")


def adopt_orphans() -> None:
    """Keep daemons that an adapter starts in this tree, where they are paused and measured."""
    if LINUX:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def tree(pid: int | str = "self") -> list[Path]:
    found = [Path(f"/proc/{pid}")]
    for children in found[0].glob("task/*/children"):
        with suppress(OSError):  # processes come and go
            found += [folder for child in children.read_text().split() for folder in tree(child)]
    return found


def pin(cpus: Collection[int]) -> None:
    """Affinity belongs to each thread, so set it on all that exist."""
    for process in tree():
        for thread in process.glob("task/*"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cpus)


def settle() -> None:
    """Wait for idle thread pools to stop spinning, lest they share the searcher's core."""
    deadline = time.monotonic() + LONGEST_SPIN
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.0005:
            return


def allowed_cpus() -> list[int] | None:
    return sorted(os.sched_getaffinity(0)) if LINUX else None


class MemoryMeter:
    """Memory gained since this was made, over the whole tree."""

    def __init__(self) -> None:
        self.baseline = _held_at_rest()
        self.most_held = self.most_files = 0
        with suppress(OSError):
            (ME / "clear_refs").write_text("5")  # forget the earlier peak

    @contextmanager
    def sampling(self) -> Iterator[None]:
        done = threading.Event()

        def sample() -> None:
            walked_at = bound = 0
            while not done.wait(SAMPLE_SECONDS):
                if abs(bound - walked_at) > WORTH_A_WALK * walked_at:
                    # The last bound caps it: a child that is being started shows these pages too.
                    self.most_held, walked_at = max(self.most_held, min(bound, held())), bound
                bound = _bound()
                self.most_files = max(self.most_files, _bytes(ME / "status", *FILE_PAGES))

        sampler = threading.Thread(target=sample, daemon=True)
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()

    def peak(self) -> int | None:
        """Call while the input is still mapped: its pages count towards the kernel's peak.

        The kernel's peak misses no moment, but is of one process and includes files. The samples
        are the other way round. Each gives too little at worst, so the larger counts.
        """
        if not LINUX:
            return None
        ended_child = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        files = max(self.most_files, _bytes(ME / "status", *FILE_PAGES))
        kernel = max(_bytes(ME / "status", "VmHWM"), ended_child) - files
        return max(0, max(kernel, self.most_held, held()) - self.baseline)

    def retained(self) -> int | None:
        return max(0, _held_at_rest() - self.baseline) if LINUX else None

    @staticmethod
    def mapped(*places: Path) -> int | None:
        if not LINUX:
            return None
        spans = {
            line.split()[0]
            for line in (ME / "maps").read_text().splitlines()
            if any(str(place) in line for place in places)
        }
        return sum(int(end, 16) - int(start, 16) for start, end in (s.split("-") for s in spans))


def _held_at_rest() -> int:
    gc.collect()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
    return held()


def held(pid: int | str = "self") -> int:
    """The tree's pages that are not of files, each counted once however many processes share it.

    The worker's own shared pages are left out: on tmpfs they are its input.
    """
    me, *others = tree(pid)
    if not others:
        return _bytes(me / "status", "RssAnon")
    return _share(me, "Anon") + sum(_share(other, "Anon", "Shmem") for other in others)


def _bound() -> int:
    """Like `held`, but with no walk, and so with shared pages counted for each process."""
    me, *others = (process / "status" for process in tree())
    return _bytes(me, "RssAnon") + sum(_bytes(other, "RssAnon", "RssShmem") for other in others)


def _share(process: Path, *kinds: str) -> int:
    """Or the whole, of a process whose pages may not be walked."""
    share = _bytes(process / "smaps_rollup", *(f"Pss_{kind}" for kind in kinds))
    return share or _bytes(process / "status", *(f"Rss{kind}" for kind in kinds))


def _bytes(table: Path, *fields: str) -> int:
    try:
        lines = table.read_text().splitlines()
    except OSError:  # processes come and go
        return 0
    return 1024 * sum(int(line.split()[1]) for line in lines if line.split(":")[0] in fields)
