"""The machine at hand."""

import os
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

from annmark.files import cache_folder
from annmark.model import Machine
from annmark.owners import is_neighbour

# OpenBLAS's kernels, by names that its old versions know too.
KERNELS = dict.fromkeys(("Haswell", "Zen"), "Haswell") | dict.fromkeys(
    ("SkylakeX", "Cooperlake", "SapphireRapids"), "SkylakeX"
)


def usable_cpus() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


@cache
def this_machine() -> Machine:
    return Machine(
        cpu=_cpu_name(),
        architecture=platform.machine(),
        cores=os.cpu_count() or 1,
        memory_gib=round(psutil.virtual_memory().total / 2**30),
    )


def _cpu_name() -> str:
    """With family and model, because hypervisors give many generations one name."""
    with suppress(OSError):
        first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
        facts = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", first))
        kind = [
            f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts
        ]
        return f"{facts.get('model name', platform.machine())} ({', '.join(kind)})"
    return platform.processor()


@cache
def blas_variables() -> dict[str, str]:
    """On a CPU that is newer than it, faiss's OpenBLAS would take kernels a third as fast."""
    kernels = (KERNELS.get(library.get("architecture", "")) for library in threadpool_info())
    kernel = next(filter(None, kernels), None)
    return {"OPENBLAS_CORETYPE": kernel} if kernel else {}


def is_shared() -> bool:
    """Whether another annmark process on this machine has workers."""
    owners = {job.name.rpartition(".")[0] for job in cache_folder("jobs").iterdir()}
    return any(is_neighbour(owner) for owner in owners)
