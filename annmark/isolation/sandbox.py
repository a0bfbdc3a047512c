"""What containers and virtual environments have in common."""

import platform
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from annmark.digest import digest
from annmark.isolation.machine import blas_variables
from annmark.model import Algorithm, TrialError

THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "RAYON", "NUMBA")


@dataclass(frozen=True)
class Job:
    """One worker's folder and limits. Only `folder / "work"` is for writing."""

    folder: Path
    reads: tuple[Path, ...]
    cpus: tuple[int, ...]
    memory_limit: int | None

    @property
    def log(self) -> Path:
        return self.folder / "work" / "log"

    @property
    def arguments(self) -> list[str]:
        return ["-s", "-u", "-m", "annmark_worker", str(self.folder)]

    @property
    def variables(self) -> dict[str, str]:
        return {f"{runtime}_NUM_THREADS": str(len(self.cpus)) for runtime in THREAD_VARIABLES} | {
            "PYTHONPATH": str(self.folder / "code"),
            "HOME": str(self.folder / "work"),
            "TMPDIR": str(self.folder / "work"),
            "ANNMARK_JOB": self.folder.name,
            **blas_variables(),
        }


class Process(Protocol):
    """A running worker and everything that it started."""

    limits: dict[str, Any]

    def send(self, line: bytes) -> None: ...

    def output(self) -> Iterator[bytes]: ...

    def watch(self) -> None:
        """Called while a reply is awaited, to enforce what the system does not."""

    def ending(self) -> tuple[int | None, bool]:
        """The exit code, negative for a signal, and whether memory ran out."""

    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def end(self) -> None: ...


class Sandbox(Protocol):
    """A library's installed environment."""

    @property
    def identity(self) -> str: ...

    @property
    def image(self) -> str | None: ...

    def launch(self, job: Job) -> Process: ...


def environment_key(algorithm: Algorithm) -> str:
    wanted = algorithm.environment
    packages = wanted.system_packages + wanted.conda_packages
    return digest(algorithm.pins, wanted.python, packages)[:16]


def processor() -> str:
    return platform.machine().lower().replace("amd64", "x86_64").replace("arm64", "aarch64")


def platform_obstacle(algorithm: Algorithm, system: str = sys.platform) -> str | None:
    """Why the library cannot be had here, if it cannot."""
    here, wanted = f"{system}-{processor()}", algorithm.environment
    if wanted.platforms and here not in wanted.platforms:
        return f"{wanted.library} is built for {' and '.join(wanted.platforms)}, not {here}"
    return None


def install_error(library: str, log: str) -> TrialError:
    lines = [line.strip() for line in log.splitlines() if line.strip()] or ["no reason was given"]
    errors = [line for line in lines if "error" in line.lower()] or lines
    return TrialError("unavailable", f"{library} could not be installed: {errors[-1]}", log[-8000:])
