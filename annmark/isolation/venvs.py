"""One pinned virtual environment per library. It separates dependencies, but is no sandbox."""

import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import uv
from filelock import FileLock

from annmark.digest import digest
from annmark.files import atomic, cache_folder, writing
from annmark.isolation.machine import this_machine
from annmark.isolation.programs import host_files
from annmark.isolation.sandbox import Job, environment_key, install_error
from annmark.model import Algorithm
from annmark.owners import end_processes
from annmark.worker.process import LINUX, held

# Dask, for one, sets malloc options that make a search several times slower.
SLOWING = ("MALLOC_", "PYTHONDONTWRITEBYTECODE")
log = logging.getLogger(__name__)


class Venv:
    image = None

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        # The processor is part of the name because hnswlib compiles for the one at hand.
        key = digest(environment_key(algorithm), this_machine().cpu)[:16]
        self.folder = cache_folder("environments") / f"{algorithm.environment.library}-{key}"
        self.python = self.folder / "bin" / "python"
        self.receipt = self.folder / "installed.txt"

    def is_ready(self) -> bool:
        return self.receipt.exists() and self.python.exists()

    @property
    def identity(self) -> str:
        programs = filter(None, host_files(self.algorithm.environment).values())
        return digest(self.receipt.read_text(), *(path.read_bytes() for path in programs))

    def install(self) -> None:
        if self.is_ready():  # with no lock, so that finished environments may be read-only
            return
        with writing(self.folder), FileLock(f"{self.folder}.lock"):
            if self.is_ready():
                return
            try:
                self._make()
            except BaseException:
                shutil.rmtree(self.folder, ignore_errors=True)
                raise

    def launch(self, job: Job) -> "LocalProcess":
        return LocalProcess(self.python, job)

    def _make(self) -> None:
        wanted = self.algorithm.environment
        log.info("Installing %s into its own environment", wanted.library)
        shutil.rmtree(self.folder, ignore_errors=True)
        # uv can fetch another Python; pip knows the user's mirror and certificates.
        python = wanted.python or sys.executable
        self._run(uv.find_uv_bin(), "venv", "--no-project", "--python", python, self.folder)
        pins = self.folder / "pins.txt"
        pins.write_text(self.algorithm.pins)
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        self._run(*pip, "install", "--no-cache-dir", "--no-compile", "--requirement", pins)
        with atomic(self.receipt) as draft:
            draft.write_text(self._run(self.python, "-V") + self._run(*pip, "freeze"))

    def _run(self, *command: Any) -> str:
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, capture_output=True, text=True, env=variables)
        if done.returncode:
            raise install_error(self.algorithm.environment.library, done.stdout + done.stderr)
        return done.stdout


class LocalProcess:
    def __init__(self, python: Path, job: Job) -> None:
        self.job, self.over_the_cap = job, False
        self.limits = {
            "memory": job.memory_limit and f"{job.memory_limit} bytes, polled",
            "network": "open",
            "files": "open",
        }
        with job.log.open("ab") as errors:
            self.popen = subprocess.Popen(
                [python, "-P", *job.arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={n: v for n, v in os.environ.items() if not n.startswith(SLOWING)}
                | job.variables,
                cwd=job.folder,
                start_new_session=True,  # Ctrl-C is the host's to handle
            )

    def send(self, line: bytes) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(line)
        self.popen.stdin.flush()

    def output(self) -> Iterator[bytes]:
        assert self.popen.stdout
        with self.popen.stdout as stream:
            yield from iter(partial(os.read, stream.fileno(), 1 << 16), b"")

    def watch(self) -> None:
        if self.job.memory_limit and self._private_bytes() > self.job.memory_limit:
            self.over_the_cap = True
        # A child of a dead worker would hold the channel open.
        if self.over_the_cap or self.popen.poll() is not None:
            self.end()

    def ending(self) -> tuple[int | None, bool]:
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(5)
        return self.popen.returncode, self.over_the_cap

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def end(self) -> None:
        self._signal(signal.SIGKILL)
        end_processes(self.job.folder.name)
        self.popen.wait()
        with suppress(OSError):
            assert self.popen.stdin
            self.popen.stdin.close()

    def _tree(self) -> list[psutil.Process]:
        if self.popen.poll() is not None:
            return []
        root = psutil.Process(self.popen.pid)
        return [root, *root.children(recursive=True)]

    def _signal(self, number: int) -> None:
        for process in self._tree():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def _private_bytes(self) -> int:
        if LINUX:
            return held(self.popen.pid)
        total = 0
        for process in self._tree():
            with suppress(psutil.Error):
                total += process.memory_full_info().uss
        return total
