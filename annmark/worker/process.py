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
        self.baseline = self._private()
        self.most_private = self.most_files = 0
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # forget the earlier peak

    @contextmanager
    def sampling(self) -> Iterator[None]:
        done = threading.Event()

        def sample() -> None:
            while not done.wait(SAMPLE_SECONDS):
                # Not the tree: a child that has just been forked shows this memory once more.
                me = [Path("/proc/self")]
                self.most_private = max(self.most_private, _status("RssAnon", processes=me))
                self.most_files = max(self.most_files, _status(*FILE_PAGES, processes=me))

        sampler = threading.Thread(target=sample, daemon=True)
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()

    def peak(self) -> int | None:
        """Call while the input is still mapped: its pages count towards the kernel's peak.

        The kernel's peak misses no moment, but cannot tell files from private memory, and the
        samples are the other way round. Each gives too little at worst, so the larger counts.
        """
        if not LINUX:
            return None
        ended_child = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        files = max(self.most_files, _status(*FILE_PAGES))
        kernel = max(_status("VmHWM"), ended_child) - files
        return max(0, max(kernel, self.most_private) - self.baseline)

    def retained(self) -> int | None:
        return max(0, self._private() - self.baseline) if LINUX else None

    @staticmethod
    def mapped(*places: Path) -> int | None:
        if not LINUX:
            return None
        spans = {
            line.split()[0]
            for line in Path("/proc/self/maps").read_text().splitlines()
            if any(str(place) in line for place in places)
        }
        return sum(int(end, 16) - int(start, 16) for start, end in (s.split("-") for s in spans))

    @staticmethod
    def _private() -> int:
        gc.collect()
        with suppress(AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)
        return _status("RssAnon")


def _status(*fields: str, processes: list[Path] | None = None) -> int:
    total = 0
    for process in processes or tree():
        with suppress(OSError):
            lines = (process / "status").read_text().splitlines()
            total += sum(int(line.split()[1]) for line in lines if line.split(":")[0] in fields)
    return total * 1024
